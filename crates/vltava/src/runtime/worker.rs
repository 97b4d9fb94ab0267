//! A stream thread: it takes input in, lets each task process a slice of it, and sends and commits the results.
//!
//! The clock, the channels and the budgets are looked at between slices. Between records, a task only checks that a
//! burst of results has not filled the outbox.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::{mpsc, oneshot};
use vltava_client::Generation;

use super::commit::{Committer, byte_stores};
use super::intake::Intake;
use super::{Site, Tasks, Until};
use crate::task::{Start, Task, TaskId};
use crate::{ErrorKind, Result};

/// How long one round over the tasks should take. The number of records in a slice adapts to it, and to the
/// memory that the round's results take.
const ROUND: Duration = Duration::from_millis(5);
const LARGEST_SLICE: usize = 4096;

pub(super) enum Order {
    Run(Start),
    /// A step to take, and where to say which tasks are left after it.
    Rebalance(Rebalance, oneshot::Sender<BTreeSet<TaskId>>),
}

pub(super) enum Rebalance {
    /// Commit, and then no more until further notice.
    Prepare,
    /// Commit again from now on, and close the tasks that are not kept.
    Apply { generation: Generation, keep: BTreeSet<TaskId> },
    /// Drop every task and all uncommitted work.
    Abandon,
}

pub(super) struct Worker {
    site: Site,
    tasks: Tasks,
    intake: Intake,
    committer: Committer,
    slice: usize,
    /// When the work done since the last commit is due to be committed.
    commit_at: Option<Instant>,
    checkpoint_at: Instant,
}

impl Worker {
    pub(super) fn new(site: Site) -> Self {
        let checkpoint_at = site.client.host().now() + site.blueprint.settings.checkpoint_interval;
        let (intake, committer) = (Intake::new(&site), Committer::new(&site));
        Self { site, tasks: Tasks::new(), intake, committer, slice: 1, commit_at: None, checkpoint_at }
    }

