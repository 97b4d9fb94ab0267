//! A stream joined with a table. Only the stream's records give results.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::{Joinable, Unmatched};
use crate::coder::{Codecs, RecordCoder, is_absent};
use crate::dsl::buffered::Buffered;
use crate::dsl::idle::{IdleClock, Idleness};
use crate::dsl::lookup::Lookup;
use crate::dsl::port::{Port, Spec};
use crate::dsl::sink::Keys;
use crate::store::misshapen;
use crate::task::{Mark, Trigger};
use crate::time::millis;
use crate::{Codable, Context, DropReason, KeyValueStore, Named, Processor, Record, Result, Schedule, Stream, Table};

/// A versioned table, and how long a stream's records wait for it. From [`Table::with_grace`].
pub struct WithGrace<'a, K, V> {
    table: &'a Table<K, V>,
    grace_ms: Option<i64>,
    idle_ms: Option<i64>,
}

impl<K, V> WithGrace<'_, K, V> {
    /// Once the stream has had no record for `timeout`, and there is none to read, lets its time run on with the wall
    /// clock, so that the last records do not wait out their grace period for ever.
    pub fn close_when_idle(self, timeout: Duration) -> Self {
        Self { idle_ms: Some(millis(timeout)), ..self }
    }
}

impl<K, V> Table<K, V> {
    /// For [`Stream::join`]: holds each record back until the stream's time is `grace` past it, so that the table's
    /// late updates are in place. The table must be [versioned](crate::Store::versioned), with a longer history.
    pub fn with_grace(&self, grace: Duration) -> WithGrace<'_, K, V> {
        WithGrace { table: self, grace_ms: Some(millis(grace)), idle_ms: None }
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
        WithGrace { table: self, grace_ms: None, idle_ms: None }.join_to(stream, name, unmatched, join)
    }
}

#[allow(private_interfaces)]
impl<K: Codable, V: Codable, V2: 'static> Joinable<K, V> for WithGrace<'_, K, V2> {
    type Value = V2;

    fn join_to<R: 'static>(
        self,
        stream: Stream<K, V>,
        named: Named,
        unmatched: Unmatched,
        join: impl Fn(&V, Option<&V2>) -> Option<R> + Send + Sync + 'static,
    ) -> Stream<K, R> {
        let (name, table, join) = (named.definition.name.clone(), self.table, Arc::new(join));
        let keys = if unmatched == Unmatched::Kept { Keys::Optional } else { Keys::Required };
        let mut port = stream.by_key_to_look_up(&name, &Codecs::of_types(), keys);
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
        let view = table.view.clone();
        let port = port.attach(Spec::new("join").named(Some(name)).using(&view.definitions), move |assembly| {
            Ok(TableJoin {
                table: (view.open)(&mut assembly.stores)?,
                codecs: Codecs::of_types(),
                join: join.clone(),
                unmatched,
            })
        });
        Stream::new(port, false)
    }
}

struct TableJoin<K, V, V2, F> {
    table: Lookup<K, V2>,
    codecs: Codecs<K, V>,
    join: Arc<F>,
    unmatched: Unmatched,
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
        if is_absent(&*self.codecs.value, &value) {
            return context.scope.dropped(DropReason::NullValue);
        }
        if self.unmatched == Unmatched::Dropped && is_absent(&*self.codecs.key, &key) {
            return context.scope.dropped(DropReason::NullKey);
        }
        let joined = self.table.with(&key, timestamp, |row| (self.join)(&value, row.map(|(row, _)| row)))?;
        joined.map_or(Ok(()), |value| context.forward(Record { key, value, timestamp, headers }))
    }
}

