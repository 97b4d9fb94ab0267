//! What the operators and stores of one task, one thread or one application have in common.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use vltava_client::{Accumulator, BatchOptions, Client, TopicSlot};
use vltava_codec::registry::Schemas;
use vltava_state::StateDir;
use vltava_wire::{BufferPool, TopicPartition};

use super::CaughtUp;
use super::attempt::Journal;
use super::calls::{Exchange, Reactor};
use crate::config::Settings;
use crate::monitor::Findings;
use crate::processor::{Clock, Timetable};
use crate::store::Replica;
use crate::{DropReason, DroppedRecord, Error, ErrorKind, Origin, Result, Topology};

/// How long a codec waits for the schema registry in the middle of a record, where its task cannot pause. After that its
/// thread goes back to the last commit, and waits there.
const PATIENCE: Duration = Duration::from_secs(3);

/// What all of an application's tasks share.
pub(crate) struct Shared {
    pub(crate) settings: Arc<Settings>,
    pub(crate) schemas: Schemas,
    pub(crate) findings: Arc<Findings>,
    /// How much memory the indexes of files take.
    pub(crate) index_bytes: Arc<dyn Fn() -> usize + Send + Sync>,
    pub(super) reactor: Reactor,
    /// For connectors: the cluster, and whether the application stops once it is drained. A test has none.
    pub(super) cluster: Option<(Client, bool)>,
    /// The global stores, by name.
    replicas: BTreeMap<Arc<str>, Replica>,
}

impl Shared {
    /// Opens the topology's global stores.
    pub(crate) fn new(
        settings: Arc<Settings>,
        schemas: &Schemas,
        topology: &Topology,
        state_dir: Option<&StateDir>,
    ) -> Result<Self> {
        let replicas = topology
            .globals
            .iter()
            .map(|global| Ok((global.store.name.clone(), Replica::new(global.store.open(state_dir, 0)?))));
        let gauge = state_dir.map(StateDir::cache_gauge);
        let index_bytes = Arc::new(move || gauge.as_ref().map_or(0, |gauge| gauge()));
        Ok(Self {
            index_bytes,
            reactor: Reactor::default(),
            cluster: None,
            settings,
            schemas: schemas.with_patience(PATIENCE),
            findings: Arc::default(),
            replicas: replicas.collect::<Result<_>>()?,
        })
    }

    /// For an application that really runs.
    pub(crate) fn live(self, findings: &Arc<Findings>, client: &Client, is_draining: bool) -> Self {
        Self { findings: findings.clone(), cluster: Some((client.clone(), is_draining)), ..self }
    }

    /// For codecs whose caller can wait without blocking.
    pub(crate) fn impatient_schemas(&self) -> Schemas {
        self.schemas.with_patience(Duration::ZERO)
    }

    /// The memory that all stores' rows may take just now.
    pub(crate) fn room_for_rows(&self) -> usize {
        (self.settings.budget.stores * self.settings.threads).saturating_sub((self.index_bytes)())
    }

    pub(crate) fn replica(&self, store: &str) -> Result<&Replica> {
        let foreign = || Error::new(ErrorKind::Topology, format!("global table `{store}` belongs to another builder"));
        self.replicas.get(store).ok_or_else(foreign)
    }
}

/// Writes a record once its topic has a slot.
pub(crate) type Deferred = Box<dyn FnOnce(TopicSlot) -> Result<()>>;

/// Where a thread's tasks write.
pub(crate) struct Outbox {
    pub(crate) outputs: RefCell<Accumulator>,
    /// Kept apart, because they are held back until what follows from them has been acknowledged.
    pub(crate) changelogs: RefCell<Accumulator>,
    /// The topics that sinks have chosen record by record.
    pub(crate) chosen_topics: RefCell<BTreeMap<Arc<str>, TopicSlot>>,
    /// Records for chosen topics that nobody has asked the cluster about yet.
    pub(crate) deferred: RefCell<BTreeMap<Arc<str>, Vec<Deferred>>>,
    /// The memory taken by the caches of the thread's stores.
    pub(crate) cached_bytes: Cell<usize>,
    /// Once [`Outbox::held_bytes`] is past this, a task ends its slice early.
    pub(crate) ceiling: Cell<usize>,
    /// How many more records that were waiting a task may release in its turn, for a transaction to end in time.
    pub(crate) releases: Cell<usize>,
    pub(crate) commit_wanted: Cell<bool>,
    pub(crate) exchange: Exchange,
}

