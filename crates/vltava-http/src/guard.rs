//! Who may ask.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use crate::failure::{Code, Failure};
use crate::routes::Site;
use crate::settings::{Settings, is_loopback};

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

    fn admit(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        match self {
            Self::Bearers(tokens) => {
                let given = header(AUTHORIZATION).and_then(|value| value.split_once(' '));
                let given =
                    given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |it| it.1.trim());
                let is_known = tokens.iter().any(|token| token.as_bytes().ct_eq(given.as_bytes()).into());
                is_known
                    .then_some(())
                    .ok_or_else(|| Failure::new(Code::Unauthorized, "this needs a valid bearer token"))
            }
            // A web page can point a name of its own at 127.0.0.1, and then read what a browser gets from there.
            Self::Locals
                if header(HOST).is_some_and(|host| !host.parse().is_ok_and(|it: Authority| is_loopback(it.host()))) =>
            {
                let message = "without `http.token` or `http.allow.anonymous`, it answers only as localhost";
                Err(Failure::new(Code::Forbidden, message))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) async fn check(State(site): State<Arc<Site>>, request: Request, next: Next) -> Result<Response, Failure> {
    site.guard.admit(request.headers())?;
    Ok(next.run(request).await)
}
