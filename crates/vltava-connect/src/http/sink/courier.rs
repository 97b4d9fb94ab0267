//! Makes one request, and says what its answer means.

use std::time::{Duration, SystemTime};

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::RETRY_AFTER;
use hyper::{HeaderMap, Request, Response};
use tokio::time::timeout;
use vltava_net::http::{Client, is_distrust, root_cause};

use super::backlog::Parcel;
use crate::http::IDEMPOTENCY_KEY;
use crate::http::address::Address;
use crate::{Failure, Result};

/// An answer's body is read within these, so that its connection can be used again. Only its status counts.
const LARGEST_ANSWER: usize = 64 << 10;
const READING_LIMIT: Duration = Duration::from_secs(1);

const LONGEST_QUOTE: usize = 300;

/// No mistaken `Retry-After` stops a partition for longer.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(super) enum Outcome {
    Delivered,
    /// None of the records was taken, because of their size.
    TooLarge(String),
    /// None was taken, because of what is in one or more.
    Refused(String),
    /// They may or may not have been taken. It says how long to wait at least.
    Unsettled(String, Duration),
}

pub(super) struct Courier {
    pub(super) client: Client,
    pub(super) address: Address,
    pub(super) headers: HeaderMap,
    pub(super) timeout: Duration,
    pub(super) quotes_answers: bool,
}

impl Courier {
    /// It fails only if no request can succeed until the settings or the destination are changed.
    pub(super) async fn post(&self, parcel: &Parcel) -> Result<Outcome> {
        let mut request = Request::post(self.address.uri.clone());
        request.headers_mut().into_iter().for_each(|headers| headers.clone_from(&self.headers));
        let request = request.header(IDEMPOTENCY_KEY, format!("\"{}\"", parcel.key));
        let unreached = |cause: &str| format!("cannot post to {}: {cause}", self.address);
        let cause =
            match timeout(self.timeout, self.client.request(request.body(Full::new(parcel.body.clone()))?)).await {
                Ok(Ok(response)) => return self.judge(response, parcel).await,
                Ok(Err(error)) if is_distrust(&error) => return Err(Failure::fatal(unreached(&root_cause(&error)))),
                Ok(Err(error)) => root_cause(&error),
                Err(_) => format!("no answer within {:?}", self.timeout),
            };
        Ok(Outcome::Unsettled(unreached(&cause), Duration::ZERO))
    }

    async fn judge(&self, response: Response<Incoming>, parcel: &Parcel) -> Result<Outcome> {
        let (status, wait) = (response.status(), retry_after(response.headers()));
        let said = format!("{} answered {status}{}", self.address, self.quote(response.into_body()).await);
        let advice = match (status.as_u16(), wait) {
            (200..300, _) => return Ok(Outcome::Delivered),
            (400 | 422, _) => return Ok(Outcome::Refused(said)),
            (413, _) if wait.is_none() || parcel.offsets.len() > 1 => return Ok(Outcome::TooLarge(said)),
            // To a request with an idempotency key, 409 means that an earlier try is still being worked on.
            (408 | 409 | 413 | 429 | 500.., Some(wait)) => {
                return Ok(Outcome::Unsettled(format!("{said}, and will be left alone for {wait:.0?}"), wait));
            }
            (408 | 409 | 429 | 500.., None) => return Ok(Outcome::Unsettled(said, Duration::ZERO)),
            (300..400, _) => "no redirect is followed, so give the URL that it leads to",
            (401 | 403, _) => "check the token or the credentials",
            (404 | 405 | 410, _) => "check the URL's path",
            _ => "check the headers, and the form in which it wants its JSON",
        };
        Err(Failure::fatal(format!("{said}; {advice}")))
    }

    /// Reads a body, and gives what a message may show of it.
    async fn quote(&self, body: Incoming) -> String {
        match timeout(READING_LIMIT, Limited::new(body, LARGEST_ANSWER).collect()).await {
            Ok(Ok(body)) if self.quotes_answers => {
                let start = String::from_iter(String::from_utf8_lossy(&body.to_bytes()).chars().take(LONGEST_QUOTE));
                format!(" with {:?}", start.trim())
            }
            _ => String::new(),
        }
    }
}

/// It is either seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default(),
    };
    Some(wait.min(LONGEST_WAIT))
}
