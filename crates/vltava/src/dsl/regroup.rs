//! A table grouped by another key. Each change takes the old row out of its group and puts the new one into its own.

use std::sync::Arc;

use vltava_codec::{Codable, Codec, CodecError, Destination, Input};
use vltava_wire::varint;

use super::grouped::fold_into;
use super::port::Port;
use super::{Grouped, Stream, Table};
use crate::coder::{Codecs, is_absent};
use crate::store::Change;
use crate::topology::Keying;
use crate::{DropReason, Record, Store};

/// A table whose rows are to be combined by a new key. They pass through a repartition topic named after the store.
#[must_use = "a grouped table does nothing until it is aggregated"]
pub struct GroupedTable<K, V> {
    changes: Grouped<K, Change<V>>,
}

impl<K: 'static, V: 'static> Table<K, V> {
    /// Groups the rows by the key that `select` gives, with the value that it gives. A `None` in either is left out.
    pub fn group_by<K2, V2>(self, select: impl Fn(&K, V) -> (K2, V2) + Send + Sync + 'static) -> GroupedTable<K2, V2>
    where
        K2: Codable + PartialEq,
        V2: Codable,
    {
        self.traits.old.raise();
        let Codecs { key: key_codec, value: value_codec } = Codecs::<K2, V2>::of_types();
        let codecs = Codecs { key: key_codec.clone(), value: Arc::new(Changed(value_codec.clone())) };
        let port: Port<K2, Change<V2>> = self.port.step("group_by", move |record, context| {
            let Record { key, value: Change { new, old, latest }, timestamp, headers } = record;
            if !latest {
                return context.scope.dropped(DropReason::OutOfOrder);
            }
            let is_whole = |(key, value): &(K2, V2)| !is_absent(&*key_codec, key) && !is_absent(&*value_codec, value);
            let mut send = |key, new, old| {
                context.forward(Record { key, value: Change { new, old, latest }, timestamp, headers: headers.clone() })
            };
            match [old, new].map(|row| row.map(|value| select(&key, value)).filter(is_whole)) {
                [Some((from, old)), Some((to, new))] if from == to => send(to, Some(new), Some(old)),
                [old, new] => {
                    old.map_or(Ok(()), |(from, old)| send(from, None, Some(old)))?;
                    new.map_or(Ok(()), |(to, new)| send(to, Some(new), None))
                }
            }
        });
        GroupedTable { changes: Grouped { stream: Stream::new(port.keyed(Keying::Regrouped), true), codecs } }
    }
}

impl<K: 'static, V: 'static> GroupedTable<K, V> {
    /// How many rows each group has. A group that has had rows stays, with 0.
    pub fn count(self, store: impl Into<Store<K, i64>>) -> Table<K, i64> {
        self.aggregate(store, || 0, |count, _| *count += 1, |count, _| *count -= 1)
    }

    /// Each group's first value, with later ones folded in by `add` and those that leave taken out by `subtract`.
    pub fn reduce(
        self,
        store: impl Into<Store<K, V>>,
        add: impl Fn(&mut V, V) + Send + Sync + 'static,
        subtract: impl Fn(&mut V, V) + Send + Sync + 'static,
    ) -> Table<K, V> {
        let subtract = move |_: &K, row: &mut Option<V>, value| row.as_mut().map_or((), |total| subtract(total, value));
        self.aggregate_rows(store, move |_, row, value| fold_into(row, value, &add), subtract)
    }

    /// For each group, a total that starts as `initial()`. When a row changes, `subtract` is called before `add`.
    pub fn aggregate<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, V) + Send + Sync + 'static,
        subtract: impl Fn(&mut A, V) + Send + Sync + 'static,
    ) -> Table<K, A> {
        let subtract = move |_: &K, row: &mut Option<A>, value| row.as_mut().map_or((), |total| subtract(total, value));
        self.aggregate_rows(store, move |_, row, value| add(row.get_or_insert_with(&initial), value), subtract)
    }

    /// The general form: both functions see the key, and can delete the group's row. `subtract` is called only for a
    /// group that has one.
    pub fn aggregate_rows<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        add: impl Fn(&K, &mut Option<A>, V) + Send + Sync + 'static,
        subtract: impl Fn(&K, &mut Option<A>, V) + Send + Sync + 'static,
    ) -> Table<K, A> {
        self.changes.aggregate_rows(store, move |key, row, Change { new, old, .. }| {
            if let (Some(old), true) = (old, row.is_some()) {
                subtract(key, row, old);
            }
            if let Some(new) = new {
                add(key, row, new);
            }
        })
    }

    /// Names the repartition topic, which is otherwise named after the store.
    pub fn repartition_as(mut self, name: &str) -> Self {
        self.changes.stream = self.changes.stream.repartition_as(name);
        self
    }
}

/// Java's bytes for a change: the values, and then a byte that says which there are.
struct Changed<V>(Arc<dyn Codec<V>>);

const ONLY_OLD: u8 = 0;
const ONLY_NEW: u8 = 1;
const BOTH: u8 = 2;
/// Added to the above when a byte for `latest` precedes it. Java reads that form, and does not write it yet.
const WITH_LATEST: u8 = 3;

impl<V: 'static> Codec<Change<V>> for Changed<V> {
    fn format(&self) -> String {
        format!("change({})", self.0.format())
    }

    fn encode(&self, change: &Change<V>, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        let start = out.len();
        change.new.as_ref().map_or(Ok(()), |new| self.0.encode(new, out, to))?;
        let Some(old) = &change.old else {
            out.push(ONLY_NEW);
            return Ok(());
        };
        if change.new.is_some() {
            let end = out.len();
            varint::write(out, (end - start) as i64);
            let length_bytes = out.len() - end;
            out[start..].rotate_right(length_bytes);
        }
        self.0.encode(old, out, to)?;
        out.push(if change.new.is_some() { BOTH } else { ONLY_OLD });
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Change<V>, CodecError> {
        let malformed = || CodecError::new("it is not a table's change");
        let (mut values, form) = match *input.bytes() {
            [ref values @ .., form @ ..WITH_LATEST] => (values, form),
            [ref values @ .., _latest, form] => (values, form - WITH_LATEST),
            _ => return Err(malformed()),
        };
        let (new, old) = match form {
            ONLY_OLD => (None, Some(values)),
            ONLY_NEW => (Some(values), None),
            BOTH => (varint::read_bytes(&mut values).ok_or_else(malformed)?, Some(values)),
            _ => return Err(malformed()),
        };
        let [new, old] = [new, old].map(|bytes| bytes.map(|bytes| self.0.decode(&input.with_bytes(bytes))).transpose());
        Ok(Change { new: new?, old: old?, latest: true })
    }
}
