//! The type of a value, in terms that every schema language and every table shares.

/// What a schema's values are, as plain JSON shows them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
#[non_exhaustive]
pub enum Shape {
    /// Always null.
    Null,
    /// True or false.
    Boolean,
    /// An integer of 32 bits.
    Int,
    /// An integer of 64 bits.
    Long,
    /// An integer of 64 bits with no sign.
    UnsignedLong,
    /// A floating-point number of 32 bits.
    Float,
    /// A floating-point number of 64 bits.
    Double,
    /// An exact number, in a string.
    Decimal {
        /// How many digits it may have.
        precision: usize,
        /// How many of them come after the point.
        scale: usize,
    },
    /// A string, which may stand for a symbol or a UUID.
    Text,
    /// Bytes, in Base64.
    Bytes,
    /// Days since 1970.
    Date,
    /// A time of day, in units of so many digits after the second's point.
    Time(u32),
    /// An instant, in units of so many digits after the second's point.
    Timestamp(u32),
    /// A date and a time in no zone, in units of so many digits after the second's point.
    LocalTimestamp(u32),
    /// An array.
    List(Box<Shape>),
    /// An object with any keys.
    Map(Box<Shape>),
    /// An object with these fields.
    Record(Vec<(String, Shape)>),
    /// That, or else null or absent.
    Optional(Box<Shape>),
    /// Anything: one of several types, a type that contains itself, or what lies past 32 levels or 10,000 types.
    Any,
}

impl Shape {
    /// The same, but it may also be null or absent.
    #[must_use]
    pub fn optional(self) -> Self {
        if self.is_optional() { self } else { Self::Optional(self.into()) }
    }

    /// Whether it may be null or absent.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Null | Self::Optional(_) | Self::Any)
    }

    /// The one of `branches` that is not null, if there is only one.
    pub fn union(branches: impl IntoIterator<Item = Self>) -> Self {
        let (nulls, mut others): (Vec<_>, Vec<_>) = branches.into_iter().partition(|branch| *branch == Self::Null);
        match others.pop() {
            None => Self::Null,
            Some(_) if !others.is_empty() => Self::Any,
            Some(only) if nulls.is_empty() => only,
            Some(only) => only.optional(),
        }
    }
}

/// Turns a graph of types into a tree, which would otherwise be endless or exponential.
#[cfg(any(feature = "avro", feature = "json-schema", feature = "protobuf"))]
#[derive(Default)]
pub(crate) struct Unfolding {
    /// The addresses of the types that enclose the present one.
    path: Vec<usize>,
    count: usize,
}

#[cfg(any(feature = "avro", feature = "json-schema", feature = "protobuf"))]
impl Unfolding {
    const DEPTH: usize = 32;
    const TYPES: usize = 10_000;

    pub(crate) fn enter<T>(&mut self, node: &T, shape: impl FnOnce(&mut Self) -> Shape) -> Shape {
        let address = std::ptr::from_ref(node).addr();
        self.count += 1;
        if self.count > Self::TYPES || self.path.len() == Self::DEPTH || self.path.contains(&address) {
            return Shape::Any;
        }
        self.path.push(address);
        let shape = shape(self);
        self.path.pop();
        shape
    }
}