impl Outbox {
    pub(crate) fn new(options: BatchOptions, buffers: &BufferPool) -> Self {
        let accumulator = || RefCell::new(Accumulator::new(options, buffers.clone()));
        Self {
            outputs: accumulator(),
            changelogs: accumulator(),
            chosen_topics: RefCell::default(),
            deferred: RefCell::default(),
            cached_bytes: Cell::new(0),
            ceiling: Cell::new(usize::MAX),
            releases: Cell::new(usize::MAX),
            commit_wanted: Cell::new(false),
            exchange: Exchange::default(),
        }
    }

    /// The memory that results take in batches and caches.
    #[inline]
    pub(crate) fn held_bytes(&self) -> usize {
        self.outputs.borrow().size() + self.changelogs.borrow().size() + self.cached_bytes.get()
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.held_bytes() > self.ceiling.get()
    }

    /// Counts a record that was waiting, and says whether another may follow it in this turn.
    pub(crate) fn note_release(&self) -> bool {
        self.releases.set(self.releases.get().saturating_sub(1));
        self.releases.get() > 0 && !self.is_full()
    }

    /// A topic for which records are waiting to learn how many partitions it has.
    pub(crate) fn unknown_topic(&self) -> Option<Arc<str>> {
        self.deferred.borrow().keys().next().cloned()
    }

    /// Writes the records that were waiting for a topic.
    pub(crate) fn learn_topic(&self, topic: Arc<str>, partitions: std::num::NonZeroU32) -> Result<()> {
        let slot = self.outputs.borrow_mut().slot(&topic, partitions);
        let waiting = self.deferred.borrow_mut().remove(&topic);
        self.chosen_topics.borrow_mut().insert(topic, slot);
        crate::error::catching(|| waiting.into_iter().flatten().try_for_each(|write| write(slot)))
    }
}

/// The input record on whose behalf the task is working.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trigger {
    /// An index into [`Scope::inputs`], or beyond it if no record is the cause.
    pub(crate) input: usize,
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
}

impl Trigger {
    pub(crate) fn none(timestamp: i64) -> Self {
        Self { input: usize::MAX, offset: -1, timestamp }
    }
}

/// A number that is committed with the task's offsets: an operator's clock or counter. It is -1 until it is set.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    value: Rc<Cell<i64>>,
    /// Its task's [`Scope::time_limit`].
    limit: Rc<Cell<i64>>,
}

impl Default for Mark {
    fn default() -> Self {
        Self { value: Rc::new(Cell::new(-1)), limit: Rc::new(Cell::new(i64::MAX)) }
    }
}

impl Mark {
    #[inline]
    pub(crate) fn get(&self) -> i64 {
        self.value.get()
    }

    #[inline]
    pub(crate) fn set(&self, value: i64) {
        self.value.set(value);
    }

    /// As [`Mark::raise`], for a number that is no operator's clock, and so waits for no async step.
    #[inline]
    pub(crate) fn advance(&self, value: i64) {
        self.set(self.get().max(value));
    }

    /// Moves a clock up to `value` if it is lower, and gives where it then stands.
    #[inline]
    pub(crate) fn raise(&self, value: i64) -> i64 {
        self.set(self.get().max(value.min(self.limit.get())));
        self.get()
    }
}

