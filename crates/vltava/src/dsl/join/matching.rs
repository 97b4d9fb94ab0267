//! The processor of a join of two streams.
//!
//! Each side's records are kept in a store. A record is joined with what the other side's store has, and then put in
//! its own. One that may yet prove unmatched is also [parked](super::parked) until its window closes, if anyone will
//! want to know.

use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;

use super::JoinWindow;
use super::misses::Misses;
use super::parked::{Parked, Side};
use crate::coder::Coder;
use crate::dsl::idle::IdleClock;
use crate::joins::Tally;
use crate::store::{StoreSet, WindowRows};
use crate::task::{Mark, Scope};
use crate::{Context, DropReason, Headers, MissReason, Processor, Record, Result, Schedule, Store, Window};

pub(super) enum Either<L, R> {
    Left(L),
    Right(R),
}

pub(super) struct Half<K, V> {
    side: Side,
    /// Whether an unmatched record gives a result.
    keeps_unmatched: bool,
    parks: bool,
    misses: Misses<K, V>,
    rows: WindowRows<K, V>,
    value: Coder<V>,
    /// The store's time, if it keeps rows for longer than they can match, to explain misses.
    explains: Option<Mark>,
}

impl<K: 'static, V: 'static> Half<K, V> {
    pub(super) fn open(
        store: &Store<K, V>,
        side: Side,
        keeps_unmatched: bool,
        misses: Misses<K, V>,
        window: JoinWindow,
        stores: &mut StoreSet,
    ) -> Result<Self> {
        let value = stores.coders(&store.definition, &store.codecs).value;
        let explains = window.margin_ms.map(|_| stores.scope.mark(&store.definition.time_mark()));
        let (parks, rows) =
            (keeps_unmatched || misses.are_wanted() || explains.is_some(), WindowRows::open(store, None, stores)?.0);
        Ok(Self { side, keeps_unmatched, parks, misses, rows, value, explains })
    }

    /// Why a record of the other side found no match in this one while its window was open.
    fn excuse(&self, key: &[u8]) -> Result<MissReason> {
        let has_key = self.explains.is_some() && !self.rows.all_of_key(key, 0..=i64::MAX)?.is_empty();
        Ok(if has_key { MissReason::OutsideWindow } else { MissReason::NoRow })
    }
}

pub(super) struct Common<K> {
    key: Coder<K>,
    window: JoinWindow,
    parked: Option<Parked>,
    /// The highest timestamp of either side.
    clock: Mark,
    results: Results<K>,
}

/// The way out of the join.
struct Results<K> {
    /// Each result needs a key of its own, and decoding one asks no `Clone` of the user.
    key: Coder<K>,
    tally: Tally,
}

pub(super) struct StreamJoin<K, L, R, F> {
    pub(super) left: Half<K, L>,
    pub(super) right: Half<K, R>,
    pub(super) common: Common<K>,
    pub(super) idle: Option<IdleClock>,
    pub(super) join: Arc<F>,
}

impl<K: 'static, L: 'static, R: 'static, T: 'static, F> Processor<K, Either<L, R>> for StreamJoin<K, L, R, F>
where
    F: Fn(Option<&L>, Option<&R>) -> Option<T> + 'static,
{
    type Key = K;
    type Value = T;

    fn process(
        &mut self,
        Record { key, value, timestamp, headers }: Record<K, Either<L, R>>,
        context: &mut Context<K, T>,
    ) -> Result<()> {
        let Self { left, right, common, join, .. } = self;
        match value {
            Either::Left(value) => {
                common.join(Record { key, value, timestamp, headers }, left, right, &**join, context)
            }
            Either::Right(value) => common.join(
                Record { key, value, timestamp, headers },
                right,
                left,
                |right, left| join(left, right),
                context,
            ),
        }
    }

    fn init(&mut self, context: &mut Context<K, T>) -> Result<()> {
        self.idle.iter().for_each(|idle| idle.start(context));
        Ok(())
    }

    fn punctuate(&mut self, _: &Schedule, _: i64, context: &mut Context<K, T>) -> Result<()> {
        let Self { left, right, common: Common { parked, clock, results, .. }, idle, join } = self;
        let (Some(parked), Some(time)) = (parked, idle.as_ref().and_then(|idle| idle.time(&context.scope))) else {
            return Ok(());
        };
        while let Some(closing) = Some(parked.next_closing()?).filter(|&closing| closing <= time) {
            parked.release(clock.raise(closing), None, |side, record| {
                results.unpark(side, record, left, right, &**join, context)
            })?;
        }
        Ok(())
    }

    fn flush(&mut self, _: &mut Context<K, T>) -> Result<()> {
        self.common.results.tally.publish()
    }
}

