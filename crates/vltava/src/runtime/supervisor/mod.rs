//! Keeps the process in its group, and each of its tasks in the right place.
//!
//! ```text
//!  on disk ◀──▶ with the keeper: a standby, or restoring ◀──▶ running on a stream thread
//! ```
//!
//! Every thread commits before the process joins a rebalance, and none commits again until it has the outcome. Tasks
//! keep processing meanwhile. The supervisor itself waits for no thread and no broker: it takes one event at a time,
//! and after each does whatever has become possible.

mod closing;
mod disclosure;
mod group;
mod vetting;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, mpsc, oneshot, watch};
use vltava_client::{Member, Round};
use vltava_host::Task;
use vltava_state::StateDir;
use vltava_wire::ErrorCode;

use self::vetting::Vetting;
use super::crew::Crew;
use super::identity::{Identity, fence};
use super::keeper::{self, Keeper, Tenure};
use super::outline::Outline;
use super::protocol::{Protocol, Verdict};
use super::pulse::Sentry;
use super::report::{Report, Reporter, Returned, Thread};
use super::{Site, Until, Wishes, chores, globals};
use crate::metrics::{Counter, catalog};
use crate::task::{Start, TaskId};
use crate::{Error, ErrorKind, Remedy, Result, State};

/// Keeps a thread that fails at once, again and again, from spinning.
const REPLACEMENT_DELAY: Duration = Duration::from_secs(1);

/// Why a supervisor that met no error has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Done,
    /// A topic has grown, or a pattern matches other topics than it did.
    TopicsChanged,
}

pub(super) struct Supervisor {
    site: Site,
    protocol: Protocol,
    /// In the order of the protocol's indexes.
    tasks: Vec<TaskId>,
    identity: Identity,
    member: Member,
    crew: Crew,
    keeper: mpsc::UnboundedSender<keeper::Order>,
    keep_following_globals: Option<oneshot::Sender<()>>,
    /// The threads other than stream threads.
    helpers: Vec<(Thread, Task<()>)>,
    /// How many of those have yet to report that they are loaded.
    loading: usize,
    reports: mpsc::UnboundedReceiver<Report>,
    wishes: watch::Receiver<Wishes>,
    look_at_topics: Arc<Notify>,
    check_pulses_at: Instant,
    /// Fencing and evicting in the background, and threads that have yet to let go of what they held.
    errands: Vec<Task<()>>,
    /// The deletion of dropped topics. It ends at a rebalance, which may bring a member that uses them.
    sweep: Option<Task<()>>,
    rebalances: Counter,
    thread_failures: Counter,

    /// The rebalance that is waiting for this process to join.
    invitation: Option<Round>,
    /// The digest of the last announcement.
    announced: Option<i64>,
    generation: Option<i32>,
    verdict: Verdict,
    active: BTreeMap<TaskId, Tenure>,
    last_tenure: Tenure,
    vetting: Vetting,
    /// Restored tasks for which there is no thread just now, or that are yet to be vetted.
    ready: Vec<(Tenure, Start)>,

    /// Once set, no task and no thread is started.
    is_closing: bool,
    /// Whether all instances are to be told to stop.
    stops_all: bool,
    /// Whether even a static member must give up its place.
    must_leave: bool,
}

