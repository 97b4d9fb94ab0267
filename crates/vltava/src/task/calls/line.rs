//! The line of one async step in one task: its records, their calls, and whatever else must wait for them.
//!
//! What is still in the line at a commit is written to a store within that commit. So a commit waits for no call, and
//! a crash repeats a call but never its result.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::Handle;

use super::exchange::Timer;
use super::tries::{self, Finish, Outcomes, Terms, Try};
use crate::metrics::{Part, catalog};
use crate::task::progress::Progress;
use crate::task::{Mark, Raw, Scope, Trigger};
use crate::{Error, ErrorKind, Headers, KeyValueStore, Record, Result, Schedule, Text};

/// Ends the name of the mark that has the stream time of a line's first entry, while there is one.
const QUEUED: &str = "/queued";

/// More than a changelog adds to a record.
const SAVED_OVERHEAD: usize = 512;

/// An entry in the store, under its number: whether it is another input's, and the stream time; its origin's topic,
/// offset and time; and its key, value, timestamp and headers.
pub(crate) type Saved = ((bool, i64), (Text, i64, i64), (Option<Bytes>, Option<Bytes>, i64, Bytes));

/// It gives the outcome for each of its entries, by number.
type Call = LocalBoxFuture<'static, Vec<(i64, Result<Finish>)>>;

pub(crate) enum Waiter {
    /// A record for the step, and how its call has ended.
    Call(Raw, Option<Result<Finish>>),
    /// A record of another input.
    Input(Raw),
    /// It is due at the trigger's time. After a restart, a schedule starts afresh anyway, so it is not saved.
    Schedule(Schedule),
}

pub(super) struct Entry {
    pub(super) waiter: Waiter,
    pub(super) trigger: Trigger,
    pub(super) stream_time: i64,
}

pub(crate) struct Line {
    pub(super) name: Arc<str>,
    pub(super) terms: Terms,
    once: Try,
    scope: Rc<Scope>,
    store: KeyValueStore<i64, Saved>,
    entries: BTreeMap<i64, Entry>,
    /// The numbers of the next entry, of the first that may need a call, and of the first that is not in the store.
    next: i64,
    uncalled: i64,
    unsaved: i64,
    bytes: usize,
    queued: Mark,
    calls: FuturesUnordered<Call>,
    outcomes: Rc<Outcomes>,
    in_flight: Part,
    runtime: Handle,
    timer: Timer,
    waker: Waker,
}

impl Line {
    /// It starts with what was waiting at the last commit.
    pub(crate) fn open(
        name: &Arc<str>,
        terms: Terms,
        once: Try,
        store: KeyValueStore<i64, Saved>,
        scope: &Rc<Scope>,
    ) -> Result<Self> {
        let mut line = Self {
            name: name.clone(),
            terms,
            once,
            scope: scope.clone(),
            store,
            entries: BTreeMap::new(),
            next: 0,
            uncalled: 0,
            unsaved: 0,
            bytes: 0,
            queued: scope.mark(&format!("{name}{QUEUED}")),
            calls: FuturesUnordered::new(),
            outcomes: Rc::new(Outcomes::new(&scope.shared, name)),
            in_flight: scope.shared.findings.metrics.part(catalog::CALLS_IN_FLIGHT, &[("operator", name)]),
            runtime: scope.shared.reactor.handle()?,
            timer: scope.outbox.exchange.timer()?,
            waker: scope.outbox.exchange.waker(),
        };
        for row in line.store.all() {
            let (number, saved) = row?;
            line.next = number;
            line.add(line.load(saved)?);
        }
        line.unsaved = line.next;
        line.note_size();
        Ok(line)
    }

