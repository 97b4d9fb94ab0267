//! One connection to one broker.
//!
//! Opening a connection and sending on it return at once: requests queue up in order while a background task dials,
//! agrees on versions, authenticates, and then writes and reads. The first failure ends the connection and fails all
//! that it holds.

mod line;
mod pipe;
mod throttle;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot, watch};
use vltava_host::{Host, Task};
use vltava_wire::messages::{ApiVersion, Request};
use vltava_wire::{BufferPool, Pieces, frame};

use self::line::Line;
pub(crate) use self::pipe::Outbound;
use crate::{ClientOptions, Error, Result};

/// What it takes to open a connection.
#[derive(Clone, Debug)]
pub(crate) struct Dialer {
    pub(crate) host: Host,
    pub(crate) options: Arc<ClientOptions>,
    pub(crate) buffers: BufferPool,
}

/// A handle to a connection, which closes when the last clone is dropped.
#[derive(Clone, Debug)]
pub(crate) struct Connection {
    address: Arc<str>,
    jobs: mpsc::UnboundedSender<Job>,
    failure: watch::Receiver<Option<Error>>,
    _task: Arc<Task<()>>,
}

/// How one request departs from the usual.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    /// How long the broker may rightly hold the request, on top of `request.timeout.ms`.
    pub(crate) held_for: Duration,
    pub(crate) highest_version: i16,
    /// If not, the response is an empty one, made up once the request is written.
    pub(crate) is_answered: bool,
}

impl Terms {
    pub(crate) const USUAL: Self = Self { held_for: Duration::ZERO, highest_version: i16::MAX, is_answered: true };
}

type Encode = Box<dyn FnOnce(&[ApiVersion], i32, &str) -> Result<(i16, Pieces)> + Send>;

/// A request that waits for its turn, and for the version to write it in.
struct Job {
    encode: Encode,
    terms: Terms,
    throttle: fn(&Answer) -> Duration,
    reply: oneshot::Sender<Result<Answer>>,
}

impl Job {
    fn new<R: Request>(address: Arc<str>, request: R, terms: Terms) -> (Self, oneshot::Receiver<Result<Answer>>) {
        let encode: Encode = Box::new(move |offered, correlation_id, client_id| {
            let version = agree::<R>(offered, terms.highest_version)
                .ok_or_else(|| Error::UnsupportedVersion { address: address.clone(), request: R::NAME })?;
            let frame = frame::write_request(&request, version, correlation_id, client_id);
            Ok((version, frame.map_err(|cause| Error::Protocol { address, request: R::NAME, cause })?))
        });
        let (reply, answer) = oneshot::channel();
        (Self { encode, terms, throttle: throttle::of::<R>, reply }, answer)
    }
}

/// A response, which is decoded by whoever asked and so not on the I/O thread.
struct Answer {
    version: i16,
    correlation_id: i32,
    frame: Bytes,
}

impl Answer {
    fn read<R: Request>(self, address: Arc<str>) -> Result<R::Response> {
        let response = frame::read_response::<R>(self.frame, self.version, self.correlation_id);
        response.map_err(|cause| Error::Protocol { address, request: R::NAME, cause })
    }
}

impl Connection {
    pub(crate) fn open(dialer: &Dialer, address: Arc<str>) -> Self {
        let (jobs, mut queue) = mpsc::unbounded_channel();
        let (report, failure) = watch::channel(None);
        let line = Line { dialer: dialer.clone(), address: address.clone() };
        let task = dialer.host.spawn(async move {
            let Err(error) = line.serve(&mut queue).await;
            report.send_replace(Some(error));
        });
        Self { address, jobs, failure, _task: Arc::new(task) }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.jobs.is_closed()
    }

    /// Queues a request now, in the highest version that both sides speak.
    pub(crate) fn send<R: Request>(
        &self,
        request: R,
        terms: Terms,
    ) -> impl Future<Output = Result<R::Response>> + Send + use<R> {
        let (job, answer) = Job::new(self.address.clone(), request, terms);
        // If the connection has ended, `failure` says why.
        let _ = self.jobs.send(job);
        let (address, mut failure) = (self.address.clone(), self.failure.clone());
        async move {
            // A job that is queued just as the connection ends can stay in the queue, neither answered nor dropped.
            let answer = tokio::select! {
                biased;
                Ok(answer) = answer => answer?,
                failure = failure.wait_for(Option::is_some) => {
                    return Err(failure.ok().and_then(|error| error.clone()).unwrap_or(Error::Closed));
                }
            };
            if terms.is_answered { answer.read::<R>(address) } else { Ok(Default::default()) }
        }
    }
}

fn agree<R: Request>(offered: &[ApiVersion], highest: i16) -> Option<i16> {
    let theirs = offered.iter().find(|api| api.api_key == R::KEY)?;
    let version = highest.min(*R::VERSIONS.end()).min(theirs.max_version);
    (version >= theirs.min_version.max(*R::VERSIONS.start())).then_some(version)
}

/// One connection for each broker, opened on demand and again after a failure.
#[derive(Debug)]
pub(crate) struct Connections {
    dialer: Dialer,
    open: BTreeMap<Arc<str>, Connection>,
}

impl Connections {
    pub(crate) fn new(dialer: &Dialer) -> Self {
        Self { dialer: dialer.clone(), open: BTreeMap::new() }
    }

    pub(crate) fn to(&mut self, address: &Arc<str>) -> &Connection {
        self.open.retain(|_, connection| !connection.is_closed());
        self.open.entry(address.clone()).or_insert_with(|| Connection::open(&self.dialer, address.clone()))
    }

    pub(crate) fn close(&mut self, address: &str) {
        self.open.remove(address);
    }
}

#[cfg(test)]
mod tests {
    use vltava_wire::messages::FetchRequest;

    use super::*;

    #[test]
    fn a_request_that_is_left_in_the_queue_fails_with_its_connection() {
        let host = vltava_host::Host::system().unwrap();
        let ((jobs, _queue), (report, failure)) = (mpsc::unbounded_channel(), watch::channel(None));
        let connection = Connection { address: "broker".into(), jobs, failure, _task: Arc::new(host.spawn(async {})) };
        let answer = connection.send(FetchRequest::default(), Terms::USUAL);
        report.send_replace(Some(Error::Closed));
        let outcome = vltava_host::block_on(host.within(Duration::from_secs(10), answer));
        assert!(matches!(outcome, Some(Err(Error::Closed))));
    }

    #[test]
    fn the_highest_shared_version_is_chosen() {
        let offer = |min_version, max_version| [ApiVersion { api_key: FetchRequest::KEY, min_version, max_version }];
        assert_eq!(agree::<FetchRequest>(&offer(4, 18), i16::MAX), Some(13));
        assert_eq!(agree::<FetchRequest>(&offer(4, 18), 12), Some(12));
        assert_eq!(agree::<FetchRequest>(&offer(0, 11), i16::MAX), Some(11));
        assert_eq!(agree::<FetchRequest>(&offer(0, 3), i16::MAX), None);
        assert_eq!(agree::<FetchRequest>(&offer(14, 18), i16::MAX), None);
    }
}
