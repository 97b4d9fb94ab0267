//! Decoding framed bytes outside a consumer.

use std::time::Duration;

use bytes::Bytes;
use vltava_host::Host;

use super::error::Cause;
use super::{Client, Error, Pending, Policy, Schemas};
use crate::{AnyFormat, Codec, CodecError, Dynamic, Headers, Input, Part, Registered};

/// Reads bytes in Confluent's framing, in any format. It fetches each schema once.
#[derive(Clone, Debug)]
pub struct Decoder {
    schemas: Schemas,
    host: Host,
    patience: Duration,
}

impl Client {
    /// A decoder that waits up to `patience` for a schema while the registry is down.
    pub fn decoder(&self, patience: Duration) -> Decoder {
        Decoder { schemas: Schemas::remote(self.clone(), Policy::default()), host: self.host.clone(), patience }
    }
}

impl Decoder {
    /// If the registry is at fault and not the bytes, the failure [is](CodecError::downcast_ref) an [`Error`].
    pub async fn decode(&self, framed: &[u8]) -> Result<Dynamic, CodecError> {
        let (buffer, headers) = (Bytes::new(), Headers::new());
        let input = Input::new(&buffer, "", Part::Value, &headers).with_schemas(&self.schemas).with_bytes(framed);
        loop {
            let pending = match Registered(AnyFormat).decode(&input) {
                Ok(value) => return Ok(value),
                Err(error) => error.downcast_ref::<Pending>().cloned().ok_or(error)?,
            };
            if self.host.within(self.patience, pending.clone().wait()).await.is_none() {
                return Err(Error::new(Cause::Passing, pending).into());
            }
        }
    }
}
