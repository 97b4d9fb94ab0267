//! The rows of a segmented store, for operators and for the handles of windows and sessions.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;

use bytes::Bytes;
use vltava_codec::Part;
use vltava_state::Key;

use super::layout::{Span, Stored, misshapen};
use super::segments::Segments;
use super::{AnyStore, Change, Layout, Olds, Rows, Scan, Store, StoreSet};
use crate::coder::Coder;
use crate::task::Mark;
use crate::window::{RowKey, window_of};
use crate::{Context, DropReason, Headers, Result, Window, Windowed};

/// A window's row, as operators see it.
pub(crate) struct WindowRow<V> {
    pub(crate) window: Window,
    pub(crate) value: V,
    pub(crate) timestamp: i64,
}

/// The rows of a segmented store, by the bytes of the user's key.
pub(crate) struct WindowRows<K, V> {
    pub(crate) rows: Rc<RefCell<Rows<Windowed<K>, V>>>,
    pub(super) segments: Segments,
    /// For a store with duplicates, how many rows have been put.
    sequence: Option<Mark>,
    row_key: Vec<u8>,
}

impl<K: 'static, V: 'static> WindowRows<K, V> {
    /// Opens a store, with a coder for its keys. For a `table`, its changes are queued for forwarding.
    pub(crate) fn open<Kind>(
        store: &Store<K, V, Kind>,
        table: Option<&Olds<V>>,
        stores: &mut StoreSet,
    ) -> Result<(Self, Coder<K>)> {
        let Store { definition, codecs, .. } = store;
        let rows = stores.rows::<Windowed<K>, V>(definition, &codecs.value)?;
        let Layout::Segmented(segments) = rows.borrow().bytes().definition.layout else { return Err(misshapen()) };
        if let Some(olds) = table {
            let key = stores.coder(definition, &RowKey::codec(&codecs.key, segments.size_ms), Part::Key);
            rows.borrow_mut().observe(key, olds);
        }
        let sequence = segments.duplicates.then(|| stores.scope.mark(&format!("{}/count", definition.name)));
        Ok((Self { rows, segments, sequence, row_key: Vec::new() }, stores.coder(definition, &codecs.key, Part::Key)))
    }

    /// Sets or deletes a window's row.
    pub(crate) fn put(
        &mut self,
        key: &[u8],
        window: Window,
        value: Option<V>,
        timestamp: i64,
        headers: &Headers,
    ) -> Result<()> {
        // As in Java, the first duplicate is number 1, and the numbers wrap at 31 bits.
        let sequence = self.sequence.as_ref().map_or(0, |count| {
            count.set(count.get().max(0) + 1);
            count.get() as i32 & i32::MAX
        });
        let key = Key { name: key, suffix: self.segments.suffix(window, sequence) };
        self.rows.borrow_mut().put(key, value, timestamp, headers)
    }

    /// Changes a window's row in place.
    #[inline]
    pub(crate) fn update(
        &mut self,
        key: &[u8],
        window: Window,
        timestamp: i64,
        headers: &Headers,
        update: impl FnOnce(&mut Option<V>),
    ) -> Result<()> {
        let key = Key { name: key, suffix: self.segments.suffix(window, 0) };
        self.rows.borrow_mut().update(key, timestamp, headers, update)
    }

    /// One key's windows that start at these times, or sessions that end at them.
    pub(crate) fn of_key(&self, key: &[u8], times: RangeInclusive<i64>) -> Scan<WindowRow<V>> {
        self.scan(self.key_spans(key, times), |_, window, row, rows| {
            Ok(Some(WindowRow { window, value: rows.decode(row)?, timestamp: row.timestamp }))
        })
    }

    /// As [`WindowRows::of_key`], all at once, which is far quicker.
    #[inline]
    pub(crate) fn all_of_key(&self, key: &[u8], times: RangeInclusive<i64>) -> Result<Vec<WindowRow<V>>> {
        let mut found = Vec::new();
        self.rows.borrow_mut().visit(self.segments, key, times, |suffix, value, timestamp| {
            found.push(WindowRow { window: self.segments.window(suffix), value, timestamp })
        })?;
        Ok(found)
    }

    /// Every key's windows that start at these times, or sessions that end at them, in the order of those times.
    pub(crate) fn by_time(&self, times: RangeInclusive<i64>, coder: &Coder<K>) -> Scan<(K, WindowRow<V>)> {
        let (spans, coder) = (self.rows.borrow().bytes().spans(times, Segments::time_span), coder.clone());
        self.scan(spans, move |key, window, row, rows| {
            Ok(Some((
                coder.decode_stored(key, &Bytes::new())?,
                WindowRow { window, value: rows.decode(row)?, timestamp: row.timestamp },
            )))
        })
    }

