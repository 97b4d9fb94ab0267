//! Connections: each has a task that answers its requests one at a time, and so in order.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{FuturesUnordered, StreamExt};
use vltava_host::{Listener, Socket, SocketReader};

use crate::node::Node;
use crate::stop::Stop;
use crate::{limits, requests, transactions};

/// Accepting fails when the process is out of file handles, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The most that is set aside for a frame on the word of its length.
const FRAME_RESERVE: usize = 1 << 20;

/// Serves until the broker stops, and returns when every connection is closed.
pub(crate) async fn run(node: Arc<Node>, listener: Box<dyn Listener>, mut stop: Stop) {
    let mut connections = FuturesUnordered::new();
    let mut group_timers = pin!(node.coordinator.keep_time(&node.host));
    let mut transaction_timers = pin!(transactions::keep_time(&node));
    loop {
        let accepted = tokio::select! {
            biased;
            () = stop.due() => break,
            never = &mut group_timers => match never {},
            never = &mut transaction_timers => match never {},
            Some(_) = connections.next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok(socket) if connections.len() >= limits::CONNECTIONS => {
                tracing::warn!("refusing {}: the broker has {} connections", socket.peer, connections.len());
            }
            Ok(socket) => connections.push(node.host.spawn(serve(node.clone(), socket, stop.clone()))),
            Err(error) => {
                tracing::warn!("the broker cannot accept a connection: {error}");
                node.host.sleep(ACCEPT_PAUSE).await;
            }
        }
    }
    while connections.next().await.is_some() {}
}

async fn serve(node: Arc<Node>, mut socket: Socket, mut stop: Stop) {
    let Err(error) = tokio::select! {
        biased;
        () = stop.due() => return,
        ending = converse(&node, &mut socket) => ending,
    };
    if error.kind() == io::ErrorKind::InvalidData {
        tracing::warn!("closing the connection from {}: {error}", socket.peer);
    }
}

/// Reads one frame ahead, so that a request that waits is given up when its client hangs up.
async fn converse(node: &Node, Socket { reader, writer, peer }: &mut Socket) -> io::Result<std::convert::Infallible> {
    let mut frame = read_frame(node, reader).await?;
    loop {
        let mut next = pin!(read_frame(node, reader));
        let mut answer = pin!(async { writer.write(&requests::answer(node, peer, frame).await?.0).await });
        frame = tokio::select! {
            biased;
            answered = &mut answer => {
                answered?;
                next.await?
            }
            read = &mut next => {
                let read = read?;
                answer.await?;
                read
            }
        };
    }
}

async fn read_frame(node: &Node, reader: &mut SocketReader) -> io::Result<Bytes> {
    let length = reader.frame_length(limits::REQUEST_BYTES).await?;
    let mut frame = node.pool.take(length.min(FRAME_RESERVE));
    reader.frame_body(length, &mut frame).await?;
    Ok(node.pool.share(frame))
}
