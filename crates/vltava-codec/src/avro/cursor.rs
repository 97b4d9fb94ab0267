//! Takes Avro's binary encoding apart, within the limits.

use super::limits::{Depth, values_in};
use super::schema::{Kind, Model, Node, Record};
use crate::fault::{Fault, Result, refuse};

/// The unread part of one value's bytes, and the schema that they were written in.
pub(super) struct Cursor<'a> {
    pub(super) model: &'a Model,
    pub(super) depth: Depth,
    rest: &'a [u8],
    /// How many more fields and items there may be.
    allowance: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    fn new(model: &'a Model, bytes: &'a [u8]) -> Self {
        Self { model, depth: Depth::default(), rest: bytes, allowance: values_in(bytes.len()) }
    }

    /// How many of `bytes` the first value takes.
    pub(super) fn measure(model: &'a Model, bytes: &'a [u8]) -> Result<usize> {
        let mut cursor = Self::new(model, bytes);
        cursor.skip(model.root()).map(|()| bytes.len() - cursor.rest.len())
    }

    /// Has `read` take all of `bytes`.
    #[inline]
    pub(super) fn read<T>(model: &'a Model, bytes: &'a [u8], read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut cursor = Self::new(model, bytes);
        let value = read(&mut cursor);
        if !cursor.rest.is_empty() && value.is_ok() {
            refuse!("the value ends after {} of its {} bytes", bytes.len() - cursor.rest.len(), bytes.len());
        }
        value
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline(always)]
    pub(super) fn long(&mut self) -> Result<i64> {
        read_long(&mut self.rest)
    }

    #[inline]
    pub(super) fn int(&mut self) -> Result<i32> {
        let number = self.long()?;
        i32::try_from(number).map_err(move |_| Fault::new(format_args!("{number} is out of range for an `int`")))
    }

    /// An `int` or a `long`, as `node` says.
    #[inline]
    pub(super) fn integer(&mut self, node: &Node) -> Result<i64> {
        if let Kind::Int = node.kind { self.int().map(i64::from) } else { self.long() }
    }

    #[inline]
    pub(super) fn boolean(&mut self) -> Result<bool> {
        match self.array()? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            [byte] => refuse!("a boolean is 0 or 1, not {byte}"),
        }
    }

    #[inline]
    pub(super) fn float(&mut self) -> Result<f32> {
        self.array().map(f32::from_le_bytes)
    }

    #[inline]
    pub(super) fn double(&mut self) -> Result<f64> {
        self.array().map(f64::from_le_bytes)
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(|| cut_short(N, self.rest))?;
        self.rest = rest;
        Ok(*array)
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(|| cut_short(length, self.rest))
    }

    #[inline(always)]
    fn length(&mut self) -> Result<usize> {
        let length = self.long()?;
        usize::try_from(length).map_err(move |_| Fault::new(format_args!("a length cannot be {length}")))
    }

    /// The contents of a `fixed`, a `bytes` or a `string`.
    #[inline]
    pub(super) fn bytes(&mut self, node: &Node) -> Result<&'a [u8]> {
        let length = if let Kind::Fixed(_, size) = node.kind { size } else { self.length()? };
        self.take(length)
    }

    #[inline(always)]
    pub(super) fn text(&mut self) -> Result<&'a str> {
        let length = self.length()?;
        utf8(self.take(length)?)
    }

    /// The one of a union's branches, or of an enum's symbols, whose index comes next.
    #[inline(always)]
    pub(super) fn choice<'c, T>(&mut self, choices: &'c [T], what: &str) -> Result<&'c T> {
        let index = self.long()?;
        let choice = usize::try_from(index).ok().and_then(|index| choices.get(index));
        choice
            .ok_or_else(move || Fault::new(format_args!("there is no {what} {index}, only {} of them", choices.len())))
    }

    /// The branch that comes next if `node` is a union, or else `node`.
    #[inline(always)]
    pub(super) fn branch(&mut self, node: &'a Node) -> Result<&'a Node> {
        match &node.kind {
            Kind::Union(branches) => Ok(&self.model[*self.choice(branches, "branch")?]),
            _ => Ok(node),
        }
    }

    /// How many items the next block of an array or a map has. None end it.
    #[inline]
    pub(super) fn block(&mut self) -> Result<usize> {
        let count = self.long()?;
        if count < 0 {
            self.length()?;
        }
        let count = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
        self.expect(count).map(|()| count)
    }

    /// Runs `read` one level down, in a record of so many `fields` or in something else.
    #[inline(always)]
    pub(super) fn nested<T>(&mut self, fields: usize, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(fields)?;
        self.depth.enter()?;
        let value = read(self);
        self.depth.leave();
        value
    }

    #[inline]
    fn expect(&mut self, values: usize) -> Result<()> {
        let Some(allowance) = self.allowance.checked_sub(values) else {
            refuse!("{values} more fields or items are past the limit for a value of this size");
        };
        self.allowance = allowance;
        Ok(())
    }

    /// Has `read` take each item of an array, or each entry of a map, given its index.
    pub(super) fn items(&mut self, mut read: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        self.nested(0, |cursor| {
            let mut done = 0;
            while let count @ 1.. = cursor.block()? {
                (done..done + count).try_for_each(|index| read(cursor, index))?;
                done += count;
            }
            Ok(())
        })
    }

    /// Passes over a value.
    #[inline]
    pub(super) fn skip(&mut self, node: &'a Node) -> Result<()> {
        let node = self.branch(node)?;
        match &node.kind {
            Kind::Null | Kind::Union(_) => Ok(()),
            Kind::Boolean => self.boolean().map(drop),
            Kind::Int | Kind::Long => self.integer(node).map(drop),
            Kind::Float => self.float().map(drop),
            Kind::Double => self.double().map(drop),
            Kind::Bytes | Kind::String | Kind::Fixed(..) => self.bytes(node).map(drop),
            Kind::Enum(_, symbols) => self.choice(&symbols.list, "symbol").map(drop),
            Kind::Record(_, record) => self.skip_fields(record),
            Kind::Array(item) => {
                self.items(|cursor, index| cursor.skip(&cursor.model[*item]).map_err(|fault| fault.in_item(index)))
            }
            Kind::Map(value) => self.items(|cursor, _| {
                let key = cursor.text()?;
                cursor.skip(&cursor.model[*value]).map_err(|fault| fault.in_entry(key))
            }),
        }
    }

    fn skip_fields(&mut self, record: &Record) -> Result<()> {
        self.nested(record.fields.len(), |cursor| {
            let mut fields = record.fields.iter();
            fields.try_for_each(|field| {
                cursor.skip(&cursor.model[field.node]).map_err(|fault| fault.in_field(&field.name))
            })
        })
    }
}

