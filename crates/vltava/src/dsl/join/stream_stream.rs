//! Two streams joined within a window of time.
//!
//! Each side's records are kept in a store. A record is joined with what the other side's store has, and then put in
//! its own. One that may yet prove unmatched is also [parked](super::parked) until its window closes.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::parked::{Parked, Side};
use super::{Joinable, Unmatched};
use crate::coder::{Codecs, Coder};
use crate::dsl::idle::{IdleClock, Idleness};
use crate::dsl::port::Spec;
use crate::dsl::sink::Keys;
use crate::store::{Layout, Segments, StoreSet, WindowRows};
use crate::task::Mark;
use crate::time::millis;
use crate::{Codable, Context, DropReason, Headers, Named, Processor, Record, Result, Schedule, Store, Stream, Window};

/// How far apart in time two records may be and still match. Both bounds are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JoinWindow {
    before: i64,
    after: i64,
    grace: i64,
    idle_ms: Option<i64>,
}

impl JoinWindow {
    /// The other stream's record may be this much earlier or later.
    pub fn of(difference: Duration) -> Self {
        Self { before: millis(difference), after: millis(difference), grace: 0, idle_ms: None }
    }

    /// How much earlier the other stream's record may be.
    pub fn before(self, before: Duration) -> Self {
        Self { before: millis(before), ..self }
    }

    /// How much later the other stream's record may be.
    pub fn after(self, after: Duration) -> Self {
        Self { after: millis(after), ..self }
    }

    /// Keeps records for this much longer, for matches that arrive out of order. The default is none.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: millis(grace), ..self }
    }

    /// Once neither stream has had a record for `timeout`, and there is none to read, lets the join's time run on with
    /// the wall clock, so that the last unmatched records give their results.
    pub fn close_when_idle(self, timeout: Duration) -> Self {
        Self { idle_ms: Some(millis(timeout)), ..self }
    }

    /// The last time at which a record of this side is still kept for a match.
    pub(super) fn open_until(self, side: Side, time: i64) -> i64 {
        time.saturating_add(self.reach(side)).saturating_add(self.grace)
    }

    /// How far into the future a record of this side can match.
    pub(super) fn reach(self, side: Side) -> i64 {
        if side == Side::Left { self.after } else { self.before }
    }
}

/// A stream, and the window within which its records match another's. From [`Stream::within`].
pub struct Within<K, V> {
    stream: Stream<K, V>,
    window: JoinWindow,
}

impl<K, V> Stream<K, V> {
    /// For [`Stream::join`]: this stream's records that lie within `window` of each of the other's.
    pub fn within(self, window: JoinWindow) -> Within<K, V> {
        Within { stream: self, window }
    }
}

#[allow(private_interfaces)]
impl<K: Codable, L: Codable, R: Codable> Joinable<K, L> for Within<K, R> {
    type Value = R;

    fn join_to<T: 'static>(
        self,
        stream: Stream<K, L>,
        name: Named,
        unmatched: Unmatched,
        join: impl Fn(&L, Option<&R>) -> Option<T> + Send + Sync + 'static,
    ) -> Stream<K, T> {
        self.join_streams(stream, &name, [unmatched, Unmatched::Dropped], move |left, right| join(left?, right))
    }
}

impl<K: Codable, R: Codable> Within<K, R> {
    pub(super) fn join_streams<L: Codable, T: 'static>(
        self,
        left: Stream<K, L>,
        named: &Named,
        unmatched: [Unmatched; 2],
        join: impl Fn(Option<&L>, Option<&R>) -> Option<T> + Send + Sync + 'static,
    ) -> Stream<K, T> {
        let (name, window, join) = (named.definition.name.clone(), self.window, Arc::new(join));
        let [keeps_left, keeps_right] = unmatched.map(|unmatched| unmatched == Unmatched::Kept);
        let keys = if keeps_left { Keys::Optional } else { Keys::Required };
        let left = left.by_key(&format!("{name}-left"), &Codecs::of_types(), keys).map("left", Either::Left);
        let right = self.stream.by_key(&format!("{name}-right"), &Codecs::of_types(), keys).map("right", Either::Right);
        left.line_up(&right);

        // Java's names, in which a store is "outer" if the opposite side's unmatched records are kept.
        let left_store =
            side_store(named, if keeps_right { "-outer-this-join-store" } else { "-this-join-store" }, window);
        let right_store =
            side_store(named, if keeps_left { "-outer-other-join-store" } else { "-other-join-store" }, window);
        let suffix = if keeps_right { "-outer-shared-join-store" } else { "-left-shared-join-store" };
        let parked_store = keeps_left.then(|| named.derive(suffix, Codecs::of_types()).uncached());

        let mut stores = vec![left_store.definition.clone(), right_store.definition.clone()];
        stores.extend(parked_store.iter().map(|store| store.definition.clone()));
        let clock = format!("{name}/time");
        let idleness = Idleness::of(&clock, window.idle_ms.filter(|_| parked_store.is_some()));
        let port = left.merge(right).watched(idleness.as_ref());
        let port = port.attach(Spec::new("join").named(Some(name.clone())).using(&stores), move |assembly| {
            let (key, stores) =
                (assembly.stores.coders(&left_store.definition, &left_store.codecs).key, &mut assembly.stores);
            let parked = parked_store.as_ref().map(|store| Parked::open(store, window, stores)).transpose()?;
            Ok(StreamJoin {
                left: Half::open(&left_store, Side::Left, keeps_left, stores)?,
                right: Half::open(&right_store, Side::Right, keeps_right, stores)?,
                common: Common { key_writer: key.clone(), key, window, parked, clock: stores.scope.mark(&clock) },
                idle: idleness.as_ref().map(|idleness| idleness.open(&stores.scope)),
                join: join.clone(),
            })
        });
        Stream::new(port, false)
    }
}

