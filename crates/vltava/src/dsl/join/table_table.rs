//! Two tables joined by key. A change on either side is joined with the other side's row.
//!
//! That is the row as the join last heard of it. If it looked into the other side's cache, two rows that were deleted
//! between commits would each find the other gone, and their result would stay for good.

use std::sync::Arc;

use vltava_codec::{Codec, Part};

use crate::coder::Coder;
use crate::dsl::lookup::{LATEST, Lookup, View};
use crate::dsl::port::{Port, Spec};
use crate::dsl::table::Traits;
use crate::joins::Tally;
use crate::store::{Change, Demand, FORWARDED};
use crate::{Context, DropReason, MissReason, Processor, Record, Result, Table};

/// The result for two rows, of which either may be missing.
type Join<A, B, R> = Arc<dyn Fn(Option<&A>, Option<&B>) -> Option<R> + Send + Sync>;

impl<K: 'static, V: 'static> Table<K, V> {
    /// A row for each key that both tables have. Its timestamp is the later of theirs.
    pub fn join<V2: 'static, R: 'static>(
        self,
        other: Table<K, V2>,
        join: impl Fn(&V, &V2) -> R + Send + Sync + 'static,
    ) -> Table<K, R> {
        self.join_tables(other, [true, true], Arc::new(move |left, right| Some(join(left?, right?))))
    }

    /// A row for each key that this table has.
    pub fn left_join<V2: 'static, R: 'static>(
        self,
        other: Table<K, V2>,
        join: impl Fn(&V, Option<&V2>) -> R + Send + Sync + 'static,
    ) -> Table<K, R> {
        self.join_tables(other, [true, false], Arc::new(move |left, right| Some(join(left?, right))))
    }

    /// A row for each key that either table has.
    pub fn outer_join<V2: 'static, R: 'static>(
        self,
        other: Table<K, V2>,
        join: impl Fn(Option<&V>, Option<&V2>) -> R + Send + Sync + 'static,
    ) -> Table<K, R> {
        self.join_tables(
            other,
            [false, false],
            Arc::new(move |left, right| (left.is_some() || right.is_some()).then(|| join(left, right))),
        )
    }

    fn join_tables<V2: 'static, R: 'static>(
        self,
        other: Table<K, V2>,
        required: [bool; 2],
        join: Join<V, V2, R>,
    ) -> Table<K, R> {
        let (left, right, old, [needs_left, needs_right]) = (self, other, Demand::default(), required);
        left.port.line_up(&right.port);
        left.traits.old.raise();
        right.traits.old.raise();
        let (straight, crossed) = (join.clone(), join.clone());
        // Tables that come from one store lose their rows at once, so neither can leave the deletion to the other.
        let is_apart = left.view.definitions.iter().all(|a| right.view.definitions.iter().all(|b| a.name != b.name));
        let stores = left.view.definitions.iter().chain(&right.view.definitions);
        let name: Arc<str> = Vec::from_iter(stores.map(|store| &**store.title())).join("+").into();
        let report = (name, left.traits.key_codec.clone());
        let from_left = side(left.port, &right.view, report.clone(), needs_right && is_apart, &old, straight);
        let from_right =
            side(right.port, &left.view, report, needs_left, &old, Arc::new(move |right, left| crossed(left, right)));

        let (left_view, right_view) = (left.view, right.view);
        let view = View::new([&left_view.definitions[..], &right_view.definitions].concat(), move |stores| {
            let (mut left, mut right, join) = ((left_view.open)(stores)?, (right_view.open)(stores)?, join.clone());
            Ok(Lookup::new(move |key, as_of, show| {
                let as_of = if as_of == FORWARDED { FORWARDED } else { LATEST };
                left.with(key, as_of, |left| {
                    right.with(key, as_of, |right| {
                        let ((left, left_time), (right, right_time)) = (left.unzip(), right.unzip());
                        show(join(left, right).as_ref().zip(left_time.max(right_time)));
                    })
                })?
            }))
        });
        Table {
            port: from_left.merge(from_right),
            view,
            traits: Traits { old, history_ms: None, ..left.traits },
            is_join: true,
        }
    }
}

fn side<K: 'static, A: 'static, B: 'static, R: 'static>(
    changes: Port<K, Change<A>>,
    other: &View<K, B>,
    (name, key_codec): (Arc<str>, Arc<dyn Codec<K>>),
    needs_other: bool,
    old: &Demand,
    join: Join<A, B, R>,
) -> Port<K, Change<R>> {
    let (other, old) = (other.clone(), old.clone());
    changes.attach(Spec::new("join").using(&other.definitions), move |assembly| {
        let changelog = other.definitions.first().map(|store| assembly.blueprint.name(&store.changelog()));
        let topic = changelog.unwrap_or_default();
        Ok(Side {
            other: (other.open)(&mut assembly.stores)?,
            needs_other,
            wants_old: old.is_raised(),
            join: join.clone(),
            key: Coder::new(&key_codec, &topic, Part::Key, &assembly.scope.shared.schemas),
            tally: Tally::new(&name, &assembly.scope),
        })
    })
}

struct Side<K, A, B, R> {
    other: Lookup<K, B>,
    /// Whether a key that the other table lacks has no result, whatever this one has.
    needs_other: bool,
    wants_old: bool,
    join: Join<A, B, R>,
    key: Coder<K>,
    tally: Tally,
}

impl<K: 'static, A: 'static, B: 'static, R: 'static> Processor<K, Change<A>> for Side<K, A, B, R> {
    type Key = K;
    type Value = Change<R>;

    fn process(&mut self, record: Record<K, Change<A>>, context: &mut Context<K, Change<R>>) -> Result<()> {
        let Record { key, value: Change { new, old, latest }, timestamp, headers } = record;
        if !latest {
            return context.scope.dropped(DropReason::OutOfOrder);
        }
        let mut is_found = false;
        let joined = self.other.with(&key, FORWARDED, |other| {
            let (other, other_time) = other.unzip();
            is_found = other.is_some();
            (other.is_some() || !self.needs_other && (new.is_some() || old.is_some())).then(|| {
                let (new, old) =
                    ((self.join)(new.as_ref(), other), self.wants_old.then(|| (self.join)(old.as_ref(), other)));
                (Change { new, old: old.flatten(), latest }, timestamp.max(other_time.unwrap_or(timestamp)))
            })
        })?;
        match new {
            Some(_) if is_found => self.tally.matched(),
            Some(_) => self.tally.missed(MissReason::NoRow, timestamp, || self.key.encode_owned(&key))?,
            None => {}
        }
        joined.map_or(Ok(()), |(value, timestamp)| context.forward(Record { key, value, timestamp, headers }))
    }

    fn flush(&mut self, _: &mut Context<K, Change<R>>) -> Result<()> {
        self.tally.publish()
    }
}
