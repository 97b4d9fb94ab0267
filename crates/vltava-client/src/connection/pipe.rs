//! The two directions of an open connection: requests go out in order, and responses come back in the same order.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot, watch};
use vltava_host::{Socket, SocketReader, SocketWriter};
use vltava_wire::frame::MAX_FRAME_BYTES;
use vltava_wire::messages::{ApiVersion, ApiVersionsRequest, Request};
use vltava_wire::{ErrorCode, Pieces};

use super::{Answer, Job, Line, Terms, agree};
use crate::error::check;
use crate::security::Failure;
use crate::{Error, Result};

pub(super) fn split(line: &Line, socket: Socket) -> (Inbound<'_>, Outbound<'_>) {
    let ((announce, awaited), (report, progress)) = (mpsc::unbounded_channel(), watch::channel(Progress::default()));
    let inbound = Inbound { line, reader: socket.reader, awaited, progress: report };
    let offered = vec![ApiVersion { api_key: ApiVersionsRequest::KEY, min_version: 3, max_version: 3 }];
    (inbound, Outbound { line, writer: socket.writer, offered, correlation_id: 0, questions: 0, announce, progress })
}

/// What has been read so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub(super) answers: u64,
    /// Whether the socket has been closed or has failed, which a time-out does not count as.
    pub(super) is_cut: bool,
    throttled_until: Option<Instant>,
}

struct Awaited {
    version: i16,
    correlation_id: i32,
    limit: Duration,
    throttle: fn(&Answer) -> Duration,
    reply: oneshot::Sender<Result<Answer>>,
}

pub(super) struct Inbound<'a> {
    line: &'a Line,
    reader: SocketReader,
    awaited: mpsc::UnboundedReceiver<Awaited>,
    progress: watch::Sender<Progress>,
}

impl Inbound<'_> {
    /// Delivers responses until `work` ends or the connection fails.
    pub(super) async fn during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        let failure = tokio::select! {
            biased;
            Err(failure) = self.deliver() => failure,
            outcome = &mut work => return outcome,
        };
        // A broker hangs up as it refuses, so its reason may have come in the same read as the failure. The work gets
        // one more turn to find it, in which it can send nothing.
        self.awaited.close();
        match work.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending | Poll::Ready(Err(Error::Closed)) => Err(failure),
            Poll::Ready(outcome) => outcome,
        }
    }

    pub(super) fn progress(&self) -> Progress {
        *self.progress.borrow()
    }

    async fn deliver(&mut self) -> Result<Infallible> {
        let (line, host) = (self.line, &self.line.dialer.host);
        loop {
            let mut frame = pin!(read_frame(line, &mut self.reader, &self.progress));
            // An idle connection is read too, so that it ends when the broker closes it and not at the next request.
            let Awaited { version, correlation_id, limit, throttle, reply } = tokio::select! {
                biased;
                awaited = self.awaited.recv() => awaited.ok_or(Error::Closed)?,
                unasked = &mut frame => return unasked.and_then(|_| Err(line.unreachable("it answers no request"))),
            };
            // A request that was already on its way when a pause began is not looked at until the pause ends.
            let start = self.progress.borrow().throttled_until.map_or(host.now(), |until| until.max(host.now()));
            let frame = host.before(start + limit, frame).await.ok_or_else(|| line.silent(limit))??;
            let answer = Answer { version, correlation_id, frame };
            let pause = throttle(&answer);
            if !pause.is_zero() {
                tracing::debug!("a quota is exhausted: the broker at {} asks for a pause of {pause:?}", line.address);
            }
            self.progress.send_modify(|progress| {
                progress.answers += 1;
                progress.throttled_until = progress.throttled_until.max((!pause.is_zero()).then(|| host.now() + pause));
            });
            let _ = reply.send(Ok(answer));
        }
    }
}

async fn read_frame(line: &Line, reader: &mut SocketReader, progress: &watch::Sender<Progress>) -> Result<Bytes> {
    let cut = |cause: io::Error| {
        progress.send_modify(|progress| progress.is_cut = true);
        line.broken(&cause)
    };
    let length = reader.frame_length(usize::MAX).await.map_err(cut)?;
    // A TLS alert begins with its type, 21, and the protocol's major version, 3.
    if length >> 16 == 0x1503 && progress.borrow().answers == 0 {
        return Err(line.failed(Failure::lasting("the listener speaks TLS; set security.protocol to SSL or SASL_SSL")));
    }
    if length > MAX_FRAME_BYTES {
        return Err(line.unreachable(format_args!("a frame of {length} bytes exceeds the limit of {MAX_FRAME_BYTES}")));
    }
    let mut buffer = line.dialer.buffers.take(length);
    reader.frame_body(length, &mut buffer).await.map_err(cut)?;
    Ok(line.dialer.buffers.share(buffer))
}

