//! The one error type.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use vltava_codec::CodecError;
use vltava_codec::registry::{self, Pending};
use vltava_wire::ErrorCode;

use crate::Origin;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error of the user's. `?` makes one of nearly anything.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, and with which record and operator, if any.
///
/// `Debug` prints the same sentence as `Display`, so `main` can return it.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    cause: BoxError,
    origin: Option<Origin>,
    operator: Option<Arc<str>>,
    stage: Option<Stage>,
}

thread_local! {
    /// The last failure of the schema registry that a codec has met on this thread.
    static REGISTRY_FAILURE: Cell<Option<Error>> = const { Cell::new(None) };
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is unknown, missing or illegal.
    Config,
    /// The topology cannot work.
    Topology,
    /// The cluster cannot be reached, or has refused a request.
    Kafka,
    /// Another member or producer has taken this one's place.
    Fenced,
    /// A topic that the topology reads or writes does not exist.
    MissingTopic,
    /// An internal topic exists, but is not fit for its job.
    InternalTopic,
    /// The topology would orphan or misread the state of the version before it, or a manifest cannot be read.
    Incompatible,
    /// Records or state that the application depends on are gone from the cluster.
    DataLoss,
    /// An input record is damaged or will not decode.
    BadRecord,
    /// A key or a value will not encode, or a store holds bytes that will not decode.
    Codec,
    /// The schema registry is not set, cannot be reached, or has refused. No policy blames a record for this.
    SchemaRegistry,
    /// The state directory is locked, unwritable, full or damaged.
    State,
    /// The embedded broker cannot start.
    EmbeddedBroker,
    /// A `suppress` buffer has outgrown its limit, and may not emit early.
    BufferFull,
    /// The user's code returned an error.
    Processor,
    /// The user's code panicked.
    Panic,
    /// A thread cannot be started, or does not respond.
    Runtime,
    /// Starting, becoming ready or closing took longer than it was given.
    Timeout,
    /// Another instance failed, and chose [`Remedy::StopApplication`](crate::Remedy::StopApplication).
    StoppedByPeer,
    /// A query does not fit its store, or is past a limit.
    BadQuery,
    /// No instance can answer a query just now: the store is moving or being restored, or its owner is not reachable.
    InMotion,
    /// A store has yet to reach the record that a query asked it to reflect.
    Behind,
    /// A query was put to an instance that has stopped.
    Stopped,
}

/// Where a record failed. An error that has no stage, such as a full disk, is no record's fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Decoding,
    Processing,
    Producing,
}

impl Error {
    /// An error of the user's own, for a [`Processor`](crate::Processor) to return.
    pub fn custom(cause: impl Into<BoxError>) -> Self {
        let cause = cause.into();
        match cause.downcast::<Self>() {
            Ok(ours) if ours.kind() == ErrorKind::SchemaRegistry => *ours,
            Ok(ours) => Self::new(ErrorKind::Processor, ours as BoxError),
            Err(theirs) => Self::new(ErrorKind::Processor, theirs),
        }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The input record that was being worked on.
    pub fn origin(&self) -> Option<&Origin> {
        self.0.origin.as_ref()
    }

    /// Whether a broker or the schema registry gave no answer, as opposed to a refusal.
    pub fn is_unreachable(&self) -> bool {
        use vltava_client::Error::{GaveUp, Unreachable};
        match self.downcast_ref() {
            Some(GaveUp { last, .. }) => matches!(**last, Unreachable { .. }),
            Some(other) => matches!(other, Unreachable { .. }),
            None => self.pending().is_some() || self.downcast_ref().is_some_and(registry::Error::is_retriable),
        }
    }

    /// Whether the same call may succeed later, with nothing changed by the caller.
    pub fn is_retriable(&self) -> bool {
        matches!(self.kind(), ErrorKind::InMotion | ErrorKind::Behind | ErrorKind::Timeout) || self.is_unreachable()
    }

    /// The underlying error, if it is a `T`.
    pub fn downcast_ref<T: std::error::Error + 'static>(&self) -> Option<&T> {
        self.0.cause.downcast_ref()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<BoxError>) -> Self {
        let stage = matches!(kind, ErrorKind::Processor | ErrorKind::Panic).then_some(Stage::Processing);
        Self(Box::new(Details { kind, cause: cause.into(), origin: None, operator: None, stage }))
    }

    /// Where a record failed, if the fault is that record's.
    pub(crate) fn stage(&self) -> Option<Stage> {
        self.0.stage
    }

