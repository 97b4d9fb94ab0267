//! A list or a map for each key, with a row for each element, so that a change writes only that element.
//!
//! ```text
//! the key's length, the key, a sequence number or a field    -> the element
//! ```

use std::sync::Arc;

use bytes::{BufMut, Bytes};
use vltava_codec::Codable;

use super::layout::prefix_span;
use super::{KeyValueStore, Scan, Store, StoreSet, kind, misshapen};
use crate::Result;
use crate::coder::{Codecs, Coder};
use crate::task::Mark;

impl<K: 'static, V: 'static> Store<K, V> {
    /// For a processor: a list of values for each key. A [time to live](Store::ttl) counts for each value by itself.
    pub fn lists(self) -> Store<K, V, kind::Lists> {
        self.of_elements(|key| format!("list({key})"))
    }

    /// For a processor: a map from fields `F` to values for each key. A [time to live](Store::ttl) counts for each
    /// field by itself.
    pub fn maps<F: Codable>(self) -> Store<K, V, kind::Maps<F>> {
        let field = Codecs::<F, ()>::of_types().key.key_format();
        self.of_elements(|key| format!("map({key},{field})"))
    }

    fn of_elements<Kind>(self, format: impl FnOnce(&str) -> String) -> Store<K, V, Kind> {
        self.with(|store| (store.contents.key, store.contents.recode_key) = (format(&store.contents.key), None)).cast()
    }
}

/// What lists and maps have in common.
struct Elements<K, V> {
    rows: KeyValueStore<Bytes, V>,
    key: Coder<K>,
}

impl<K: 'static, V: 'static> Elements<K, V> {
    fn open<Kind>(store: &Store<K, V, Kind>, stores: &mut StoreSet) -> Result<Self> {
        let Store { definition, codecs, .. } = store;
        let places = Arc::new(<Bytes as Codable>::Codec::default());
        Ok(Self {
            rows: KeyValueStore::open(&store.with_types(Codecs { key: places, value: codecs.value.clone() }), stores)?,
            key: stores.coders(definition, codecs).key,
        })
    }

    fn place(&mut self, key: &K, rest: &[u8]) -> Result<Bytes> {
        let key = self.key.encode_key(key)?;
        let mut place = Vec::with_capacity(4 + key.len() + rest.len());
        place.put_u32(key.len() as u32);
        place.put_slice(key);
        place.put_slice(rest);
        Ok(place.into())
    }

    /// A key's elements, each with its place.
    fn of_key(&mut self, key: &K) -> Result<Scan<(Bytes, V)>> {
        let prefix = self.place(key, &[])?;
        Ok(self.rows.prefix(prefix))
    }

    fn clear(&mut self, key: &K) -> Result<()> {
        self.of_key(key)?.try_for_each(|row| self.rows.delete(&row?.0))
    }
}

/// One task's part of a store of [lists](Store::lists). A key that has no list has an empty one.
pub struct ListStore<K, V> {
    elements: Elements<K, V>,
    /// The last sequence number that any key's element was given, so that a push needs no read.
    sequence: Mark,
}

impl<K: 'static, V: 'static> ListStore<K, V> {
    /// Adds a value to the end of a key's list. As in any store, `None` is not kept.
    pub fn push(&mut self, key: &K, value: V) -> Result<()> {
        self.sequence.set(self.sequence.get().saturating_add(1));
        let place = self.elements.place(key, &self.sequence.get().to_be_bytes())?;
        self.elements.rows.put(&place, value)
    }

    /// A key's values, from the first that was pushed.
    pub fn iter(&mut self, key: &K) -> Result<Scan<V>> {
        let span = prefix_span(&self.elements.place(key, &[])?);
        Ok(self.elements.rows.scan_with(span, |_, value| Ok(value)))
    }

    /// Removes and gives the first value of a key's list.
    pub fn pop_front(&mut self, key: &K) -> Result<Option<V>> {
        let first = self.elements.of_key(key)?.next();
        self.remove(first)
    }

    /// Removes and gives the last value of a key's list.
    pub fn pop_back(&mut self, key: &K) -> Result<Option<V>> {
        let last = self.elements.of_key(key)?.next_back();
        self.remove(last)
    }

    /// Empties a key's list.
    pub fn clear(&mut self, key: &K) -> Result<()> {
        self.elements.clear(key)
    }

    pub(super) fn open(store: &Store<K, V, kind::Lists>, stores: &mut StoreSet) -> Result<Self> {
        let elements = Elements::open(store, stores)?;
        let sequence = stores.scope.mark(&format!("{}/count", store.definition.name));
        // Offsets that have been reset have no marks, and numbers that were given again would replace elements.
        if sequence.get() < 0 {
            let number = |place: Bytes, _: &_, _: &_| Ok(place.last_chunk().copied().map(i64::from_be_bytes));
            for number in Scan::of_rows(&elements.rows.rows, vec![prefix_span(&[])], number) {
                sequence.set(sequence.get().max(number?));
            }
        }
        Ok(Self { elements, sequence })
    }

    fn remove(&mut self, row: Option<Result<(Bytes, V)>>) -> Result<Option<V>> {
        row.transpose()?.map(|(place, value)| self.elements.rows.delete(&place).map(|()| value)).transpose()
    }
}

/// One task's part of a store of [maps](Store::maps). A key that has no map has an empty one.
pub struct MapStore<K, F, V> {
    elements: Elements<K, V>,
    field: Coder<F>,
}

impl<K: 'static, F: Codable, V: 'static> MapStore<K, F, V> {
    /// The value of a field in a key's map.
    pub fn get(&mut self, key: &K, field: &F) -> Result<Option<V>>
    where
        V: Clone,
    {
        let place = self.place(key, field)?;
        self.elements.rows.get(&place)
    }

    /// Sets the value of a field.
    pub fn put(&mut self, key: &K, field: &F, value: V) -> Result<()> {
        let place = self.place(key, field)?;
        self.elements.rows.put(&place, value)
    }

    /// Removes a field, if it is there.
    pub fn delete(&mut self, key: &K, field: &F) -> Result<()> {
        let place = self.place(key, field)?;
        self.elements.rows.delete(&place)
    }

    /// Changes, adds or removes the value of a field in place.
    pub fn update<T>(&mut self, key: &K, field: &F, update: impl FnOnce(&mut Option<V>) -> T) -> Result<T> {
        let place = self.place(key, field)?;
        self.elements.rows.update(&place, update)
    }

    /// A key's fields and their values, in the order of the fields' bytes.
    pub fn iter(&mut self, key: &K) -> Result<Scan<(F, V)>> {
        let (prefix, coder) = (self.elements.place(key, &[])?, self.field.clone());
        Ok(self.elements.rows.scan_with(prefix_span(&prefix), move |place, value| {
            Ok((coder.decode_stored(place.get(prefix.len()..).ok_or_else(misshapen)?, &place)?, value))
        }))
    }

    /// Empties a key's map.
    pub fn clear(&mut self, key: &K) -> Result<()> {
        self.elements.clear(key)
    }

    pub(super) fn open(store: &Store<K, V, kind::Maps<F>>, stores: &mut StoreSet) -> Result<Self> {
        let shared = &stores.scope.shared;
        let fields = format!("{}-field", store.definition.changelog().resolve(&shared.settings.application_id));
        let field = Codecs::<F, ()>::of_types().bind(&fields.into(), &shared.schemas).key;
        Ok(Self { elements: Elements::open(store, stores)?, field })
    }

    fn place(&mut self, key: &K, field: &F) -> Result<Bytes> {
        self.elements.place(key, self.field.encode_key(field)?)
    }
}
