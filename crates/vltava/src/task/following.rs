//! Time that follows the slowest upstream task.
//!
//! Records that come out of a followed repartition wait in a store, and leave it in the order of their times. What
//! lets them go is a [`Sounding`]: the upstream tasks' committed times, and then where the repartition ended. All that
//! those tasks did before they committed lies below that end, so a task that has read so far has every record up to
//! the least of the times, but for those that were out of order in their own input.
//!
//! The operators beyond see ordinary records, so none of them, and no store's retention, needs another clock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use vltava_client::Committed;
use vltava_wire::TopicPartition;

use super::progress::Progress;
use super::{Blueprint, IDLE_WATCH, JOIN_WHEN_LOADED, Mark, Scope, Task};
use crate::store::misshapen;
use crate::topology::SourceDef;
use crate::{Result, Scan};

/// The marks' names. No store's can have a space.
const HIGHEST: &str = "held until";
const RELEASED: &str = "released until";

/// How many records leave between two looks at the clock and the budgets.
const SLICE: usize = 1024;

/// A task that lags keeps this many, of which the last is always the newest.
pub(super) const MOST_SOUNDINGS: usize = 64;

/// How far time has got in a task that holds records back.
#[derive(Clone)]
pub(crate) struct Hold {
    /// No record that waits is later than this.
    pub(crate) highest: Mark,
    /// None is as early as this, and those that arrive so need not wait.
    pub(crate) released: Mark,
}

impl Hold {
    pub(crate) fn of(scope: &Scope) -> Self {
        Self { highest: scope.mark(HIGHEST), released: scope.mark(RELEASED) }
    }

    /// The highest time held and the time released, as committed with this metadata.
    pub(crate) fn committed(metadata: &str) -> (i64, i64) {
        let marks = Progress::decode(metadata).map(|progress| progress.marks).unwrap_or_default();
        let [highest, released] = [HIGHEST, RELEASED].map(|name| marks.get(name).copied().unwrap_or(-1));
        (highest, released)
    }
}

/// One repartition's waiting records, as rows whose keys begin with their times.
pub(crate) trait Waiting {
    fn rows(&mut self, from: i64) -> Result<Scan<(Bytes, Bytes)>>;

    /// Sends a row's record on, and deletes the row.
    fn release(&mut self, key: &Bytes, row: Bytes) -> Result<()>;
}

/// What the cluster said at one moment about the tasks before one subtopology.
#[derive(Debug)]
pub(crate) struct Sounding {
    pub(crate) subtopology: usize,
    /// Where the followed partitions ended.
    ends: BTreeMap<TopicPartition, i64>,
    /// The least time of the upstream inputs that had work left, or if none had, the highest of all.
    pub(super) time: i64,
    pub(super) is_idle: bool,
    pub(super) offsets: Arc<Snapshot>,
}

/// What the soundings of one moment were made from.
#[derive(Debug)]
pub(super) struct Snapshot {
    /// When the asking began.
    pub(super) wall_time: i64,
    committed: BTreeMap<TopicPartition, Committed>,
    ends: BTreeMap<TopicPartition, i64>,
}

impl Snapshot {
    pub(super) fn committed(&self, partition: &TopicPartition) -> i64 {
        self.committed.get(partition).map_or(0, |committed| committed.offset)
    }

    pub(super) fn metadata(&self, partition: &TopicPartition) -> &str {
        self.committed.get(partition).map_or("", |committed| &committed.metadata)
    }

    /// Whether `offset` is as far as a partition then went.
    pub(super) fn is_end(&self, partition: &TopicPartition, offset: i64) -> bool {
        self.ends.get(partition).is_none_or(|&end| offset >= end)
    }
}