    /// The time of the earliest row from `time` on.
    pub(crate) fn first_time(&self, time: i64) -> Result<Option<i64>> {
        let (spans, is_session) =
            (self.rows.borrow().bytes().spans(time..=i64::MAX, Segments::time_span), self.segments.size_ms.is_none());
        self.scan(spans, move |_, window, _, _| Ok(Some(if is_session { window.end } else { window.start })))
            .next()
            .transpose()
    }

    /// A row's key and value as its changelog has them.
    pub(crate) fn bytes_of(
        &self,
        key: &Windowed<K>,
        value: Option<&V>,
        coder: &Coder<K>,
    ) -> Result<[Option<Bytes>; 2]> {
        let mut row = coder.clone().encode_key(&key.key)?.to_vec();
        RowKey::<K>::push_suffix(&mut row, key.window, self.segments.size_ms.map(|_| 0));
        Ok([Some(row.into()), self.rows.borrow_mut().encode(value)?])
    }

    /// The latest time that has expired, if any has.
    #[inline]
    pub(crate) fn expired_until(&self) -> Option<i64> {
        Some(self.rows.borrow().bytes().horizon() - 1).filter(|&time| time >= 0)
    }

    /// Lets the rows before `time` expire, now that they have been emitted.
    pub(crate) fn release_before(&mut self, time: i64) {
        self.rows.borrow_mut().logged().release_before(time);
    }

    #[inline]
    pub(crate) fn forward_changes(&mut self, context: &mut Context<Windowed<K>, Change<V>>) -> Result<()> {
        Rows::forward_changes(&self.rows, context)
    }

    pub(crate) fn flush(&mut self, context: &mut Context<Windowed<K>, Change<V>>) -> Result<()> {
        self.rows.borrow_mut().flush()?;
        self.forward_changes(context)
    }

    /// A user's write: it takes the current record's timestamp, and is dropped if its window has expired.
    pub(super) fn write(&mut self, key: &[u8], window: Window, value: Option<V>) -> Result<()> {
        let (horizon, timestamp) = (self.rows.borrow().bytes().horizon(), self.rows.borrow().current_timestamp());
        if window.start < 0 || if self.segments.size_ms.is_some() { window.start } else { window.end } < horizon {
            return self.rows.borrow().bytes().scope.dropped(DropReason::Late);
        }
        self.put(key, window, value, timestamp, &Headers::new())
    }

    pub(super) fn get(&mut self, key: &[u8], window: Window) -> Result<Option<V>>
    where
        V: Clone,
    {
        let key = Key { name: key, suffix: self.segments.suffix(window, 0) };
        let key = key.bytes(self.segments.shape().suffix, &mut self.row_key);
        Rows::recall(&self.rows, key)?;
        self.rows.borrow().read(key, i64::MAX, |row| row.map(|(value, _)| value.clone()))
    }

    pub(super) fn key_spans(&self, key: &[u8], times: RangeInclusive<i64>) -> Vec<Span> {
        self.rows.borrow().bytes().spans(times, |segment, times| Segments::key_span(segment, key, times))
    }

    /// The rows of a range of keys whose times are among `times` and whose windows are `wanted`.
    pub(super) fn of_keys(
        &self,
        keys: &Span,
        times: RangeInclusive<i64>,
        coder: &Coder<K>,
        wanted: impl Fn(Window) -> bool + 'static,
    ) -> Scan<(Windowed<K>, V)> {
        let times = self.rows.borrow().bytes().horizon().max(*times.start())..=*times.end();
        let spans = self.rows.borrow().bytes().spans(times.clone(), |segment, _| Segments::keys_span(segment, keys));
        let (coder, is_session) = (coder.clone(), self.segments.size_ms.is_none());
        self.scan(spans, move |key, window, row, rows| {
            let is_wanted = times.contains(if is_session { &window.end } else { &window.start }) && wanted(window);
            is_wanted
                .then(|| Ok((Windowed::new(coder.decode_stored(key, &Bytes::new())?, window), rows.decode(row)?)))
                .transpose()
        })
    }

    pub(super) fn scan<T>(
        &self,
        spans: Vec<Span>,
        read: impl Fn(&[u8], Window, &Stored, &Rows<Windowed<K>, V>) -> Result<Option<T>> + 'static,
    ) -> Scan<T> {
        let size_ms = self.segments.size_ms;
        Scan::of_rows(&self.rows, spans, move |place, row, rows| {
            let row_key = Segments::row_at(&place)?;
            let (key, window) = window_of(&row_key, size_ms).ok_or_else(misshapen)?;
            read(key, window, row, rows)
        })
    }
}
