//! Keeps the open connections few, and closes those on which nothing moves.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;
use tokio::time::Instant;

/// Beyond it, a new one takes the place of the one that has been still for longest. So a probe always gets in.
const MOST_CONNECTIONS: usize = 512;

/// Longer than any query may wait, and than the time between a feed's signs of life.
pub(super) const STILL_LIMIT: Duration = Duration::from_secs(45);

#[derive(Default)]
pub(super) struct Connections(Vec<(AbortHandle, LastMove)>);

#[derive(Clone)]
struct LastMove(Arc<Mutex<Instant>>);

impl LastMove {
    fn get(&self) -> Instant {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note<T>(&self, poll: Poll<T>) -> Poll<T> {
        if poll.is_ready() {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        }
        poll
    }
}

impl Connections {
    pub(super) fn serve<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        socket: TcpStream,
        serve: impl FnOnce(Socket) -> F,
    ) {
        self.0.retain(|(task, _)| !task.is_finished());
        let stillest =
            (0..self.0.len()).filter(|_| self.0.len() >= MOST_CONNECTIONS).min_by_key(|&at| self.0[at].1.get());
        stillest.into_iter().for_each(|at| self.0.swap_remove(at).0.abort());
        let moved = LastMove(Arc::new(Mutex::new(Instant::now())));
        self.0.push((tokio::spawn(serve(Socket { socket, moved: moved.clone() })).abort_handle(), moved));
    }

    /// Waits until one may have been still for too long, and closes those that have.
    pub(super) async fn close_still(&mut self) {
        let Some(earliest) = self.0.iter().map(|(_, moved)| moved.get()).min() else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(earliest + STILL_LIMIT).await;
        self.0.extract_if(.., |(_, moved)| moved.get().elapsed() >= STILL_LIMIT).for_each(|(task, _)| task.abort());
    }
}

/// A socket that notes when bytes last went either way.
pub(super) struct Socket {
    socket: TcpStream,
    moved: LastMove,
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.socket).poll_read(context, into);
        self.moved.note(poll)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.socket).poll_write_vectored(context, pieces);
        self.moved.note(poll)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_connection_is_closed_once_nothing_has_moved_for_the_limit() {
        let (listener, mut connections) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Connections::default());
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        connections.serve(listener.accept().await.unwrap().0, async |mut socket| {
            while let Ok(byte) = socket.read_u8().await {
                socket.write_u8(byte).await.unwrap();
            }
        });
        tokio::time::pause();
        let opened = Instant::now();
        tokio::time::advance(STILL_LIMIT / 2).await;
        client.write_u8(7).await.unwrap();
        client.read_u8().await.unwrap();
        connections.close_still().await;
        assert!(opened.elapsed() >= STILL_LIMIT * 3 / 2, "{:?}", opened.elapsed());
        assert!(client.read_u8().await.is_err());
    }
}