impl<K: 'static> Common<K> {
    pub(super) fn new(
        name: &Arc<str>,
        key: Coder<K>,
        window: JoinWindow,
        parked: Option<Parked>,
        clock: Mark,
        scope: &Rc<Scope>,
    ) -> Self {
        Self { results: Results { key: key.clone(), tally: Tally::new(name, scope) }, key, window, parked, clock }
    }

    fn join<A: 'static, B: 'static, T>(
        &mut self,
        Record { key, value, timestamp, headers }: Record<K, A>,
        own: &mut Half<K, A>,
        other: &mut Half<K, B>,
        join: impl Fn(Option<&A>, Option<&B>) -> Option<T>,
        context: &mut Context<K, T>,
    ) -> Result<()> {
        let (now, Self { key: coder, window, parked, results, .. }) = (self.clock.raise(timestamp), self);
        if own.value.is_absent(&value) {
            results.tally.missed(MissReason::NullValue, timestamp, || coder.encode_owned(&key))?;
            return own.misses.take(Record { key, value, timestamp, headers }, MissReason::NullValue, &context.scope);
        }
        if timestamp < 0 {
            return context.scope.dropped(DropReason::InvalidTimestamp);
        }
        let Some(bytes) = coder.encode_internal(&key, &mut Headers::new())? else {
            results.tally.missed(MissReason::NullKey, timestamp, || Ok(None))?;
            return match own.keeps_unmatched.then(|| join(Some(&value), None)).flatten() {
                Some(value) => context.forward(Record { key, value, timestamp, headers }),
                None => own.misses.take(Record { key, value, timestamp, headers }, MissReason::NullKey, &context.scope),
            };
        };

        if let Some(parked) = parked.as_mut().filter(|_| timestamp == now) {
            parked.release(now, Some(own.side), |side, mut record| {
                // As in Java, an outer join's result has the headers of the record that has closed its window.
                if !(if side == own.side { own.misses.are_wanted() } else { other.misses.are_wanted() }) {
                    record.headers = headers.clone();
                }
                results.unpark(side, record, own, other, &join, context)
            })?;
        }
        let (mut earliest, latest) =
            (timestamp - window.reach(other.side), timestamp.saturating_add(window.reach(own.side)));
        if let Some(time) = &other.explains {
            earliest = earliest.max(time.get().saturating_sub(window.retention()).saturating_add(1));
        }
        let mut is_matched = false;
        for row in other.rows.all_of_key(bytes, earliest..=latest)? {
            is_matched = true;
            results.tally.matched();
            if let Some(parked) = parked.as_mut().filter(|_| other.parks) {
                parked.remove(other.side, bytes, row.window.start)?;
            }
            let result = join(Some(&value), Some(&row.value));
            results.emit(bytes, result, timestamp.max(row.window.start), &headers, context)?;
        }
        // Java gives an unmatched record's result at once if it comes within the grace period.
        let last_chance = if own.keeps_unmatched { latest } else { latest.saturating_add(window.grace) };
        if !is_matched && last_chance < now {
            results.tally.missed(MissReason::Late, timestamp, || Ok(Some(Bytes::copy_from_slice(bytes))))?;
            let record = Record { key: bytes, value: &value, timestamp, headers: headers.clone() };
            results.give_up(record, MissReason::Late, own, |value| join(Some(value), None), context)?;
        } else if let Some(parked) = parked.as_mut().filter(|_| own.parks && !is_matched) {
            let kept = if own.misses.are_wanted() { headers.as_wire() } else { &[] };
            parked.add(own.side, bytes, &own.value.encode_owned(&value)?.unwrap_or_default(), timestamp, kept)?;
        }
        own.rows.put(bytes, Window::new(timestamp, timestamp), Some(value), timestamp, &headers)
    }
}

impl<K: 'static> Results<K> {
    #[inline]
    fn emit<T>(
        &self,
        key: &[u8],
        result: Option<T>,
        timestamp: i64,
        headers: &Headers,
        context: &mut Context<K, T>,
    ) -> Result<()> {
        let Some(value) = result else { return Ok(()) };
        context.forward(Record { key: self.key.decode_copy(key)?, value, timestamp, headers: headers.clone() })
    }

    /// Takes a parked record of `side`, whose window has closed.
    fn unpark<A: 'static, B: 'static, T>(
        &mut self,
        side: Side,
        record: Record<&[u8], &Bytes>,
        one: &mut Half<K, A>,
        other: &mut Half<K, B>,
        join: &impl Fn(Option<&A>, Option<&B>) -> Option<T>,
        context: &mut Context<K, T>,
    ) -> Result<()> {
        let reason = if side == one.side { other.excuse(record.key) } else { one.excuse(record.key) }?;
        self.tally.missed_earlier(reason, record.timestamp, record.key)?;
        // If it fails, it does so by itself.
        let raw = record.clone().map(|key, value| (Some(Bytes::copy_from_slice(key)), Some(value.clone())));
        context.scope.clone().attempt(&raw, || {
            if side == one.side {
                let value = one.value.decode_stored(record.value, record.value)?;
                self.give_up(record.map_value(|_| &value), reason, one, |value| join(Some(value), None), context)
            } else {
                let value = other.value.decode_stored(record.value, record.value)?;
                self.give_up(record.map_value(|_| &value), reason, other, |value| join(None, Some(value)), context)
            }
        })
    }

    /// Sends an unmatched record wherever its side wants it.
    fn give_up<A: 'static, T>(
        &self,
        Record { key, value, timestamp, headers }: Record<&[u8], &A>,
        reason: MissReason,
        own: &mut Half<K, A>,
        alone: impl FnOnce(&A) -> Option<T>,
        context: &mut Context<K, T>,
    ) -> Result<()> {
        if !own.misses.are_wanted() {
            return self.emit(key, own.keeps_unmatched.then(|| alone(value)).flatten(), timestamp, &headers, context);
        }
        let (key, value) = (self.key.decode_copy(key)?, own.value.copy(value, &mut Vec::new())?);
        own.misses.take(Record { key, value, timestamp, headers }, reason, &context.scope)
    }
}
