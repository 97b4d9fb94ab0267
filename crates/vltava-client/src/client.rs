//! The handle to a cluster.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use vltava_host::{Backoff, Host};
use vltava_wire::messages::{MetadataRequest, MetadataRequestTopic, Request};
use vltava_wire::{BufferPool, Uuid};

use crate::connection::{Connections, Dialer, Terms};
use crate::metadata::Metadata;
use crate::patience::Patience;
use crate::{Error, Result};

/// How to reach a cluster, and how long to keep trying.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientOptions {
    /// `bootstrap.servers`: some of the brokers, each as `host:port`.
    pub bootstrap: Vec<String>,
    /// `client.id`.
    pub client_id: String,
    /// `socket.connection.setup.timeout.ms`: the limit on opening one connection, and on first reaching the cluster.
    pub connect_timeout: Duration,
    /// `request.timeout.ms`: the limit on waiting for one response.
    pub request_timeout: Duration,
    /// How long a call keeps retrying failures that may pass.
    pub retry_timeout: Duration,
    /// `retry.backoff.ms`: the first pause before a retry.
    pub retry_backoff: Duration,
    /// `retry.backoff.max.ms`: the longest pause before a retry.
    pub retry_backoff_max: Duration,
    /// How many bytes of unused buffers are kept for reuse.
    pub idle_buffer_bytes: usize,
}

impl ClientOptions {
    /// Java's defaults, for the cluster that has these brokers.
    pub fn new(bootstrap: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            bootstrap: bootstrap.into_iter().map(Into::into).collect(),
            client_id: "vltava".into(),
            connect_timeout: Duration::from_secs(10),
            request_timeout: Duration::from_secs(30),
            retry_timeout: Duration::from_secs(60),
            retry_backoff: Duration::from_millis(100),
            retry_backoff_max: Duration::from_secs(1),
            idle_buffer_bytes: 16 << 20,
        }
    }
}

/// A cluster: its topics and logs, and the source of producers, consumers and groups. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) dialer: Dialer,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Debug)]
struct Shared {
    /// Whom to ask when any broker will do. One that fails goes to the back.
    candidates: VecDeque<Arc<str>>,
    connections: Connections,
}

impl Client {
    /// Connects, or fails if no broker has answered within [`ClientOptions::connect_timeout`].
    pub async fn connect(host: &Host, options: ClientOptions) -> Result<Self> {
        let candidates = options.bootstrap.iter().map(|address| address.as_str().into()).collect();
        let buffers = BufferPool::new(options.idle_buffer_bytes);
        let dialer = Dialer { host: host.clone(), options: Arc::new(options), buffers };
        let shared = Shared { candidates, connections: Connections::new(&dialer) };
        let client = Self { dialer, shared: Arc::new(Mutex::new(shared)) };
        client.retry_for(client.options().connect_timeout, || client.metadata([])).await?;
        Ok(client)
    }

    /// The machine that the client runs on.
    pub fn host(&self) -> &Host {
        &self.dialer.host
    }

    /// The pool that responses are read into.
    pub fn buffers(&self) -> &BufferPool {
        &self.dialer.buffers
    }

    /// Sends one request to one broker, once. It is the way to whatever has no method here.
    pub fn send<R: Request>(
        &self,
        address: &Arc<str>,
        request: R,
    ) -> impl Future<Output = Result<R::Response>> + Send + use<R> {
        self.shared().connections.to(address).send(request, Terms::USUAL)
    }

    pub(crate) fn options(&self) -> &ClientOptions {
        &self.dialer.options
    }

    /// Sends a request to each known broker in turn, until one can be reached.
    pub(crate) async fn send_to_any<R: Request + Clone>(&self, request: R) -> Result<R::Response> {
        let mut last = Error::Unreachable { address: "``".into(), cause: "bootstrap.servers is empty".into() };
        let candidates = self.shared().candidates.clone();
        for address in candidates {
            match self.send(&address, request.clone()).await {
                Err(error @ Error::Unreachable { .. }) => last = error,
                outcome => return outcome,
            }
            let candidates = &mut self.shared().candidates;
            if candidates.front() == Some(&address) {
                candidates.rotate_left(1);
            }
        }
        Err(last)
    }

    /// Asks once where the brokers and these topics are.
    pub(crate) fn metadata<'a>(
        &self,
        topics: impl IntoIterator<Item = &'a str>,
    ) -> impl Future<Output = Result<Metadata>> + Send + 'static {
        let topics: BTreeSet<_> = topics.into_iter().collect();
        let topics =
            topics.into_iter().map(|name| MetadataRequestTopic { topic_id: Uuid::ZERO, name: Some(name.into()) });
        let request =
            MetadataRequest { topics: Some(topics.collect()), allow_auto_topic_creation: false, ..Default::default() };
        self.clone().ask_metadata(request)
    }

    async fn ask_metadata(self, request: MetadataRequest) -> Result<Metadata> {
        let metadata = Metadata::new(self.send_to_any(request).await?);
        // The bootstrap addresses stay on the list, for the day when every broker has moved.
        let bootstrap = self.options().bootstrap.iter().map(|address| Arc::from(address.as_str()));
        let mut known: BTreeSet<_> = metadata.brokers().cloned().chain(bootstrap).collect();
        let candidates = &mut self.shared().candidates;
        candidates.retain(|address| known.remove(address));
        candidates.extend(known);
        Ok(metadata)
    }

    pub(crate) fn patience(&self, limit: Duration) -> Patience {
        Patience::new(Backoff::new(self.options().retry_backoff, self.options().retry_backoff_max), limit)
    }

    /// Repeats `attempt` while it fails in ways that may pass.
    pub(crate) async fn retry<T, F: Future<Output = Result<T>>>(&self, attempt: impl FnMut() -> F) -> Result<T> {
        self.retry_for(self.options().retry_timeout, attempt).await
    }

    async fn retry_for<T, F>(&self, limit: Duration, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (host, mut patience) = (self.host(), self.patience(limit));
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => patience.fail(error, host.now(), host.random())?,
            }
            if let Some(retry_at) = patience.waits_until(host.now()) {
                host.sleep_until(retry_at).await;
            }
        }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A duration as the protocol writes it.
pub(crate) fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
