//! Tells requests apart, and shows the traffic in the logs.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::sync::Mutex;

use bytes::Bytes;
use tracing::Level;
use vltava_wire::frame::{read_request, read_request_header, read_response};
use vltava_wire::messages::*;

use super::lock;

/// The size of a frame's length.
const PREFIX: usize = 4;

/// A kind of request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Api(i16);

impl Api {
    pub(crate) const fn named<R: Request>() -> Self {
        Self(R::KEY)
    }

    pub(super) fn of(request: &[u8]) -> Option<Self> {
        request.get(PREFIX..)?.first_chunk().map(|key| Self(i16::from_be_bytes(*key)))
    }
}

/// Calls a function with the type of the request that has a key, if it is one of those that are worth reading.
macro_rules! for_request {
    ($key:expr, $function:ident $arguments:tt) => {
        for_request!($key, $function $arguments,
            ProduceRequest FetchRequest ListOffsetsRequest OffsetCommitRequest OffsetFetchRequest DeleteRecordsRequest
            FindCoordinatorRequest JoinGroupRequest SyncGroupRequest HeartbeatRequest LeaveGroupRequest MetadataRequest
            InitProducerIdRequest AddPartitionsRequest AddOffsetsRequest TxnOffsetCommitRequest EndTxnRequest
            CreateTopicsRequest)
    };
    ($key:expr, $function:ident $arguments:tt, $($request:ident)*) => {
        match $key {
            $($request::KEY => Some($function::<$request> $arguments),)*
            _ => None,
        }
    };
}

impl Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn name<R: Request>() -> &'static str {
            R::NAME
        }
        match for_request!(self.0, name()) {
            Some(name) => f.write_str(name),
            None => write!(f, "request {}", self.0),
        }
    }
}

/// Logs one connection's frames, if anyone is listening at the level `trace`.
pub(super) struct Wiretap {
    pub(super) connection: String,
    /// The key and version of each unanswered request, by its correlation id.
    unanswered: Mutex<BTreeMap<i32, (i16, i16)>>,
}

impl Wiretap {
    pub(super) fn new(connection: String) -> Self {
        Self { connection, unanswered: Mutex::default() }
    }

    pub(super) fn show(&self, frame: &Bytes, is_request: bool) {
        if tracing::enabled!(Level::TRACE) && frame.len() >= PREFIX {
            let frame = frame.slice(PREFIX..);
            if let Some(text) = if is_request { self.request(frame) } else { self.response(frame) } {
                tracing::trace!("{} {text:.1500}", self.connection);
            }
        }
    }

    fn request(&self, frame: Bytes) -> Option<String> {
        fn describe<R: Request + Debug>(body: Bytes, version: i16) -> Option<String> {
            read_request::<R>(body, version).ok().map(|request| format!("{request:?}"))
        }
        let (header, body) = read_request_header(frame).ok()?;
        lock(&self.unanswered).insert(header.correlation_id, (header.api_key, header.version));
        for_request!(header.api_key, describe(body, header.version))?
    }

    fn response(&self, frame: Bytes) -> Option<String> {
        fn describe<R: Request<Response: Debug>>(frame: Bytes, version: i16, id: i32) -> Option<String> {
            read_response::<R>(frame, version, id).ok().map(|response| format!("{response:?}"))
        }
        let id = i32::from_be_bytes(*frame.first_chunk()?);
        let (key, version) = lock(&self.unanswered).remove(&id)?;
        for_request!(key, describe(frame, version, id))?
    }
}
