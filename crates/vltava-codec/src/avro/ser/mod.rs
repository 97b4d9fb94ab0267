//! From a serde type to Avro's bytes, led by the schema.

mod compound;
mod variant;

use std::fmt::Display;

use serde::{Serialize, Serializer};
use vltava_wire::varint;

use self::compound::{Entries, Fields, Items};
use super::limits::{Depth, Effort, values_in};
use super::logical::Logical;
use super::output::{self, misfit};
use super::schema::{Kind, Model, Node};
use crate::fault::{Fault, Result, refuse};

#[inline]
pub(super) fn write<T: Serialize>(model: &Model, value: &T, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    let mut sink = Sink { model, out, depth: Depth::default(), values: 0, effort: Effort::default() };
    sink.write(model.root(), value)?;
    if sink.values > values_in(sink.out.len() - start) {
        refuse!("{} fields and items are past the limit for a value of this size", sink.values);
    }
    Ok(())
}

/// Where one value's bytes go. It keeps to the reader's limits, so that what is written can be read.
struct Sink<'m> {
    model: &'m Model,
    out: &'m mut Vec<u8>,
    depth: Depth,
    values: usize,
    effort: Effort,
}

impl<'m> Sink<'m> {
    #[inline(always)]
    fn write<T: Serialize + ?Sized>(&mut self, node: &'m Node, value: &T) -> Result<()> {
        match value.serialize(Encoder { sink: self, node, in_option: false }) {
            Err(fault) if fault.is_undecided() => self.try_branches(node, value),
            outcome => outcome,
        }
    }

    /// Writes a struct or a map in the first branch that takes it.
    #[cold]
    fn try_branches<T: Serialize + ?Sized>(&mut self, union: &'m Node, value: &T) -> Result<()> {
        let (start, depth, values) = (self.out.len(), self.depth, self.values);
        let mut failure = None;
        for (position, branch) in self.model.branches(union).enumerate().filter(|(_, branch)| has_keys(branch)) {
            output::size(position, self.out);
            let Err(fault) = self.write(branch, value) else { return Ok(()) };
            self.effort.spend(16)?;
            self.out.truncate(start);
            (self.depth, self.values) = (depth, values);
            failure = Some(fault.or_deeper(failure));
        }
        Err(failure.unwrap_or_else(|| misfit("the value", union)))
    }
}

fn has_keys(node: &Node) -> bool {
    matches!(node.kind, Kind::Record(..) | Kind::Map(_))
}

/// Writes one value as the type `node`.
struct Encoder<'s, 'm> {
    sink: &'s mut Sink<'m>,
    node: &'m Node,
    in_option: bool,
}

/// How well a branch suits a value: lower is better, and `None` is not at all.
macro_rules! preferring {
    ($($pattern:pat $(if $guard:expr)? => $rank:expr),* $(,)?) => {
        |branch: &Node| match (&branch.kind, branch.logical) {
            $($pattern $(if $guard)? => Some($rank),)*
            _ => None,
        }
    };
}
use preferring;

impl<'s, 'm> Encoder<'s, 'm> {
    /// Goes on to the branch that suits `what` best, if this is a union.
    #[inline(always)]
    fn choose(self, what: &str, rank: impl Fn(&Node) -> Option<u8>) -> Result<Self> {
        let Kind::Union(_) = self.node.kind else { return Ok(self) };
        let branches = self.sink.model.branches(self.node).enumerate();
        match branches
            .filter_map(|(position, branch)| Some((rank(branch)?, position, branch)))
            .min_by_key(|best| best.0)
        {
            Some((_, position, branch)) => Ok(self.enter(position, branch)),
            None => Err(self.misfit(what)),
        }
    }

    #[inline(always)]
    fn enter(self, position: usize, branch: &'m Node) -> Self {
        output::size(position, self.sink.out);
        Self { sink: self.sink, node: branch, in_option: false }
    }

    /// Like [`Self::choose`] for a struct or a map, whose keys are not known yet.
    #[inline(always)]
    fn choose_keyed(self, what: &str, name: &str) -> Result<Self> {
        let Kind::Union(_) = self.node.kind else { return Ok(self) };
        let mut keyed = self.sink.model.branches(self.node).enumerate().filter(|(_, branch)| has_keys(branch));
        let named = keyed.clone().find(|(_, branch)| branch.answers_to(name));
        match (named, keyed.next(), keyed.next()) {
            (Some((position, branch)), ..) | (None, Some((position, branch)), None) => Ok(self.enter(position, branch)),
            (None, Some(_), Some(_)) => Err(Fault::undecided()),
            (None, None, _) => Err(self.misfit(what)),
        }
    }

    #[cold]
    fn misfit(&self, what: &str) -> Fault {
        Fault::new(format_args!("{what} cannot be written as {}", self.sink.model.describe(self.node)))
    }

