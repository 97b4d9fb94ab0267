//! The stream threads, and which of them has which task.
//!
//! A thread never recovers from anything. Whether it has failed, lost its transaction or been dismissed, it drops its
//! uncommitted work, hands its stores back and ends. Another then starts under the same number, which fences it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use vltava_client::Generation;
use vltava_codec::registry::Pending;
use vltava_host::Task;

use super::Site;
use super::pulse::Sentry;
use super::report::{Report, Reporter, Returned, Thread};
use super::worker::{self, Order, Shift};
use crate::Result;
use crate::task::{Start, TaskId};

pub(super) struct Crew {
    site: Site,
    process: String,
    reports: mpsc::UnboundedSender<Report>,
    /// By number, from 1.
    hands: BTreeMap<usize, Hand>,
    /// The right to commit. There is none during a rebalance.
    generation: Option<Generation>,
    is_paused: bool,
}

struct Hand {
    orders: mpsc::UnboundedSender<Order>,
    /// Dropped to dismiss it, whatever it is waiting for.
    employment: Option<oneshot::Sender<()>>,
    thread: Task<()>,
    sentry: Sentry,
    tasks: BTreeSet<TaskId>,
    /// Tasks that it has been told to give back.
    leaving: BTreeSet<TaskId>,
    may_commit: bool,
    is_paused: bool,
    is_ending: bool,
}

impl Hand {
    fn tell(&self, order: Order) {
        // If it has ended, its report is on the way.
        let _ = self.orders.send(order);
    }

    fn release(&mut self, tasks: BTreeSet<TaskId>) {
        if !tasks.is_empty() {
            self.tasks.retain(|task| !tasks.contains(task));
            self.leaving.extend(&tasks);
            self.tell(Order::Release(tasks));
        }
    }

    fn end(&mut self) {
        self.is_ending = true;
        self.leaving.append(&mut self.tasks);
    }
}

impl Crew {
    pub(super) fn new(site: &Site, process: &str, reports: mpsc::UnboundedSender<Report>) -> Self {
        let (site, process) = (site.clone(), process.into());
        Self { site, process, reports, hands: BTreeMap::new(), generation: None, is_paused: false }
    }

    /// Starts the threads that are missing, and has those beyond `wanted` finish as soon as they can commit.
    pub(super) fn staff(&mut self, wanted: usize) -> Result<()> {
        if self.generation.is_some() {
            self.finish_from(wanted + 1);
        }
        (1..=wanted).try_for_each(|number| self.hire(number, None, None))
    }

    /// Starts a thread, unless there is one with this number. One that replaces a failed one has a delay.
    pub(super) fn hire(&mut self, number: usize, delay: Option<Duration>, awaited: Option<Pending>) -> Result<()> {
        if self.hands.contains_key(&number) {
            return Ok(());
        }
        let ((orders, inbox), (employment, dismissal)) = (mpsc::unbounded_channel(), oneshot::channel());
        let (sentry, reporter) = (Sentry::default(), Reporter::new(Thread::Stream(number), &self.reports));
        let transactions = super::identity::transactions(self.site.settings(), &self.process, number);
        let (follows_a_loss, delay) = (delay.is_some(), delay.unwrap_or_default());
        let shift = Shift {
            number,
            delay,
            follows_a_loss,
            awaited,
            transactions,
            orders: inbox,
            reporter,
            pulse: sentry.pulse.clone(),
        };
        let thread =
            self.site.spawn_thread(&format!("vltava-stream-{number}"), |site| worker::run(site, shift, dismissal))?;
        let hand = Hand {
            orders,
            employment: Some(employment),
            thread,
            sentry,
            tasks: BTreeSet::new(),
            leaving: BTreeSet::new(),
            may_commit: self.generation.is_some(),
            is_paused: false,
            is_ending: false,
        };
        self.generation.iter().for_each(|generation| hand.tell(Order::Resume(generation.clone())));
        hand.tell(Order::Pause(self.is_paused));
        self.hands.insert(number, hand);
        Ok(())
    }

    /// Has the threads from this number on commit, if they may, and end.
    pub(super) fn finish_from(&mut self, first: usize) {
        for (_, hand) in self.hands.range_mut(first..).filter(|(_, hand)| !hand.is_ending) {
            hand.end();
            hand.tell(Order::Finish);
            hand.employment.take_if(|_| hand.leaving.is_empty());
        }
    }