    /// Adds something for the current record to the end of the line. No call begins until the next poll.
    pub(crate) fn join(this: &Rc<RefCell<Self>>, waiter: Waiter) -> Result<()> {
        let (mut line, undone) = (this.borrow_mut(), Rc::downgrade(this));
        let (number, trigger, stream_time) = (line.next, line.scope.trigger.get(), line.scope.stream_time.get());
        let entry = Entry { waiter, trigger, stream_time };
        if entry.size() + SAVED_OVERHEAD > line.scope.shared.settings.batch.record_bytes {
            let problem = format!("a record of {} bytes is too large to wait; raise `max.request.size`", entry.size());
            return Err(Error::custom(problem).in_operator(&line.name));
        }
        line.add(entry);
        line.scope
            .journal
            .note(move || undone.upgrade().map_or(Ok(()), |line| line.borrow_mut().take(number).map(drop)));
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// It has room for enough to keep every call busy while the first is awaited.
    pub(super) fn is_full(&self) -> bool {
        self.entries.len() >= 2 * self.terms.concurrency * self.terms.batch + 256
            || self.bytes > self.scope.shared.settings.budget.fetched / 4
    }

    /// The time of the oldest record that others may overtake.
    pub(super) fn oldest(&self) -> i64 {
        let entries = self.entries.values().take_while(|_| !self.terms.keeps_order);
        entries.filter_map(|entry| Some(entry.record()?.timestamp)).min().unwrap_or(i64::MAX)
    }

    /// Lets the calls go on, and begins as many more as it may.
    pub(super) fn poll(&mut self) {
        let runtime = self.runtime.clone();
        let _inside = runtime.enter();
        loop {
            while self.calls.len() < self.terms.concurrency && self.begin_call() {}
            let Poll::Ready(Some(ended)) = self.calls.poll_next_unpin(&mut Context::from_waker(&self.waker)) else {
                return self.in_flight.set(self.calls.len() as u64);
            };
            for (number, ending) in ended {
                if let Some(Entry { waiter: Waiter::Call(_, outcome), .. }) = self.entries.get_mut(&number) {
                    *outcome = Some(ending);
                }
            }
        }
    }

    /// The entries that may leave, in order, and the time of the oldest that they would overtake.
    pub(super) fn ready(&self) -> (Vec<i64>, i64) {
        let (mut ready, mut awaited, mut oldest) = (Vec::new(), BTreeSet::new(), i64::MAX);
        for (&number, entry) in &self.entries {
            match &entry.waiter {
                Waiter::Call(_, None) if self.terms.keeps_order => break,
                Waiter::Call(record, outcome) if outcome.is_none() || awaited.contains(&record.key) => {
                    awaited.insert(&record.key);
                    oldest = oldest.min(record.timestamp);
                }
                _ => ready.push(number),
            }
        }
        (ready, oldest)
    }

    pub(super) fn take(&mut self, number: i64) -> Result<Option<Entry>> {
        let Some(entry) = self.entries.remove(&number) else { return Ok(None) };
        self.bytes -= entry.size();
        self.note_size();
        if number < self.unsaved && entry.record().is_some() {
            self.store.delete(&number)?;
        }
        Ok(Some(entry))
    }

    /// Writes the entries that have come since the last time.
    pub(crate) fn save(&mut self) -> Result<()> {
        // The caches upstream have just been flushed, perhaps by a thread that is about to sleep.
        if self.uncalled < self.next {
            self.waker.wake_by_ref();
        }
        for (number, entry) in self.entries.range(std::mem::replace(&mut self.unsaved, self.next)..) {
            let Some(Record { key, value, timestamp, headers }) = entry.record() else { continue };
            let topic = self.scope.inputs.get(entry.trigger.input).map_or("", |input| &input.topic);
            let origin = (topic.into(), entry.trigger.offset, entry.trigger.timestamp);
            let record = (key.clone(), value.clone(), *timestamp, Bytes::copy_from_slice(headers.as_wire()));
            self.store.put(number, ((matches!(entry.waiter, Waiter::Input(_)), entry.stream_time), origin, record))?;
        }
        Ok(())
    }

    fn load(&self, ((is_input, stream_time), (topic, offset, time), record): Saved) -> Result<Entry> {
        let input = self.scope.inputs.iter().position(|input| *input.topic == *topic);
        if is_input && input.is_none() {
            return Err(changed_inputs(&self.name));
        }
        let (key, value, timestamp, headers) = record;
        let record = Record { key, value, timestamp, headers: Headers::from_wire(&headers, &headers) };
        let waiter = if is_input { Waiter::Input(record) } else { Waiter::Call(record, None) };
        Ok(Entry {
            waiter,
            trigger: Trigger { input: input.unwrap_or(usize::MAX), offset, timestamp: time },
            stream_time,
        })
    }

    fn add(&mut self, entry: Entry) {
        self.bytes += entry.size();
        if let Some(record) = entry.record().filter(|_| !self.terms.keeps_order) {
            self.scope.time_limit.set(self.scope.time_limit.get().min(record.timestamp));
        }
        self.entries.insert(self.next, entry);
        self.next = self.next.saturating_add(1);
        self.note_size();
    }

    fn note_size(&self) {
        self.queued.set(self.entries.first_key_value().map_or(-1, |(_, first)| first.stream_time.max(0)));
        self.scope.is_blocked.set(self.scope.is_blocked.get() || self.is_full());
    }

    /// Says whether any record was waiting for one.
    fn begin_call(&mut self) -> bool {
        let waiting = self.entries.range(self.uncalled..).filter_map(|(&number, entry)| match &entry.waiter {
            Waiter::Call(record, _) => Some((number, record.clone())),
            _ => None,
        });
        let (numbers, records): (Vec<_>, Vec<_>) = waiting.take(self.terms.batch).unzip();
        self.uncalled = numbers.last().map_or(self.next, |last| last + 1);
        if numbers.is_empty() {
            return false;
        }
        let call =
            tries::call(self.once.clone(), records.into(), self.terms, self.timer.clone(), self.outcomes.clone());
        self.calls.push(Box::pin(async { numbers.into_iter().zip(call.await).collect() }));
        true
    }
}

impl Entry {
    fn record(&self) -> Option<&Raw> {
        match &self.waiter {
            Waiter::Call(record, _) | Waiter::Input(record) => Some(record),
            Waiter::Schedule(_) => None,
        }
    }

    fn size(&self) -> usize {
        self.record().map_or(0, |record| vltava_wire::records::BatchBuilder::size_bound(&record.as_raw()))
    }
}

/// If an offset's metadata says that records are waiting for an async step, the stream time of the first.
pub(crate) fn queued_since(metadata: &str) -> Option<i64> {
    Progress::decode(metadata)?.marks.into_iter().filter(|(name, _)| name.ends_with(QUEUED)).map(|(_, time)| time).min()
}

pub(super) fn changed_inputs(name: &str) -> Error {
    let problem = format!(
        "records of another input are waiting for `{name}`, but this topology no longer has them wait there; \
         let the earlier topology drain first"
    );
    Error::new(ErrorKind::Topology, problem)
}
