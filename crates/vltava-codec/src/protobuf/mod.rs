//! Protocol Buffers, for prost types and for schemas that are known only at run time.

/// Returns an error with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::CodecError::new(format_args!($($message)*)).into())
    };
}

mod builtin;
mod check;
mod compare;
mod file;
mod indexes;
mod json;
mod link;
mod options;
mod print;
mod source;
#[cfg(test)]
mod tests;
mod typed;
mod wire;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;

use self::file::File;
use crate::schema::{Language, Transcoder};
use crate::{Codec, CodecError, Destination, Input, Schema};

/// Protocol Buffers, for any [`prost::Message`]. By itself it writes the bare message, and needs no schema.
///
/// As a key, a type must keep its maps in a `BTreeMap`, since a `HashMap` writes its entries in no fixed order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Protobuf;

impl<T: Message + Default> Codec<T> for Protobuf {
    #[inline]
    fn encode(&self, value: &T, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        append(value, out);
        Ok(())
    }

    #[inline]
    fn decode(&self, input: &Input<'_>) -> Result<T, CodecError> {
        Ok(T::decode(input.bytes())?)
    }

    fn format(&self) -> String {
        "protobuf".into()
    }
}

/// `Message::encode` would first measure the whole message to see that it fits, as it always does in a `Vec`.
#[inline]
fn append(message: &impl Message, out: &mut Vec<u8>) {
    message.encode_raw(out);
}

impl Language for Protobuf {
    fn normalize(&self, schema: &Schema) -> Result<String, CodecError> {
        let file = File::with_options(schema)?;
        let text = print::source(&file)?;
        // A descriptor can say things that source cannot.
        let printed = File::with_options(
            &schema
                .references()
                .fold(Schema::protobuf(&text), |printed, (name, to)| printed.with_reference(name, to.clone())),
        )?;
        if file.outline() != printed.outline() {
            refuse!("the order of its messages cannot be written as source");
        }
        Ok(text)
    }

    fn obstacles(&self, reader: &Schema, written: &Schema) -> Result<Vec<String>, CodecError> {
        Ok(compare::versions(&File::new(reader)?, &File::new(written)?))
    }

    fn split<'a>(&self, framed: &'a [u8]) -> Result<(&'a [u8], &'a [u8]), CodecError> {
        indexes::split(framed)
    }

    fn transcoder(&self, schema: &Schema, selector: Option<&[u8]>) -> Result<Box<dyn Transcoder>, CodecError> {
        let file = File::new(schema)?;
        let message = match (selector, schema.message()) {
            (None, Some(name)) => file.named(name)?,
            (selector, _) => file.at(selector.unwrap_or(indexes::FIRST))?,
        };
        Ok(Box::new(json::Plan::new(&message)))
    }
}

impl Schema {
    /// A Protobuf schema as a `FileDescriptorProto` in Base64, which a registry calls the format `serialized`.
    #[doc(hidden)]
    pub fn to_descriptor_base64(&self) -> Result<String, CodecError> {
        Ok(BASE64_STANDARD.encode(File::with_options(self)?.declared()?.encode_to_vec()))
    }
}
