//! Keeps a store in an engine of one's own: here a B-tree that reports what it is asked to write.
//!
//! An engine is an ordered map of bytes. Codecs, caching, the changelog and restoring all happen above it.

use std::collections::BTreeMap;
use std::sync::mpsc::{Sender, channel};

use vltava::engine::{self, Bounds, Engine, Entries, Position, Writes};
use vltava::prelude::*;
use vltava::testing::TestDriver;

struct Tree {
    rows: BTreeMap<Bytes, Bytes>,
    /// How much of the changelog the rows reflect. An engine on disk saves it with them, in one atomic step, and
    /// then only the rest of the changelog is read at a start.
    position: Option<Position>,
    report: Sender<String>,
}

impl Engine for Tree {
    fn get(&self, key: &[u8]) -> engine::Result<Option<Bytes>> {
        Ok(self.rows.get(key).cloned())
    }

    fn range(&self, bounds: Bounds<'_>) -> Entries<'_> {
        Box::new(self.rows.range::<[u8], _>(bounds).map(|(key, value)| Ok((key.clone(), value.clone()))))
    }

    fn write(&mut self, writes: Writes<'_>, position: Position) -> engine::Result<()> {
        for (key, value) in writes {
            let note = format!("  the engine writes {}", key.escape_ascii());
            self.report.send(note).map_err(|cause| engine::Error::Engine(cause.into()))?;
            match value {
                Some(value) => self.rows.insert(Bytes::copy_from_slice(key), Bytes::copy_from_slice(value)),
                None => self.rows.remove(key),
            };
        }
        self.position = Some(position);
        Ok(())
    }

    fn forget_below(&mut self, floor: &[u8]) -> engine::Result<()> {
        self.rows = self.rows.split_off(floor);
        Ok(())
    }

    fn position(&self) -> Option<Position> {
        self.position
    }

    fn clear(&mut self) -> engine::Result<()> {
        (self.rows, self.position) = (BTreeMap::new(), None);
        Ok(())
    }
}

fn visits() -> Topic<Text, ()> {
    Topic::new("visits")
}

fn counts() -> Topic<Text, i64> {
    Topic::new("visit-counts")
}

fn count_visits(builder: &Builder, report: Sender<String>) {
    let open =
        move |_store: &str, _partition| Ok(Tree { rows: BTreeMap::new(), position: None, report: report.clone() });
    builder.stream(&visits()).group_by_key().count(Store::new("counts").engine(open)).to(&counts());
}

fn demonstrate() -> vltava::Result<Vec<String>> {
    let ((report, reports), mut lines) = (channel(), Vec::new());
    let mut driver = TestDriver::of(|builder| count_visits(builder, report))?;
    // The driver checkpoints after each record. An application does so seldom, with many rows at once.
    for page in ["/home", "/shop", "/home"] {
        for (page, count) in driver.pipe(&visits(), page, ())?.read_pairs(&counts())? {
            lines.push(format!("visit {count} to {page}"));
        }
        lines.extend(reports.try_iter());
    }
    Ok(lines)
}

fn main() -> vltava::Result<()> {
    println!("{}", demonstrate()?.join("\n"));
    Ok(())
}

#[test]
fn the_counts_live_in_the_engine() {
    let expected = [
        "visit 1 to /home",
        "  the engine writes /home",
        "visit 1 to /shop",
        "  the engine writes /shop",
        "visit 2 to /home",
        "  the engine writes /home",
    ];
    assert_eq!(demonstrate().unwrap(), expected);
}
