//! Where an instance's threads put what its [`Monitor`](super::Monitor) shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;
use vltava_wire::TopicPartition;

use super::TaskReport;
use crate::config::Settings;
use crate::drops::Drops;
use crate::joins::Joins;
use crate::metrics::Registry;
use crate::notices::Notices;
use crate::query::{Copies, Desk};
use crate::runtime::{Holding, Thread, Watch};
use crate::task::TaskId;
use crate::{Description, Error, RestoreProgress, State, Topology};

pub(crate) struct Board {
    pub(crate) settings: Arc<Settings>,
    pub(crate) state: watch::Sender<State>,
    pub(crate) findings: Arc<Findings>,
    pub(crate) desk: Desk,
    ledger: Mutex<Ledger>,
    description: Mutex<Description>,
}

/// The part that tasks fill, under the test driver too.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) drops: Drops,
    pub(crate) notices: Arc<Notices>,
    pub(crate) joins: Joins,
    pub(crate) metrics: Registry,
    pub(crate) copies: Arc<Copies>,
}

/// How the threads and their tasks stand.
#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) holdings: BTreeMap<TaskId, Holding>,
    /// By changelog.
    pub(crate) restoring: BTreeMap<TopicPartition, RestoreProgress>,
    /// The standbys that have once caught up.
    pub(crate) caught_up: BTreeSet<TaskId>,
    /// What the group has said. None of these counts as active until it is also running.
    pub(crate) assigned: BTreeMap<TaskId, TaskReport>,
    pub(crate) running: BTreeMap<TaskId, Sheet>,
    /// Of the threads that run the user's code.
    pub(crate) pulses: BTreeMap<Thread, Watch>,
    pub(crate) has_settled: bool,
    pub(crate) last_error: Option<String>,
    /// Why the instance is stopping, if it is for an error.
    pub(crate) failure: Option<String>,
}

/// A running task.
pub(crate) struct Sheet {
    pub(crate) thread: usize,
    pub(crate) stream_time: i64,
    /// Each input, the next offset to process, and where the partition ended at the last fetch.
    pub(crate) inputs: Vec<(TopicPartition, i64, Option<i64>)>,
}

impl Board {
    pub(crate) fn new(settings: Arc<Settings>, topology: &Topology) -> Self {
        Self {
            description: Mutex::new(topology.describe_as(&settings.application_id)),
            state: watch::Sender::new(State::Starting),
            desk: Desk::default(),
            ledger: Mutex::default(),
            settings,
            findings: Arc::default(),
        }
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn description(&self) -> Description {
        self.description.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Lets go of the cluster, and notes the error that has stopped the instance, if one has.
    pub(crate) fn note_end(&self, error: Option<&Error>) {
        self.desk.open(None);
        let mut ledger = self.ledger();
        (ledger.failure, ledger.assigned) = (error.map(Error::to_string), BTreeMap::new());
    }

    /// Notes the topology as it has been fitted to the cluster.
    pub(crate) fn describe(&self, topology: &Topology) {
        let description = topology.describe_as(&self.settings.application_id);
        *self.description.lock().unwrap_or_else(PoisonError::into_inner) = description;
    }
}

impl fmt::Debug for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Board").field("state", &*self.state.borrow()).finish_non_exhaustive()
    }
}
