//! A source's trials.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::pin;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use vltava::service::Consignment;
use vltava::{Bytes, Text};

use super::{after, block_on, judge, part, persist, run_for, step};
use crate::outlet::{Downstream, apply};
use crate::{Outlet, Receipt, Result, SourceConnector};

/// What a source has given.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reading<K, V> {
    /// Its records' keys and values.
    pub records: Vec<(K, V)>,
    /// The errors of what it has rejected.
    pub rejects: Vec<String>,
}

impl<K, V> Reading<K, V> {
    fn extend(&mut self, other: Self) {
        self.records.extend(other.records);
        self.rejects.extend(other.rejects);
    }
}

impl<K, V> Default for Reading<K, V> {
    fn default() -> Self {
        Self { records: Vec::new(), rejects: Vec::new() }
    }
}

/// Reads each part of a source to its end, with no crash.
pub fn read_all<S: SourceConnector>(source: &S) -> Result<Reading<S::Key, S::Value>> {
    let mut all = Reading::default();
    for number in 0..source.parts() {
        all.extend(block_on(trial(source, number, usize::MAX, true))?.0);
    }
    Ok(all)
}

/// Reads each part of a source to its end, and then again for each step: it crashes there, with and without what it had
/// flushed being committed, and goes on from its positions. Gives the first reading.
///
/// `make` is called for each trial, and must set the other system up afresh, with a few records. The source is told that
/// the application [is draining](crate::Part::is_draining).
pub fn check_source<S: SourceConnector>(make: impl Fn() -> S) -> Result<Reading<S::Key, S::Value>>
where
    S::Key: PartialEq + Debug,
    S::Value: PartialEq + Debug,
{
    block_on(async {
        let mut all = Reading::default();
        for number in 0..make().parts() {
            let (expected, _) = trial(&make(), number, usize::MAX, true).await?;
            for (steps, commits) in (0..).flat_map(|steps| [(steps, false), (steps, true)]) {
                let fate = if commits { "was committed" } else { "was lost" };
                let blame = || after(format!("part {number} crashed at step {steps}, and what it had flushed {fate}"));
                let source = make();
                let (found, has_crashed) = trial(&source, number, steps, commits).await.map_err(blame())?;
                judge(source.guarantee(), &expected.records, &found.records).map_err(blame())?;
                judge(source.guarantee(), &expected.rejects, &found.rejects).map_err(blame())?;
                if !has_crashed {
                    break;
                }
            }
            all.extend(expected);
        }
        Ok(all)
    })
}

async fn trial<S: SourceConnector>(
    source: &S,
    number: u32,
    steps: usize,
    commits: bool,
) -> Result<(Reading<S::Key, S::Value>, bool)> {
    let task = Rc::new(RefCell::new(Task {
        reading: Reading::default(),
        positions: BTreeMap::new(),
        flushed: Vec::new(),
        committed: 0,
    }));
    let run = async |steps| {
        let positions = task.borrow().positions.clone();
        let mut outlet = Outlet::new(part(number, source.parts()), positions, task.clone());
        run_for(steps, pin!(persist(async || outlet.fill(source).await)), || false).await
    };
    let has_crashed = run(steps).await?;
    if has_crashed {
        task.borrow_mut().settle(if commits { usize::MAX } else { 0 });
        task.borrow_mut().flushed.clear();
        run(usize::MAX).await?;
    }
    let mut task = task.borrow_mut();
    task.settle(usize::MAX);
    Ok((std::mem::take(&mut task.reading), has_crashed))
}

/// It commits only what a source has waited for, so one that does not wait is found out.
struct Task<K, V> {
    reading: Reading<K, V>,
    positions: BTreeMap<Text, Bytes>,
    flushed: Vec<Consignment<K, V>>,
    /// How many consignments came before those.
    committed: usize,
}

impl<K, V> Task<K, V> {
    /// Commits until so many consignments are, all told.
    fn settle(&mut self, count: usize) {
        for consignment in self.flushed.drain(..count.saturating_sub(self.committed).min(self.flushed.len())) {
            self.reading.rejects.extend(consignment.rejects.iter().map(|(_, error)| error.to_string()));
            self.reading.records.extend(consignment.records.into_iter().map(|record| (record.key, record.value)));
            apply(&mut self.positions, consignment.positions);
            self.committed += 1;
        }
    }
}

impl<K: 'static, V: 'static> Downstream<K, V> for Rc<RefCell<Task<K, V>>> {
    fn send<'a>(&'a self, consignment: &'a mut Consignment<K, V>) -> LocalBoxFuture<'a, Result<Receipt>> {
        async move {
            step().await;
            self.borrow_mut().flushed.push(std::mem::take(consignment));
            let (task, count) = (self.clone(), self.borrow().committed + self.borrow().flushed.len());
            let commit = async move {
                step().await;
                task.borrow_mut().settle(count);
                step().await;
                Ok(())
            };
            Ok(Receipt(commit.boxed_local()))
        }
        .boxed_local()
    }
}