fn side_store<K: Codable, V: Codable>(named: &Named, suffix: &str, window: JoinWindow) -> Store<K, V> {
    let size = window.before.saturating_add(window.after);
    let segments = Segments { duplicates: true, ..Segments::of_windows(size, size.saturating_add(window.grace)) };
    // No two rows share a key, so compaction would find nothing to do.
    named
        .derive(suffix, Codecs::of_types())
        .uncached()
        .with(|store| store.logs_headers = true)
        .changelog_setting("cleanup.policy", "delete")
        .laid_out(Layout::Segmented(segments))
}

enum Either<L, R> {
    Left(L),
    Right(R),
}

struct Half<K, V> {
    side: Side,
    keeps_unmatched: bool,
    rows: WindowRows<K, V>,
    value: Coder<V>,
}

impl<K: 'static, V: 'static> Half<K, V> {
    fn open(store: &Store<K, V>, side: Side, keeps_unmatched: bool, stores: &mut StoreSet) -> Result<Self> {
        let value = stores.coders(&store.definition, &store.codecs).value;
        Ok(Self { side, keeps_unmatched, rows: WindowRows::open(store, None, stores)?.0, value })
    }
}

struct Common<K> {
    key: Coder<K>,
    key_writer: Coder<K>,
    window: JoinWindow,
    parked: Option<Parked>,
    /// The highest timestamp of either side.
    clock: Mark,
}

struct StreamJoin<K, L, R, F> {
    left: Half<K, L>,
    right: Half<K, R>,
    common: Common<K>,
    idle: Option<IdleClock>,
    join: Arc<F>,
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
        let Self { left, right, common: Common { key: coder, parked: Some(parked), clock, .. }, idle, join } = self
        else {
            return Ok(());
        };
        let Some(time) = idle.as_ref().and_then(|idle| idle.time(&context.scope)) else { return Ok(()) };
        while let Some(closing) = Some(parked.next_closing()?).filter(|&closing| closing <= time) {
            parked.release(clock.raise(closing), None, |side, key, value, timestamp| {
                let result = match side {
                    Side::Left => join(Some(&left.value.decode_stored(value, value)?), None),
                    Side::Right => join(None, Some(&right.value.decode_stored(value, value)?)),
                };
                result.map_or(Ok(()), |value| context.forward(Record::new(coder.decode_copy(key)?, value, timestamp)))
            })?;
        }
        Ok(())
    }
}

impl<K: 'static> Common<K> {
    fn join<A: 'static, B: 'static, T>(
        &mut self,
        Record { key, value, timestamp, headers }: Record<K, A>,
        own: &mut Half<K, A>,
        other: &Half<K, B>,
        join: impl Fn(Option<&A>, Option<&B>) -> Option<T>,
        context: &mut Context<K, T>,
    ) -> Result<()> {
        let now = self.clock.raise(timestamp);
        if own.value.is_absent(&value) {
            return context.scope.dropped(DropReason::NullValue);
        }
        if timestamp < 0 {
            return context.scope.dropped(DropReason::InvalidTimestamp);
        }
        let Some(bytes) = self.key_writer.encode_internal(&key, &mut Headers::new())? else {
            let result = own.keeps_unmatched.then(|| join(Some(&value), None)).flatten();
            return match result {
                Some(value) => context.forward(Record { key, value, timestamp, headers }),
                None => context.scope.dropped(DropReason::NullKey),
            };
        };
        // Each result needs a key of its own, and decoding one asks no `Clone` of the user.
        let result_of = |key: &[u8], value, timestamp| {
            self.key.decode_copy(key).map(|key| Record { key, value, timestamp, headers: headers.clone() })
        };
        if let Some(parked) = self.parked.as_mut().filter(|_| timestamp == now) {
            let scope = context.scope.clone();
            parked.release(now, Some(own.side), |side, key, value, timestamp| {
                // If it fails, it does so by itself.
                let unmatched = Record::new(Some(Bytes::copy_from_slice(key)), Some(value.clone()), timestamp);
                scope.attempt(&unmatched, || {
                    let result = match side == own.side {
                        true => join(Some(&own.value.decode_stored(value, value)?), None),
                        false => join(None, Some(&other.value.decode_stored(value, value)?)),
                    };
                    result.map_or(Ok(()), |result| context.forward(result_of(key, result, timestamp)?))
                })
            })?;
        }
        let mut emit = |key: &[u8], result: Option<T>, timestamp| {
            result.map_or(Ok(()), |result| context.forward(result_of(key, result, timestamp)?))
        };
        let (earliest, latest) =
            (timestamp - self.window.reach(other.side), timestamp.saturating_add(self.window.reach(own.side)));
        let mut is_matched = false;
        for row in other.rows.all_of_key(bytes, earliest..=latest)? {
            is_matched = true;
            if let Some(parked) = self.parked.as_mut().filter(|_| other.keeps_unmatched) {
                parked.remove(other.side, bytes, row.window.start)?;
            }
            emit(bytes, join(Some(&value), Some(&row.value)), timestamp.max(row.window.start))?;
        }
        match self.parked.as_mut().filter(|_| own.keeps_unmatched && !is_matched) {
            Some(_) if latest < now => emit(bytes, join(Some(&value), None), timestamp)?,
            Some(parked) => {
                parked.add(own.side, bytes, &own.value.encode_owned(&value)?.unwrap_or_default(), timestamp)?
            }
            None => {}
        }
        own.rows.put(bytes, Window::new(timestamp, timestamp), Some(value), timestamp, &headers)
    }
}
