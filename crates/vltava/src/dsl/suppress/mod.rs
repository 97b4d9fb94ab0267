//! Holding a table's updates back.

mod order;

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use vltava_codec::Codable;

use self::order::Order;
use super::Table;
use super::buffered::Buffered;
use super::idle::{IdleClock, Idleness};
use super::lookup::{Lookup, View};
use super::port::Spec;
use super::table::Traits;
use crate::coder::{Codecs, RecordCoder};
use crate::store::{Change, Demand, FORWARDED, StoreSet, misshapen};
use crate::task::{Mark, Scope, Trigger};
use crate::time::millis;
use crate::{Context, Error, ErrorKind, Headers, KeyValueStore, Named, Processor, Record, Result, Schedule, Store};

/// How long [`Table::suppress`] holds updates back, and how many it may hold in each task.
///
/// Without a limit, the buffer is bounded only by the disk, though each key in it also takes memory.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Suppress {
    /// `None` waits for the window to close.
    wait_ms: Option<i64>,
    max_records: usize,
    max_bytes: usize,
    emits_early: bool,
    idle_ms: Option<i64>,
}

impl Suppress {
    /// Emits each window's final result, once stream time has passed its grace period. If a limit is exceeded, the
    /// application stops.
    pub fn until_window_closes() -> Self {
        Self { wait_ms: None, max_records: usize::MAX, max_bytes: usize::MAX, emits_early: false, idle_ms: None }
    }

    /// Emits a key's latest update once stream time is `limit` past the first that was held back. If a limit on the
    /// buffer is exceeded, the oldest are emitted early.
    pub fn until_time_limit(limit: Duration) -> Self {
        Self { wait_ms: Some(millis(limit)), emits_early: true, ..Self::until_window_closes() }
    }

    /// For a time limit: once no update has come for `timeout`, and there is no record to read, lets time run on with
    /// the wall clock. Windows [have their own](crate::Tumbling::close_when_idle).
    pub fn close_when_idle(self, timeout: Duration) -> Self {
        Self { idle_ms: Some(millis(timeout)), ..self }
    }

    /// Limits the number of keys that are held.
    pub fn max_records(self, max_records: usize) -> Self {
        Self { max_records, ..self }
    }

    /// Limits the encoded size of what is held.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Stops the application when a limit is exceeded, so that nothing is ever emitted early.
    pub fn fail_when_full(self) -> Self {
        Self { emits_early: false, ..self }
    }
}

impl<K: 'static, V: Codable> Table<K, V> {
    /// Holds updates back in a store called `name-store`, and emits only each key's latest. Time moves with the
    /// records that reach this operator, or [when it is idle](Suppress::close_when_idle).
    pub fn suppress(self, name: impl Into<Named>, rule: Suppress) -> Self {
        let (named, Self { port, view, traits, .. }) = (name.into(), self);
        let name = named.definition.name.clone();
        if traits.history_ms.is_some() {
            port.refuse(&name, "a versioned table cannot be suppressed; suppress one with a plain store");
        }
        let closing = traits.windows.as_ref().filter(|_| rule.wait_ms.is_none());
        let (window_end, wait_ms) =
            (closing.map(|closing| closing.end), rule.wait_ms.or(closing.map(|closing| closing.wait_ms)));
        if wait_ms.is_none() {
            port.refuse(&name, "this table has no windows that could close; use `Suppress::until_time_limit`");
        }
        if rule.wait_ms.is_none() && rule.idle_ms.is_some() {
            port.refuse(&name, "its windows would still take records; give `close_when_idle` to the windows");
        }
        let clock = format!("{name}/time");
        let idleness = Idleness::of(&clock, rule.idle_ms);
        let port = port.watched(idleness.as_ref());
        let idleness = closing.map_or(idleness, |closing| closing.idleness.clone());
        traits.old.raise();

        let codecs = Codecs { key: traits.key_codec.clone(), value: Codecs::<(), V>::of_types().value };
        let store = named.derive("-store", Codecs::of_types()).holding(&codecs).with(|store| store.logs_headers = true);
        let buffer = BufferDef { store, codecs };
        let (own, old) = ([buffer.store.definition.clone()], Demand::default());
        let (for_node, wants_old) = (buffer.clone(), old.clone());
        let port = port.attach(Spec::new("suppress").named(Some(name.clone())).using(&own), move |assembly| {
            Ok(Suppressor {
                buffer: for_node.open(&mut assembly.stores)?,
                rule,
                wait_ms: wait_ms.unwrap_or(0),
                window_end,
                wants_old: wants_old.is_raised(),
                clock: assembly.scope.mark(&clock),
                idle: idleness.as_ref().map(|idleness| idleness.open(&assembly.scope)),
                waiting: Order::default(),
                format: Headers::from_iter([("v", Some(&[3][..]))]),
            })
        });
        // Whoever looks a row up must see what has been emitted, and not what is being held back.
        let view = View::new([&view.definitions[..], &own].concat(), move |stores| {
            let (mut parent, mut buffer) = ((view.open)(stores)?, buffer.open(stores)?);
            Ok(Lookup::new(move |key, _, show| {
                let held = buffer.coder.key.encode_owned(key)?.map(|key| buffer.get(&key)).transpose()?.flatten();
                let Some(held) = held else { return parent.with(key, FORWARDED, show) };
                show(buffer.value(held.prior)?.as_ref().zip(Some(-1)));
                Ok(())
            }))
        });
        Self { port, view, traits: Traits { old, ..traits }, is_join: false }
    }
}

struct BufferDef<K, V> {
    store: Store<Bytes, Bytes>,
    codecs: Codecs<K, V>,
}