pub(crate) struct Outbound<'a> {
    line: &'a Line,
    writer: SocketWriter,
    offered: Vec<ApiVersion>,
    correlation_id: i32,
    /// How many requests have been sent that call for a response.
    questions: u64,
    announce: mpsc::UnboundedSender<Awaited>,
    progress: watch::Receiver<Progress>,
}

impl Outbound<'_> {
    /// Learns which versions the broker speaks.
    pub(super) async fn greet(&mut self) -> Result<()> {
        let address = self.line.address.clone();
        let answer = self.exchange(ApiVersionsRequest::ours()).await?;
        // This refusal is written in version 0, so only its beginning is as we expect.
        if answer.frame.get(4..6) == Some(&ErrorCode::UNSUPPORTED_VERSION.0.to_be_bytes()) {
            return Err(Error::UnsupportedVersion { address, request: ApiVersionsRequest::NAME });
        }
        let response = answer.read::<ApiVersionsRequest>(address.clone())?;
        check(format_args!("the broker at {address}"), response.error_code, None)?;
        self.offered = response.api_keys;
        Ok(())
    }

    /// The version in which the request would be sent.
    pub(crate) fn version<R: Request>(&self) -> Option<i16> {
        agree::<R>(&self.offered, i16::MAX)
    }

    /// Sends one of the requests that set a connection up, and waits for its response.
    pub(crate) async fn ask<R: Request>(&mut self, request: R) -> Result<R::Response> {
        self.exchange(request).await?.read::<R>(self.line.address.clone())
    }

    async fn exchange<R: Request>(&mut self, request: R) -> Result<Answer> {
        let (job, answer) = Job::new(self.line.address.clone(), request, Terms::USUAL);
        self.send(job, self.line.dialer.options.connect_timeout).await?;
        answer.await.unwrap_or(Err(Error::Closed))
    }

    /// Writes a request, whose response is due within `limit` of the broker getting to it.
    pub(super) async fn send(&mut self, job: Job, limit: Duration) -> Result<()> {
        self.obey_throttle().await;
        let (line, correlation_id, Job { encode, terms, throttle, reply }) = (self.line, self.correlation_id, job);
        self.correlation_id = correlation_id.wrapping_add(1);
        match encode(&self.offered, correlation_id, &line.dialer.options.client_id) {
            Ok((version, frame)) if !terms.is_answered => {
                line.dialer.host.within(limit, self.write(&frame)).await.ok_or_else(|| line.silent(limit))??;
                let _ = reply.send(Ok(Answer { version, correlation_id, frame: Bytes::new() }));
            }
            Ok((version, frame)) => {
                // The reader hears of the request first, so its deadline covers a write that never ends.
                let awaited = Awaited { version, correlation_id, limit: limit + terms.held_for, throttle, reply };
                self.announce.send(awaited).map_err(|_| Error::Closed)?;
                self.questions += 1;
                self.write(&frame).await?;
            }
            Err(error) => drop(reply.send(Err(error))),
        }
        Ok(())
    }

    async fn write(&mut self, frame: &Pieces) -> Result<()> {
        tokio::select! {
            biased;
            () = self.announce.closed() => Err(Error::Closed),
            written = self.writer.write(&frame.0) => written.map_err(|cause| self.line.broken(&cause)),
        }
    }

    /// Waits until the broker no longer asks for a pause.
    pub(super) async fn obey_throttle(&mut self) {
        let host = &self.line.dialer.host;
        let progress = &self.progress;
        let pause_ends = || progress.borrow().throttled_until.filter(|&until| until > host.now());
        while let Some(until) = pause_ends() {
            host.sleep_until(until).await;
        }
    }

    /// Waits until every request has its response.
    pub(super) async fn drain(&mut self) {
        let questions = self.questions;
        let _ = self.progress.wait_for(|progress| progress.answers == questions).await;
    }
}
