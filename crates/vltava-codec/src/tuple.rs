//! Tuples, for compound keys and for values on their way through a repartition.

use bytes::Buf;

use crate::{Codable, Codec, CodecError, Destination, Input};

/// The codec of a tuple of [`Codable`] types: each field as a 32-bit length and its bytes, with -1 for a null.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tuple<Codecs>(Codecs);

macro_rules! tuples {
    ($(($($field:ident $index:tt),*))*) => {$(
        impl<$($field: Codable),*> Codable for ($($field,)*) {
            type Codec = Tuple<($($field::Codec,)*)>;
        }

        impl<$($field: Codable),*> Codec<($($field,)*)> for Tuple<($($field::Codec,)*)> {
            fn encode(&self, value: &($($field,)*), out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
                $(write_field($index, &self.0.$index, &value.$index, out, to)?;)*
                Ok(())
            }

            fn decode(&self, input: &Input<'_>) -> Result<($($field,)*), CodecError> {
                let mut rest = input.bytes();
                let tuple = ($(self.0.$index.read(next_field(&mut rest)?, input)?,)*);
                if rest.is_empty() { Ok(tuple) } else { Err(CodecError::new("the tuple has more fields than its type")) }
            }

            fn format(&self) -> String {
                format!("({})", [$(Codec::<$field>::format(&self.0.$index)),*].join(","))
            }

            fn key_format(&self) -> String {
                format!("({})", [$(Codec::<$field>::key_format(&self.0.$index)),*].join(","))
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
}

fn write_field<T>(
    index: u32,
    codec: &impl Codec<T>,
    value: &T,
    out: &mut Vec<u8>,
    to: &mut Destination<'_>,
) -> Result<(), CodecError> {
    out.extend((-1i32).to_be_bytes());
    if !codec.is_null(value) {
        let (start, outer) = (out.len(), to.field);
        to.field = outer.wrapping_mul(10).wrapping_add(index + 1);
        let outcome = codec.encode(value, out, to);
        to.field = outer;
        outcome?;
        let length = i32::try_from(out.len() - start)?;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Result<Option<&'a [u8]>, CodecError> {
    let field = match rest.try_get_i32() {
        Ok(-1) => return Ok(None),
        length => length.ok().and_then(|length| rest.split_off(..usize::try_from(length).ok()?)),
    };
    field.map(Some).ok_or_else(|| CodecError::new("the tuple ends too early"))
}
