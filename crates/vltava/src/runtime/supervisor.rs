//! Keeps the process in its group, and each of its tasks in the right place.
//!
//! ```text
//!  assigned ──▶ Restoring ──▶ Running on a worker ──▶ committed and closed, or abandoned if membership was lost
//!                   └──▶ Cancelling ──▶ gone, or Restoring afresh
//! ```
//!
//! Every worker commits before the process joins a rebalance, and none commits again until it has the outcome. Tasks
//! keep processing meanwhile, so a process that is told to stop waits a little for that outcome.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use vltava_client::{Generation, Member, MemberEvent};
use vltava_host::Task;
use vltava_state::StateDir;
use vltava_wire::messages::{JoinGroupProtocol, JoinedMember, MemberAssignment};

use super::assignor::{Candidate, assign};
use super::protocol::Protocol;
use super::report::{Report, Reporter};
use super::restorer::{self, Restorer};
use super::worker::{self, Worker};
use super::{Site, Until, chores, globals};
use crate::task::{Start, TaskId};
use crate::{Error, ErrorKind, Result};

/// How long a shutdown waits for the right to commit. After that, the next owner repeats the uncommitted work.
const LAST_REBALANCE_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a supervisor that met no error has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Done,
    /// A pattern matches other topics than it did.
    TopicsChanged,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Restoring,
    Cancelling,
    Worker(usize),
}

pub(super) struct Supervisor {
    site: Site,
    protocol: Protocol,
    member: Member,
    generation: i32,
    /// Whether the workers have tasks that they may not commit until a rebalance ends.
    commits_suspended: bool,
    assigned: BTreeSet<TaskId>,
    places: BTreeMap<TaskId, Place>,
    workers: Vec<mpsc::UnboundedSender<worker::Order>>,
    restorer: mpsc::UnboundedSender<restorer::Order>,
    /// Until this holds, the process does not join the group.
    globals_loaded: bool,
    keep_following_globals: oneshot::Sender<()>,
    reports: mpsc::UnboundedReceiver<Report>,
    threads: Vec<Task<Result<()>>>,
}

impl Supervisor {
    pub(super) fn start(site: Site, state_dir: Arc<StateDir>) -> Result<Self> {
        let settings = &site.blueprint.settings;
        let (report, reports) = mpsc::unbounded_channel();
        let (mut workers, mut threads) = (Vec::new(), Vec::new());
        for number in 1..=settings.threads {
            let ((orders, inbox), reporter) = (mpsc::unbounded_channel(), Reporter(report.clone()));
            let body = |site| async move {
                let _reporter = reporter;
                Worker::new(site).run(inbox).await
            };
            threads.push(site.spawn_thread(&format!("vltava-stream-{number}"), body)?);
            workers.push(orders);
        }
        let (globals_loaded, (keep_following_globals, stop)) =
            (site.blueprint.topology.globals.is_empty(), oneshot::channel());
        if !globals_loaded {
            let reporter = Reporter(report.clone());
            threads.push(site.spawn_thread("vltava-global", |site| globals::follow(site, reporter, stop))?);
        }
        let (restorer, inbox) = mpsc::unbounded_channel();
        threads.push(
            site.spawn_thread("vltava-restore", |site| Restorer::new(site, state_dir, Reporter(report)).run(inbox))?,
        );
        Ok(Self {
            protocol: Protocol::new(&site.blueprint),
            member: Member::new(&site.client, &settings.application_id, settings.member.clone()),
            generation: -1,
            commits_suspended: false,
            assigned: BTreeSet::new(),
            places: BTreeMap::new(),
            workers,
            restorer,
            globals_loaded,
            keep_following_globals,
            reports,
            threads,
            site,
        })
    }

