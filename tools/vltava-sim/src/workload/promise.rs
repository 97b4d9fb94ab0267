//! The checks. They see only what a reader of the topics sees.

use std::collections::{BTreeMap, BTreeSet};

use super::Event;

/// A table whose keys are one number or several.
pub(super) type Rows = BTreeMap<Vec<i64>, i64>;

/// What a topic must hold.
#[derive(Clone, Debug)]
pub(crate) enum Promise {
    /// Its values are the events' ids, with none missing.
    EveryId,
    /// Nor is any repeated, and in each of its partitions those from one input partition are in order.
    EveryIdOnceInOrder,
    /// Each key's values are 1, 2, 3 and so on, up to this table's.
    RunningCounts(Rows),
    /// The keys' last values are this table.
    Table(Rows),
}

/// A record that has been read.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) partition: i32,
    pub(crate) key: Vec<i64>,
    pub(crate) value: Option<i64>,
}

/// Holds one topic to its promise.
pub(crate) struct Ledger {
    promise: Promise,
    /// Each event's input partition.
    sources: Vec<u32>,
    seen: BTreeSet<i64>,
    /// By input partition and output partition.
    last_ids: BTreeMap<(u32, i32), i64>,
    rows: Rows,
}

impl Ledger {
    pub(crate) fn new(promise: Promise, events: &[Event]) -> Self {
        let sources = events.iter().map(|event| event.partition).collect();
        Self { promise, sources, seen: BTreeSet::new(), last_ids: BTreeMap::new(), rows: Rows::new() }
    }

    /// Takes the next record of one of the partitions.
    pub(crate) fn enter(&mut self, Row { partition, key, value }: Row) -> Result<(), String> {
        match self.promise {
            Promise::EveryId | Promise::EveryIdOnceInOrder => return self.enter_id(partition, value),
            Promise::RunningCounts(_) => {
                let last = self.rows.get(&key).copied().unwrap_or(0);
                if value != Some(last + 1) {
                    return Err(format!("key {key:?} was counted {last} and then {}", shown(value.as_ref())));
                }
            }
            Promise::Table(_) => {}
        }
        match value {
            Some(value) => self.rows.insert(key, value),
            None => self.rows.remove(&key),
        };
        Ok(())
    }

    pub(crate) fn has_every_id(&self) -> bool {
        self.seen.len() == self.sources.len()
    }

    /// Says whether all is there, once all has been read.
    pub(crate) fn close(&self) -> Result<(), String> {
        match &self.promise {
            Promise::EveryId | Promise::EveryIdOnceInOrder => {
                let lost: Vec<_> = (0..self.sources.len() as i64).filter(|id| !self.seen.contains(id)).collect();
                lost.first().map_or(Ok(()), |first| Err(format!("{} ids are lost, from {first} on", lost.len())))
            }
            Promise::RunningCounts(model) | Promise::Table(model) => {
                let differing = model.keys().chain(self.rows.keys()).find(|&key| model.get(key) != self.rows.get(key));
                differing.map_or(Ok(()), |key| {
                    let (found, right) = (shown(self.rows.get(key)), shown(model.get(key)));
                    Err(format!("key {key:?} ends as {found}, and should as {right}"))
                })
            }
        }
    }

    fn enter_id(&mut self, partition: i32, value: Option<i64>) -> Result<(), String> {
        let known = value.and_then(|id| Some((id, *self.sources.get(usize::try_from(id).ok()?)?)));
        let (id, source) = known.ok_or_else(|| format!("{} is no event's id", shown(value.as_ref())))?;
        let (is_new, last) = (self.seen.insert(id), self.last_ids.insert((source, partition), id));
        match (&self.promise, last) {
            (Promise::EveryId, _) => Ok(()),
            _ if !is_new => Err(format!("id {id} is doubled")),
            (_, Some(last)) if last > id => Err(format!("id {id} is out of order, after {last}")),
            _ => Ok(()),
        }
    }
}

fn shown(value: Option<&i64>) -> String {
    value.map_or("nothing".into(), i64::to_string)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on one key's values in one partition, after events 0 and 2 in one input partition and 1 in another.
    fn verdict(promise: &Promise, values: &[Option<i64>]) -> String {
        let event = |id| Event { id, key: 0, partition: id as u32 % 2, timestamp: 0, sent_at: Default::default() };
        let mut ledger = Ledger::new(promise.clone(), &[0, 1, 2].map(event));
        let entered = values.iter().try_for_each(|&value| ledger.enter(Row { partition: 0, key: vec![7], value }));
        entered.and_then(|()| ledger.close()).err().unwrap_or("kept".into())
    }

    #[test]
    fn ids_must_be_whole_and_in_each_sources_order() {
        let verdicts = |ids: &[i64]| {
            let values: Vec<_> = ids.iter().copied().map(Some).collect();
            [Promise::EveryIdOnceInOrder, Promise::EveryId].map(|promise| verdict(&promise, &values))
        };
        assert_eq!(verdicts(&[1, 0, 2]), ["kept"; 2]);
        assert_eq!(verdicts(&[0, 2]), ["1 ids are lost, from 1 on"; 2]);
        assert_eq!(verdicts(&[0, 3]), ["3 is no event's id"; 2]);
        assert_eq!(verdicts(&[0, 1, 1, 2]), ["id 1 is doubled", "kept"]);
        assert_eq!(verdicts(&[2, 1, 0]), ["id 0 is out of order, after 2", "kept"]);
    }

    #[test]
    fn counts_must_be_consecutive_and_tables_end_as_the_model() {
        let model = Rows::from([(vec![7], 2)]);
        let (counts, table) = (Promise::RunningCounts(model.clone()), Promise::Table(model));
        assert_eq!(verdict(&counts, &[Some(1), Some(2)]), "kept");
        assert_eq!(verdict(&counts, &[Some(1), Some(1), Some(2)]), "key [7] was counted 1 and then 1");
        assert_eq!(verdict(&counts, &[Some(1)]), "key [7] ends as 1, and should as 2");
        assert_eq!(verdict(&table, &[Some(5), None, Some(2)]), "kept");
        assert_eq!(verdict(&table, &[Some(2), None]), "key [7] ends as nothing, and should as 2");
        assert_eq!(verdict(&Promise::Table(Rows::new()), &[Some(2)]), "key [7] ends as 2, and should as nothing");
    }
}
