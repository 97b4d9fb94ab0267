//! Saying no to a client.

use vltava_wire::ErrorCode;

use crate::Error;

/// Messages quote what clients sent, and must fit a response whatever that was.
const MESSAGE_CHARS: usize = 1000;

/// An error code, and a message for the responses that have room for one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub(crate) code: ErrorCode,
    pub(crate) message: Option<String>,
}

impl Refusal {
    pub(crate) fn new(code: ErrorCode, message: impl AsRef<str>) -> Self {
        Self { code, message: Some(message.as_ref().chars().take(MESSAGE_CHARS).collect()) }
    }

    /// The refusal in `outcome`, or one whose code is `NONE`.
    pub(crate) fn of<T>(outcome: Result<T, Self>) -> Self {
        outcome.err().unwrap_or_default()
    }
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Self {
        Self { code, message: None }
    }
}

/// Also logs the error, because many responses carry only the code.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        tracing::error!("{error}");
        let code = match error {
            Error::DamagedLog { .. } => ErrorCode::CORRUPT_MESSAGE,
            _ => ErrorCode::KAFKA_STORAGE_ERROR,
        };
        Self::new(code, error.to_string())
    }
}