    pub(super) async fn run(mut self, stop: &mut oneshot::Receiver<()>) -> Result<Ending> {
        let (site, mut ending) = (self.site.clone(), Ending::Done);
        let reason_to_stop = async {
            tokio::select! {
                biased;
                _ = stop => {}
                () = chores::await_other_matches(&site) => ending = Ending::TopicsChanged,
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = self.supervise(reason_to_stop) => outcome,
            outcome = chores::await_drained(&site), if site.until == Until::Drained => outcome,
            never = chores::keep_purging(&site) => match never {},
        };
        self.shut_down(outcome).await.map(|()| ending)
    }

    /// Returns when it is time to stop, the group fails, or a thread ends.
    async fn supervise(&mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = std::pin::pin!(stop);
        let (host, mut give_up_at) = (self.site.client.host().clone(), None);
        while give_up_at.is_none() || self.commits_suspended {
            self.restore_what_is_missing();
            tokio::select! {
                biased;
                _ = &mut stop, if give_up_at.is_none() => give_up_at = Some(host.now() + LAST_REBALANCE_TIMEOUT),
                () = host.sleep_until_some(give_up_at) => {
                    tracing::warn!("stopping without a last commit, since the group is still rebalancing");
                    break;
                }
                report = self.reports.recv() => match report {
                    Some(Report::Restored(start)) => self.place(start),
                    Some(Report::Cancelled(task)) => drop(self.places.remove(&task)),
                    Some(Report::GlobalsLoaded) => self.globals_loaded = true,
                    Some(Report::Ended) | None => return Ok(()),
                },
                event = self.member.next(), if self.globals_loaded => self.follow(event?).await?,
            }
        }
        Ok(())
    }

    async fn follow(&mut self, event: MemberEvent) -> Result<()> {
        match event {
            MemberEvent::Rebalance(round) => {
                self.commits_suspended = !self.assigned.is_empty();
                // A worker that failed has not committed, and its report is next in line.
                if self.tell_workers(|| worker::Rebalance::Prepare).await? {
                    let (threads, owned) = (self.workers.len(), self.assigned.clone());
                    let candidate = Candidate { threads, owned, generation: self.generation };
                    let metadata = self.protocol.write_subscription(&candidate)?;
                    self.member.join(round, vec![JoinGroupProtocol { name: "vltava".into(), metadata }]);
                }
            }
            MemberEvent::Assign(round, _, members) => self.member.assign(round, self.lead(members)?),
            MemberEvent::Assigned(generation, assignment) => self.apply(generation, assignment).await?,
            MemberEvent::Lost => {
                tracing::warn!("the group went on without this instance; its uncommitted work is dropped");
                self.commits_suspended = false;
                self.keep_only(BTreeSet::new());
                self.tell_workers(|| worker::Rebalance::Abandon).await?;
            }
        }
        Ok(())
    }

    fn lead(&self, members: Vec<JoinedMember>) -> Result<Vec<MemberAssignment>> {
        let candidates = members.iter().map(|member| self.protocol.read_subscription(member.metadata.clone()));
        let shares = assign(&self.site.blueprint.tasks().collect(), &candidates.collect::<Result<Vec<_>>>()?);
        let assignment = |(member, tasks): (JoinedMember, _)| {
            Ok(MemberAssignment { member_id: member.member_id, assignment: self.protocol.write_assignment(&tasks)? })
        };
        members.into_iter().zip(shares).map(assignment).collect()
    }

    async fn apply(&mut self, generation: Generation, assignment: Bytes) -> Result<()> {
        let assigned = self.protocol.read_assignment(assignment)?;
        tracing::info!("generation {} gives this instance {} tasks", generation.number(), assigned.len());
        let gave_some_up = !self.assigned.is_subset(&assigned);
        (self.generation, self.commits_suspended) = (generation.number(), false);
        self.keep_only(assigned.clone());
        self.tell_workers(|| worker::Rebalance::Apply { generation: generation.clone(), keep: assigned.clone() })
            .await?;
        if gave_some_up {
            self.member.rebalance();
        }
        Ok(())
    }

    /// Cancels the restoring of all other tasks. Those that are running must be taken from their workers.
    fn keep_only(&mut self, assigned: BTreeSet<TaskId>) {
        for (&task, place) in &mut self.places {
            if *place == Place::Restoring && !assigned.contains(&task) {
                *place = Place::Cancelling;
                let _ = self.restorer.send(restorer::Order::Cancel(task));
            }
        }
        self.assigned = assigned;
    }

    fn restore_what_is_missing(&mut self) {
        let missing: Vec<_> = self.assigned.iter().filter(|task| !self.places.contains_key(task)).copied().collect();
        if !missing.is_empty() {
            self.places.extend(missing.iter().map(|&task| (task, Place::Restoring)));
            let _ = self.restorer.send(restorer::Order::Restore(missing));
        }
    }

    /// Gives a restored task to the worker with the fewest of its subtopology, and then with the fewest of all.
    fn place(&mut self, start: Start) {
        let task = start.id;
        // A task that was cancelled may have run elsewhere since, so what was restored for it is stale.
        if self.places.remove(&task) != Some(Place::Restoring) {
            return;
        }
        let load = |worker: usize| {
            let tasks = || self.places.iter().filter(move |&(_, &place)| place == Place::Worker(worker));
            (tasks().filter(|(other, _)| other.subtopology == task.subtopology).count(), tasks().count())
        };
        let worker = (0..self.workers.len()).min_by_key(|&worker| load(worker)).unwrap_or(0);
        self.places.insert(task, Place::Worker(worker));
        let _ = self.workers[worker].send(worker::Order::Run(start));
    }

    /// Gives each worker a step to take, and says whether all of them took it.
    async fn tell_workers(&mut self, step: impl Fn() -> worker::Rebalance) -> Result<bool> {
        let told = self.workers.iter().map(|worker| {
            let (done, confirmation) = oneshot::channel();
            let _ = worker.send(worker::Order::Rebalance(step(), done));
            confirmation
        });
        for (worker, confirmation) in told.enumerate().collect::<Vec<_>>() {
            let Ok(left) = patiently(&self.site, confirmation).await? else { return Ok(false) };
            self.places.retain(|task, place| *place != Place::Worker(worker) || left.contains(task));
        }
        Ok(true)
    }

    /// Lets every thread finish, and returns the first error.
    async fn shut_down(self, mut outcome: Result<()>) -> Result<()> {
        let Self { site, member, workers, restorer, keep_following_globals, reports, threads, .. } = self;
        drop((workers, restorer, keep_following_globals, reports));
        for thread in threads {
            let ended = patiently(&site, thread).await;
            outcome =
                outcome.and(ended.and_then(|ended| ended.unwrap_or_else(|| Err(Error::internal("a thread panicked")))));
        }
        if outcome.is_ok() {
            chores::purge(&site).await;
        }
        member.leave().await;
        outcome
    }
}

/// Waits for a thread for as long as the group would.
async fn patiently<T>(site: &Site, work: impl Future<Output = T>) -> Result<T> {
    let limit = site.blueprint.settings.member.rebalance_timeout;
    site.client.host().within(limit, work).await.ok_or_else(|| {
        let problem =
            format!("a stream thread has not responded for {limit:?} (`max.poll.interval.ms`); is an operator stuck?");
        Error::new(ErrorKind::Runtime, problem)
    })
}
