//! The codec of the standard types.

use bytes::Bytes;

use crate::{Codable, Codec, CodecError, Destination, Input, Text};

/// The codec of the standard types, with the bytes of Java's serializers.
///
/// | Type | Bytes |
/// |---|---|
/// | [`Text`], `String` | UTF-8 |
/// | `Bytes`, `Vec<u8>` | As they are |
/// | Integers, `f32`, `f64` | Big-endian |
/// | `bool` | One byte, 0 or 1 |
/// | `Uuid`, with the `uuid` feature | Its text, with hyphens |
/// | `()` | Written as a null; reading ignores whatever is there |
#[derive(Clone, Copy, Debug, Default)]
pub struct Builtin;

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Codable for $number {
            type Codec = Builtin;
        }

        impl Codec<$number> for Builtin {
            #[inline]
            fn encode(&self, value: &$number, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
                out.extend_from_slice(&value.to_be_bytes());
                Ok(())
            }

            #[inline]
            fn decode(&self, input: &Input<'_>) -> Result<$number, CodecError> {
                exactly(input.bytes(), stringify!($number)).map(<$number>::from_be_bytes)
            }

            fn weight(&self, _: &$number) -> Option<usize> {
                Some(0)
            }

            fn format(&self) -> String {
                stringify!($number).into()
            }
        }
    )*};
}

numbers!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, f32, f64);

macro_rules! byte_strings {
    ($($string:ty, $format:literal: |$input:ident| $decode:expr;)*) => {$(
        impl Codable for $string {
            type Codec = Builtin;
        }

        impl Codec<$string> for Builtin {
            #[inline]
            fn encode(&self, value: &$string, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
                out.extend_from_slice(value.as_ref());
                Ok(())
            }

            #[inline]
            fn decode(&self, $input: &Input<'_>) -> Result<$string, CodecError> {
                Ok($decode)
            }

            #[inline]
            fn as_bytes<'a>(&self, value: &'a $string) -> Option<&'a [u8]> {
                Some(value.as_ref())
            }

            fn format(&self) -> String {
                $format.into()
            }
        }
    )*};
}

byte_strings! {
    Text, "text": |input| Text::decode(input)?;
    String, "text": |input| str::from_utf8(input.bytes())?.into();
    Bytes, "bytes": |input| input.share();
    Vec<u8>, "bytes": |input| input.bytes().into();
}

impl Codable for bool {
    type Codec = Builtin;
}

impl Codec<bool> for Builtin {
    fn encode(&self, value: &bool, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        out.push((*value).into());
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<bool, CodecError> {
        match exactly(input.bytes(), "bool")? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            [byte] => Err(CodecError::new(format_args!("a bool is 0 or 1, not {byte}"))),
        }
    }

    fn format(&self) -> String {
        "bool".into()
    }
}

impl Codable for () {
    type Codec = Builtin;
}

impl Codec<()> for Builtin {
    fn encode(&self, (): &(), _: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        Ok(())
    }

    fn decode(&self, _: &Input<'_>) -> Result<(), CodecError> {
        Ok(())
    }

    fn null(&self) -> Option<()> {
        Some(())
    }

    fn is_null(&self, (): &()) -> bool {
        true
    }

    fn format(&self) -> String {
        "nothing".into()
    }
}

#[cfg(feature = "uuid")]
impl Codable for uuid::Uuid {
    type Codec = Builtin;
}

#[cfg(feature = "uuid")]
impl Codec<uuid::Uuid> for Builtin {
    fn encode(&self, value: &uuid::Uuid, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        out.extend_from_slice(value.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<uuid::Uuid, CodecError> {
        Ok(uuid::Uuid::try_parse_ascii(input.bytes())?)
    }

    fn format(&self) -> String {
        "uuid".into()
    }
}

#[inline]
fn exactly<const N: usize>(bytes: &[u8], name: &str) -> Result<[u8; N], CodecError> {
    bytes
        .try_into()
        .map_err(|_| CodecError::new(format_args!("`{name}` takes {N} bytes, but there are {}", bytes.len())))
}
