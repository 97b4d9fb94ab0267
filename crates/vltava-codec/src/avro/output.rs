//! Puts Avro's binary encoding together.

use std::fmt::Display;
use std::ops::Range;

use uuid::Uuid;
use vltava_wire::varint;

use super::logical::Logical;
use super::schema::{Kind, Node};
use crate::fault::{Fault, Result, refuse};

/// A length, a count or an index.
#[inline(always)]
pub(super) fn size(size: usize, out: &mut Vec<u8>) {
    varint::write(out, size as i64);
}

#[inline(always)]
pub(super) fn with_length(bytes: &[u8], out: &mut Vec<u8>) {
    size(bytes.len(), out);
    out.extend_from_slice(bytes);
}

pub(super) fn integer(node: &Node, number: i128, out: &mut Vec<u8>) -> Result<()> {
    match (&node.kind, node.logical) {
        (Kind::Int, _) if i32::try_from(number).is_ok() => varint::write(out, number as i64),
        (Kind::Long, _) if i64::try_from(number).is_ok() => varint::write(out, number as i64),
        (Kind::Int | Kind::Long, _) => refuse!("{number} is out of range for `{node}`"),
        (Kind::Float | Kind::Double, _) => real(node, number as f64, out)?,
        (_, Some(Logical::Decimal(_) | Logical::Key)) => text(node, &number.to_string(), out)?,
        _ => return Err(misfit("an integer", node)),
    }
    Ok(())
}

pub(super) fn real<F: Into<f64> + Display + Copy>(node: &Node, number: F, out: &mut Vec<u8>) -> Result<()> {
    let wide: f64 = number.into();
    match (&node.kind, node.logical) {
        (Kind::Double, _) => out.extend(wide.to_le_bytes()),
        (Kind::Float, _) if (wide as f32).is_finite() == wide.is_finite() => out.extend((wide as f32).to_le_bytes()),
        (Kind::Float, _) => refuse!("{wide:e} is out of range for `{node}`"),
        (_, Some(Logical::Decimal(_))) => text(node, &number.to_string(), out)?,
        _ => return Err(misfit("a floating-point number", node)),
    }
    Ok(())
}

/// A string, a symbol, or the text form of a logical type.
pub(super) fn text(node: &Node, text: &str, out: &mut Vec<u8>) -> Result<()> {
    let uuid = || Uuid::try_parse(text).map_err(|_| Fault::new(format_args!("`{text}` is not a UUID")));
    match (&node.kind, node.logical) {
        (Kind::String, Some(Logical::Uuid)) if text.len() == 36 => uuid().map(|_| with_length(text.as_bytes(), out)),
        (_, Some(Logical::Uuid)) => bytes(node, uuid()?.as_bytes(), out),
        (_, Some(Logical::Time(time))) => integer(node, time.number(text)?.into(), out),
        (Kind::Fixed(_, size), Some(Logical::Decimal(decimal))) => bytes(node, &decimal.bytes(text, Some(*size))?, out),
        (_, Some(Logical::Decimal(decimal))) => bytes(node, &decimal.bytes(text, None)?, out),
        (Kind::Enum(_, symbols), _) => match symbols.positions.get(text) {
            Some(&position) => {
                size(position, out);
                Ok(())
            }
            None => refuse!("`{text}` is not a symbol of `{node}`"),
        },
        (Kind::String | Kind::Bytes | Kind::Fixed(..), None | Some(Logical::Key)) => bytes(node, text.as_bytes(), out),
        _ => Err(misfit("a string", node)),
    }
}

pub(super) fn bytes(node: &Node, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    match (&node.kind, node.logical, Uuid::from_slice(bytes)) {
        (Kind::Bytes, ..) => with_length(bytes, out),
        (Kind::Fixed(_, size), ..) if *size == bytes.len() => out.extend_from_slice(bytes),
        (Kind::String, Some(Logical::Uuid), Ok(uuid)) => {
            with_length(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes(), out);
        }
        (Kind::String, None | Some(Logical::Key), _) => with_length(super::cursor::utf8(bytes)?.as_bytes(), out),
        _ => return Err(misfit(format_args!("{} bytes", bytes.len()), node)),
    }
    Ok(())
}

#[cold]
pub(super) fn misfit(what: impl Display, node: &Node) -> Fault {
    Fault::new(format_args!("{what} cannot be written as `{node}`"))
}

/// The count before an array's or a map's only block, which may not be known until its end.
pub(super) struct Count {
    header: Range<usize>,
    expected: usize,
    pub(super) actual: usize,
}

impl Count {
    #[inline]
    pub(super) fn open(expected: usize, out: &mut Vec<u8>) -> Self {
        let start = out.len();
        size(expected, out);
        Self { header: start..out.len(), expected, actual: 0 }
    }

    #[inline]
    pub(super) fn close(self, out: &mut Vec<u8>) {
        if self.actual != self.expected {
            let mut header = Vec::new();
            size(self.actual, &mut header);
            out.splice(self.header, header);
        }
        if self.actual > 0 {
            out.push(0);
        }
    }
}

/// Puts a record's fields in the schema's order. Those that come in that order are left where they are written.
#[derive(Default)]
pub(super) struct Order {
    /// How many fields are in their places.
    placed: usize,
    /// The positions and bytes of those since the first that was not.
    strays: Vec<(usize, Range<usize>)>,
}

impl Order {
    /// The position of the field that is likely to come next.
    #[inline]
    pub(super) fn expected(&self) -> usize {
        self.strays.last().map_or(self.placed, |(position, _)| position + 1)
    }

    #[inline]
    pub(super) fn note(&mut self, position: usize, bytes: Range<usize>) {
        if position == self.placed && self.strays.is_empty() {
            self.placed += 1;
        } else {
            self.strays.push((position, bytes));
        }
    }

    /// Ends a record of so many `fields`. `absent` writes each that did not come.
    #[inline]
    pub(super) fn finish(
        self,
        fields: usize,
        out: &mut Vec<u8>,
        absent: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        if self.placed == fields && self.strays.is_empty() { Ok(()) } else { self.arrange(fields, out, absent) }
    }

    fn arrange(
        mut self,
        fields: usize,
        out: &mut Vec<u8>,
        mut absent: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let disorder = self.strays.first().map_or(out.len(), |(_, bytes)| bytes.start)..out.len();
        self.strays.sort_unstable_by_key(|(position, _)| *position);
        let positions = self.strays.iter().map(|(position, _)| *position);
        if positions.clone().any(|position| position < self.placed) || !positions.is_sorted_by(|a, b| a < b) {
            refuse!("a field is written twice");
        }
        let mut strays = self.strays.into_iter().peekable();
        for position in self.placed..fields {
            match strays.next_if(|(stray, _)| *stray == position) {
                Some((_, bytes)) => out.extend_from_within(bytes),
                None => absent(position, out)?,
            }
        }
        out.drain(disorder);
        Ok(())
    }
}
