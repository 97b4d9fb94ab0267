//! Accepts connections, and speaks HTTP on them.

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::Service;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::connections::Connections;

/// A request's line and headers together.
const LARGEST_HEAD: usize = 64 << 10;

/// How long the requests in hand have once the server is told to stop.
const CLOSING_LIMIT: Duration = Duration::from_secs(3);

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Duplex for T {}

/// Serves until `stop` completes, with a task for each connection. It keeps at most 512, and closes one on which nothing
/// has moved for 45 seconds.
pub async fn serve<S, B>(
    listener: std::net::TcpListener,
    tls: Option<ServerConfig>,
    service: S,
    stop: impl Future,
) -> io::Result<()>
where
    S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible, Future: Send> + Clone + Send + 'static,
    B: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    listener.set_nonblocking(true)?;
    let (listener, tls) = (TcpListener::from_std(listener)?, tls.map(|config| TlsAcceptor::from(Arc::new(config))));
    let (mut connections, closing, mut stop) = (Connections::default(), GracefulShutdown::new(), std::pin::pin!(stop));
    loop {
        let socket = tokio::select! {
            socket = accept(&listener) => socket,
            () = connections.close_still() => continue,
            _ = &mut stop => break,
        };
        let (tls, service, watcher) = (tls.clone(), service.clone(), closing.watcher());
        connections.serve(socket, async move |socket| {
            if let Err(error) = converse(socket, tls, service, watcher).await {
                tracing::debug!("an HTTP connection has ended: {error}");
            }
        });
    }
    drop(listener);
    let _ = timeout(CLOSING_LIMIT, closing.shutdown()).await;
    Ok(())
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
            Ok(socket) => return socket,
            // Most likely the process has no file descriptor left.
            Err(error) => {
                tracing::warn!("cannot accept an HTTP connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn converse<S, B>(socket: impl Duplex, tls: Option<TlsAcceptor>, service: S, watcher: Watcher) -> io::Result<()>
where
    S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible>,
    B: Body<Error: Into<Box<dyn Error + Send + Sync>>> + 'static,
{
    let stream: Box<dyn Duplex> = match tls {
        Some(tls) => Box::new(tls.accept(socket).await?),
        None => Box::new(socket),
    };
    let mut http = http1::Builder::new();
    http.header_read_timeout(None).max_buf_size(LARGEST_HEAD);
    watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await.map_err(io::Error::other)
}
