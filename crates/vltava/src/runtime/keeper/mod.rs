//! Has the stores of every task that is not running: it restores those that are about to, keeps standbys up to date,
//! and in the end removes the state that has moved away.
//!
//! The supervisor says only what each task is to be. Whenever a task's role changes, or its stores come back from a
//! stream thread, it is [surveyed](survey) afresh, and then follows its changelogs from wherever its stores are.

mod follower;
mod limits;
mod shelf;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use vltava_client::{Chunk, Consumer, Isolation};
use vltava_host::Task;
use vltava_state::StateDir;
use vltava_wire::TopicPartition;

use self::follower::Follower;
use self::limits::Limits;
use self::shelf::Shelf;
use self::survey::Survey;
use super::assignor::Holding;
use super::pulse::{Pulse, Watched};
use super::report::{Report, Reporter, Returned, Thread};
use super::{Site, room};
use crate::Result;
use crate::task::{Offsets, Start, Stores, TaskId, marks_of};

/// Tells one unbroken spell of owning a task from the next.
pub(super) type Tenure = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Active(Tenure),
    Standby,
}

pub(super) enum Order {
    /// Tasks that are left out have moved away. With `None`, that is not known, and all wait as they are.
    Roles(Option<BTreeMap<TaskId, Role>>),
    TakeBack(Returned),
    Finish,
}

/// A task whose stores are open.
struct Kept {
    role: Option<Role>,
    /// The number of the survey that it is waiting for.
    survey: Option<u64>,
    /// Known once it has been surveyed in its present role.
    inputs: Option<Offsets>,
    followers: Vec<Follower>,
}

impl Kept {
    fn is_expiring_standby(&self) -> bool {
        self.role == Some(Role::Standby) && self.followers.iter().any(Follower::expires)
    }
}

/// It gives `None` if it was for several tasks and took too long.
type Surveying = Pin<Box<dyn Future<Output = Option<Result<Survey>>>>>;

/// How long tasks that are surveyed together wait for the one whose offsets or changelogs may be holding them up.
const SHARED_SURVEY_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Keeper<'a> {
    site: Site,
    reporter: &'a Reporter,
    consumer: Consumer,
    shelf: Shelf,
    roles: Option<BTreeMap<TaskId, Role>>,
    kept: BTreeMap<TaskId, Kept>,
    /// The tasks whose stores are elsewhere in this process.
    lent: BTreeSet<TaskId>,
    /// The changelogs that are being read.
    routes: BTreeMap<TopicPartition, TaskId>,
    surveys: BTreeMap<u64, Surveying>,
    last_survey: u64,
    limits: Option<Task<Result<Limits>>>,
    tend_at: Instant,
}

impl<'a> Keeper<'a> {
    pub(super) fn new(site: Site, state_dir: Arc<StateDir>, reporter: &'a Reporter) -> Self {
        let mut options = site.settings().consumer.clone();
        options.isolation = Isolation::ReadCommitted;
        Self {
            consumer: Consumer::new(&site.client, options),
            shelf: Shelf::new(&site, state_dir),
            roles: None,
            kept: BTreeMap::new(),
            lent: BTreeSet::new(),
            routes: BTreeMap::new(),
            surveys: BTreeMap::new(),
            last_survey: 0,
            limits: None,
            tend_at: site.client.host().now() + site.settings().checkpoint_interval,
            reporter,
            site,
        }
    }

    pub(super) async fn run(mut self, orders: mpsc::UnboundedReceiver<Order>) -> Result<()> {
        let watched = Watched::new(&self.site, Thread::Keeper, Pulse::default());
        let outcome = watched.pulse.over(self.keep(orders, &watched.pulse)).await;
        // What has been restored so far is kept for the next start.
        let saved = self.kept.values_mut().flat_map(|kept| &mut kept.followers).try_for_each(Follower::checkpoint);
        let mut ledger = self.site.bridge.ledger();
        (ledger.holdings, ledger.restoring, ledger.caught_up) = Default::default();
        outcome.and(saved)
    }

