//! Accepts connections, within limits.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

/// Beyond it, a new one is closed at once.
const MOST_CONNECTIONS: usize = 512;

/// A request's line and headers together.
const LARGEST_HEAD: usize = 64 << 10;

/// How long a connection may take to shake hands, or to send the head of its next request.
pub(crate) const QUIET_LIMIT: Duration = Duration::from_secs(30);

/// How long the requests in hand have once the application has stopped.
const CLOSING_LIMIT: Duration = Duration::from_secs(3);

pub(crate) async fn run(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    stop: oneshot::Receiver<()>,
) {
    let connections = GracefulShutdown::new();
    tokio::select! {
        _ = stop => {}
        Err(error) = accept(listener, tls, router, &connections) => tracing::error!("cannot serve HTTP: {error}"),
    }
    let _ = timeout(CLOSING_LIMIT, connections.shutdown()).await;
}

async fn accept(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    connections: &GracefulShutdown,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, slots) = (TcpListener::from_std(listener)?, Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                let Ok(slot) = slots.clone().try_acquire_owned() else { continue };
                let served = greet(socket, tls.clone(), router.clone(), connections.watcher());
                tokio::spawn(async move {
                    if let Err(error) = served.await {
                        tracing::debug!("an HTTP connection has ended: {error}");
                    }
                    drop(slot);
                });
            }
            // Most likely the process has no file descriptor left.
            Err(error) => {
                tracing::warn!("cannot accept an HTTP connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn greet(socket: TcpStream, tls: Option<TlsAcceptor>, router: Router, watcher: Watcher) -> io::Result<()> {
    socket.set_nodelay(true)?;
    match tls {
        Some(tls) => converse(timeout(QUIET_LIMIT, tls.accept(socket)).await??, router, watcher).await,
        None => converse(socket, router, watcher).await,
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    router: Router,
    watcher: Watcher,
) -> io::Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(QUIET_LIMIT).max_buf_size(LARGEST_HEAD);
    watcher
        .watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)))
        .await
        .map_err(io::Error::other)
}
