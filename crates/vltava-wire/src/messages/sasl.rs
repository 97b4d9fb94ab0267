//! Authentication: agreeing on a SASL mechanism, and carrying its messages.

use std::fmt;

use bytes::Bytes;

use crate::{ErrorCode, Field, Reader, Result, Writer};

request!(17 "SaslHandshake": SaslHandshakeRequest -> SaslHandshakeResponse, versions 1..=1, flexible i16::MAX);
request!(36 "SaslAuthenticate": SaslAuthenticateRequest -> SaslAuthenticateResponse, versions 1..=2, flexible 2);

structures! {
    SaslHandshakeRequest {
        mechanism: String,
    }
    SaslHandshakeResponse {
        error_code: ErrorCode,
        mechanisms: Vec<String>,
    }

    SaslAuthenticateRequest {
        message: SaslMessage,
    }
    SaslAuthenticateResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        message: SaslMessage,
        session_lifetime_ms: i64,
    }
}

/// One step of a mechanism. It may hold a password, so `Debug` leaves it out.
#[derive(Clone, Default, PartialEq)]
pub struct SaslMessage(pub Bytes);

impl fmt::Debug for SaslMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SaslMessage").finish_non_exhaustive()
    }
}

impl Field for SaslMessage {
    fn read(reader: &mut Reader) -> Result<Self> {
        Field::read(reader).map(Self)
    }

    fn write(&self, writer: &mut Writer) {
        self.0.write(writer);
    }
}