pub(crate) struct Scope {
    pub(crate) shared: Arc<Shared>,
    pub(crate) outbox: Rc<Outbox>,
    pub(crate) partition: i32,
    pub(crate) inputs: Vec<TopicPartition>,
    pub(crate) trigger: Cell<Trigger>,
    pub(crate) stream_time: Cell<i64>,
    pub(crate) wall_time: Cell<i64>,
    /// No clock is raised past this, the time of the oldest record that an async step lets others overtake.
    pub(crate) time_limit: Rc<Cell<i64>>,
    /// Whether an async step has no room for more input.
    pub(super) is_blocked: Cell<bool>,
    pub(crate) journal: Journal,
    /// It is kept only for operators that act when they are idle.
    pub(crate) caught_up: Cell<Option<CaughtUp>>,
    pub(super) timetables: [Timetable; 2],
    /// The marks that the last commit holds, and those that this topology uses.
    pub(super) committed_marks: BTreeMap<String, i64>,
    pub(super) marks: RefCell<BTreeMap<String, Mark>>,
}

impl Scope {
    pub(crate) fn origin(&self) -> Option<Origin> {
        let Trigger { input, offset, .. } = self.trigger.get();
        Some(Origin::new(self.inputs.get(input)?.clone(), offset))
    }

    #[inline]
    pub(crate) fn timetable(&self, clock: Clock) -> &Timetable {
        &self.timetables[clock as usize]
    }

    /// Whether a task must do something else before its next record: fire a schedule, or let results leave.
    #[inline]
    pub(super) fn needs_a_pause(&self) -> bool {
        self.timetable(Clock::Stream).earliest().is_some_and(|due| due <= self.stream_time.get())
            || self.outbox.is_full()
            || self.is_blocked.get()
    }

    /// The mark of this name, where the last commit left it. All who ask for one name share it.
    pub(crate) fn mark(&self, name: &str) -> Mark {
        let restore = || self.local_mark(self.committed_marks.get(name).copied().unwrap_or(-1));
        self.marks.borrow_mut().entry(name.into()).or_insert_with(restore).clone()
    }

    /// A number that is put back like a mark when a record fails, but is not committed.
    pub(crate) fn local_mark(&self, value: i64) -> Mark {
        let mark = Mark { value: Rc::new(Cell::new(value)), limit: self.time_limit.clone() };
        self.journal.marks.borrow_mut().push(mark.clone());
        mark
    }

    /// Writes a record to a topic that no sink names. A task cannot ask how many partitions that has; its thread will,
    /// before it sends or commits anything.
    pub(crate) fn when_known(
        &self,
        topic: &Arc<str>,
        write: impl FnOnce(TopicSlot) -> Result<()> + 'static,
    ) -> Result<()> {
        let known = self.outbox.chosen_topics.borrow().get(topic).copied();
        if let Some(slot) = known {
            return write(slot);
        }
        self.outbox.deferred.borrow_mut().entry(topic.clone()).or_default().push(Box::new(write));
        let (outbox, topic) = (self.outbox.clone(), topic.clone());
        self.journal.note(move || {
            let mut deferred = outbox.deferred.borrow_mut();
            deferred.get_mut(&topic).and_then(Vec::pop);
            deferred.retain(|_, waiting| !waiting.is_empty());
            Ok(())
        });
        Ok(())
    }

    pub(super) fn mark_values(&self) -> Vec<i64> {
        self.marks.borrow().values().map(Mark::get).collect()
    }

    /// Counts a dropped record. It never fails: it returns what an operator returns when it has nothing more to do.
    pub(crate) fn dropped(&self, reason: DropReason) -> Result<()> {
        self.count_drop(reason, |dropped| dropped);
        Ok(())
    }

    #[cold]
    pub(super) fn count_drop(&self, reason: DropReason, explain: impl FnOnce(DroppedRecord) -> DroppedRecord) {
        let (wall_time, timestamp, stream_time) =
            (self.wall_time.get(), self.trigger.get().timestamp, self.stream_time.get());
        self.shared.findings.drops.add(reason, wall_time, || {
            explain(DroppedRecord {
                reason,
                wall_time,
                origin: self.origin(),
                timestamp,
                stream_time,
                key: None,
                error: None,
            })
        });
    }
}
