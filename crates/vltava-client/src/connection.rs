//! One connection to one broker.
//!
//! Opening a connection and sending on it return at once: requests queue up in order while a background task dials,
//! agrees on versions, and then writes and reads. The first failure ends the connection and fails all that it holds.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot, watch};
use vltava_host::{Host, Socket, SocketReader, SocketWriter, Task};
use vltava_wire::frame::{self, MAX_FRAME_BYTES};
use vltava_wire::messages::{ApiVersion, ApiVersionsRequest, Request};
use vltava_wire::{BufferPool, Pieces};

use crate::error::check;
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

struct Job {
    encode: Encode,
    terms: Terms,
    reply: oneshot::Sender<Result<Answer>>,
}

struct Awaited {
    version: i16,
    correlation_id: i32,
    held_for: Duration,
    reply: oneshot::Sender<Result<Answer>>,
}

struct Answer {
    version: i16,
    correlation_id: i32,
    frame: Bytes,
}

impl Connection {
    pub(crate) fn open(dialer: &Dialer, address: Arc<str>) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let (report, failure) = watch::channel(None);
        let line = Line { dialer: dialer.clone(), address: address.clone() };
        let task = dialer.host.spawn(async move {
            let Err(error) = line.serve(queue).await;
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
        let address = self.address.clone();
        let encode: Encode = Box::new(move |offered, correlation_id, client_id| {
            let version = agree::<R>(offered, terms.highest_version)
                .ok_or_else(|| Error::UnsupportedVersion { address: address.clone(), request: R::NAME })?;
            let frame = frame::write_request(&request, version, correlation_id, client_id);
            Ok((version, frame.map_err(|cause| Error::Protocol { address, request: R::NAME, cause })?))
        });
        let (reply, answer) = oneshot::channel();
        // If the connection has ended, the job is dropped, and `failure` says why.
        let _ = self.jobs.send(Job { encode, terms, reply });
        let (address, mut failure) = (self.address.clone(), self.failure.clone());
        async move {
            let Ok(answer) = answer.await else {
                let failure = failure.wait_for(Option::is_some).await;
                return Err(failure.ok().and_then(|error| error.clone()).unwrap_or(Error::Closed));
            };
            let Answer { version, correlation_id, frame } = answer?;
            if !terms.is_answered {
                return Ok(Default::default());
            }
            frame::read_response::<R>(frame, version, correlation_id).map_err(|cause| Error::Protocol {
                address,
                request: R::NAME,
                cause,
            })
        }
    }
}

fn agree<R: Request>(offered: &[ApiVersion], highest: i16) -> Option<i16> {
    let theirs = offered.iter().find(|api| api.api_key == R::KEY)?;
    let version = highest.min(*R::VERSIONS.end()).min(theirs.max_version);
    (version >= theirs.min_version.max(*R::VERSIONS.start())).then_some(version)
}

/// The background half of a connection.
struct Line {
    dialer: Dialer,
    address: Arc<str>,
}

impl Line {
    async fn serve(&self, jobs: mpsc::UnboundedReceiver<Job>) -> Result<Infallible> {
        let (socket, offered) = self.within(self.dialer.options.connect_timeout, self.dial()).await?;
        let (sent, awaited) = mpsc::unbounded_channel();
        tokio::select! {
            biased;
            ended = self.read_responses(socket.reader, awaited) => ended,
            ended = self.write_requests(socket.writer, &offered, jobs, sent) => ended,
        }
    }