    async fn keep(&mut self, mut orders: mpsc::UnboundedReceiver<Order>, pulse: &Pulse) -> Result<()> {
        self.shelf.found().into_iter().try_for_each(|task| self.open(task, Stores::new()))?;
        self.reporter.send(Report::Loaded);
        let host = self.site.client.host().clone();
        loop {
            pulse.beat();
            let clear_at = self.shelf.clears_at().filter(|_| self.roles.is_some());
            tokio::select! {
                biased;
                order = orders.recv() => match order {
                    Some(Order::Roles(roles)) => {
                        self.roles = roles;
                        self.recast()?;
                    }
                    Some(Order::TakeBack(returned)) => {
                        returned.into_iter().try_for_each(|(task, stores)| self.open(task, stores))?;
                        self.recast()?;
                    }
                    Some(Order::Finish) | None => return Ok(()),
                },
                (number, survey) = poll_fn(|context| poll_surveys(&mut self.surveys, context)) => match survey {
                    Some(survey) => self.begin(number, survey?)?,
                    None => self.divide(number),
                },
                limits = limits::answer(&mut self.limits) => self.raise_limits(&limits),
                () = host.sleep_until(self.tend_at) => self.tend().await?,
                () = host.sleep_until_some(clear_at) => self.shelf.clear_due()?,
                fetched = self.consumer.poll() => match fetched {
                    Err(vltava_client::Error::OffsetOutOfRange { partition, .. } | vltava_client::Error::Truncated { partition, .. }) => {
                        self.start_over(&partition)?;
                    }
                    fetched => self.apply(fetched?).await?,
                },
            }
        }
    }

    /// Takes a task in, with those of its stores that are open already.
    fn open(&mut self, task: TaskId, stores: Stores) -> Result<()> {
        let followers = self.shelf.take(task, stores)?;
        self.lent.remove(&task);
        self.kept.insert(task, Kept { role: None, survey: None, inputs: None, followers });
        self.publish(task);
        Ok(())
    }

    /// Sets each task on its way to its role.
    fn recast(&mut self) -> Result<()> {
        let roles = self.roles.clone().unwrap_or_default();
        for &task in roles.keys() {
            if !self.kept.contains_key(&task) && !self.lent.contains(&task) {
                self.open(task, Stores::new())?;
            }
        }
        let recast = self.kept.iter().filter(|(task, kept)| kept.role != roles.get(task).copied());
        let recast: Vec<_> = recast.map(|(&task, _)| task).collect();
        recast.iter().for_each(|&task| self.halt(task, roles.get(&task).copied()));
        // Apart, so that a task that is about to run waits for no standby.
        let (standbys, active): (Vec<_>, Vec<_>) =
            recast.into_iter().filter(|task| roles.contains_key(task)).partition(|task| roles[task] == Role::Standby);
        [active, standbys].iter().for_each(|tasks| self.survey(tasks));

        if self.roles.is_some() {
            for (task, kept) in self.kept.extract_if(.., |_, kept| kept.role.is_none()) {
                self.shelf.put(task, kept.followers)?;
            }
        }
        self.surveys.retain(|&number, _| self.kept.values().any(|kept| kept.survey == Some(number)));
        Ok(())
    }

    /// Stops reading for a task, and gives it a role.
    fn halt(&mut self, task: TaskId, role: Option<Role>) {
        let Some(kept) = self.kept.get_mut(&task) else { return };
        kept.inputs.take_if(|_| kept.role != role);
        (kept.role, kept.survey) = (role, None);
        for follower in &mut kept.followers {
            follower.halt();
            self.routes.remove(&follower.changelog);
            self.consumer.unassign(&follower.changelog);
        }
        self.publish(task);
    }

    fn survey(&mut self, tasks: &[TaskId]) {
        self.survey_after(async {}, tasks);
    }

