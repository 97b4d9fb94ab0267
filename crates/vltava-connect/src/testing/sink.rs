//! A sink's trials.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::pin::pin;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use vltava::{BoxError, Record};

use super::{after, block_on, judge, part, persist, run_for, step};
use crate::inlet::Upstream;
use crate::{Batch, Inlet, Result, SinkConnector};

/// What becomes of a sink at a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Crashed,
    CrashedBeforeItsOffsetWasCommitted,
    /// Another owner does all the rest, and then it goes on as if it were still the owner.
    FrozeAndWasReplaced,
}

/// Writes `records` to a sink with no crash and no second try. Gives the errors of those that it has rejected.
pub fn write_all<K: Clone + 'static, V: Clone + 'static>(
    records: &[Record<K, V>],
    sink: &impl SinkConnector<K, V>,
) -> Result<Vec<String>> {
    let (task, mut inlet) = attach(records.into(), 0, 1000);
    block_on(run_for(usize::MAX, pin!(inlet.empty_into(sink)), || task.reached.get() == offset_of(records.len())))?;
    Ok(task.rejects.take())
}

/// Writes `records` to a sink once for each step and each fate there: it crashes, with and without the group having its
/// offset, or it freezes and wakes after its successor has finished. Each time, what `read_back` then finds in the
/// destination is held to `expected`. A successor's batches end in other places.
///
/// `make` is called for each trial, and must give an empty destination. Five records or so will do.
pub fn check_sink<K: Clone + 'static, V: Clone + 'static, S: SinkConnector<K, V>, T: PartialEq + Debug>(
    records: &[Record<K, V>],
    expected: &[T],
    make: impl Fn() -> S,
    read_back: impl Fn(&S) -> Vec<T>,
) -> Result<()> {
    let records = Rc::<[_]>::from(records);
    for fate in [Fate::Crashed, Fate::CrashedBeforeItsOffsetWasCommitted, Fate::FrozeAndWasReplaced] {
        for steps in 0.. {
            let (sink, blame) = (make(), || after(format!("{fate:?} at step {steps}")));
            let has_met_it = block_on(trial(&sink, &records, steps, fate)).map_err(blame())?;
            judge(sink.guarantee(), expected, &read_back(&sink)).map_err(blame())?;
            if !has_met_it {
                break;
            }
        }
    }
    Ok(())
}

async fn trial<K: Clone + 'static, V: Clone + 'static>(
    sink: &impl SinkConnector<K, V>,
    records: &Rc<[Record<K, V>]>,
    steps: usize,
    fate: Fate,
) -> Result<bool> {
    let end = offset_of(records.len());
    let start = |at: i64, batch: usize| {
        let (task, mut inlet) = attach(records.clone(), at, batch);
        (task, async move { persist(async || inlet.empty_into(sink).await).await })
    };
    let (first, run) = start(0, 2);
    let mut run = Box::pin(run);
    if !run_for(steps, run.as_mut(), || first.reached.get() == end).await? {
        return Ok(false);
    }
    // Elsewhere it may hold a lock, which the destination would take from it only after a time.
    let frozen = Some(run).filter(|_| fate == Fate::FrozeAndWasReplaced && first.is_waited_for.get());
    let (second, run) =
        start(if fate == Fate::CrashedBeforeItsOffsetWasCommitted { 0 } else { first.reached.get() }, 3);
    run_for(usize::MAX, pin!(run), || second.reached.get() == end).await?;
    if let Some(mut run) = frozen {
        // It may well fail, and only what it has written counts.
        let _ = run_for(usize::MAX, run.as_mut(), || first.reached.get() == end).await;
    }
    Ok(true)
}

fn attach<K: Clone + 'static, V: Clone + 'static>(
    records: Rc<[Record<K, V>]>,
    position: i64,
    batch: usize,
) -> (Rc<Task>, Inlet<K, V>) {
    let task = Rc::new(Task { reached: Cell::new(position), ..Task::default() });
    let log = Log { records, batch, position, task: task.clone() };
    (task, Inlet::new(part(0, 1), "kit+sink+0+0".into(), position, log))
}

/// Offsets have gaps, as transactions leave them.
fn offset_of(index: usize) -> i64 {
    2 * index as i64
}

#[derive(Default)]
struct Task {
    rejects: RefCell<Vec<String>>,
    reached: Cell<i64>,
    /// Whether the sink's present step is a call to its inlet.
    is_waited_for: Cell<bool>,
}

struct Log<K, V> {
    records: Rc<[Record<K, V>]>,
    batch: usize,
    position: i64,
    task: Rc<Task>,
}

impl Task {
    async fn step(&self) {
        self.is_waited_for.set(true);
        step().await;
        self.is_waited_for.set(false);
    }
}

impl<K: Clone, V: Clone> Upstream<K, V> for Log<K, V> {
    fn seek(&mut self, offset: i64) {
        self.position = offset;
    }

    fn next(&mut self) -> LocalBoxFuture<'_, Result<Batch<K, V>>> {
        async {
            self.task.step().await;
            let rest = self.records.iter().enumerate().filter(|&(index, _)| offset_of(index) >= self.position);
            let records =
                Vec::from_iter(rest.take(self.batch).map(|(index, record)| (offset_of(index), record.clone())));
            let Some((last, _)) = records.last() else { return std::future::pending().await };
            self.position = last + offset_of(1);
            Ok(Batch { records, end: self.position, is_last: self.position == offset_of(self.records.len()) })
        }
        .boxed_local()
    }

    fn reject<'a>(&'a mut self, _: i64, _: &'a mut Record<K, V>, why: BoxError) -> LocalBoxFuture<'a, Result<()>> {
        self.task.rejects.borrow_mut().push(why.to_string());
        self.task.step().map(Ok).boxed_local()
    }

    fn reached(&mut self, offset: i64) -> LocalBoxFuture<'_, Result<()>> {
        async move {
            self.task.step().await;
            self.task.reached.set(offset);
            Ok(())
        }
        .boxed_local()
    }
}
