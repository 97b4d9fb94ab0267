//! Starting and stopping.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use vltava_host::Host;

use crate::store::Store;
use crate::{Error, Options, api, limits};

const THREAD_NAME: &str = "vltava-registry";

/// A running registry.
///
/// Dropping it blocks until the work in hand has ended, its connections are closed, and its port and directory are
/// free.
pub struct Registry {
    url: String,
    stop: Arc<Notify>,
    thread: Option<JoinHandle<()>>,
}

impl Registry {
    /// Recovers the directory, which blocks, and then serves on a thread of its own.
    pub fn start(options: Options) -> Result<Self, Error> {
        let cannot_serve = |source| Error::Address { address: options.listen.clone(), source };
        let store = Store::open(Host::system().map_err(cannot_serve)?.disk(), &options.dir)?;
        Self::serve(store, &options.listen).map_err(cannot_serve)
    }

    /// Where it listens, for `schema.registry.url`. Loopback stands in for a wildcard.
    pub fn url(&self) -> &str {
        &self.url
    }

    fn serve(store: Store, address: &str) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        let url = format!("http://{}", reachable(listener.local_addr()?));
        let stop = Arc::new(Notify::new());
        let (stopping, (report, started)) = (stop.clone(), mpsc::channel());
        // The runtime lives and dies on this thread: the caller's may belong to another, where it could not be dropped.
        let thread = thread::Builder::new().name(THREAD_NAME.into()).spawn(move || match runtime(listener) {
            Ok((runtime, listener)) => {
                let _ = report.send(Ok(()));
                runtime.spawn(axum::serve(listener, api::router(store)).into_future());
                runtime.block_on(stopping.notified());
            }
            Err(error) => drop(report.send(Err(error))),
        })?;
        let registry = Self { url, stop, thread: Some(thread) };
        started.recv().map_err(io::Error::other)??;
        Ok(registry)
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop.notify_one();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("url", &self.url).finish_non_exhaustive()
    }
}

fn runtime(listener: std::net::TcpListener) -> io::Result<(Runtime, TcpListener)> {
    let runtime = Builder::new_current_thread()
        .enable_io()
        .enable_time()
        .max_blocking_threads(limits::WORKERS)
        .thread_name(THREAD_NAME)
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    Ok((runtime, listener))
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

#[cfg(test)]
mod tests {
    use super::reachable;

    #[test]
    fn loopback_stands_in_for_a_wildcard() {
        for (bound, told) in [("0.0.0.0:1", "127.0.0.1:1"), ("[::]:1", "[::1]:1"), ("127.0.0.2:1", "127.0.0.2:1")] {
            assert_eq!(reachable(bound.parse().unwrap()).to_string(), told);
        }
    }
}
