//! Holds a stream back until the table that it is joined with has loaded.
//!
//! Once the stream has its first record, a [`Sounding`] says where the task's other inputs end, and the task reads only
//! those until it is there. If other tasks write them, it first waits for those to commit up to their own ends, and takes
//! new ends after each such stage. Rows may wait on their way, in an async step or a followed repartition, after their
//! offsets are committed; so each stage, and the task itself, also waits for those. Before all that, a source connector
//! with a history must have caught up. A mark then says that the table has loaded, so no later owner waits again.

use std::collections::BTreeSet;
use std::sync::Arc;

use vltava_wire::TopicPartition;

use super::following::{Snapshot, inputs};
use super::input::Turn;
use super::{Blueprint, CAUGHT_UP, Hold, Input, Mark, Progress, Scope, Sounding, Task, queued_since};
use crate::topology::{End, NodeId, ancestry};
use crate::{Clock, Result};

/// The kind of node whose records are held back.
pub(crate) const JOIN_WHEN_LOADED: &str = "join_when_loaded";

pub(super) struct Loading {
    /// One for each join that waits.
    marks: Vec<Mark>,
    held_topics: BTreeSet<Arc<str>>,
    /// The inputs of the tasks before the tables.
    upstream: Vec<TopicPartition>,
    /// The inputs that stand for source connectors with histories, and the marks that say they have caught up.
    sources: Vec<(TopicPartition, String)>,
    /// How many more times those must reach their ends.
    stages: usize,
    /// The wall time at which a held input first had a record.
    since: Option<i64>,
    target: Option<Arc<Snapshot>>,
    stragglers: Stragglers,
    /// The time from which the task's own followed repartitions may still hold rows.
    held_from: i64,
}

/// The records that upstream tasks had read and were holding back, when they reached their ends.
struct Stragglers {
    /// Those tasks' inputs. A task in a cycle is left out, since it may be holding them for this very one.
    inputs: Vec<TopicPartition>,
    /// For each input, the latest time that its task held.
    held_until: Option<Vec<i64>>,
    /// The highest time that any had read, once the held records had gone on.
    queued_until: Option<i64>,
}

impl Stragglers {
    /// Once that is so, it starts afresh for the next stage.
    fn have_left(&mut self, offsets: &Snapshot) -> bool {
        let metadata = || self.inputs.iter().map(|input| offsets.metadata(input));
        let held_until = self.held_until.get_or_insert_with(|| metadata().map(|it| Hold::committed(it).0).collect());
        if metadata().zip(held_until).any(|(it, until)| Hold::committed(it).1 < *until) {
            return false;
        }
        let latest = || metadata().filter_map(Progress::decode).fold(0, |latest, progress| progress.time.max(latest));
        let queued_until = *self.queued_until.get_or_insert_with(latest);
        if metadata().filter_map(queued_since).any(|since| since <= queued_until) {
            return false;
        }
        (self.held_until, self.queued_until) = (None, None);
        true
    }
}

impl Loading {
    pub(super) fn new(blueprint: &Blueprint, subtopology: usize, scope: &Scope) -> Option<Box<Self>> {
        let (topology, joins) = (&blueprint.topology, |part| blueprint.nodes_of_kind(part, JOIN_WHEN_LOADED));
        let with_mark = |id: NodeId| (id, scope.mark(&format!("{}/loaded", topology.nodes[id].name)));
        let (waiting, marks): (Vec<_>, Vec<_>) =
            joins(subtopology).map(with_mark).filter(|(_, mark)| mark.get() < 0).unzip();
        if waiting.is_empty() {
            return None;
        }
        let held_topics = topics_before(blueprint, &waiting);
        let tables = inputs(blueprint, subtopology).filter(|(at, _)| !held_topics.contains(&at.topic));
        let tables = Vec::from_iter(tables.map(|(_, source)| source));
        let feeds = |&part: &usize| tables.iter().any(|source| topology.subtopologies[part].may_feed(source));
        let feeders = topology.feeders(subtopology).filter(feeds);
        let parts = BTreeSet::from_iter(feeders.flat_map(|part| topology.upstream(part).into_iter().chain([part])));
        // In a cycle, an input that is held back may be waiting for this very task.
        let (in_cycle, others): (Vec<usize>, Vec<usize>) =
            parts.iter().partition(|&&part| topology.upstream(part).contains(&subtopology));
        let stuck = topics_before(blueprint, &Vec::from_iter(in_cycle.into_iter().flat_map(joins)));
        let others = others.into_iter().flat_map(|part| inputs(blueprint, part)).map(|(partition, _)| partition);
        let stragglers = Stragglers { inputs: others.collect(), held_until: None, queued_until: None };
        let upstream = parts.iter().flat_map(|&part| inputs(blueprint, part)).map(|(partition, _)| partition);
        let upstream = upstream.filter(|partition| !stuck.contains(&partition.topic)).collect();
        // Under the test driver no connector runs.
        let sources = parts.iter().flat_map(|&part| inputs(blueprint, part)).filter(|_| scope.shared.cluster.is_some());
        let sources = sources.filter_map(|(partition, source)| match &source.end {
            Some(End::Source { name, has_history: true }) => Some((partition, format!("{name}{CAUGHT_UP}"))),
            _ => None,
        });
        Some(Box::new(Self {
            sources: sources.collect(),
            marks,
            held_topics,
            upstream,
            stages: parts.len(),
            since: None,
            target: None,
            stragglers,
            held_from: 0,
        }))
    }

