//! Who may ask.

use axum::http::HeaderMap;
use vltava_net::http::{is_addressed_locally, is_bearer};

use crate::failure::{Code, Failure};
use crate::settings::Settings;

pub(crate) enum Guard {
    Bearers(Vec<String>),
    /// Anyone may ask, since the user has said so.
    Anyone,
    /// Anyone on this machine may.
    Locals,
    /// Anyone may, and so is shown nothing that comes from a record.
    Strangers,
}

impl Guard {
    pub(crate) fn new(settings: &Settings, is_private: bool) -> Self {
        match () {
            () if !settings.tokens.is_empty() => Self::Bearers(settings.tokens.clone()),
            () if settings.allows_anonymous => Self::Anyone,
            () if is_private => Self::Locals,
            () => Self::Strangers,
        }
    }

    pub(crate) fn may_show_data(&self) -> bool {
        !matches!(self, Self::Strangers)
    }

    pub(crate) fn admit(&self, headers: &HeaderMap) -> Result<(), Failure> {
        match self {
            Self::Bearers(tokens) if !is_bearer(headers, tokens) => {
                Err(Failure::new(Code::Unauthorized, "this needs a valid bearer token"))
            }
            Self::Locals if !is_addressed_locally(headers) => {
                let message = "without `http.token` or `http.allow.anonymous`, it answers only as localhost";
                Err(Failure::new(Code::Forbidden, message))
            }
            _ => Ok(()),
        }
    }
}