/// Unlike Kafka's, this refuses the bits past the 64th.
#[inline(always)]
pub(super) fn read_long(input: &mut &[u8]) -> Result<i64> {
    let (zigzag, rest) = match **input {
        [byte @ ..0x80, ref rest @ ..] => (byte.into(), rest),
        _ => read_wide(input).ok_or_else(|| bad_number(input))?,
    };
    *input = rest;
    Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

#[inline]
fn read_wide(input: &[u8]) -> Option<(u64, &[u8])> {
    let mut zigzag = 0;
    for (index, &byte) in input.iter().take(10).enumerate() {
        zigzag |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return (index < 9 || byte <= 1).then(|| (zigzag, &input[index + 1..]));
        }
    }
    None
}

#[cold]
fn bad_number(input: &[u8]) -> Fault {
    Fault::new(if input.len() < 10 { "the data ends too soon" } else { "a number has more than 64 bits" })
}

#[cold]
fn cut_short(length: usize, rest: &[u8]) -> Fault {
    Fault::new(format_args!("the data ends too soon, with {} of {length} bytes", rest.len()))
}

#[inline]
pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| Fault::new(format_args!("the text is not UTF-8: {error}")))
}

/// The key that `bytes` start with, which has been read or written once already.
pub(super) fn key_at(mut bytes: &[u8]) -> &str {
    let length = read_long(&mut bytes).map_or(0, |length| length as usize);
    bytes.get(..length).and_then(|key| str::from_utf8(key).ok()).unwrap_or_default()
}