impl Supervisor {
    pub(super) fn start(site: Site, state_dir: Arc<StateDir>) -> Result<Self> {
        let (settings, identity) = (site.settings(), Identity::load(&site, state_dir.clone())?);
        let ((report, reports), (keeper, inbox)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let mut reporter = Reporter::new(Thread::Keeper, &report);
        let keep = |site| async move {
            let outcome = Keeper::new(site, state_dir, &reporter).run(inbox).await;
            reporter.end(Returned::new(), outcome);
        };
        let mut helpers = vec![(Thread::Keeper, site.spawn_thread("vltava-restore", keep)?)];
        let (keep_following_globals, stop) = oneshot::channel();
        if !site.blueprint.topology.globals.is_empty() {
            let mut reporter = Reporter::new(Thread::Globals, &report);
            let follow = |site| async move {
                let outcome = globals::follow(site, &reporter, stop).await;
                reporter.end(Returned::new(), outcome);
            };
            helpers.push((Thread::Globals, site.spawn_thread("vltava-global", follow)?));
        }
        Ok(Self {
            protocol: Protocol::new(Outline::of(&site.blueprint))?,
            tasks: site.blueprint.tasks().collect(),
            member: Member::new(&site.client, &settings.application_id, settings.member.clone()),
            crew: Crew::new(&site, &identity.name, report),
            identity,
            keeper,
            keep_following_globals: Some(keep_following_globals),
            loading: helpers.len(),
            helpers,
            reports,
            wishes: site.bridge.wishes.subscribe(),
            look_at_topics: Arc::default(),
            check_pulses_at: site.client.host().now(),
            errands: Vec::new(),
            sweep: None,
            rebalances: site.bridge.board.findings.metrics.counter(catalog::REBALANCES, &[]),
            thread_failures: site.bridge.board.findings.metrics.counter(catalog::THREAD_FAILURES, &[]),
            invitation: None,
            announced: None,
            generation: None,
            verdict: Verdict::default(),
            active: BTreeMap::new(),
            last_tenure: 0,
            vetting: Vetting::default(),
            ready: Vec::new(),
            is_closing: false,
            stops_all: false,
            must_leave: false,
            site,
        })
    }

    pub(super) async fn run(mut self) -> Result<Ending> {
        let (site, look_at_topics) = (self.site.clone(), self.look_at_topics.clone());
        let outcome = tokio::select! {
            biased;
            outcome = self.supervise(|this| this.site.bridge.wished().close_by.is_some()) => outcome.map(|()| Ending::Done),
            outcome = chores::await_drained(&site), if site.until == Until::Drained => outcome.map(|()| Ending::Done),
            () = chores::await_other_topics(&site, &look_at_topics) => Ok(Ending::TopicsChanged),
            never = chores::keep_purging(&site) => match never {},
        };
        self.close(outcome).await
    }

    /// Follows the group and the threads until `is_done`.
    async fn supervise(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        let host = self.site.client.host().clone();
        loop {
            self.advance()?;
            if is_done(self) {
                return Ok(());
            }
            tokio::select! {
                biased;
                Some(report) = self.reports.recv() => self.hear(report)?,
                event = self.member.next() => self.follow(event?)?,
                is_outdated = self.vetting.answer() => self.heed(is_outdated?),
                _ = self.wishes.changed() => {}
                () = host.sleep_until(self.check_pulses_at) => self.check_pulses()?,
            }
        }
    }

    /// Does whatever has become possible.
    fn advance(&mut self) -> Result<()> {
        self.errands.retain(|errand| !errand.is_finished());
        let wishes = *self.wishes.borrow_and_update();
        if !self.is_closing {
            self.crew.set_paused(wishes.is_paused);
            self.identity.note(wishes.threads, None);
            self.crew.staff(wishes.threads)?;
            for (tenure, start) in std::mem::take(&mut self.ready) {
                match self.active.get(&start.id) == Some(&tenure) {
                    true if self.crew.has_room() && self.vetting.allows(tenure) => self.crew.place(start),
                    true => self.ready.push((tenure, start)),
                    // It may have run elsewhere meanwhile, so what was restored for it is stale.
                    false => self.give_back([(start.id, start.stores)].into()),
                }
            }
            if self.crew.may_commit() && self.runs_all() {
                self.crew.even_out();
            }
            self.note_if_settled();
            self.site.bridge.enter(self.state());
        }
        if let Some(round) = self.invitation.take_if(|_| self.loading == 0 && self.crew.is_prepared()) {
            self.join(round, wishes.threads)?;
        }
        Ok(())
    }

    fn runs_all(&self) -> bool {
        self.crew.running().count() == self.active.len()
    }

    fn state(&self) -> State {
        match self.generation {
            None if *self.site.bridge.board.state.borrow() == State::Starting => State::Starting,
            _ if !self.crew.may_commit() => State::Rebalancing,
            _ if !self.runs_all() => State::Restoring,
            _ if self.crew.has_paused() => State::Paused,
            _ => State::Running,
        }
    }

    fn hear(&mut self, report: Report) -> Result<()> {
        self.crew.note(&report);
        match report {
            Report::Loaded => self.loading -= 1,
            Report::Restored(tenure, start) => self.ready.push((tenure, start)),
            Report::Warm => self.ask_for_warm_tasks(),
            Report::CaughtUp | Report::Prepared(_) | Report::Paused(..) => {}
            Report::Released(_, returned) => self.give_back(returned),
            Report::Ended(Thread::Stream(number), mut returned, outcome) => {
                self.errands.extend(self.crew.bury(number, &mut returned));
                self.give_back(returned);
                outcome.or_else(|error| self.remedy(number, error))?;
            }
            Report::Ended(which, _, outcome) => {
                self.errands.extend(self.helpers.extract_if(.., |(thread, _)| *thread == which).map(|(_, task)| task));
                outcome?;
            }
        }
        Ok(())
    }

    /// Deals with the error that ended a stream thread.
    fn remedy(&mut self, number: usize, error: Error) -> Result<()> {
        let cause = error.downcast_ref::<vltava_client::Error>();
        // Whether a namesake really has a static member's place is for the next join to find out.
        let is_fenced = cause.is_some_and(|it| it.is_fenced() || it.code() == Some(ErrorCode::FENCED_INSTANCE_ID));
        let is_retriable = is_fenced || cause.is_some_and(vltava_client::Error::is_transaction_lost);
        if is_fenced {
            self.crew.prepare();
            self.member.rebalance();
        }
        if !is_retriable && error.pending().is_none() {
            self.thread_failures.add(1);
            self.site.bridge.ledger().last_error = Some(error.to_string());
        }
        let remedy = match (is_retriable || error.pending().is_some(), self.is_closing) {
            (true, _) => Remedy::ReplaceThread,
            (false, true) => Remedy::StopInstance,
            (false, false) => self.site.bridge.remedy(&error),
        };
        if remedy == Remedy::ReplaceThread && !self.is_closing && number <= self.site.bridge.wished().threads {
            self.crew.hire(
                number,
                Some(if is_retriable { Duration::ZERO } else { REPLACEMENT_DELAY }),
                error.pending(),
            )?;
        } else {
            self.errands.extend(fence(&self.site, &self.identity.name, number));
        }
        self.stops_all |= remedy == Remedy::StopApplication;
        if remedy != Remedy::ReplaceThread {
            return Err(error);
        }
        tracing::warn!("the tasks of stream thread {number} go back to their last commit: {error}");
        Ok(())
    }

    /// A thread that is stuck cannot be ended, and it keeps its stores. So it is fenced, and the instance stops.
    fn check_pulses(&mut self) -> Result<()> {
        let limit = self.site.settings().member.rebalance_timeout;
        self.check_pulses_at = self.site.client.host().now() + limit / Sentry::LOOKS;
        let Some(number) = self.crew.find_stuck() else { return Ok(()) };
        self.errands.extend(fence(&self.site, &self.identity.name, number));
        self.must_leave = true;
        let problem = format!(
            "stream thread {number} has not responded for {limit:?} (`max.poll.interval.ms`); is an operator stuck?"
        );
        Err(Error::new(ErrorKind::Runtime, problem))
    }

    fn give_back(&self, returned: Returned) {
        // If the keeper has ended, its report is on the way.
        let _ = self.keeper.send(keeper::Order::TakeBack(returned));
    }
}
