//! The kit passes connectors that keep their promises, and finds out those that do not.

#![allow(clippy::unwrap_used)]

use std::collections::VecDeque;
use std::sync::Mutex;

use vltava::Record;
use vltava_connect::testing::{check_sink, check_source};
use vltava_connect::{Failure, Guarantee, Inlet, Outlet, Result, SinkConnector, SourceConnector};

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    /// It says that something is done before it is.
    Hasty,
    /// It notes how far it has got only after the step that got there.
    NotAtomic,
    NoFencing,
}

/// A queue that forgets what it is told has been taken, and is down the first time that it is read.
struct Queue(Mutex<(VecDeque<i64>, bool)>, Flaw, Guarantee);

impl SourceConnector for Queue {
    type Key = ();
    type Value = i64;
    type Position = i64;

    fn guarantee(&self) -> Guarantee {
        self.2
    }

    async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
        if !std::mem::replace(&mut self.0.lock().unwrap().1, true) {
            outlet.push(Record::new((), 99, 0));
            return Err(Failure::retriable("it is down"));
        }
        let last = outlet.position("last")?;
        let numbers = Vec::from_iter(self.0.lock().unwrap().0.iter().copied().filter(|&it| Some(it) > last));
        for number in numbers {
            outlet.push(Record::new((), number, 0));
            if self.1 == Flaw::NotAtomic {
                outlet.flush().await?;
            }
            outlet.note("last", &number)?;
            let receipt = outlet.flush().await?;
            if self.1 != Flaw::Hasty {
                receipt.await?;
            }
            self.0.lock().unwrap().0.retain(|&it| it > number);
        }
        Ok(())
    }
}

#[test]
fn a_source_is_held_to_what_it_promises() {
    let check = |flaw, guarantee| check_source(|| Queue(Mutex::new(([1, 2, 3].into(), false)), flaw, guarantee));
    assert_eq!(check(Flaw::None, Guarantee::ExactlyOnce).unwrap().records, [((), 1), ((), 2), ((), 3)]);
    check(Flaw::NotAtomic, Guarantee::AtLeastOnce).unwrap();
    let repeats = check(Flaw::NotAtomic, Guarantee::ExactlyOnce).unwrap_err().to_string();
    assert!(repeats.contains("was committed") && repeats.contains("not [((), 1), ((), 1)"), "{repeats}");
    let loses = check(Flaw::Hasty, Guarantee::AtLeastOnce).unwrap_err().to_string();
    assert!(loses.contains("was lost") && loses.contains("not [((), 2)"), "{loses}");
}

/// Its offset, and its rows.
struct Table(Mutex<(Option<i64>, Vec<i64>)>, Flaw, Guarantee);

impl SinkConnector<(), i64> for Table {
    fn guarantee(&self) -> Guarantee {
        self.2
    }

    async fn write(&self, inlet: &mut Inlet<(), i64>) -> Result<()> {
        let mut seen = self.0.lock().unwrap().0;
        inlet.resume(seen).await?;
        loop {
            let batch = inlet.next().await?;
            if self.1 == Flaw::Hasty {
                inlet.done(batch.end).await?;
                tokio::task::yield_now().await;
            }
            if self.1 != Flaw::NoFencing && self.0.lock().unwrap().0 != seen {
                return Err(Failure::retriable("another owner has written"));
            }
            self.0.lock().unwrap().1.extend(batch.records.iter().map(|(_, record)| record.value));
            if self.1 == Flaw::NotAtomic {
                tokio::task::yield_now().await;
            }
            seen = Some(batch.end);
            self.0.lock().unwrap().0 = seen;
            inlet.done(batch.end).await?;
        }
    }
}

#[test]
fn a_sink_is_held_to_what_it_promises() {
    let (values, rows) = ([1, 2, 3, 4, 5], |table: &Table| table.0.lock().unwrap().1.clone());
    let records = values.map(|value| Record::new((), value, 0));
    let check = |flaw, guarantee| check_sink(&records, &values, || Table(Mutex::default(), flaw, guarantee), rows);
    check(Flaw::None, Guarantee::ExactlyOnce).unwrap();
    for (flaw, fate) in [(Flaw::NotAtomic, "Crashed at"), (Flaw::NoFencing, "FrozeAndWasReplaced at")] {
        check(flaw, Guarantee::AtLeastOnce).unwrap();
        let complaint = check(flaw, Guarantee::ExactlyOnce).unwrap_err().to_string();
        assert!(complaint.starts_with(fate), "{complaint}");
    }
    let complaint = check(Flaw::Hasty, Guarantee::AtLeastOnce).unwrap_err().to_string();
    assert!(complaint.contains("should give [1, 2, 3, 4, 5], not"), "{complaint}");
}
