//! A stream thread: it takes input in, lets each task process a slice of it, and sends and commits the results.
//!
//! The clock, the channels and the budgets are looked at between slices. Between records, a task only checks that a
//! burst of results has not filled the outbox.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::{mpsc, oneshot};
use vltava_client::{Generation, TransactionOptions};
use vltava_codec::registry::Pending;

use super::assignor::Holding;
use super::bulletin::Bulletin;
use super::commit::{Committer, byte_stores};
use super::intake::Intake;
use super::pace::Pace;
use super::pulse::{Pulse, Watched};
use super::report::{Report, Reporter, Returned, Thread};
use super::room::make_room;
use super::{Site, Tasks, Until};
use crate::task::{Start, Task, TaskId};
use crate::{ErrorKind, Result};

/// How long one round over the tasks should take. The number of records in a slice adapts to it, and to the
/// memory that the round's results take.
const ROUND: Duration = Duration::from_millis(5);
const LARGEST_SLICE: usize = 4096;

pub(super) enum Order {
    Run(Start),
    /// Commit, and then no more until further notice.
    Prepare,
    /// Commit again from now on.
    Resume(Generation),
    /// Commit, and give these tasks back.
    Release(BTreeSet<TaskId>),
    Pause(bool),
    /// Commit, and end.
    Finish,
}

/// What a stream thread is started with.
pub(super) struct Shift {
    pub(super) number: usize,
    pub(super) delay: Duration,
    /// Whether the thread that it replaces ended in an error.
    pub(super) follows_a_loss: bool,
    /// What that thread lacked from the schema registry. Nothing is processed until it comes.
    pub(super) awaited: Option<Pending>,
    pub(super) transactions: Option<TransactionOptions>,
    pub(super) orders: mpsc::UnboundedReceiver<Order>,
    pub(super) reporter: Reporter,
    pub(super) pulse: Pulse,
}

/// Works until it is told to finish, something fails, or `dismissal`'s sender is dropped.
pub(super) async fn run(site: Site, mut shift: Shift, dismissal: oneshot::Receiver<()>) {
    let (mut tasks, watched) = (Tasks::new(), Watched::new(&site, Thread::Stream(shift.number), shift.pulse.clone()));
    let mut bulletin = Bulletin::new(&site, shift.number);
    let work = async {
        if !shift.delay.is_zero() {
            site.client.host().sleep(shift.delay).await;
        }
        let committer = Committer::new(&site, shift.transactions.as_ref()).await?;
        Worker::new(&site, &mut shift, &mut tasks, &mut bulletin, committer).run().await
    };
    let outcome = tokio::select! {
        biased;
        _ = dismissal => Ok(()),
        outcome = watched.pulse.over(work) => outcome,
    };
    bulletin.withdraw(&mut tasks);
    drop((bulletin, watched));
    let mut returned = stores_of(tasks);
    shift.orders.close();
    while let Ok(order) = shift.orders.try_recv() {
        if let Order::Run(start) = order {
            returned.insert(start.id, start.stores);
        }
    }
    // A damaged store is wiped when it is next opened.
    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::State) {
        returned.clear();
    }
    shift.reporter.end(returned, outcome);
}

fn stores_of(tasks: Tasks) -> Returned {
    tasks.into_iter().map(|(id, task)| (id, task.into_stores())).collect()
}

struct Worker<'a> {
    site: &'a Site,
    shift: &'a mut Shift,
    tasks: &'a mut Tasks,
    bulletin: &'a mut Bulletin,
    intake: Intake,
    committer: Committer,
    slice: usize,
    is_paused: bool,
    /// When the work done since the last commit is due to be committed.
    commit_at: Option<Instant>,
    pace: Pace,
    checkpoint_at: Instant,
}

