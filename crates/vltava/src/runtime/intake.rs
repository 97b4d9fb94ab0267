//! Brings a worker's input to its tasks, no faster than they take it.

use std::collections::BTreeMap;
use std::sync::Arc;

use vltava_client::Error::{OffsetOutOfRange, Refused, Truncated};
use vltava_client::{Chunk, Consumer, OffsetQuery};
use vltava_wire::{ErrorCode, TopicPartition};

use super::soundings::Sounder;
use super::{Site, Tasks};
use crate::task::{Input, Offsets, Sounding, TaskId};
use crate::{Error, ErrorKind, OffsetReset, Result};

pub(super) struct Intake {
    site: Site,
    consumer: Consumer,
    /// Each partition's task, and its place among that task's inputs.
    routes: BTreeMap<TopicPartition, (TaskId, usize)>,
    /// There is one from the first task on that wants soundings.
    sounder: Option<Sounder>,
}

pub(super) enum Arrival {
    Fetched(vltava_client::Result<Chunk>),
    Soundings(Vec<Arc<Sounding>>),
}

impl Intake {
    pub(super) fn new(site: &Site) -> Self {
        let consumer = Consumer::new(&site.client, site.settings().consumer.clone());
        Self { site: site.clone(), consumer, routes: BTreeMap::new(), sounder: None }
    }

    pub(super) fn add(&mut self, task: TaskId, inputs: &[Input]) {
        if Sounding::is_wanted(&self.site.blueprint, task.subtopology) {
            self.sounder.get_or_insert_with(|| Sounder::start(&self.site));
        }
        for (index, input) in inputs.iter().enumerate().filter(|(_, input)| !input.is_connectors) {
            self.consumer.assign(input.queue.partition().clone(), input.position());
            self.routes.insert(input.queue.partition().clone(), (task, index));
        }
    }

    pub(super) fn remove(&mut self, inputs: &[Input]) {
        for input in inputs {
            self.consumer.unassign(input.queue.partition());
            self.routes.remove(input.queue.partition());
        }
    }

    /// Queues what has arrived and asks for more, as far as the budget allows.
    pub(super) async fn top_up(&mut self, tasks: &mut Tasks) -> Result<()> {
        let (budget, share) = (self.site.budget().fetched, self.share());
        let mut queued = 0;
        for input in tasks.values().flat_map(|task| &task.inputs) {
            queued += input.queue.size();
            self.consumer.set_paused(input.queue.partition(), input.queue.size() > share);
        }
        while queued < budget / 2
            && let Some(fetched) = self.consumer.try_poll().transpose()
        {
            self.queue(fetched, tasks).await?;
        }
        if let Some(soundings) = self.sounder.as_mut().and_then(|sounder| sounder.news.try_recv().ok()) {
            self.deliver(Arrival::Soundings(soundings), tasks).await?;
        }
        Ok(())
    }

    /// Waits for what comes next, whatever the budget: the tasks can do nothing without it. Cancelling loses nothing.
    pub(super) async fn next(&mut self, tasks: &mut Tasks) -> Arrival {
        // Whatever is still queued is waiting for another input, and may be all that keeps large responses alive.
        let settings = self.site.settings();
        let crowded = self.site.client.buffers().lent_bytes() > settings.budget.fetched * settings.threads;
        let share = self.share();
        for input in tasks.values_mut().flat_map(|task| &mut task.inputs) {
            self.consumer.set_paused(input.queue.partition(), input.queue.size() > share);
            if crowded {
                input.queue.detach();
            }
        }
        let news = async { self.sounder.as_mut()?.news.recv().await };
        tokio::select! {
            biased;
            Some(soundings) = news => Arrival::Soundings(soundings),
            fetched = self.consumer.poll() => Arrival::Fetched(fetched),
        }
    }

    pub(super) async fn deliver(&mut self, arrival: Arrival, tasks: &mut Tasks) -> Result<()> {
        match arrival {
            Arrival::Fetched(fetched) => self.queue(fetched, tasks).await,
            Arrival::Soundings(soundings) => {
                self.sounder.take_if(|_| !tasks.values().any(|task| task.listens()));
                for (id, task) in tasks {
                    soundings.iter().filter(|it| it.subtopology == id.subtopology).for_each(|it| _ = task.hear(it));
                }
                Ok(())
            }
        }
    }