    /// Has every thread end at once, without a commit.
    pub(super) fn dismiss(&mut self) {
        self.generation = None;
        for hand in self.hands.values_mut() {
            hand.end();
            (hand.employment, hand.may_commit) = (None, false);
        }
    }

    /// Has every thread commit, and then no more until [`Crew::resume`].
    pub(super) fn prepare(&mut self) {
        if self.generation.take().is_some() {
            self.hands.values().for_each(|hand| hand.tell(Order::Prepare));
        }
    }

    pub(super) fn is_prepared(&self) -> bool {
        self.hands.values().all(|hand| !hand.may_commit)
    }

    /// Lets the threads commit again, and takes back the tasks that are not kept.
    pub(super) fn resume(&mut self, generation: &Generation, keeps: impl Fn(&TaskId) -> bool) {
        self.generation = Some(generation.clone());
        for hand in self.hands.values_mut().filter(|hand| !hand.is_ending) {
            hand.may_commit = true;
            hand.tell(Order::Resume(generation.clone()));
            hand.release(hand.tasks.iter().copied().filter(|task| !keeps(task)).collect());
        }
    }

    pub(super) fn may_commit(&self) -> bool {
        self.generation.is_some()
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) {
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            self.hands.values().for_each(|hand| hand.tell(Order::Pause(is_paused)));
        }
    }

    pub(super) fn has_paused(&self) -> bool {
        self.is_paused && self.hands.values().all(|hand| hand.is_paused)
    }

    pub(super) fn has_room(&self) -> bool {
        self.hands.values().any(|hand| !hand.is_ending)
    }

    /// Gives a task to the thread with the fewest of all, and then with the fewest of its subtopology.
    pub(super) fn place(&mut self, start: Start) {
        let of_its_kind =
            |hand: &Hand| hand.tasks.iter().filter(|task| task.subtopology == start.id.subtopology).count();
        let hands = self.hands.values_mut().filter(|hand| !hand.is_ending);
        if let Some(hand) = hands.min_by_key(|hand| (hand.tasks.len(), of_its_kind(hand))) {
            hand.tasks.insert(start.id);
            hand.tell(Order::Run(start));
        }
    }

    /// Takes tasks from the threads that have more than their share, to be placed anew.
    pub(super) fn even_out(&mut self) {
        let running = self.running().count();
        let mut hands: Vec<_> = self.hands.values_mut().filter(|hand| !hand.is_ending).collect();
        hands.sort_by_key(|hand| hand.tasks.len());
        let count = hands.len();
        for (rank, hand) in hands.into_iter().enumerate() {
            let mut tasks = Vec::from_iter(hand.tasks.iter().copied());
            tasks.sort_by_key(|task| (task.partition, task.subtopology));
            hand.release(tasks.into_iter().skip((running + rank) / count).collect());
        }
    }

    pub(super) fn running(&self) -> impl Iterator<Item = TaskId> {
        self.hands.values().flat_map(|hand| hand.tasks.iter().copied())
    }

    pub(super) fn numbers(&self) -> impl Iterator<Item = usize> {
        self.hands.keys().copied()
    }

    /// Takes a look at each thread's pulse.
    pub(super) fn find_stuck(&mut self) -> Option<usize> {
        let stuck = self.hands.iter_mut().find_map(|(&number, hand)| hand.sentry.finds_it_stuck().then_some(number))?;
        self.hands.remove(&stuck).map(|_| stuck)
    }

    pub(super) fn note(&mut self, report: &Report) {
        let (Report::Prepared(number) | Report::Paused(number, _) | Report::Released(number, _)) = report else {
            return;
        };
        let Some(hand) = self.hands.get_mut(number) else { return };
        match report {
            Report::Paused(_, is_paused) => hand.is_paused = *is_paused,
            Report::Released(_, returned) => hand.leaving.retain(|task| !returned.contains_key(task)),
            _ => hand.may_commit = false,
        }
    }

    /// Strikes off a thread that has reported its end. A task whose stores it has lost is returned with none.
    pub(super) fn bury(&mut self, number: usize, returned: &mut Returned) -> Option<Task<()>> {
        let hand = self.hands.remove(&number)?;
        hand.tasks.iter().chain(&hand.leaving).for_each(|&task| _ = returned.entry(task).or_default());
        Some(hand.thread)
    }
}
