//! Holds a stream's records back for a versioned table's late updates.

use bytes::Bytes;

use crate::coder::{Codecs, RecordCoder};
use crate::dsl::buffered::Buffered;
use crate::dsl::idle::{IdleClock, Idleness};
use crate::dsl::port::{Port, Spec};
use crate::store::misshapen;
use crate::task::{Mark, Trigger};
use crate::{Codable, Context, KeyValueStore, Named, Processor, Record, Result, Schedule};

pub(super) fn delay<K: Codable, V: Codable>(
    port: Port<K, V>,
    named: &Named,
    grace_ms: i64,
    idle_ms: Option<i64>,
) -> Port<K, V> {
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
