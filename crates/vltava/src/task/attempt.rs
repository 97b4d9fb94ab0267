//! Work that can fail and leave no trace.
//!
//! During an attempt, results wait outside their batches, and whatever changes state notes how to change it back.
//! Attempts nest: a row that one record releases from a buffer can fail without taking that record with it.

use std::cell::{Cell, RefCell};

use super::{Mark, Raw, Scope};
use crate::error::catching_blameless;
use crate::{OnError, Result};

type Undo = Box<dyn FnOnce() -> Result<()>>;

#[derive(Default)]
pub(crate) struct Journal {
    depth: Cell<usize>,
    steps: RefCell<Vec<Undo>>,
    /// Every mark, committed or not, and for each open attempt in turn, where they all stood.
    pub(super) marks: RefCell<Vec<Mark>>,
    stood: RefCell<Vec<i64>>,
}

impl Journal {
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.depth.get() > 0
    }

    /// Says how to take back a change, if there is an attempt.
    #[inline]
    pub(crate) fn note(&self, undo: impl FnOnce() -> Result<()> + 'static) {
        if self.is_open() {
            self.steps.borrow_mut().push(Box::new(undo));
        }
    }

    fn undo(&self, steps: usize, stood: usize) -> Result<()> {
        // What the undoing itself changes is not to be noted.
        let (depth, undone) = (self.depth.replace(0), self.steps.borrow_mut().split_off(steps));
        let outcome = undone.into_iter().rev().try_for_each(|undo| undo());
        self.depth.set(depth);
        self.marks.borrow().iter().zip(&self.stood.borrow()[stood..]).for_each(|(mark, &value)| mark.set(value));
        outcome
    }
}

impl Scope {
    /// Whether work that fails may have to be undone.
    #[inline]
    pub(crate) fn undoes(&self) -> bool {
        self.shared.settings.policies.undo()
    }

    /// Does `work` for the current record. If that fails and the policy is to go on, it is undone, and `record` diverted.
    pub(crate) fn attempt(&self, record: &Raw, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.undoes() {
            return work();
        }
        let (journal, trigger, batches) =
            (&self.journal, self.trigger.get(), [&self.outbox.outputs, &self.outbox.changelogs]);
        let (steps, stood) = (journal.steps.borrow().len(), journal.stood.borrow().len());
        journal.stood.borrow_mut().extend(journal.marks.borrow().iter().map(Mark::get));
        let withheld = batches.map(|batches| batches.borrow_mut().withhold());

        let depth = journal.depth.replace(journal.depth.get() + 1);
        let outcome = catching_blameless(work);
        journal.depth.set(depth);

        let undone = if outcome.is_err() { journal.undo(steps, stood) } else { Ok(()) };
        journal.stood.borrow_mut().truncate(stood);
        for (batches, count) in batches.into_iter().zip(withheld) {
            if outcome.is_err() {
                batches.borrow_mut().take_back(count);
            }
            if depth == 0 {
                journal.steps.borrow_mut().clear();
                batches.borrow_mut().let_through()?;
            }
        }
        undone?;
        outcome.or_else(|error| match self.shared.settings.policies.of(&error) {
            OnError::Fail => Err(error),
            policy => {
                self.trigger.set(trigger);
                self.divert(record, error, policy)
            }
        })
    }
}
