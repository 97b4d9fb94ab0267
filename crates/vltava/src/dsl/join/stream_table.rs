//! A stream joined with a table. Only the stream's records give results.

use std::sync::Arc;
use std::time::Duration;

use super::grace::delay;
use super::misses::Misses;
use super::{Joinable, Unmatched};
use crate::coder::{Codecs, RecordCoder};
use crate::dsl::lookup::Lookup;
use crate::dsl::port::Spec;
use crate::joins::Tally;
use crate::task::{JOIN_WHEN_LOADED, Mark};
use crate::time::millis;
use crate::{Codable, Context, MissReason, Named, Processor, Record, Result, Stream, Table};

/// A table, and how a stream's records wait for it. From [`Table::when_loaded`] or [`Table::with_grace`].
#[must_use]
pub struct Awaited<'a, K, V> {
    table: &'a Table<K, V>,
    grace_ms: Option<i64>,
    idle_ms: Option<i64>,
    when_loaded: bool,
}

impl<'a, K, V> Awaited<'a, K, V> {
    fn not_at_all(table: &'a Table<K, V>) -> Self {
        Self { table, grace_ms: None, idle_ms: None, when_loaded: false }
    }

    /// See [`Table::when_loaded`].
    pub fn when_loaded(self) -> Self {
        Self { when_loaded: true, ..self }
    }

    /// Once the stream has had no record for `timeout`, and there is none to read, lets its time run on with the wall
    /// clock, so that the last records do not wait out their grace period for ever.
    pub fn close_when_idle(self, timeout: Duration) -> Self {
        Self { idle_ms: Some(millis(timeout)), ..self }
    }
}

impl<K, V> Table<K, V> {
    /// For [`Stream::join`]: holds each record back until the stream's time is `grace` past it, so that the table's
    /// late updates are in place. The table must be [versioned](crate::Store::versioned), with a longer history.
    pub fn with_grace(&self, grace: Duration) -> Awaited<'_, K, V> {
        Awaited { grace_ms: Some(millis(grace)), ..Awaited::not_at_all(self) }
    }

    /// For [`Stream::join`]: holds the stream back from its first record until the table has all that its topics then
    /// held, whatever their timestamps. Each task waits once, and not again after a restart.
    pub fn when_loaded(&self) -> Awaited<'_, K, V> {
        Awaited::not_at_all(self).when_loaded()
    }
}

#[allow(private_interfaces)]
impl<K: Codable, V: Codable, V2: 'static> Joinable<K, V> for &Table<K, V2> {
    type Value = V2;

    fn join_to<R: 'static>(
        self,
        stream: Stream<K, V>,
        name: Named,
        unmatched: Unmatched,
        join: impl Fn(&V, Option<&V2>) -> Option<R> + Send + Sync + 'static,
    ) -> Stream<K, R> {
        Awaited::not_at_all(self).join_to(stream, name, unmatched, join)
    }
}

#[allow(private_interfaces)]
impl<K: Codable, V: Codable, V2: 'static> Joinable<K, V> for Awaited<'_, K, V2> {
    type Value = V2;

    fn join_to<R: 'static>(
        self,
        stream: Stream<K, V>,
        named: Named,
        unmatched: Unmatched,
        join: impl Fn(&V, Option<&V2>) -> Option<R> + Send + Sync + 'static,
    ) -> Stream<K, R> {
        let (name, table, join) = (named.definition.name.clone(), self.table, Arc::new(join));
        let mut port = stream.by_key_to_look_up(&name, &Codecs::of_types(), unmatched.keys());
        port.line_up(&table.port);
        if let Some(grace_ms) = self.grace_ms {
            match table.traits.history_ms {
                Some(history_ms) if history_ms >= grace_ms => {}
                Some(_) => {
                    port.refuse(&name, "its grace period is longer than the table's history; lengthen the history")
                }
                None => port.refuse(&name, "a grace period needs a versioned table; use `Store::versioned`"),
            }
            port = delay(port, &named, grace_ms, self.idle_ms);
        }
        if self.when_loaded && port.shares_a_source(&table.port) {
            port.refuse(&name, "its stream and its table come from the same topic, so one cannot wait for the other");
        }
        let (view, history_ms, title) = (table.view.clone(), table.traits.history_ms, named.definition.title().clone());
        let spec = Spec::new(if self.when_loaded { JOIN_WHEN_LOADED } else { "join" });
        let port = port.attach(spec.named(Some(name)).using(&view.definitions), move |assembly| {
            let history = view.definitions.first().zip(history_ms);
            Ok(TableJoin {
                table: (view.open)(&mut assembly.stores)?,
                coder: assembly.stores.coders(&named.definition, &Codecs::of_types()),
                join: join.clone(),
                history: history.map(|(store, history_ms)| (assembly.scope.mark(&store.time_mark()), history_ms)),
                tally: Tally::new(&title, &assembly.scope),
                misses: Misses::open(assembly)?,
            })
        });
        Stream::new(port, false)
    }
}

struct TableJoin<K, V, V2, F> {
    table: Lookup<K, V2>,
    coder: RecordCoder<K, V>,
    join: Arc<F>,
    /// For a versioned table: its store's time, and how far back from that its history goes.
    history: Option<(Mark, i64)>,
    tally: Tally,
    misses: Misses<K, V>,
}

impl<K: 'static, V: 'static, V2: 'static, R: 'static, F> Processor<K, V> for TableJoin<K, V, V2, F>
where
    F: Fn(&V, Option<&V2>) -> Option<R> + 'static,
{
    type Key = K;
    type Value = R;

    #[inline]
    fn process(
        &mut self,
        Record { key, value, timestamp, headers }: Record<K, V>,
        context: &mut Context<K, R>,
    ) -> Result<()> {
        let is_before = |(time, history_ms): &(Mark, i64)| timestamp < time.get().saturating_sub(*history_ms);
        let (joined, miss) = if self.coder.value.is_absent(&value) {
            (None, Some(MissReason::NullValue))
        } else if self.coder.key.is_absent(&key) {
            ((self.join)(&value, None), Some(MissReason::NullKey))
        } else {
            self.table.with(&key, timestamp, |row| {
                let reason = || if self.history.iter().any(is_before) { MissReason::Late } else { MissReason::NoRow };
                ((self.join)(&value, row.map(|(row, _)| row)), row.is_none().then(reason))
            })?
        };
        match miss {
            Some(reason) => self.tally.missed(reason, timestamp, || self.coder.key.encode_owned(&key))?,
            None => self.tally.matched(),
        }
        match (joined, miss) {
            (Some(value), _) => context.forward(Record { key, value, timestamp, headers }),
            (None, Some(reason)) => self.misses.take(Record { key, value, timestamp, headers }, reason, &context.scope),
            (None, None) => Ok(()),
        }
    }

    fn flush(&mut self, _: &mut Context<K, R>) -> Result<()> {
        self.tally.publish()
    }
}