    async fn dial(&self) -> Result<(Socket, Vec<ApiVersion>)> {
        const VERSION: i16 = 3;
        let mut socket = self.dialer.host.connect(&self.address).await.map_err(|cause| self.unreachable(cause))?;
        let hello = ApiVersionsRequest {
            client_software_name: "vltava".into(),
            client_software_version: env!("CARGO_PKG_VERSION").into(),
        };
        let protocol =
            |cause| Error::Protocol { address: self.address.clone(), request: ApiVersionsRequest::NAME, cause };
        let request = frame::write_request(&hello, VERSION, 0, &self.dialer.options.client_id).map_err(protocol)?;
        socket.writer.write(&request.0).await.map_err(|cause| self.unreachable(cause))?;
        let response = self.read_frame(&mut socket.reader).await?;
        let response = frame::read_response::<ApiVersionsRequest>(response, VERSION, 0).map_err(protocol)?;
        check(format_args!("the broker at {}", self.address), response.error_code, None)?;
        Ok((socket, response.api_keys))
    }

    async fn write_requests(
        &self,
        mut writer: SocketWriter,
        offered: &[ApiVersion],
        mut jobs: mpsc::UnboundedReceiver<Job>,
        sent: mpsc::UnboundedSender<Awaited>,
    ) -> Result<Infallible> {
        let mut correlation_id = 0i32;
        loop {
            let Job { encode, terms: Terms { held_for, is_answered, .. }, reply } =
                jobs.recv().await.ok_or(Error::Closed)?;
            correlation_id = correlation_id.wrapping_add(1);
            match encode(offered, correlation_id, &self.dialer.options.client_id) {
                Ok((version, frame)) if !is_answered => {
                    let writing = async { writer.write(&frame.0).await.map_err(|cause| self.unreachable(cause)) };
                    self.within(self.dialer.options.request_timeout, writing).await?;
                    let _ = reply.send(Ok(Answer { version, correlation_id, frame: Bytes::new() }));
                }
                Ok((version, frame)) => {
                    // The reader hears of the request first, so its deadline covers a write that never ends.
                    sent.send(Awaited { version, correlation_id, held_for, reply }).map_err(|_| Error::Closed)?;
                    writer.write(&frame.0).await.map_err(|cause| self.unreachable(cause))?;
                }
                Err(error) => drop(reply.send(Err(error))),
            }
        }
    }

    async fn read_responses(
        &self,
        mut reader: SocketReader,
        mut awaited: mpsc::UnboundedReceiver<Awaited>,
    ) -> Result<Infallible> {
        loop {
            let Awaited { version, correlation_id, held_for, reply } = awaited.recv().await.ok_or(Error::Closed)?;
            let frame =
                self.within(self.dialer.options.request_timeout + held_for, self.read_frame(&mut reader)).await?;
            let _ = reply.send(Ok(Answer { version, correlation_id, frame }));
        }
    }

    async fn read_frame(&self, reader: &mut SocketReader) -> Result<Bytes> {
        let length = reader.frame_length(MAX_FRAME_BYTES).await.map_err(|cause| self.unreachable(cause))?;
        let mut buffer = self.dialer.buffers.take(length);
        reader.frame_body(length, &mut buffer).await.map_err(|cause| self.unreachable(cause))?;
        Ok(self.dialer.buffers.share(buffer))
    }

    async fn within<T>(&self, limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.dialer.host.within(limit, work).await;
        outcome.unwrap_or_else(|| Err(self.unreachable(format_args!("no answer within {limit:?}"))))
    }

    fn unreachable(&self, cause: impl ToString) -> Error {
        Error::Unreachable { address: self.address.clone(), cause: cause.to_string() }
    }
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
    fn the_highest_shared_version_is_chosen() {
        let offer = |min_version, max_version| [ApiVersion { api_key: FetchRequest::KEY, min_version, max_version }];
        assert_eq!(agree::<FetchRequest>(&offer(4, 18), i16::MAX), Some(13));
        assert_eq!(agree::<FetchRequest>(&offer(4, 18), 12), Some(12));
        assert_eq!(agree::<FetchRequest>(&offer(0, 11), i16::MAX), Some(11));
        assert_eq!(agree::<FetchRequest>(&offer(0, 3), i16::MAX), None);
        assert_eq!(agree::<FetchRequest>(&offer(14, 18), i16::MAX), None);
    }
}
