//! Has the stores with a time to live delete their expired rows, between slices of records.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Assembly, Task};
use crate::Result;
use crate::processor::Lifecycle;
use crate::store::Sweep;

pub(super) struct Sweeping {
    sweep: Box<dyn Sweep>,
    /// The operators that have the store. If it is a table's, one of them forwards its changes.
    users: Vec<Rc<RefCell<dyn Lifecycle>>>,
}

impl Sweeping {
    pub(super) fn all(assembly: &mut Assembly<'_>) -> Vec<Self> {
        let (sweeps, nodes) = (std::mem::take(&mut assembly.stores.sweeps), &assembly.blueprint.topology.nodes);
        let with_users = |(name, sweep)| {
            let users = assembly.nodes.iter().filter(|(id, _)| nodes[**id].stores.iter().any(|it| it.name == name));
            Self { sweep, users: users.map(|(_, node)| node.clone()).collect() }
        };
        sweeps.into_iter().map(with_users).collect()
    }

    /// One store's deletions are forwarded before the next has any. Otherwise two joined rows that expire together would
    /// each find the other gone, and their result would stay for good.
    fn slice(&mut self) -> Result<()> {
        if self.sweep.is_due() && self.sweep.sweep()? {
            self.users.iter().try_for_each(|node| node.borrow_mut().flush())?;
        }
        Ok(())
    }
}

impl Task {
    /// Does a slice of each sweep that is due, and says whether any was.
    pub(crate) fn sweep(&mut self) -> Result<bool> {
        if !self.sweepings.iter().any(|it| it.sweep.is_due()) {
            return Ok(false);
        }
        self.worked = true;
        let outcome = self.guarded(|task| task.sweepings.iter_mut().try_for_each(Sweeping::slice));
        outcome.map(|()| true).inspect_err(|_| self.broken = true)
    }
}