impl Sounding {
    /// One for each subtopology that [wants](Sounding::is_wanted) it. `committed` must have been read before `ends`,
    /// and both for all of [`Sounding::partitions`].
    pub(crate) fn all(
        blueprint: &Blueprint,
        committed: &BTreeMap<TopicPartition, Committed>,
        ends: &BTreeMap<TopicPartition, i64>,
        wall_time: i64,
    ) -> Vec<Arc<Self>> {
        let offsets = Arc::new(Snapshot { wall_time, committed: committed.clone(), ends: ends.clone() });
        let end = |partition: &TopicPartition| ends.get(partition).copied().unwrap_or(i64::MAX);
        let time_and_work = |(partition, source): (TopicPartition, &SourceDef)| {
            let (offset, metadata) = committed.get(&partition).map_or((0, ""), |it| (it.offset, &it.metadata));
            let (highest, released) = if source.is_followed { Hold::committed(metadata) } else { (-1, -1) };
            let time = if source.is_followed { released } else { Progress::decode(metadata).map_or(-1, |it| it.time) };
            let queued = super::queued_since(metadata);
            (time.min(queued.unwrap_or(i64::MAX)), offset < end(&partition) || released < highest || queued.is_some())
        };
        let sound = |subtopology| {
            let inputs: Vec<_> = upstream(blueprint, subtopology).map(time_and_work).collect();
            let slowest = inputs.iter().filter(|(_, has_work)| *has_work).map(|&(time, _)| time).min();
            let time = slowest.or(inputs.iter().map(|&(time, _)| time).max()).unwrap_or(-1);
            let ends = followed(blueprint, subtopology).map(|(partition, _)| (partition.clone(), end(&partition)));
            Arc::new(Self {
                subtopology,
                ends: ends.collect(),
                time,
                is_idle: slowest.is_none(),
                offsets: offsets.clone(),
            })
        };
        followers(blueprint).map(sound).collect()
    }

    /// Whether a subtopology follows the tasks before it, or has an operator that must know where its inputs end.
    pub(crate) fn is_wanted(blueprint: &Blueprint, subtopology: usize) -> bool {
        blueprint.topology.subtopologies[subtopology].sources.iter().any(|source| source.is_followed)
            || [IDLE_WATCH, JOIN_WHEN_LOADED].iter().any(|kind| blueprint.nodes_of_kind(subtopology, kind).count() > 0)
    }

    /// The partitions that soundings are made from, and whether each is internal.
    pub(crate) fn partitions(blueprint: &Blueprint) -> BTreeMap<TopicPartition, bool> {
        let all = followers(blueprint).flat_map(|part| upstream(blueprint, part).chain(inputs(blueprint, part)));
        all.map(|(partition, source)| (partition, source.is_internal())).collect()
    }
}

fn followers(blueprint: &Blueprint) -> impl Iterator<Item = usize> {
    (0..blueprint.topology.subtopologies.len()).filter(|&part| Sounding::is_wanted(blueprint, part))
}

pub(super) fn inputs(blueprint: &Blueprint, subtopology: usize) -> impl Iterator<Item = (TopicPartition, &SourceDef)> {
    blueprint.tasks().filter(move |task| task.subtopology == subtopology).flat_map(|task| blueprint.inputs(task))
}

fn followed(blueprint: &Blueprint, subtopology: usize) -> impl Iterator<Item = (TopicPartition, &SourceDef)> {
    inputs(blueprint, subtopology).filter(|(_, source)| source.is_followed)
}

/// Every input whose records can reach a subtopology. In a cycle, those that follow would wait for each other.
fn upstream(blueprint: &Blueprint, subtopology: usize) -> impl Iterator<Item = (TopicPartition, &SourceDef)> {
    blueprint.topology.upstream(subtopology).into_iter().flat_map(move |other| {
        let is_in_cycle = blueprint.topology.upstream(other).contains(&subtopology);
        inputs(blueprint, other).filter(move |(_, source)| !(is_in_cycle && source.is_followed))
    })
}

/// A task's part in it.
pub(crate) struct Following {
    hold: Hold,
    buffers: Vec<Box<dyn Waiting>>,
    soundings: VecDeque<Arc<Sounding>>,
    /// The time up to which records may leave.
    allowed: i64,
    /// Where the next scan begins. The first begins at the start, whatever the marks say.
    from: i64,
}

