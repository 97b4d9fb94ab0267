//! The types that messages are made of.
//!
//! Each has two encodings. *Flexible* versions of a message write lengths as varints and end every structure with
//! tagged fields, which are optional by definition: we skip all but the one that says which
//! features a cluster has.

use std::fmt;

use bytes::{Buf, Bytes};

use crate::{Error, ErrorCode, Result, varint};

/// The memory that one decoded message may take, apart from the byte strings that it shares with its frame.
const DECODED_LIMIT: usize = 256 << 20;

/// Byte strings from this size up are referred to, not copied, when a message is written.
const COPY_LIMIT: usize = 8 << 10;

const TRUNCATED: Error = Error::Malformed("the message ends too early");

/// A value that can be part of a message.
pub trait Field: Sized {
    /// Reads a value off the front of `reader`.
    fn read(reader: &mut Reader) -> Result<Self>;

    /// Appends the value to `writer`.
    fn write(&self, writer: &mut Writer);
}

/// The unread rest of a message.
#[derive(Debug)]
pub struct Reader {
    bytes: Bytes,
    version: i16,
    flexible: bool,
    allowance: usize,
}

impl Reader {
    /// Reads `bytes` as the given version of a message.
    pub fn new(bytes: Bytes, version: i16, flexible: bool) -> Self {
        Self { bytes, version, flexible, allowance: DECODED_LIMIT }
    }

    /// The version being read.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// What is left.
    pub fn into_rest(self) -> Bytes {
        self.bytes
    }

    /// Skips the tagged fields that end a structure.
    pub fn end_structure(&mut self) -> Result<()> {
        self.end_structure_with(|_, _| Ok(()))
    }

    /// Shows each of the tagged fields that end a structure to `read`.
    pub(crate) fn end_structure_with(&mut self, mut read: impl FnMut(usize, &mut Self) -> Result<()>) -> Result<()> {
        if self.flexible {
            for _ in 0..self.varint()? {
                let (tag, size) = (self.varint()?, self.varint()?);
                read(tag, &mut Self { bytes: self.take(size)?, ..*self })?;
            }
        }
        Ok(())
    }

    fn varint(&mut self) -> Result<usize> {
        let mut rest = &*self.bytes;
        let value = varint::read_unsigned(&mut rest).and_then(|value| usize::try_from(value).ok()).ok_or(TRUNCATED)?;
        self.bytes.advance(self.bytes.len() - rest.len());
        Ok(value)
    }

    /// Reads a length, or `None` for a null. Every element takes a byte at least, so it cannot exceed what is left.
    fn length<Width: Field + Into<i32>>(&mut self) -> Result<Option<usize>> {
        let length = match self.flexible {
            true => self.varint()?.checked_sub(1),
            false => usize::try_from(Width::read(self)?.into()).ok(),
        };
        if length.is_some_and(|length| length > self.bytes.len()) { Err(TRUNCATED) } else { Ok(length) }
    }

    fn take(&mut self, length: usize) -> Result<Bytes> {
        if length > self.bytes.len() { Err(TRUNCATED) } else { Ok(self.bytes.split_to(length)) }
    }

    fn allocate(&mut self, size: usize) -> Result<()> {
        let refusal = Error::TooLarge { what: "a decoded message's size in bytes", limit: DECODED_LIMIT };
        self.allowance = self.allowance.checked_sub(size).ok_or(refusal)?;
        Ok(())
    }
}

/// A tag, and what writes its field.
type TaggedField<'a> = (usize, &'a dyn Fn(&mut Writer));

/// A message being written.
#[derive(Debug)]
pub struct Writer {
    finished: Vec<Bytes>,
    current: Vec<u8>,
    version: i16,
    flexible: bool,
    refusal: Option<Error>,
}

impl Writer {
    /// Starts the given version of a message.
    pub fn new(version: i16, flexible: bool) -> Self {
        Self { finished: Vec::new(), current: Vec::new(), version, flexible, refusal: None }
    }

    /// The version being written.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// Ends a structure, with no tagged fields.
    pub fn end_structure(&mut self) {
        if self.flexible {
            self.current.push(0);
        }
    }

    /// Ends a structure with tagged fields, in ascending order of tag, if its version has room for them.
    pub(crate) fn end_structure_with(&mut self, fields: &[TaggedField<'_>]) {
        if !self.flexible {
            return;
        }
        varint::write_unsigned(&mut self.current, fields.len() as u64);
        for (tag, write) in fields {
            let mut field = Self::new(self.version, true);
            write(&mut field);
            let bytes = field.finish().unwrap_or_default().join();
            varint::write_unsigned(&mut self.current, *tag as u64);
            varint::write_unsigned(&mut self.current, bytes.len() as u64);
            self.share(&bytes);
        }
    }

    /// The message, or an error if one of its lengths did not fit its field.
    pub fn finish(mut self) -> Result<Pieces> {
        self.finished.push(self.current.into());
        self.refusal.map_or(Ok(Pieces(self.finished)), Err)
    }

    fn length<Width: Field + TryFrom<usize> + From<i8>>(&mut self, length: Option<usize>) {
        match length.map(Width::try_from) {
            Some(Err(_)) => {
                let limit = (1 << (8 * size_of::<Width>() - 1)) - 1;
                self.refusal = Some(Error::TooLarge { what: "the length of a name or a field", limit });
            }
            _ if self.flexible => varint::write_unsigned(&mut self.current, length.map_or(0, |n| n as u64 + 1)),
            Some(Ok(length)) => length.write(self),
            None => Width::from(-1).write(self),
        }
    }

    fn share(&mut self, bytes: &Bytes) {
        if bytes.len() < COPY_LIMIT {
            self.current.extend_from_slice(bytes);
        } else {
            self.finished.extend([std::mem::take(&mut self.current).into(), bytes.clone()]);
        }
    }
}

/// A byte string held in pieces, so that record batches reach the socket without being copied together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pieces(pub Vec<Bytes>);

impl Pieces {
    /// The total length.
    pub fn size(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }

    /// The bytes in one piece. Those that were read from a message are in one already.
    pub fn join(&self) -> Bytes {
        match self.0.as_slice() {
            [only] => only.clone(),
            pieces => pieces.concat().into(),
        }
    }
}

impl From<Bytes> for Pieces {
    fn from(bytes: Bytes) -> Self {
        Self(vec![bytes])
    }
}

/// A topic's id. Zero means that it is unknown.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(pub u128);

impl Uuid {
    /// The id that stands for none.
    pub const ZERO: Self = Self(0);
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

macro_rules! integer_fields {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn read(reader: &mut Reader) -> Result<Self> {
                let value = Self::from_be_bytes(*reader.bytes.first_chunk().ok_or(TRUNCATED)?);
                reader.bytes.advance(size_of::<Self>());
                Ok(value)
            }

            fn write(&self, writer: &mut Writer) {
                writer.current.extend(self.to_be_bytes());
            }
        }
    )*};
}

integer_fields!(i8, i16, i32, i64, u128);

macro_rules! newtype_fields {
    ($($newtype:ty),*) => {$(
        impl Field for $newtype {
            fn read(reader: &mut Reader) -> Result<Self> {
                Field::read(reader).map(Self)
            }

            fn write(&self, writer: &mut Writer) {
                self.0.write(writer);
            }
        }
    )*};
}

newtype_fields!(ErrorCode, Uuid);

impl Field for bool {
    fn read(reader: &mut Reader) -> Result<Self> {
        Ok(i8::read(reader)? != 0)
    }

    fn write(&self, writer: &mut Writer) {
        i8::from(*self).write(writer);
    }
}

/// A type that is written as a length and contents. It is a field, and so is an `Option` of it.
trait Sequence: Default {
    type Width: Field + Into<i32> + TryFrom<usize> + From<i8>;

    fn length(&self) -> usize;
    fn read_contents(reader: &mut Reader, length: usize) -> Result<Self>;
    fn write_contents(&self, writer: &mut Writer);
}

macro_rules! sequence_fields {
    ($($sequence:ty $(where $element:ident)?),*) => {$(
        impl$(<$element: Field>)? Field for Option<$sequence> {
            fn read(reader: &mut Reader) -> Result<Self> {
                let length = reader.length::<<$sequence as Sequence>::Width>()?;
                length.map(|length| Sequence::read_contents(reader, length)).transpose()
            }

            fn write(&self, writer: &mut Writer) {
                match self {
                    Some(sequence) => sequence.write(writer),
                    None => writer.length::<<$sequence as Sequence>::Width>(None),
                }
            }
        }

        impl$(<$element: Field>)? Field for $sequence {
            fn read(reader: &mut Reader) -> Result<Self> {
                Option::read(reader).map(Option::unwrap_or_default)
            }

            fn write(&self, writer: &mut Writer) {
                writer.length::<<Self as Sequence>::Width>(Some(self.length()));
                self.write_contents(writer);
            }
        }
    )*};
}

sequence_fields!(String, Bytes, Pieces, Vec<T> where T);

impl Sequence for String {
    type Width = i16;

    fn length(&self) -> usize {
        self.len()
    }

    fn read_contents(reader: &mut Reader, length: usize) -> Result<Self> {
        reader.allocate(length)?;
        Self::from_utf8(reader.take(length)?.into()).map_err(|_| Error::Malformed("a string is not UTF-8"))
    }

    fn write_contents(&self, writer: &mut Writer) {
        writer.current.extend_from_slice(self.as_bytes());
    }
}

impl Sequence for Bytes {
    type Width = i32;

    fn length(&self) -> usize {
        self.len()
    }

    fn read_contents(reader: &mut Reader, length: usize) -> Result<Self> {
        reader.take(length)
    }

    fn write_contents(&self, writer: &mut Writer) {
        writer.share(self);
    }
}

impl Sequence for Pieces {
    type Width = i32;

    fn length(&self) -> usize {
        self.size()
    }

    fn read_contents(reader: &mut Reader, length: usize) -> Result<Self> {
        reader.take(length).map(Self::from)
    }

    fn write_contents(&self, writer: &mut Writer) {
        self.0.iter().for_each(|piece| writer.share(piece));
    }
}

impl<T: Field> Sequence for Vec<T> {
    type Width = i32;

    fn length(&self) -> usize {
        self.len()
    }

    fn read_contents(reader: &mut Reader, length: usize) -> Result<Self> {
        reader.allocate(length.saturating_mul(size_of::<T>()))?;
        (0..length).map(|_| T::read(reader)).collect()
    }

    fn write_contents(&self, writer: &mut Writer) {
        self.iter().for_each(|element| element.write(writer));
    }
}
