//! A table's changes, and who needs their old values.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What happened to a table's row.
#[derive(Clone, Debug)]
pub(crate) struct Change<V> {
    /// The row now, or `None` if it was deleted.
    pub(crate) new: Option<V>,
    /// The row before, if there was one and an operator has made a [`Demand`] for it.
    pub(crate) old: Option<V>,
    /// False for an update that a versioned store has filed in the past.
    pub(crate) latest: bool,
}

/// Whether any operator needs a table's old values. It is raised while the topology is built.
#[derive(Clone, Default)]
pub(crate) struct Demand(Arc<AtomicBool>);

impl Demand {
    pub(crate) fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Makes an aggregation's first total.
pub(crate) type Initial<V> = Arc<dyn Fn() -> V + Send + Sync>;

/// The old values that a store's changes carry.
pub(crate) struct Olds<V> {
    pub(crate) demand: Demand,
    /// Without a cache, Java gives an aggregation's initial total as the old value of a new row, and so a regrouping
    /// subtracts it. To give Java's answers, so do we.
    pub(crate) initial: Option<Initial<V>>,
}

impl<V> Olds<V> {
    pub(crate) fn new(initial: Option<Initial<V>>) -> Self {
        Self { demand: Demand::default(), initial }
    }
}

impl<V> Clone for Olds<V> {
    fn clone(&self) -> Self {
        Self { demand: self.demand.clone(), initial: self.initial.clone() }
    }
}