impl Following {
    pub(super) fn new(scope: &Scope, buffers: Vec<Box<dyn Waiting>>) -> Option<Self> {
        (!buffers.is_empty()).then(|| Self {
            hold: Hold::of(scope),
            buffers,
            soundings: VecDeque::new(),
            allowed: -1,
            from: 0,
        })
    }

    /// Lets a slice of the records go that may, oldest first, and says whether there were any.
    fn release(&mut self, scope: &Scope) -> Result<bool> {
        let (any, reached) = self.release_slice(self.from, self.allowed, scope)?;
        self.hold.released.advance(reached);
        self.from = reached.max(0);
        Ok(any)
    }

    /// Says whether any record with a time in this range left, and the time up to which none of them remains.
    pub(super) fn release_slice(&mut self, from: i64, until: i64, scope: &Scope) -> Result<(bool, i64)> {
        let mut heads = Vec::new();
        for buffer in &mut self.buffers {
            let mut rows = buffer.rows(from)?;
            heads.push((next_row(&mut rows)?, rows, buffer));
        }
        let (mut count, mut reached, mut may_go_on) = (0, until, true);
        while let Some((head, rows, buffer)) = heads.iter_mut().min_by_key(|(head, ..)| time_of(head))
            && let Some((time, key, row)) = head.take_if(|(time, ..)| *time <= until)
        {
            if count == SLICE || !may_go_on {
                reached = time - 1;
                break;
            }
            buffer.release(&key, row)?;
            (*head, count, may_go_on) = (next_row(rows)?, count + 1, scope.outbox.note_release());
        }
        Ok((count > 0, reached))
    }
}

type Row = (i64, Bytes, Bytes);

fn next_row(rows: &mut Scan<(Bytes, Bytes)>) -> Result<Option<Row>> {
    let Some((key, row)) = rows.next().transpose()? else { return Ok(None) };
    Ok(Some((i64::from_be_bytes(*key.first_chunk().ok_or_else(misshapen)?), key, row)))
}

/// Sorts a buffer that has run out last.
fn time_of(head: &Option<Row>) -> (bool, Option<i64>) {
    (head.is_none(), head.as_ref().map(|&(time, ..)| time))
}

impl Task {
    /// Whether it has any use for soundings.
    pub(crate) fn listens(&self) -> bool {
        self.following.is_some() || self.catching_up.is_some() || self.loading.is_some()
    }

    /// Takes news of its inputs and the tasks upstream, and says whether that has brought a table nearer to loaded.
    pub(crate) fn hear(&mut self, sounding: &Arc<Sounding>) -> bool {
        if let Some(Following { soundings, .. }) = &mut self.following {
            soundings.truncate(MOST_SOUNDINGS - 1);
            soundings.push_back(sounding.clone());
        }
        self.catching_up.iter_mut().for_each(|it| it.hear(sounding, &self.inputs, &self.scope));
        self.loading.as_mut().is_some_and(|loading| loading.hear(sounding))
    }

    /// Acts on the soundings whose ends it has reached, and says whether any record left.
    pub(crate) fn release_held(&mut self) -> Result<bool> {
        let Some(following) = &mut self.following else { return Ok(false) };
        let all_are = |sounding: &Sounding, test: fn(&i64, &i64) -> bool| {
            let mut inputs = self.inputs.iter();
            inputs
                .all(|input| sounding.ends.get(input.queue.partition()).is_none_or(|end| test(&input.position(), end)))
        };
        while let Some(sounding) = following.soundings.pop_front_if(|sounding| all_are(sounding, i64::ge)) {
            // An operator upstream can give a record a later time than any input has had.
            let has_all = sounding.is_idle && all_are(&sounding, i64::eq);
            let highest = if has_all { following.hold.highest.get() } else { -1 };
            following.allowed = following.allowed.max(sounding.time).max(highest);
        }
        if following.allowed <= following.hold.released.get() {
            return Ok(false);
        }
        let (scope, outcome) = (&self.scope, crate::error::catching(|| following.release(&self.scope)));
        self.broken |= outcome.is_err();
        outcome.inspect(|&any| self.worked |= any).map_err(|error| error.at(scope.origin()))
    }
}
