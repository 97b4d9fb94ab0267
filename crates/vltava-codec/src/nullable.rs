//! `Option`, the only way to have a null.

use crate::{Codable, Codec, CodecError, Destination, Input};

/// Makes a codec of `T` into one of `Option<T>`, where `None` is a null. The inner codec never sees it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nullable<C>(pub C);

impl<T: Codable> Codable for Option<T> {
    type Codec = Nullable<T::Codec>;
}

impl<T, C: Codec<T>> Codec<Option<T>> for Nullable<C> {
    #[inline]
    fn encode(&self, value: &Option<T>, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        value.as_ref().map_or(Ok(()), |value| self.0.encode(value, out, to))
    }

    #[inline]
    fn decode(&self, input: &Input<'_>) -> Result<Option<T>, CodecError> {
        self.0.decode(input).map(Some)
    }

    fn null(&self) -> Option<Option<T>> {
        Some(None)
    }

    #[inline]
    fn is_null(&self, value: &Option<T>) -> bool {
        // `Some(())` is empty and not null, or a table without values could not tell its rows from its deletions.
        value.as_ref().is_none_or(|value| size_of::<T>() != 0 && self.0.is_null(value))
    }

    #[inline]
    fn as_bytes<'a>(&self, value: &'a Option<T>) -> Option<&'a [u8]> {
        self.0.as_bytes(value.as_ref()?)
    }

    fn placed_by<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        self.0.placed_by(bytes)
    }

    fn weight(&self, value: &Option<T>) -> Option<usize> {
        value.as_ref().map_or(Some(0), |value| self.0.weight(value))
    }

    fn format(&self) -> String {
        self.0.format()
    }

    fn key_format(&self) -> String {
        self.0.key_format()
    }
}