    /// `wide` says whether the Rust type has values that an `int` does not.
    #[inline(always)]
    fn integer(self, number: i128, wide: bool) -> Result<()> {
        let this = self.choose(
            "an integer",
            preferring! {
                (Kind::Int, _) => 2 * u8::from(wide),
                (Kind::Long, _) => 1,
                (Kind::Double, _) | (_, Some(Logical::Decimal(_))) => 3,
                (Kind::Float, _) => 4,
            },
        )?;
        match (&this.node.kind, i32::try_from(number), i64::try_from(number)) {
            (Kind::Int, Ok(_), Ok(number)) | (Kind::Long, _, Ok(number)) => varint::write(this.sink.out, number),
            _ => output::integer(this.node, number, this.sink.out)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn real(self, number: impl Into<f64> + Display + Copy, wide: bool) -> Result<()> {
        let this = self.choose(
            "a floating-point number",
            preferring! {
                (Kind::Float, _) => 2 * u8::from(wide),
                (Kind::Double, _) => 1,
                (_, Some(Logical::Decimal(_))) => 3,
            },
        )?;
        output::real(this.node, number, this.sink.out)
    }
}

macro_rules! integers {
    ($($method:ident($integer:ty, $wide:literal))*) => {$(
        #[inline]
        fn $method(self, number: $integer) -> Result<()> {
            self.integer(number.into(), $wide)
        }
    )*};
}

impl<'s, 'm> Serializer for Encoder<'s, 'm> {
    type Ok = ();
    type Error = Fault;
    type SerializeSeq = Items<'s, 'm>;
    type SerializeTuple = Items<'s, 'm>;
    type SerializeTupleStruct = Items<'s, 'm>;
    type SerializeTupleVariant = Items<'s, 'm>;
    type SerializeMap = Entries<'s, 'm>;
    type SerializeStruct = Fields<'s, 'm>;
    type SerializeStructVariant = Fields<'s, 'm>;

    integers! {
        serialize_i8(i8, false) serialize_i16(i16, false) serialize_i32(i32, false) serialize_i64(i64, true)
        serialize_u8(u8, false) serialize_u16(u16, false) serialize_u32(u32, true) serialize_u64(u64, true)
        serialize_i128(i128, true)
    }

    fn serialize_u128(self, number: u128) -> Result<()> {
        self.integer(number.try_into().map_err(|_| Fault::new(format_args!("{number} is out of range")))?, true)
    }

    #[inline]
    fn serialize_f32(self, number: f32) -> Result<()> {
        self.real(number, false)
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> Result<()> {
        self.real(number, true)
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<()> {
        let this = self.choose("a boolean", preferring!((Kind::Boolean, _) => 0))?;
        let Kind::Boolean = this.node.kind else { return Err(this.misfit("a boolean")) };
        this.sink.out.push(value.into());
        Ok(())
    }

    fn serialize_char(self, character: char) -> Result<()> {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        let this = self.choose(
            "a string",
            preferring! {
                (Kind::String, _) => 0,
                (Kind::Enum(_, symbols), _) if symbols.positions.contains_key(text) => 1,
                (_, Some(_)) => 2,
                (Kind::Bytes, _) => 3,
                (Kind::Fixed(_, size), _) if *size == text.len() => 4,
            },
        )?;
        match (&this.node.kind, this.node.logical) {
            (Kind::String, None | Some(Logical::Key)) => output::with_length(text.as_bytes(), this.sink.out),
            _ => output::text(this.node, text, this.sink.out)?,
        }
        Ok(())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        let this = self.choose(
            "bytes",
            preferring! {
                (Kind::Bytes, _) => 0,
                (Kind::Fixed(_, size), _) if *size == bytes.len() => 1,
                (Kind::String, _) => 2,
            },
        )?;
        output::bytes(this.node, bytes, this.sink.out)
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        let this = self.choose("null", preferring!((Kind::Null, _) => 0))?;
        if this.node.is_null() { Ok(()) } else { Err(this.misfit("null")) }
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(Self { in_option: true, ..self })
    }

    fn serialize_unit(self) -> Result<()> {
        self.serialize_unit_struct("")
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result<()> {
        let this = self.choose(
            "null",
            preferring! {
                (Kind::Record(own, _), _) if own.short() == name => 0,
                (Kind::Null, _) => 1,
                (Kind::Record(_, record), _) if record.fields.is_empty() => 2,
            },
        )?;
        if this.node.is_null() { Ok(()) } else { Fields::open(this, "null")?.close() }
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_seq(self, length: Option<usize>) -> Result<Items<'s, 'm>> {
        Items::sequence(self, length)
    }

    fn serialize_tuple(self, length: usize) -> Result<Items<'s, 'm>> {
        Items::tuple(self, "", length)
    }

    fn serialize_tuple_struct(self, name: &'static str, length: usize) -> Result<Items<'s, 'm>> {
        Items::tuple(self, name, length)
    }

    #[inline]
    fn serialize_map(self, length: Option<usize>) -> Result<Entries<'s, 'm>> {
        // A struct that has a flattened field comes as a map without a length.
        Entries::open(self.choose_keyed("a map", if length.is_some() { "map" } else { "" })?, length)
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Fields<'s, 'm>> {
        Fields::open(self.choose_keyed("a struct", name)?, "a struct")
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, index: u32, variant: &'static str) -> Result<()> {
        self.unit_variant(index as usize, variant)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, index: u32, variant: &'static str, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        let Self { sink, node, .. } = self.variant(index as usize, variant)?;
        sink.depth.enter()?;
        sink.write(node, value)?;
        sink.depth.leave();
        Ok(())
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Items<'s, 'm>> {
        Items::tuple(self.variant(index as usize, variant)?, variant, length)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Fields<'s, 'm>> {
        Fields::open(self.variant(index as usize, variant)?, "a struct")
    }
}
