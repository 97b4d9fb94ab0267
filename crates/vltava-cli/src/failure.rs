//! Why a command ends early, and the exit code that says so.

use std::process::ExitCode;
use std::{fmt, io};

use vltava::ErrorKind;
use vltava::codec::{CodecError, registry};

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// Scripts depend on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Machine = 1,
    Usage = 2,
    Unreachable = 3,
    NotFound = 4,
    Refused = 5,
    BadData = 6,
    Interrupted = 130,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    message: String,
}

impl Exit {
    pub(crate) fn because(self, message: impl fmt::Display) -> Failure {
        Failure { exit: self, message: message.to_string() }
    }
}

impl Failure {
    /// Says where it happened, before the cause.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        self.exit.because(format_args!("{place}: {self}"))
    }

    /// Says what follows from it or what to do, after the cause.
    pub(crate) fn and(self, more: impl fmt::Display) -> Self {
        self.exit.because(format_args!("{self}; {more}"))
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<vltava::Error> for Failure {
    fn from(error: vltava::Error) -> Self {
        let exit = match error.kind() {
            _ if error.is_unreachable() => Exit::Unreachable,
            ErrorKind::Config => Exit::Usage,
            ErrorKind::MissingTopic => Exit::NotFound,
            ErrorKind::Kafka | ErrorKind::Fenced | ErrorKind::SchemaRegistry => Exit::Refused,
            ErrorKind::BadRecord | ErrorKind::Codec | ErrorKind::DataLoss => Exit::BadData,
            _ => Exit::Machine,
        };
        // Each wrong setting has a line of its own.
        exit.because(error.to_string().replace('\n', "; "))
    }
}

impl From<registry::Error> for Failure {
    fn from(error: registry::Error) -> Self {
        match error {
            _ if error.is_retriable() => Exit::Unreachable.because(error),
            _ if error.is_not_found() => Exit::NotFound.because(error),
            _ => Exit::Refused.because(error),
        }
    }
}

impl From<CodecError> for Failure {
    fn from(error: CodecError) -> Self {
        error.downcast_ref::<registry::Error>().cloned().map_or_else(|| Exit::BadData.because(&error), Self::from)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Exit::Machine.because(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