impl<'a> Worker<'a> {
    fn new(
        site: &'a Site,
        shift: &'a mut Shift,
        tasks: &'a mut Tasks,
        bulletin: &'a mut Bulletin,
        committer: Committer,
    ) -> Self {
        let (intake, checkpoint_at) =
            (Intake::new(site), site.client.host().now() + site.settings().checkpoint_interval);
        let pace = Pace::new(site.settings(), shift.follows_a_loss);
        Self {
            site,
            shift,
            tasks,
            bulletin,
            intake,
            committer,
            slice: 1,
            is_paused: false,
            commit_at: None,
            pace,
            checkpoint_at,
        }
    }

    async fn run(mut self) -> Result<()> {
        match self.work().await {
            Ok(()) => self.commit().await,
            // A record that could not be read has touched nothing. With all before it committed, it is the next one,
            // and whoever decides to skip it loses no other.
            Err(error) if error.kind() == ErrorKind::BadRecord && !self.tasks.values().any(Task::is_broken) => {
                if let Err(also) = self.commit().await {
                    tracing::warn!("could not commit the records before the bad one: {also}");
                }
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    async fn work(&mut self) -> Result<()> {
        let host = self.site.client.host();
        loop {
            self.shift.pulse.beat();
            let order = match self.shift.orders.try_recv() {
                Ok(order) => Some(order),
                Err(TryRecvError::Disconnected) => None,
                Err(TryRecvError::Empty) => {
                    self.shift.awaited.take_if(|awaited| awaited.is_over());
                    let awaited = self.shift.awaited.clone();
                    let stalled = self.is_paused
                        || awaited.is_some()
                        || self.pace.room() == 0
                        || self.committer.is_stalled(self.tasks);
                    let busy = !stalled && self.process().await?;
                    self.tasks.values().filter(|_| stalled).for_each(Task::poll_calls);
                    self.do_what_is_due(host.now(), busy).await?;
                    if busy {
                        continue;
                    }
                    let wake_at = self.wake_at(stalled);
                    tokio::select! {
                        biased;
                        order = self.shift.orders.recv() => order,
                        fetched = self.intake.next(self.tasks), if !stalled => {
                            self.intake.deliver(fetched, self.tasks).await?;
                            continue;
                        }
                        () = self.committer.outbox.exchange.rung() => continue,
                        Some(()) = async { awaited?.wait().await; Some(()) } => continue,
                        () = host.sleep_until(wake_at) => continue,
                    }
                }
            };
            match order {
                None | Some(Order::Finish) => return Ok(()),
                Some(order) => self.obey(order).await?,
            }
        }
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        let (client, number) = (&self.site.client, self.shift.number);
        match order {
            Order::Run(start) => {
                let (id, outbox, now_ms) = (start.id, &self.committer.outbox, client.host().unix_millis());
                let mut task = Task::assemble(&self.site.blueprint, start, outbox, client.buffers(), now_ms)?;
                self.intake.add(id, &task.inputs);
                self.bulletin.publish([(&id, &mut task)].into_iter());
                self.tasks.insert(id, task);
                // Its processors may have written something as they started.
                self.commit_at.get_or_insert(client.host().now() + self.site.settings().commit_interval);
            }
            Order::Prepare => {
                self.commit().await?;
                self.committer.generation = None;
                let holding = |task: &Task| Holding { offsets: task.changelog_offsets(), is_warm: false };
                self.site.bridge.ledger().holdings.extend(self.tasks.iter().map(|(&id, task)| (id, holding(task))));
                self.shift.reporter.send(Report::Prepared(number));
            }
            Order::Resume(generation) => {
                self.committer.generation = Some(generation);
            }
            Order::Release(chosen) => {
                self.commit().await?;
                let mut released: Tasks = self.tasks.extract_if(.., |id, _| chosen.contains(id)).collect();
                self.bulletin.withdraw(&mut released);
                released.values().for_each(|task| self.intake.remove(&task.inputs));
                self.shift.reporter.send(Report::Released(number, stores_of(released)));
            }
            Order::Pause(is_paused) => {
                self.is_paused = is_paused;
                self.shift.reporter.send(Report::Paused(number, is_paused));
            }
            Order::Finish => {}
        }
        Ok(())
    }

    /// Gives each task one slice, and says whether any had work.
    async fn process(&mut self) -> Result<bool> {
        self.intake.top_up(self.tasks).await?;
        let (host, outbox) = (self.site.client.host(), &self.committer.outbox);
        let (began, held, wall_time, mut most) = (host.now(), outbox.held_bytes(), host.unix_millis(), 0);
        let bytes_per_round = self.site.budget().uncommitted.div_ceil(8);
        outbox.ceiling.set(held + 2 * bytes_per_round);
        let mut released = 0;
        for task in self.tasks.values_mut() {
            let room = self.pace.room();
            let processed = task.process(wall_time, self.slice.min(room))?;
            outbox.releases.set(room);
            let has_worked = task.tick(wall_time)? | task.release_calls()? | task.pump_connectors()?;
            most = most.max(processed).max(has_worked.into());
            released = released.max(room - outbox.releases.get());
        }
        self.pace.note_work(most.max(released), began);
        let rounds_of_time = ((host.now() - began).as_millis() / ROUND.as_millis()) as usize;
        match rounds_of_time.max(outbox.held_bytes().saturating_sub(held) / bytes_per_round) {
            0 if most == self.slice => self.slice = (2 * most).min(LARGEST_SLICE),
            excess @ 2.. => self.slice = (most / excess).max(1),
            _ => {}
        }
        Ok(most > 0)
    }

    async fn do_what_is_due(&mut self, now: Instant, busy: bool) -> Result<()> {
        let (settings, budget) = (self.site.settings(), self.site.budget());
        let inputs = || self.tasks.values().flat_map(|task| &task.inputs);
        if busy || self.tasks.values().any(Task::has_moved) {
            let is_last = !busy
                && !self.tasks.values().any(Task::is_calling)
                && self.site.until == Until::Drained
                && inputs().all(|input| input.is_drained());
            self.commit_at = if is_last { Some(now) } else { self.commit_at.or(Some(now + self.pace.interval)) };
            self.bulletin.note_news(now);
        }

        let cached = self.committer.outbox.cached_bytes.get();
        // Cached text can share a fetched buffer, and so keep far more alive than it weighs.
        let pinned = || self.site.client.buffers().lent_bytes() > 3 * settings.budget.fetched * settings.threads;
        if cached > budget.cache || cached > 0 && pinned() {
            self.tasks.values_mut().try_for_each(Task::flush)?;
        }
        self.committer.send_outputs(now).await?;
        let is_wanted = self.committer.outbox.commit_wanted.take() || self.pace.room() == 0;
        if is_wanted || self.commit_at.is_some_and(|due| now >= due) || self.committer.is_full(self.tasks) {
            self.commit().await?;
        }
        if now >= self.checkpoint_at {
            self.checkpoint_at = now + settings.checkpoint_interval;
            self.committer.checkpoint(self.tasks).await?;
            self.bulletin.note_news(now);
        }
        self.bulletin.publish_if_due(now, self.tasks, self.committer.outbox.cached_bytes.get());
        let room = self.site.blueprint.shared.room_for_rows() / self.site.bridge.wished().threads;
        make_room(byte_stores(self.tasks).collect(), room, 1)
    }

    fn wake_at(&self, stalled: bool) -> Instant {
        let host = self.site.client.host();
        let commit_at = self.commit_at.filter(|_| self.committer.generation.is_some());
        let task_due =
            self.tasks.values().filter_map(Task::wakes_at).min().filter(|_| !stalled).and_then(|wall_time| {
                host.now()
                    .checked_add(Duration::from_millis(wall_time.saturating_sub(host.unix_millis()).max(0) as u64))
            });
        [commit_at, self.committer.linger_until, task_due, self.bulletin.due_at]
            .into_iter()
            .flatten()
            .fold(self.checkpoint_at, Instant::min)
    }

    async fn commit(&mut self) -> Result<()> {
        if self.committer.generation.is_some() {
            let host = self.site.client.host();
            let began = host.now();
            self.committer.commit(self.tasks).await?;
            self.pace.note_commit(began, host.now());
            self.bulletin.note_commit(began, host.now());
            self.commit_at = None;
        }
        Ok(())
    }
}
