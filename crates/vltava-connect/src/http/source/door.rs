//! Lets a request in or turns it away, and keeps its client waiting for the answer.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, EXPECT, ORIGIN};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Request, StatusCode};
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::timeout;
use vltava::Text;
use vltava_net::http::{is_addressed_locally, is_bearer};

use super::Limits;
use super::answer::{Answer, Refusal};
use super::body::Format;
use crate::http::{IDEMPOTENCY_KEY, JSON, JSON_LINES};

/// How long a body may take to come, and then its commit. The server closes a connection that is still for much longer.
const PATIENCE: Duration = Duration::from_secs(30);

/// How long the rest of a refused body is read for.
const DISCARDING_LIMIT: Duration = Duration::from_secs(5);

/// The bytes that a request counts for in the queue, besides its body's.
const OVERHEAD: usize = 1 << 10;

const LONGEST_KEY: usize = 255;

/// Who may post.
#[derive(Clone)]
pub(super) enum Guard {
    Bearers(Vec<String>),
    /// Anything but a web page.
    Programs,
    /// The same, if it calls this machine by a loopback name.
    LocalPrograms,
}

/// A request that has been let in.
pub(super) struct Posted {
    pub(super) format: Format,
    pub(super) key: Option<Text>,
    pub(super) body: Vec<u8>,
    pub(super) client: Client,
}

/// The way back to whoever posted. It holds the request's room in the queue, even if they have gone.
pub(super) struct Client {
    line: oneshot::Sender<Answer>,
    _room: OwnedSemaphorePermit,
}

impl Client {
    pub(super) fn has_gone(&self) -> bool {
        self.line.is_closed()
    }

    pub(super) fn tell(self, answer: Answer) {
        let _ = self.line.send(answer);
    }
}

pub(super) struct Door {
    path: String,
    guard: Guard,
    limits: Limits,
    /// The bytes that the queue has left, which is what bounds it.
    room: Arc<Semaphore>,
    queue: mpsc::UnboundedSender<Posted>,
}

impl Door {
    pub(super) fn new(path: &str, guard: Guard, limits: Limits) -> (Self, mpsc::UnboundedReceiver<Posted>) {
        let room = limits.queue_bytes.max(limits.body_bytes.saturating_add(OVERHEAD)).min(Semaphore::MAX_PERMITS);
        let (room, (queue, posts)) = (Arc::new(Semaphore::new(room)), mpsc::unbounded_channel());
        (Self { path: path.into(), guard, limits, room, queue }, posts)
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Answer {
        let (head, mut body) = request.into_parts();
        let answer = self.submit(&head, &mut body).await;
        // To close a socket with bytes unread resets it, and a client that is still sending would never see why.
        if answer.is_err() && !head.headers.contains_key(EXPECT) {
            let _ = timeout(DISCARDING_LIMIT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        }
        answer
    }

    async fn submit(&self, head: &Parts, body: &mut Incoming) -> Answer {
        self.admit(head)?;
        let (format, key) = (format(&head.headers)?, key(&head.headers)?);
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not come within {PATIENCE:?}"));
        let (body, room) = timeout(PATIENCE, self.read(body)).await.map_err(late)??;
        self.check_records(format, &body)?;
        let (line, answer) = oneshot::channel();
        // If the intake has stopped, the line is dropped, which says so.
        let _ = self.queue.send(Posted { format, key, body, client: Client { line, _room: room } });
        timeout(PATIENCE, answer).await.ok().and_then(Result::ok).unwrap_or_else(|| {
            let doubt = "the records may or may not be committed; post them again, with the same Idempotency-Key";
            Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, doubt))
        })
    }

    fn admit(&self, Parts { method, uri, headers, .. }: &Parts) -> Result<(), Refusal> {
        let (status, why) = match &self.guard {
            Guard::Bearers(tokens) if !is_bearer(headers, tokens) => {
                (StatusCode::UNAUTHORIZED, "this needs a valid bearer token")
            }
            Guard::Programs | Guard::LocalPrograms if headers.contains_key(ORIGIN) => {
                (StatusCode::FORBIDDEN, "without a token, it takes nothing from a web page")
            }
            Guard::LocalPrograms if !is_addressed_locally(headers) => {
                (StatusCode::FORBIDDEN, "without a token, it answers only as localhost")
            }
            _ if uri.path() != self.path => (StatusCode::NOT_FOUND, "it takes records at another path"),
            _ if method != Method::POST => (StatusCode::METHOD_NOT_ALLOWED, "it takes only POST"),
            _ => return Ok(()),
        };
        Err(Refusal::new(status, why))
    }

    /// Room is taken as bytes come, so a client cannot hold any by only announcing them.
    async fn read(&self, body: &mut Incoming) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
        self.check_size(body.size_hint().lower())?;
        let (mut bytes, mut room) = (Vec::new(), self.take_room(OVERHEAD)?);
        while let Some(frame) = body.frame().await {
            let broken = |cause| Refusal::new(StatusCode::BAD_REQUEST, format!("the body broke off: {cause}"));
            let piece = frame.map_err(broken)?.into_data().unwrap_or_default();
            self.check_size((bytes.len() + piece.len()) as u64)?;
            room.merge(self.take_room(piece.len())?);
            bytes.extend_from_slice(&piece);
        }
        Ok((bytes, room))
    }

    fn check_size(&self, bytes: u64) -> Result<(), Refusal> {
        let most = self.limits.body_bytes;
        let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have at most {most} bytes"));
        (bytes <= most as u64).then_some(()).ok_or_else(too_large)
    }

    /// One that Kafka would refuse must not be taken, since it would stop the application or be skipped.
    fn check_records(&self, format: Format, body: &[u8]) -> Result<(), Refusal> {
        let most = self.limits.record_bytes;
        let records = (body.len() > most).then(|| format.parse::<Box<RawValue>>(body));
        match records.into_iter().flatten().flatten().position(|record| record.get().len() > most) {
            Some(at) => {
                Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("record {} has over {most} bytes", at + 1)))
            }
            None => Ok(()),
        }
    }

    fn take_room(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let room = u32::try_from(bytes).ok().and_then(|bytes| self.room.clone().try_acquire_many_owned(bytes).ok());
        let full = "too much is waiting to be committed, so none of this was taken";
        room.ok_or_else(|| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, full))
    }
}

fn format(headers: &HeaderMap) -> Result<Format, Refusal> {
    let unsupported = |why| Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why);
    if headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return Err(unsupported("the body must not be compressed".into()));
    }
    let format = headers.get(CONTENT_TYPE).and_then(|value| Format::of(value.to_str().ok()?));
    format.ok_or_else(|| unsupported(format!("Content-Type must be {JSON} or {JSON_LINES}")))
}

/// The IETF's draft has it in quotes, and most clients send it without.
fn key(headers: &HeaderMap) -> Result<Option<Text>, Refusal> {
    let mut values = headers.get_all(IDEMPOTENCY_KEY).iter();
    let Some(value) = values.next() else { return Ok(None) };
    let text = value.to_str().unwrap_or_default();
    let key = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    if values.next().is_some() || !(1..=LONGEST_KEY).contains(&key.len()) {
        let rule = format!("there may be one Idempotency-Key, of 1 to {LONGEST_KEY} ASCII characters");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, rule));
    }
    Ok(Some(key.into()))
}
