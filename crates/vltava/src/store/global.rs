//! Global stores: a whole topic's worth of rows in every instance, written by one thread and read by all.
//!
//! One byte store holds the rows of all partitions, and beside them how far each partition has been read:
//!
//! ```text
//! 0, partition    -> the next offset
//! 1, key          -> the value
//! ```

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::RangeBounds;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use bytes::Buf;
use vltava_state::Position;

use super::layout::{Span, borrow, misshapen, prefix_span};
use super::scan::read_page;
use super::{Scan, Store, StoreSet};
use crate::coder::RecordCoder;
use crate::{Headers, Result};

const OFFSETS: u8 = 0;
const ROWS: u8 = 1;

/// A row's place, and its new value or `None` to delete it.
pub(crate) type Write = (Vec<u8>, Option<Vec<u8>>);

/// An instance's copy of a global store.
#[derive(Clone)]
pub(crate) struct Replica(Arc<RwLock<vltava_state::Store>>);

impl Replica {
    pub(crate) fn new(bytes: vltava_state::Store) -> Self {
        Self(Arc::new(RwLock::new(bytes)))
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, vltava_state::Store> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, vltava_state::Store> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where the rows of these keys lie.
    pub(crate) fn span((lower, upper): Span) -> Span {
        let lower = if let Unbounded = lower { Excluded(vec![OFFSETS, 0xff]) } else { lower.map(|key| place(&key)) };
        (lower, upper.map(|key| place(&key)))
    }

    pub(crate) fn key_at(place: &bytes::Bytes) -> bytes::Bytes {
        place.slice(place.len().min(1)..)
    }

    /// The next offset of each partition that has been read from.
    pub(crate) fn offsets(&self) -> Result<BTreeMap<i32, i64>> {
        let parse = |(mut place, mut offset): (bytes::Bytes, bytes::Bytes)| {
            place.try_get_u8().ok()?;
            place.try_get_i32().ok().zip(offset.try_get_i64().ok())
        };
        self.read().range(borrow(&prefix_span(&[OFFSETS]))).map(|entry| parse(entry?).ok_or_else(misshapen)).collect()
    }

    /// Applies the writes that one partition's records up to `offset` have caused, all at once.
    pub(crate) fn commit(
        &self,
        writes: impl Iterator<Item = Write>,
        partition: i32,
        offset: i64,
        position: Position,
    ) -> Result<()> {
        let mut store = self.write();
        for (place, value) in writes {
            store.put(&place, value.as_deref())?;
        }
        store.put(&[&[OFFSETS][..], &partition.to_be_bytes()].concat(), Some(&offset.to_be_bytes()))?;
        store.commit(position);
        Ok(())
    }
}

/// A [`GlobalTable`](crate::GlobalTable) as a [`Processor`](crate::Processor) holds it: for reading only.
pub struct GlobalStore<K, V> {
    replica: Replica,
    coder: RecordCoder<K, V>,
    place: Vec<u8>,
}

impl<K: 'static, V: 'static> GlobalStore<K, V> {
    /// The value of `key`.
    pub fn get(&mut self, key: &K) -> Result<Option<V>> {
        let Some(key) = self.coder.key.encode_internal(key, &mut Headers::new())? else { return Ok(None) };
        self.place.truncate(1);
        self.place.extend_from_slice(key);
        let value = self.replica.read().get(&self.place)?;
        value.map(|value| self.coder.value.decode_stored(&value, &value)).transpose()
    }

    /// Every key and value, by the keys' bytes.
    pub fn all(&mut self) -> Scan<(K, V)> {
        self.prefix([])
    }

    /// The keys within `keys`, and their values.
    pub fn range(&mut self, keys: impl RangeBounds<K>) -> Result<Scan<(K, V)>> {
        let keys = self.coder.key.encode_range(&keys)?;
        Ok(self.scan(Replica::span(keys)))
    }

    /// The keys whose bytes begin with `prefix`, and their values.
    pub fn prefix(&mut self, prefix: impl AsRef<[u8]>) -> Scan<(K, V)> {
        self.scan(prefix_span(&place(prefix.as_ref())))
    }

    pub(crate) fn key_bytes(&mut self, key: &K) -> Result<Option<bytes::Bytes>> {
        self.coder.key.encode_owned(key)
    }

    pub(crate) fn new(replica: Replica, coder: RecordCoder<K, V>) -> Self {
        Self { replica, coder, place: vec![ROWS] }
    }

    pub(crate) fn open(store: &Store<K, V>, stores: &StoreSet) -> Result<Self> {
        let replica = stores.scope.shared.replica(&store.definition.name)?.clone();
        Ok(Self::new(replica, stores.coders(&store.definition, &store.codecs)))
    }

    fn scan(&self, span: Span) -> Scan<(K, V)> {
        let (replica, keys, values) = (self.replica.clone(), self.coder.key.clone(), self.coder.value.clone());
        Scan::new(
            vec![span],
            move |span, limit, backwards| read_page(&replica.read(), span, limit, backwards),
            move |(place, value)| {
                let key = keys.decode_stored(place.get(1..).unwrap_or_default(), &place)?;
                Ok(Some((key, values.decode_stored(&value, &value)?)))
            },
        )
    }
}

/// What [`Builder::global_store`](crate::Builder::global_store) fills its store through.
///
/// It cannot read, since instances take a topic's partitions in different orders and must still end up alike.
pub struct GlobalWriter<K, V> {
    coder: RecordCoder<K, V>,
    pub(crate) writes: Vec<Write>,
}

impl<K: 'static, V: 'static> GlobalWriter<K, V> {
    /// Sets the value of `key`.
    pub fn put(&mut self, key: &K, value: &V) -> Result<()> {
        let value = self.coder.value.encode_internal(value, &mut Headers::new())?.map(Vec::from);
        self.writes.push((place(self.coder.key.encode_key(key)?), value));
        Ok(())
    }

    /// Removes `key`, if it is there.
    pub fn delete(&mut self, key: &K) -> Result<()> {
        self.writes.push((place(self.coder.key.encode_key(key)?), None));
        Ok(())
    }

    pub(crate) fn new(coder: RecordCoder<K, V>) -> Self {
        Self { coder, writes: Vec::new() }
    }
}

fn place(key: &[u8]) -> Vec<u8> {
    [&[ROWS], key].concat()
}