    /// Works until the orders end or something fails.
    pub(super) async fn run(mut self, orders: mpsc::UnboundedReceiver<Order>) -> Result<()> {
        match self.work(orders).await {
            Ok(()) => self.close(|_| true).await,
            // A record that could not be read has touched nothing. With all before it committed, it is the next one,
            // and whoever decides to skip it loses no other.
            Err(error) if error.kind() == ErrorKind::BadRecord && !self.tasks.values().any(Task::is_broken) => {
                if let Err(also) = self.close(|_| true).await {
                    tracing::warn!("could not commit the records before the bad one: {also}");
                }
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    async fn work(&mut self, mut orders: mpsc::UnboundedReceiver<Order>) -> Result<()> {
        let host = self.site.client.host().clone();
        loop {
            match orders.try_recv() {
                Ok(order) => {
                    self.obey(order).await?;
                    continue;
                }
                Err(TryRecvError::Disconnected) => return Ok(()),
                Err(TryRecvError::Empty) => {}
            }
            // Without the right to commit, a full budget can only stop the work.
            let stalled = self.committer.generation.is_none() && self.committer.is_full(&self.tasks);
            let busy = !stalled && self.process().await?;
            self.do_what_is_due(host.now(), busy).await?;
            if busy {
                continue;
            }
            let wake_at = self.wake_at(stalled);
            tokio::select! {
                biased;
                order = orders.recv() => match order {
                    Some(order) => self.obey(order).await?,
                    None => return Ok(()),
                },
                fetched = self.intake.next(&mut self.tasks), if !stalled => self.intake.deliver(fetched, &mut self.tasks).await?,
                () = host.sleep_until(wake_at) => {}
            }
        }
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Run(start) => {
                let (id, client) = (start.id, &self.site.client);
                let task = Task::assemble(
                    &self.site.blueprint,
                    start,
                    &self.committer.outbox,
                    client.buffers(),
                    client.host().unix_millis(),
                )?;
                self.intake.add(id, &task.inputs);
                self.tasks.insert(id, task);
                // Its processors may have written something as they started.
                self.commit_at.get_or_insert(client.host().now() + self.site.blueprint.settings.commit_interval);
            }
            Order::Rebalance(step, done) => {
                match step {
                    Rebalance::Prepare => {
                        self.commit().await?;
                        self.committer.generation = None;
                    }
                    Rebalance::Apply { generation, keep } => {
                        self.committer.generation = Some(generation);
                        self.close(|task| !keep.contains(task)).await?;
                    }
                    Rebalance::Abandon => *self = Self::new(self.site.clone()),
                }
                let _ = done.send(self.tasks.keys().copied().collect());
            }
        }
        Ok(())
    }

    /// Gives each task one slice, and says whether any had work.
    async fn process(&mut self) -> Result<bool> {
        self.intake.top_up(&mut self.tasks).await?;
        let (host, outbox) = (self.site.client.host(), &self.committer.outbox);
        let (began, held, wall_time, mut most) = (host.now(), outbox.held_bytes(), host.unix_millis(), 0);
        let bytes_per_round = self.site.blueprint.settings.budget.uncommitted.div_ceil(8);
        outbox.ceiling.set(held + 2 * bytes_per_round);
        for task in self.tasks.values_mut() {
            most = most.max(task.process(wall_time, self.slice)?).max(task.tick(wall_time)?.into());
        }
        let rounds_of_time = ((host.now() - began).as_millis() / ROUND.as_millis()) as usize;
        match rounds_of_time.max(outbox.held_bytes().saturating_sub(held) / bytes_per_round) {
            0 if most == self.slice => self.slice = (2 * most).min(LARGEST_SLICE),
            excess @ 2.. => self.slice = (most / excess).max(1),
            _ => {}
        }
        Ok(most > 0)
    }

    async fn do_what_is_due(&mut self, now: Instant, busy: bool) -> Result<()> {
        let settings = self.site.blueprint.settings.clone();
        let inputs = || self.tasks.values().flat_map(|task| &task.inputs);
        if busy || self.tasks.values().any(Task::has_moved) {
            let is_last = !busy && self.site.until == Until::Drained && inputs().all(|input| input.is_drained());
            self.commit_at = if is_last { Some(now) } else { self.commit_at.or(Some(now + settings.commit_interval)) };
        }

        let cached = self.committer.outbox.cached_bytes.get();
        // Cached text can share a fetched buffer, and so keep far more alive than it weighs.
        let pinned = || self.site.client.buffers().lent_bytes() > 4 * settings.budget.fetched * settings.threads;
        if cached > settings.budget.cache || cached > 0 && pinned() {
            self.tasks.values_mut().try_for_each(Task::flush)?;
        }
        self.committer.send_outputs(now).await?;
        let is_wanted = self.committer.outbox.commit_wanted.take();
        if is_wanted || self.commit_at.is_some_and(|due| now >= due) || self.committer.is_full(&self.tasks) {
            self.commit().await?;
        }
        if now >= self.checkpoint_at {
            self.checkpoint_at = now + settings.checkpoint_interval;
            byte_stores(&self.tasks).try_for_each(|mut store| store.checkpoint())?;
        }
        Ok(())
    }

    fn wake_at(&self, stalled: bool) -> Instant {
        let host = self.site.client.host();
        let commit_at = self.commit_at.filter(|_| self.committer.generation.is_some());
        let task_due =
            self.tasks.values().filter_map(Task::wakes_at).min().filter(|_| !stalled).and_then(|wall_time| {
                host.now()
                    .checked_add(Duration::from_millis(wall_time.saturating_sub(host.unix_millis()).max(0) as u64))
            });
        [commit_at, self.committer.linger_until, task_due].into_iter().flatten().fold(self.checkpoint_at, Instant::min)
    }

    async fn commit(&mut self) -> Result<()> {
        self.commit_at = None;
        self.committer.commit(&mut self.tasks).await
    }

    /// Commits, and then checkpoints and drops the chosen tasks.
    async fn close(&mut self, chosen: impl Fn(&TaskId) -> bool) -> Result<()> {
        self.commit().await?;
        let closed: Tasks = self.tasks.extract_if(.., |id, _| chosen(id)).collect();
        closed.values().for_each(|task| self.intake.remove(&task.inputs));
        byte_stores(&closed).try_for_each(|mut store| store.checkpoint())?;
        if self.committer.generation.is_none() && !closed.is_empty() {
            // The commit was refused, and the outbox still holds the closed tasks' changelogs. None of it may be sent.
            *self = Self::new(self.site.clone());
        }
        Ok(())
    }
}
