//! Accepts connections, and speaks HTTP on them.

use std::io;
use std::time::Duration;

use axum::Router;
use futures_util::TryFutureExt;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::connections::{Connections, Socket};

/// A request's line and headers together.
const LARGEST_HEAD: usize = 64 << 10;

/// How long the requests in hand have once the application has stopped.
const CLOSING_LIMIT: Duration = Duration::from_secs(3);

pub(crate) async fn run(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    stop: oneshot::Receiver<()>,
) {
    let closing = GracefulShutdown::new();
    tokio::select! {
        _ = stop => {}
        Err(error) = accept(listener, tls, router, &closing) => tracing::error!("cannot serve HTTP: {error}"),
    }
    let _ = timeout(CLOSING_LIMIT, closing.shutdown()).await;
}

async fn accept(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    closing: &GracefulShutdown,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, mut connections) = (TcpListener::from_std(listener)?, Connections::default());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = connections.close_still() => continue,
        };
        match accepted.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
            Ok(socket) => connections.serve(socket, |socket| {
                greet(socket, tls.clone(), router.clone(), closing.watcher())
                    .unwrap_or_else(|error| tracing::debug!("an HTTP connection has ended: {error}"))
            }),
            // Most likely the process has no file descriptor left.
            Err(error) => {
                tracing::warn!("cannot accept an HTTP connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn greet(socket: Socket, tls: Option<TlsAcceptor>, router: Router, watcher: Watcher) -> io::Result<()> {
    match tls {
        Some(tls) => converse(tls.accept(socket).await?, router, watcher).await,
        None => converse(socket, router, watcher).await,
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    router: Router,
    watcher: Watcher,
) -> io::Result<()> {
    let mut http = http1::Builder::new();
    http.header_read_timeout(None).max_buf_size(LARGEST_HEAD);
    watcher
        .watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)))
        .await
        .map_err(io::Error::other)
}