    fn survey_after(&mut self, wait: impl Future<Output = ()> + 'static, tasks: &[TaskId]) {
        self.last_survey += 1;
        let (mut starting, mut checkpoints) = (Vec::new(), BTreeMap::new());
        for task in tasks {
            let Some(kept) = self.kept.get_mut(task) else { continue };
            kept.survey = Some(self.last_survey);
            starting.extend((kept.role != Some(Role::Standby) && kept.inputs.is_none()).then_some(*task));
            checkpoints.extend(kept.followers.iter().filter_map(Follower::to_survey));
        }
        let (host, count) = (self.site.client.host().clone(), tasks.len());
        let expiring = tasks.iter().copied().filter(|task| self.kept.get(task).is_some_and(Kept::is_expiring_standby));
        let survey = Survey::take(self.site.clone(), starting, expiring.collect(), checkpoints);
        let survey = async move {
            wait.await;
            if count > 1 { host.within(SHARED_SURVEY_LIMIT, survey).await } else { Some(survey.await) }
        };
        if count > 0 {
            self.surveys.insert(self.last_survey, Box::pin(survey));
        }
    }

    /// Surveys each half of a survey's tasks by itself.
    fn divide(&mut self, number: u64) {
        let waiting = self.kept.iter().filter(|(_, kept)| kept.survey == Some(number));
        let waiting: Vec<_> = waiting.map(|(&task, _)| task).collect();
        waiting.chunks(waiting.len().div_ceil(2).max(1)).for_each(|half| self.survey(half));
    }

    /// Starts reading for the tasks that were waiting for a survey.
    fn begin(&mut self, number: u64, mut survey: Survey) -> Result<()> {
        let (mut begun, now_ms) = (Vec::new(), self.site.client.host().unix_millis());
        for (&task, kept) in self.kept.iter_mut().filter(|(_, kept)| kept.survey == Some(number)) {
            let inputs = self.site.blueprint.inputs(task).filter_map(|(at, _)| survey.inputs.remove_entry(&at));
            let (inputs, is_standby) =
                (kept.inputs.get_or_insert_with(|| inputs.collect()), kept.role == Some(Role::Standby));
            kept.survey = None;
            let committed = inputs.values().filter_map(|(_, committed)| committed.as_ref());
            let marks = survey.marks.remove(&task).unwrap_or_else(|| marks_of(committed));
            for follower in &mut kept.followers {
                let Some(mut log) = survey.logs.remove(&follower.changelog) else { continue };
                if follower.reuses_source() {
                    let start = inputs.get(&follower.changelog).map(|(start, _)| start);
                    log = follower.limit(
                        log,
                        *start.or(survey.limits.get(&follower.changelog)).unwrap_or(&0),
                        is_standby,
                    )?;
                }
                let offset = follower.begin(log, &marks, self.site.client.host().now(), now_ms)?;
                self.routes.insert(follower.changelog.clone(), task);
                if is_standby && !follower.reuses_source() || !follower.is_caught_up() {
                    self.consumer.assign(follower.changelog.clone(), offset);
                }
            }
            begun.push(task);
        }
        begun.into_iter().try_for_each(|task| self.review(task))?;
        self.ask_for_limits();
        Ok(())
    }

    async fn apply(&mut self, chunk: Chunk) -> Result<()> {
        let Some(&task) = self.routes.get(chunk.partition()) else { return Ok(()) };
        let Some(kept) = self.kept.get_mut(&task) else { return Ok(()) };
        if let Some(follower) = kept.followers.iter_mut().find(|follower| follower.changelog == *chunk.partition()) {
            if let Err(error) = follower.apply(&self.site, chunk, kept.role == Some(Role::Standby)).await {
                let (role, schema) = (kept.role, error.pending().ok_or(error)?);
                self.halt(task, role);
                self.survey_after(schema.wait(), &[task]);
                return Ok(());
            }
            if follower.reuses_source() && follower.is_caught_up() {
                self.consumer.unassign(&follower.changelog);
            }
        }
        self.review(task)?;
        let stores = self.kept.values_mut().flat_map(|kept| &mut kept.followers).map(|follower| &mut follower.store);
        // Until a task runs, the stream threads' memory is free, and so is a core.
        let (share, at_once) = if self.lent.is_empty() { (1, 2) } else { (4, 1) };
        room::make_room(stores.collect(), self.site.blueprint.shared.room_for_rows() / share, at_once)
    }