impl<K: 'static, V: 'static> BufferDef<K, V> {
    fn open(&self, stores: &mut StoreSet) -> Result<Buffer<K, V>> {
        let coder = stores.coders(&self.store.definition, &self.codecs);
        Ok(Buffer { store: KeyValueStore::open(&self.store, stores)?, coder, scope: stores.scope.clone() })
    }

    fn clone(&self) -> Self {
        Self { store: self.store.clone(), codecs: self.codecs.clone() }
    }
}

struct Buffer<K, V> {
    store: KeyValueStore<Bytes, Bytes>,
    coder: RecordCoder<K, V>,
    scope: Rc<Scope>,
}

impl<K: 'static, V: 'static> Buffer<K, V> {
    fn get(&mut self, key: &Bytes) -> Result<Option<Buffered>> {
        self.store.get(key)?.map(|bytes| Buffered::decode(bytes, &self.scope).ok_or_else(misshapen)).transpose()
    }

    fn value(&self, bytes: Option<Bytes>) -> Result<Option<V>> {
        bytes.map(|bytes| self.coder.value.decode_stored(&bytes, &bytes)).transpose()
    }
}

struct Suppressor<K, V> {
    buffer: Buffer<K, V>,
    rule: Suppress,
    wait_ms: i64,
    /// Set if the wait counts from the end of the key's window.
    window_end: Option<fn(&K) -> i64>,
    wants_old: bool,
    clock: Mark,
    /// If it waits for windows, this is their aggregation's clock.
    idle: Option<IdleClock>,
    waiting: Order,
    /// The header by which Java knows the version of an entry's bytes.
    format: Headers,
}

impl<K: 'static, V: 'static> Suppressor<K, V> {
    fn is_full(&self) -> bool {
        let (records, bytes) = self.waiting.size();
        records > self.rule.max_records || bytes > self.rule.max_bytes
    }

    fn emit_oldest(&mut self, context: &mut Context<K, Change<V>>) -> Result<()> {
        let Some(key) = self.waiting.pop(&context.scope) else { return Ok(()) };
        let Buffered { trigger, headers, prior, new, .. } = self.buffer.get(&key)?.ok_or_else(misshapen)?;
        self.buffer.store.delete(&key)?;
        // No earlier result of a final window was emitted, so there is none to delete.
        if new.is_none() && self.window_end.is_some() {
            return Ok(());
        }
        let bytes = [Some(key.clone()), new.clone()];
        let value = Change {
            new: self.buffer.value(new)?,
            old: self.buffer.value(prior.filter(|_| self.wants_old))?,
            latest: true,
        };
        let key = self.buffer.coder.key.decode_stored(&key, &key)?;
        context.release(trigger, Record { key, value, timestamp: trigger.timestamp, headers }, |_| Ok(bytes))
    }
}

impl<K: 'static, V: 'static> Processor<K, Change<V>> for Suppressor<K, V> {
    type Key = K;
    type Value = Change<V>;

    fn init(&mut self, context: &mut Context<K, Change<V>>) -> Result<()> {
        for row in self.buffer.store.all() {
            let (key, entry) = row?;
            let since = Buffered::decode(entry.clone(), &context.scope).ok_or_else(misshapen)?.since;
            self.waiting.put(since, key, &entry, &context.scope);
        }
        self.idle.iter().for_each(|idle| idle.start(context));
        Ok(())
    }

    fn punctuate(&mut self, _: &Schedule, _: i64, context: &mut Context<K, Change<V>>) -> Result<()> {
        let Some(time) = self.idle.as_ref().and_then(|idle| idle.time(&context.scope)) else { return Ok(()) };
        while let Some(since) = self.waiting.earliest()
            && let Some(due) = since.checked_add(self.wait_ms).filter(|&due| due <= time)
        {
            self.clock.raise(due);
            // Sessions and sliding windows take records for a millisecond longer than they are held here.
            if let Some(idle) = self.idle.as_ref().filter(|_| self.window_end.is_some()) {
                idle.clock.raise(due + 1);
            }
            self.emit_oldest(context)?;
        }
        Ok(())
    }

    fn process(&mut self, record: Record<K, Change<V>>, context: &mut Context<K, Change<V>>) -> Result<()> {
        let Record { key, value: Change { new, old, .. }, timestamp, headers } = record;
        let (RecordCoder { key: keys, value: values }, due) =
            (&mut self.buffer.coder, self.clock.raise(timestamp).saturating_sub(self.wait_ms));
        let [new, old] = [new, old].map(|value| value.map_or(Ok(None), |value| values.encode_owned(&value)));
        let (new, old, bytes) = (new?, old?, Bytes::copy_from_slice(keys.encode_key(&key)?));
        let (prior, since) = match self.buffer.get(&bytes)? {
            Some(held) => (held.prior, held.since),
            None => (old.clone(), self.window_end.map_or(timestamp, |end| end(&key))),
        };
        let trigger = Trigger { timestamp, ..context.scope.trigger.get() };
        let entry = Buffered { trigger, headers, prior, old, new, since }.encode(&context.scope);
        self.waiting.put(since, bytes.clone(), &entry, &context.scope);
        self.buffer.store.replace(Record {
            key: bytes,
            value: Some(entry),
            timestamp,
            headers: self.format.clone(),
        })?;

        while self.waiting.earliest().is_some_and(|since| since <= due) || self.rule.emits_early && self.is_full() {
            self.emit_oldest(context)?;
        }
        if self.is_full() {
            let (records, bytes) = self.waiting.size();
            let problem = format!(
                "the buffer holds {records} records in {bytes} bytes, which is over its limit; raise the limit"
            );
            return Err(Error::new(ErrorKind::BufferFull, problem));
        }
        Ok(())
    }
}