    async fn queue(&mut self, fetched: vltava_client::Result<Chunk>, tasks: &mut Tasks) -> Result<()> {
        let partition = match &fetched {
            Ok(chunk) => chunk.partition(),
            Err(OffsetOutOfRange { partition, .. } | Truncated { partition, .. }) => partition,
            Err(error) => return Err(error.clone().into()),
        };
        let route = self.routes.get(partition).and_then(|(task, index)| tasks.get_mut(task)?.inputs.get_mut(*index));
        let Some(input) = route else { return Ok(()) };
        match fetched {
            Ok(chunk) => {
                input.queue.push(chunk);
                self.consumer.set_paused(input.queue.partition(), input.queue.size() > self.share());
                Ok(())
            }
            Err(error) => self.reset(input, &error).await,
        }
    }

    /// Deals with an offset that the partition does not have.
    async fn reset(&mut self, input: &mut Input, error: &vltava_client::Error) -> Result<()> {
        let (partition, position) = (input.queue.partition().clone(), input.position());
        let committed = self.site.group.committed_so_far(std::slice::from_ref(&partition)).await?;
        if committed.values().any(|committed| committed.offset > position) {
            let (subject, detail) = (partition.to_string(), Some("another instance has read past this one".into()));
            return Err(Refused { subject, code: ErrorCode::ILLEGAL_GENERATION, detail }.into());
        }
        let policy = if self.was_purged(input).await? { Some(OffsetReset::Earliest) } else { input.reset };
        let Some(query) = policy.and_then(|policy| query(&self.site, policy)) else {
            let problem = format!(
                "{error}: the log has been trimmed or truncated, so records may have been lost unprocessed; \
                 to go on regardless, reset the group's offset or give the source a reset policy"
            );
            return Err(Error::new(ErrorKind::DataLoss, problem));
        };
        for (partition, found) in self.site.client.offsets(&[partition], query).await? {
            tracing::warn!("{error}; going on from offset {}", found.offset);
            input.queue.seek(found.offset)?;
            self.consumer.assign(partition, found.offset);
        }
        Ok(())
    }

    /// Without transactions, a commit that was delayed can arrive after later ones, and put an offset back among
    /// repartitioned records that have been processed and purged since.
    async fn was_purged(&self, input: &Input) -> Result<bool> {
        let partition = input.queue.partition();
        let is_internal = |(task, _): &(TaskId, usize)| {
            self.site.blueprint.inputs(*task).any(|(at, source)| at == *partition && source.is_internal())
        };
        if self.site.settings().transaction_timeout.is_some() || !self.routes.get(partition).is_some_and(is_internal) {
            return Ok(false);
        }
        let starts = self.site.client.offsets(std::slice::from_ref(partition), OffsetQuery::Start).await?;
        Ok(starts.values().any(|start| start.offset > input.position()))
    }

    /// The bytes that one partition may have queued before its fetching pauses.
    fn share(&self) -> usize {
        (self.site.budget().fetched / 2 / self.routes.len().max(1)).min(self.site.settings().consumer.partition_bytes)
    }
}

/// Where each input resumes, and what the group has committed for it.
pub(super) async fn starting_offsets(
    site: &Site,
    inputs: BTreeMap<TopicPartition, Option<OffsetReset>>,
) -> Result<Offsets> {
    let committed = site.group.committed(&inputs.keys().cloned().collect::<Vec<_>>()).await?;
    let mut starts: BTreeMap<_, _> =
        committed.into_iter().map(|(at, committed)| (at, (committed.offset, Some(committed)))).collect();
    for policy in [OffsetReset::Never, OffsetReset::Earliest, OffsetReset::Latest] {
        let fresh = inputs
            .iter()
            .filter(|(at, reset)| !starts.contains_key(at) && reset.unwrap_or(OffsetReset::Earliest) == policy);
        let fresh: Vec<_> = fresh.map(|(partition, _)| partition.clone()).collect();
        match (fresh.first(), query(site, policy)) {
            (None, _) => {}
            (Some(partition), None) => {
                let problem =
                    format!("the group has no offset for {partition}, and the reset policy forbids choosing one");
                return Err(Error::new(ErrorKind::DataLoss, problem));
            }
            (Some(_), Some(query)) => {
                let found = site.client.offsets(&fresh, query).await?;
                starts.extend(found.into_iter().map(|(partition, found)| (partition, (found.offset, None))));
            }
        }
    }
    Ok(starts)
}

fn query(site: &Site, policy: OffsetReset) -> Option<OffsetQuery> {
    match policy {
        OffsetReset::Earliest => Some(OffsetQuery::Start),
        OffsetReset::Latest => Some(OffsetQuery::End(site.settings().consumer.isolation)),
        OffsetReset::Never => None,
    }
}
