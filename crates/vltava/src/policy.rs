//! What becomes of a record that fails.

use std::sync::Arc;

use crate::Error;
use crate::error::Stage;

/// What to do with a record that fails. For an application, it is set by the three `*.exception.handler` keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnError {
    /// Stop, so that the record is the first to be read again.
    #[default]
    Fail,
    /// Undo whatever the record has done, count it, and go on.
    Skip,
    /// As `Skip`, and write the record to the topic that `errors.dead.letter.queue.topic.name` names.
    DeadLetter,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Policies {
    /// By [`Stage`].
    pub(crate) stages: [OnError; 3],
    pub(crate) dead_letters: Option<Arc<str>>,
}

impl Policies {
    pub(crate) fn at(&self, stage: Stage) -> OnError {
        self.stages[stage as usize]
    }

    pub(crate) fn of(&self, error: &Error) -> OnError {
        error.stage().map_or(OnError::Fail, |stage| self.at(stage))
    }

    /// Whether a record can fail after it has had effects, and the work go on.
    #[inline]
    pub(crate) fn undo(&self) -> bool {
        !matches!(self.stages, [_, OnError::Fail, OnError::Fail])
    }
}