fn delay<K: Codable, V: Codable>(port: Port<K, V>, named: &Named, grace_ms: i64, idle_ms: Option<i64>) -> Port<K, V> {
    let store = named.derive("-Buffer", Codecs::of_types()).holding(&Codecs::<K, V>::of_types()).uncached();
    let idleness = Idleness::of(&format!("{}/time", store.definition.name), idle_ms);
    port.watched(idleness.as_ref()).attach(Spec::keeping("grace", &store.definition), move |assembly| {
        let mark = |what| assembly.scope.mark(&format!("{}/{what}", store.definition.name));
        let (clock, count, coder) =
            (mark("time"), mark("count"), assembly.stores.coders(&store.definition, &Codecs::of_types()));
        Ok(Delay {
            buffer: KeyValueStore::open(&store, &mut assembly.stores)?,
            coder,
            grace_ms,
            clock,
            count,
            idle: idleness.as_ref().map(|idleness| idleness.open(&assembly.scope)),
            earliest: assembly.scope.local_mark(0),
        })
    })
}

/// Holds records back, and releases them in the order of their times. A row's key is a zero byte, the time, the
/// record's key and a sequence number.
struct Delay<K, V> {
    buffer: KeyValueStore<Bytes, Bytes>,
    coder: RecordCoder<K, V>,
    grace_ms: i64,
    clock: Mark,
    count: Mark,
    idle: Option<IdleClock>,
    /// No record in the buffer is earlier.
    earliest: Mark,
}

impl<K: 'static, V: 'static> Processor<K, V> for Delay<K, V> {
    type Key = K;
    type Value = V;

    fn process(&mut self, record: Record<K, V>, context: &mut Context<K, V>) -> Result<()> {
        let (timestamp, due) = (record.timestamp, self.clock.raise(record.timestamp).saturating_sub(self.grace_ms));
        let (key, new) = (self.coder.key.encode_owned(&record.key)?, self.coder.value.encode_owned(&record.value)?);
        let Some(key) = key.filter(|_| new.is_some() && timestamp >= due.max(0)) else {
            return context.forward(record);
        };

        self.count.set(self.count.get().max(0) + 1);
        let place = [&time_prefix(timestamp), &key[..], &(self.count.get() as i32 & i32::MAX).to_be_bytes()].concat();
        let trigger = Trigger { timestamp, ..context.scope.trigger.get() };
        let entry = Buffered { trigger, headers: record.headers, prior: None, old: None, new, since: 0 };
        self.buffer.put_timestamped(&place.into(), entry.encode(&context.scope), timestamp)?;
        self.earliest.set(self.earliest.get().min(timestamp));
        if self.earliest.get() <= due { self.release(due, context) } else { Ok(()) }
    }

    fn init(&mut self, context: &mut Context<K, V>) -> Result<()> {
        self.idle.iter().for_each(|idle| idle.start(context));
        Ok(())
    }

    fn punctuate(&mut self, _: &Schedule, _: i64, context: &mut Context<K, V>) -> Result<()> {
        let Some(time) = self.idle.as_ref().and_then(|idle| idle.time(&context.scope)) else { return Ok(()) };
        while self.earliest.get().saturating_add(self.grace_ms) <= time {
            self.clock.raise(self.earliest.get() + self.grace_ms);
            self.release(self.earliest.get(), context)?;
        }
        Ok(())
    }
}

impl<K: 'static, V: 'static> Delay<K, V> {
    fn release(&mut self, due: i64, context: &mut Context<K, V>) -> Result<()> {
        let from = self.earliest.get();
        self.earliest.set(i64::MAX);
        for row in self.buffer.range(time_prefix(from)..)? {
            let (place, entry) = row?;
            let Some(Buffered { trigger, headers, new: Some(value), .. }) = Buffered::decode(entry, &context.scope)
            else {
                return Err(misshapen());
            };
            if trigger.timestamp > due {
                self.earliest.set(trigger.timestamp);
                break;
            }
            let key = place.get(9..place.len().saturating_sub(4)).ok_or_else(misshapen)?;
            let bytes = [Some(place.slice_ref(key)), Some(value.clone())];
            let (key, value) =
                (self.coder.key.decode_stored(key, &place)?, self.coder.value.decode_stored(&value, &value)?);
            context.release(trigger, Record { key, value, timestamp: trigger.timestamp, headers }, |_| Ok(bytes))?;
            self.buffer.delete(&place)?;
        }
        Ok(())
    }
}

fn time_prefix(time: i64) -> Bytes {
    [&[0][..], &time.to_be_bytes()].concat().into()
}