    /// Says whether the sounding has brought it any further.
    pub(super) fn hear(&mut self, Sounding { offsets, .. }: &Sounding) -> bool {
        let is_done = |target: &Snapshot| self.upstream.iter().all(|at| target.is_end(at, offsets.committed(at)));
        let has_mark = |(at, mark): &(_, String)| {
            Progress::decode(offsets.metadata(at)).is_some_and(|it| it.marks.get(mark) > Some(&0))
        };
        match &self.target {
            None if self.since.is_some_and(|since| offsets.wall_time >= since) && self.sources.iter().all(has_mark) => {
            }
            Some(target) if self.stages > 0 && is_done(target) && self.stragglers.have_left(offsets) => {
                self.stages -= 1
            }
            _ => return false,
        }
        self.target = Some(offsets.clone());
        true
    }

    fn holds(&self, input: &Input) -> bool {
        self.held_topics.contains(&input.queue.partition().topic)
    }

    fn is_over(&self, inputs: &[Input]) -> bool {
        let Some(target) = self.target.as_ref().filter(|_| self.stages == 0) else { return false };
        inputs.iter().all(|input| self.holds(input) || target.is_end(input.queue.partition(), input.position()))
    }

    /// Of the inputs that are not held back, the one whose next record is oldest, and the next oldest time.
    fn choose(&mut self, inputs: &mut [Input], scope: &Scope) -> Result<Option<(usize, i64)>> {
        let mut heads = Vec::new();
        for (index, input) in inputs.iter_mut().enumerate() {
            match input.head(scope)? {
                Some(_) if self.holds(input) => self.since = self.since.or(Some(scope.wall_time.get())),
                head => heads.extend(head.map(|timestamp| (timestamp, index))),
            }
        }
        heads.sort_unstable();
        Ok(heads.first().map(|&(_, index)| (index, heads.get(1).map_or(i64::MAX, |&(next, _)| next))))
    }
}

/// The topics from which records reach these nodes within their tasks.
fn topics_before(blueprint: &Blueprint, nodes: &[NodeId]) -> BTreeSet<Arc<str>> {
    let all = &blueprint.topology.nodes;
    let sources = ancestry(all, nodes, |_| false).into_iter().filter_map(|id| all[id].source());
    sources.flat_map(|source| blueprint.topics(source)).map(|topic| blueprint.name(topic)).collect()
}

impl Task {
    /// As [`Task::process`], for the tables' inputs alone. The end of the wait counts as a record.
    #[cold]
    pub(super) fn load(&mut self, limit: usize) -> Result<usize> {
        let mut done = 0;
        while let Some(loading) = self.loading.as_mut().filter(|_| done < limit && !self.scope.is_blocked.get()) {
            let next = loading.choose(&mut self.inputs, &self.scope)?;
            if loading.is_over(&self.inputs) {
                return self.finish_loading().map(|has_moved| done + usize::from(has_moved));
            }
            let Some((index, until)) = next else { break };
            done += self.inputs[index].run(&self.scope, &self.stores, Turn { records: limit - done, until })?;
            self.punctuate(Clock::Stream, self.scope.stream_time.get())?;
            if self.scope.outbox.is_full() {
                break;
            }
        }
        Ok(done)
    }

    /// Brings the rows that the task has read into their tables, a step at a time, and says whether it got any further.
    fn finish_loading(&mut self) -> Result<bool> {
        self.worked = true;
        // They leave whatever their times, and the time that the stream's own records wait for stays where it is.
        if let (Some(loading), Some(following)) = (&mut self.loading, &mut self.following) {
            let slice = following.release_slice(loading.held_from, i64::MAX, &self.scope);
            let (any, reached) = slice.inspect_err(|_| self.broken = true)?;
            if any {
                loading.held_from = reached.max(0);
                return Ok(true);
            }
        }
        // A table that is stored after another trails that one's cache.
        self.flush()?;
        let is_calling = self.is_calling();
        let loaded = self.loading.take_if(|_| !is_calling);
        Ok(loaded.inspect(|loading| loading.marks.iter().for_each(|mark| mark.set(1))).is_some())
    }
}