    /// The log was trimmed or truncated under a store, so the store has missed something. No reset policy applies.
    fn start_over(&mut self, changelog: &TopicPartition) -> Result<()> {
        let Some(&task) = self.routes.get(changelog) else { return Ok(()) };
        self.halt(task, self.kept.get(&task).and_then(|kept| kept.role));
        let followers = self.kept.get_mut(&task).into_iter().flat_map(|kept| &mut kept.followers);
        for follower in followers.filter(|follower| follower.changelog == *changelog) {
            follower.wipe("the log no longer has the offset that the store had reached")?;
        }
        self.survey(&[task]);
        Ok(())
    }

    /// Says how far a task has got, and passes it on if it is ready to run.
    fn review(&mut self, task: TaskId) -> Result<()> {
        let mut followers = self.kept.get_mut(&task).into_iter().flat_map(|kept| &mut kept.followers);
        followers.try_for_each(|follower| follower.disclose(&self.site))?;
        self.publish(task);
        let Some(kept) = self.kept.get_mut(&task) else { return Ok(()) };
        let is_restored = kept.followers.iter().all(Follower::is_caught_up);
        let Some(Role::Active(tenure)) = kept.role.filter(|_| is_restored) else { return Ok(()) };
        let inputs = kept.inputs.take().unwrap_or_default();
        self.halt(task, None);
        let followers = self.kept.remove(&task).into_iter().flat_map(|kept| kept.followers);
        let stores = followers.map(Follower::into_store).collect();
        self.lent.insert(task);
        self.reporter.send(Report::Restored(tenure, Start { id: task, inputs, stores }));
        Ok(())
    }

    fn publish(&self, task: TaskId) {
        let Some(kept) = self.kept.get(&task) else { return };
        let (is_standby, mut ledger) = (kept.role == Some(Role::Standby), self.site.bridge.ledger());
        for follower in &kept.followers {
            match follower.progress(is_standby, self.site.client.host().now()) {
                Some(progress) => ledger.restoring.insert(follower.changelog.clone(), progress),
                None => ledger.restoring.remove(&follower.changelog),
            };
        }
        let (now, acceptable) = (self.site.client.host().now(), self.site.settings().placement.acceptable_lag);
        let holding = Holding {
            offsets: kept.followers.iter().map(Follower::offset).fold(0, i64::saturating_add),
            is_warm: kept.followers.iter().all(|follower| follower.is_warm(now, acceptable)),
        };
        if !ledger.holdings.insert(task, holding).is_some_and(|before| before.is_warm) && holding.is_warm && is_standby
        {
            self.reporter.send(Report::Warm);
        }
        if !(is_standby && kept.followers.iter().all(Follower::has_once_caught_up)) {
            ledger.caught_up.remove(&task);
        } else if ledger.caught_up.insert(task) {
            self.reporter.send(Report::CaughtUp);
        }
    }

    /// Lets the standbys drop what their tasks have let expire, and saves every store.
    async fn tend(&mut self) -> Result<()> {
        let expiring = self.kept.iter().filter(|(_, kept)| kept.is_expiring_standby()).map(|(&task, _)| task);
        let marks = survey::committed_marks(&self.site, &Vec::from_iter(expiring)).await;
        for (task, kept) in &mut self.kept {
            kept.followers.iter_mut().try_for_each(|follower| follower.tend(&self.site, marks.get(task)))?;
        }
        self.tend_at = self.site.client.host().now() + self.site.settings().checkpoint_interval;
        Ok(())
    }
}

fn poll_surveys(
    surveys: &mut BTreeMap<u64, Surveying>,
    context: &mut Context<'_>,
) -> Poll<(u64, Option<Result<Survey>>)> {
    let done = surveys.iter_mut().find_map(|(&number, survey)| match survey.as_mut().poll(context) {
        Poll::Ready(survey) => Some((number, survey)),
        Poll::Pending => None,
    });
    done.inspect(|(number, _)| drop(surveys.remove(number))).map_or(Poll::Pending, Poll::Ready)
}
