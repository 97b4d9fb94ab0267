//! A connection: two streams of bytes, each of which arrives late but in order, or from some point on not at all.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use vltava_host::Socket;

use super::clock::Alarm;
use super::wiretap::Wiretap;
use super::{Api, Death, Mishap, Process, Time, lock, network};

#[derive(Default)]
struct Pipe {
    /// Each with its time of arrival. An empty packet ends the stream.
    packets: VecDeque<(Time, Bytes)>,
    /// Whether whatever is sent from now on is lost.
    is_severed: bool,
    reader: Option<Waker>,
}

impl Pipe {
    fn send(&mut self, arrival: Time, packet: Bytes) {
        if !self.is_severed {
            self.packets.push_back((arrival, packet));
            if let Some(reader) = self.reader.take() {
                reader.wake();
            }
        }
    }

    /// Loses all that follows. The reader learns of it at `noticed_at`, if ever.
    fn sever(&mut self, noticed_at: Option<Time>) {
        if let Some(arrival) = noticed_at {
            self.send(arrival, Bytes::new());
        }
        self.is_severed = true;
    }
}

/// The client's end and the server's.
pub(super) fn connection(client: &Arc<Process>, server: &Arc<Process>) -> (Socket, Socket) {
    let (requests, responses) = <(Arc<Mutex<Pipe>>, Arc<Mutex<Pipe>>)>::default();
    let wiretap = Arc::new(Wiretap::new(format!("{}:{}", client.name, client.world.rng().u16(..))));
    let end = |process: &Arc<Process>, peer: &Arc<Process>, outgoing: &Arc<_>, incoming: &Arc<_>| {
        let reader = Reader { process: process.clone(), pipe: Arc::clone(incoming), alarm: None };
        let writer = Writer {
            process: process.clone(),
            peer: peer.clone(),
            is_client: Arc::ptr_eq(outgoing, &requests),
            outgoing: Arc::clone(outgoing),
            incoming: Arc::clone(incoming),
            wiretap: wiretap.clone(),
        };
        Socket::new(reader, writer, peer.name.clone())
    };
    (end(client, server, &requests, &responses), end(server, client, &responses, &requests))
}

struct Reader {
    process: Arc<Process>,
    pipe: Arc<Mutex<Pipe>>,
    /// For the first packet's arrival.
    alarm: Option<Alarm>,
}

impl AsyncRead for Reader {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { process, pipe, alarm } = self.get_mut();
        let mut pipe = lock(pipe);
        let Some((arrival, packet)) = pipe.packets.front_mut() else {
            pipe.reader = Some(context.waker().clone());
            return Poll::Pending;
        };
        if *arrival > process.world.now() {
            ready!(alarm.insert(process.world.clock.alarm(*arrival)).check(context.waker()));
        }
        let length = packet.len().min(buffer.remaining());
        buffer.put_slice(&packet[..length]);
        packet.advance(length);
        if length > 0 && packet.is_empty() {
            pipe.packets.pop_front();
        }
        Poll::Ready(Ok(()))
    }
}

/// Takes all that it is offered, so each write is one whole frame.
struct Writer {
    process: Arc<Process>,
    peer: Arc<Process>,
    is_client: bool,
    outgoing: Arc<Mutex<Pipe>>,
    incoming: Arc<Mutex<Pipe>>,
    wiretap: Arc<Wiretap>,
}

impl Writer {
    fn send(&self, mut frame: Bytes) {
        let world = &self.process.world;
        world.record(&frame);
        self.wiretap.show(&frame, self.is_client);
        let mut arrival = network::arrival(&self.process, &self.peer.link);
        let request = Api::of(&frame).filter(|_| self.is_client);
        if let Some(mishap) = request.and_then(|api| self.process.link.pass(api, world.now())) {
            tracing::info!("{mishap:?} befalls a request on {}", self.wiretap.connection);
            match mishap {
                Mishap::Delay(delay) => arrival += delay,
                Mishap::LoseReply { reset } => lock(&self.incoming).sever(reset.then_some(arrival)),
                Mishap::LoseRequest { reset } => {
                    for pipe in [&self.incoming, &self.outgoing] {
                        lock(pipe).sever(reset.then_some(arrival));
                    }
                }
            }
        }
        if frame.len() > 1 && world.rng().u8(..8) == 0 {
            let first = frame.split_to(world.rng().usize(1..frame.len()));
            lock(&self.outgoing).send(arrival, first);
            arrival = arrival.max(network::arrival(&self.process, &self.peer.link));
        }
        lock(&self.outgoing).send(arrival, frame);
    }
}

impl AsyncWrite for Writer {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let frame = slices.iter().map(|slice| &**slice).collect::<Vec<_>>().concat();
        let length = frame.len();
        if length > 0 && self.process.is_alive() {
            self.send(frame.into());
        }
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let is_noticed = self.process.death() != Some(Death::Silent);
        lock(&self.outgoing).sever(is_noticed.then(|| network::arrival(&self.process, &self.peer.link)));
    }
}
