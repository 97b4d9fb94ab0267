//! The parts of records, arrays and maps, as serde asks for them.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess};

use super::Decoder;
use crate::avro::cursor::{Cursor, key_at};
use crate::avro::schema::{Field, Id, KEY, Node, Record};
use crate::fault::{Fault, Result, refuse};

pub(super) struct Fields<'c, 'de> {
    cursor: &'c mut Cursor<'de>,
    unread: &'de [Field],
}

impl<'de> Fields<'_, 'de> {
    #[inline(always)]
    pub(super) fn visit<T>(
        cursor: &mut Cursor<'de>,
        record: &'de Record,
        visit: impl FnOnce(&mut Fields<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
        cursor.nested(record.fields.len(), |cursor| {
            let mut fields = Fields { cursor, unread: &record.fields };
            let value = visit(&mut fields);
            match fields.unread.first() {
                Some(field) if value.is_ok() => Err(Fault::new("the type has no place for it").in_field(&field.name)),
                _ => value,
            }
        })
    }
}

impl<'de> MapAccess<'de> for Fields<'_, 'de> {
    type Error = Fault;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.unread.first().map(|field| seed.deserialize(BorrowedStrDeserializer::new(&field.name))).transpose()
    }

    #[inline(always)]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let Some(field) = self.unread.split_off_first() else { refuse!("the record has no more fields") };
        let node = &self.cursor.model[field.node];
        seed.deserialize(Decoder::new(self.cursor, node)).map_err(|fault| fault.in_field(&field.name))
    }
}

impl<'de> SeqAccess<'de> for Fields<'_, 'de> {
    type Error = Fault;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.unread.is_empty() { Ok(None) } else { self.next_value_seed(seed).map(Some) }
    }
}

/// An array's items, or a map's entries.
pub(super) struct Items<'c, 'de> {
    cursor: &'c mut Cursor<'de>,
    node: &'de Node,
    /// Of this block. The next block's count is read as soon as this one is through, so none means the end.
    unread: usize,
    read: usize,
    /// Where the latest key starts.
    key: &'de [u8],
}

impl<'de> Items<'_, 'de> {
    #[inline]
    pub(super) fn visit<T>(
        cursor: &mut Cursor<'de>,
        item: Id,
        visit: impl FnOnce(&mut Items<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
        cursor.nested(0, |cursor| {
            let mut items = Items { node: &cursor.model[item], unread: cursor.block()?, cursor, read: 0, key: &[] };
            let value = visit(&mut items)?;
            if items.unread > 0 {
                refuse!("there are more than the {} items that the type has room for", items.read);
            }
            Ok(value)
        })
    }

    #[inline]
    fn advance(&mut self) -> Result<()> {
        self.read += 1;
        self.unread = if self.unread > 1 { self.unread - 1 } else { self.cursor.block()? };
        Ok(())
    }

    /// The count is only a claim, and memory is reserved by it.
    #[inline]
    fn likely(&self) -> Option<usize> {
        Some(self.unread.min(self.cursor.rest().len()))
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.unread == 0 {
            return Ok(None);
        }
        let item = seed.deserialize(Decoder::new(self.cursor, self.node)).map_err(|fault| fault.in_item(self.read))?;
        self.advance()?;
        Ok(Some(item))
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.likely()
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.key = self.cursor.rest();
        (self.unread > 0).then(|| seed.deserialize(Decoder::new(self.cursor, &KEY))).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let value = seed.deserialize(Decoder::new(self.cursor, self.node));
        let value = value.map_err(|fault| fault.in_entry(key_at(self.key)))?;
        self.advance()?;
        Ok(value)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.likely()
    }
}