    #[cold]
    pub(crate) fn during(mut self, stage: Stage) -> Self {
        self.0.stage = Some(stage).filter(|_| self.kind() != ErrorKind::SchemaRegistry);
        self
    }

    /// A codec's failure to do something, which is of this kind unless the schema registry is the cause.
    #[cold]
    pub(crate) fn of_codec(kind: ErrorKind, action: fmt::Arguments<'_>, cause: &CodecError) -> Self {
        let kind = cause.downcast_ref::<registry::Error>().map_or(kind, |_| ErrorKind::SchemaRegistry);
        let error = cause
            .downcast_ref::<Pending>()
            .map_or_else(|| Self::new(kind, format!("cannot {action}: {cause}")), Self::waiting);
        if error.kind() == ErrorKind::SchemaRegistry {
            REGISTRY_FAILURE.set(Some(error.repeated()));
        }
        error
    }

    fn waiting(pending: &Pending) -> Self {
        Self::new(ErrorKind::SchemaRegistry, pending.clone())
    }

    /// What to wait for before trying again, if a codec lacks an answer from the schema registry.
    pub(crate) fn pending(&self) -> Option<Pending> {
        self.downcast_ref().cloned()
    }

    /// The same failure, for another record that it befalls.
    pub(crate) fn repeated(&self) -> Self {
        self.downcast_ref().map_or_else(|| Self::new(self.kind(), self.to_string()), Self::waiting)
    }

    /// A fault of this library's, where an invariant does not hold.
    pub(crate) fn internal(what: &str) -> Self {
        Self::new(ErrorKind::Runtime, format!("{what}; this is a bug in Vltava"))
    }

    /// Names the record, unless one is named already.
    pub(crate) fn at(mut self, origin: Option<Origin>) -> Self {
        self.0.origin = self.0.origin.or(origin);
        self
    }

    /// Names the operator, unless one further down is named already.
    #[cold]
    pub(crate) fn in_operator(mut self, name: &Arc<str>) -> Self {
        self.0.operator.get_or_insert_with(|| name.clone());
        self
    }
}

/// Runs the user's code, and turns a panic into an error.
pub(crate) fn catching<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Err(Error::new(ErrorKind::Panic, format!("a panic: {}", text.unwrap_or("(no message)"))))
    })
}

/// As [`catching`]. If the registry has failed the work, that is its error, however the user's code has passed it on.
pub(crate) fn catching_blameless(work: impl FnOnce() -> Result<()>) -> Result<()> {
    REGISTRY_FAILURE.take();
    catching(work).map_err(|error| match REGISTRY_FAILURE.take() {
        Some(cause) if error.kind() != ErrorKind::SchemaRegistry => cause,
        _ => error,
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.0.origin {
            write!(f, "{origin}: ")?;
        }
        if let Some(operator) = &self.0.operator {
            write!(f, "in `{operator}`: ")?;
        }
        self.0.cause.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.source()
    }
}

#[doc(hidden)]
impl From<vltava_client::Error> for Error {
    fn from(error: vltava_client::Error) -> Self {
        use vltava_client::Error::*;
        match error {
            BadBatch { partition, offset, cause } => {
                Self::new(ErrorKind::BadRecord, cause).at(Some(Origin::new(partition, offset)))
            }
            RecordTooLarge { .. } => Self::new(ErrorKind::Kafka, error).during(Stage::Producing),
            UnknownTopic { .. } => Self::new(ErrorKind::MissingTopic, error),
            TopicRecreated { .. } | OffsetOutOfRange { .. } | Truncated { .. } => Self::new(ErrorKind::DataLoss, error),
            Refused { code: ErrorCode::PRODUCER_FENCED | ErrorCode::FENCED_INSTANCE_ID, .. } => {
                Self::new(ErrorKind::Fenced, error)
            }
            _ if error.is_fenced() => Self::new(ErrorKind::Fenced, error),
            _ => Self::new(ErrorKind::Kafka, error),
        }
    }
}

#[doc(hidden)]
impl From<vltava_state::Error> for Error {
    fn from(error: vltava_state::Error) -> Self {
        use vltava_state::Error::{KeyTooLong, ValueTooLong};
        match error {
            KeyTooLong { .. } | ValueTooLong { .. } => Self::new(ErrorKind::State, error).during(Stage::Processing),
            _ => Self::new(ErrorKind::State, error),
        }
    }
}

impl From<registry::Error> for Error {
    fn from(error: registry::Error) -> Self {
        Self::new(ErrorKind::SchemaRegistry, error)
    }
}
