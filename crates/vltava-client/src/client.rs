//! The handle to a cluster.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use vltava_host::{Backoff, Host};
use vltava_wire::messages::{FindCoordinatorRequest, MetadataRequest, MetadataRequestTopic, MetadataResponse, Request};
use vltava_wire::{BufferPool, Uuid};

use crate::candidates::Candidates;
use crate::connection::{Connections, Dialer, Terms};
use crate::metadata::Metadata;
use crate::patience::{Failures, Patience};
use crate::security::{Sasl, Tls};
use crate::{Error, Result};

/// How long a broker has a lookup to itself, before the next one is asked as well.
const HEAD_START: Duration = Duration::from_secs(1);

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
    /// How connections are encrypted, if they are.
    pub tls: Option<Tls>,
    /// How connections are authenticated, if they are.
    pub sasl: Option<Sasl>,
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
            tls: None,
            sasl: None,
        }
    }
}

/// A cluster: its topics and logs, and the source of producers, consumers and groups. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) dialer: Dialer,
    pub(crate) failures: Failures,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Debug)]
struct Shared {
    candidates: Candidates,
    connections: Connections,
}

impl Client {
    /// Connects, or fails if no broker has answered within [`ClientOptions::connect_timeout`].
    pub async fn connect(host: &Host, options: ClientOptions) -> Result<Self> {
        let candidates = Candidates::new(&options.bootstrap);
        let buffers = BufferPool::new(options.idle_buffer_bytes);
        let dialer = Dialer { host: host.clone(), options: Arc::new(options), buffers };
        let shared = Shared { candidates, connections: Connections::new(&dialer) };
        let client = Self { dialer, failures: Failures::default(), shared: Arc::new(Mutex::new(shared)) };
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

    /// How many failures it has met, tried again or not, by kind: `unreachable`, `refused` and `other`.
    pub fn failures(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.failures.counts()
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

    /// Sends a request to each known broker in turn, until one answers.
    ///
    /// A lookup is harmless to repeat, so it does not wait for a broker that hangs to time out.
    pub(crate) async fn send_to_any<R: Request + Clone>(&self, request: R) -> Result<R::Response> {
        let (host, is_lookup) = (self.host(), matches!(R::KEY, MetadataRequest::KEY | FindCoordinatorRequest::KEY));
        let mut failure = Error::Unreachable { address: "``".into(), cause: "bootstrap.servers is empty".into() };
        let mut unasked = self.shared().candidates.in_order().into_iter();
        let mut asked = Vec::new();
        loop {
            match unasked.next() {
                Some(address) => asked.push((Box::pin(self.send(&address, request.clone())), address)),
                None if asked.is_empty() => return Err(failure),
                None => {}
            }
            let next_at = (is_lookup && unasked.len() > 0).then(|| host.now() + HEAD_START);
            let first_outcome = poll_fn(|context| {
                let ended =
                    asked.iter_mut().enumerate().find_map(|(index, (sent, _))| match sent.as_mut().poll(context) {
                        Poll::Ready(outcome) => Some((index, outcome)),
                        Poll::Pending => None,
                    });
                ended.map_or(Poll::Pending, Poll::Ready)
            });
            let (index, outcome) = tokio::select! {
                biased;
                ended = first_outcome => ended,
                () = host.sleep_until_some(next_at) => continue,
            };
            let (_, address) = asked.remove(index);
            let candidates = &mut self.shared().candidates;
            match outcome {
                Ok(response) => {
                    asked.iter().take(index).for_each(|(_, overtaken)| candidates.pass_over(overtaken));
                    candidates.answered(&address, host.now());
                    return Ok(response);
                }
                Err(error) if !error.is_retriable() && !candidates.has_been_answered() => return Err(error),
                // The settings have worked before, so this address may now be a stranger's. If no other broker
                // answers, a lasting failure is the one to report.
                Err(error) if failure.is_retriable() => failure = error,
                Err(_) => {}
            }
            candidates.pass_over(&address);
        }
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
        let metadata = Metadata::new(self.describe_cluster(request).await?);
        self.shared().candidates.learn(metadata.brokers());
        Ok(metadata)
    }

    /// A broker that is starting knows no broker and no topic yet, and is not to be believed.
    pub(crate) async fn describe_cluster(&self, request: MetadataRequest) -> Result<MetadataResponse> {
        let response = self.send_to_any(request).await?;
        if response.brokers.is_empty() { Err(Error::unanswered("the cluster's brokers")) } else { Ok(response) }
    }

    pub(crate) fn patience(&self, limit: Duration) -> Patience {
        Patience::new(Backoff::new(self.options().retry_backoff, self.options().retry_backoff_max), limit)
            .counted_in(&self.failures)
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
