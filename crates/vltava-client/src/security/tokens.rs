//! Bearer tokens: where they come from, and when a new one is due.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use vltava_host::{Host, Task};

use super::{Failure, TokenEndpoint, Unusable};

/// How long a connection waits for a new token while the old one would still do.
const REFRESH_WAIT: Duration = Duration::from_secs(1);

/// However long a token lasts, a new one is fetched each day.
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// A token, and for how long it may be used again.
pub(super) type Issued = (String, Duration);

/// Where `OAUTHBEARER` gets its tokens. Clones are cheap.
#[derive(Clone)]
pub struct TokenSource(Arc<Source>);

enum Source {
    Callback(Box<dyn Fn() -> io::Result<Issued> + Send + Sync>),
    Endpoint(TokenEndpoint),
    File(PathBuf),
    Unsecured { claims: Map<String, Value>, lifetime_seconds: i64 },
}

impl TokenSource {
    /// Tokens from a function, each with the time for which it is valid. It runs on a thread of its own, and may block.
    ///
    /// After an error it is called again, unless the error's kind is [`io::ErrorKind::PermissionDenied`].
    pub fn callback(issue: impl Fn() -> io::Result<(String, Duration)> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Source::Callback(Box::new(issue))))
    }

    /// Tokens from an OAuth 2 server.
    pub fn endpoint(endpoint: TokenEndpoint) -> Self {
        Self(Arc::new(Source::Endpoint(endpoint)))
    }

    /// The token in a file that something else keeps fresh. It is read for each authentication.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Source::File(path.into())))
    }

    /// Unsigned tokens for development, made from the `unsecuredLogin…` options of Java's login module.
    pub fn unsecured(options: &BTreeMap<String, String>) -> Result<Self, Unusable> {
        let (mut claims, mut lifetime_seconds) = (Map::new(), 3600);
        for (option, value) in options {
            let Some(setting) = option.strip_prefix("unsecuredLogin") else { continue };
            let no_number = || Unusable(format!("{option} must be a number"));
            let (name, claim) = match setting.split_once('_').unwrap_or((setting, "")) {
                ("StringClaim", name) => (name, value.as_str().into()),
                ("NumberClaim", name) => (name, Value::Number(value.parse().map_err(|_| no_number())?)),
                // The first character is the one that separates the items.
                ("ListClaim", name) => {
                    (name, value.chars().take(1).flat_map(|mark| value.split(mark).skip(1)).collect())
                }
                ("LifetimeSeconds", "") => {
                    lifetime_seconds = value.parse::<i32>().map_err(|_| no_number())?.into();
                    continue;
                }
                _ => continue,
            };
            claims.insert(name.into(), claim);
        }
        let principal = options.get("unsecuredLoginPrincipalClaimName").map_or("sub", String::as_str);
        if !claims.contains_key(principal) {
            return Err(Unusable(format!("unsecuredLoginStringClaim_{principal} must name the principal")));
        }
        Ok(Self(Arc::new(Source::Unsecured { claims, lifetime_seconds })))
    }

    /// May block.
    async fn issue(&self, host: &Host, limit: Duration) -> Result<Issued, Failure> {
        let (token, lifetime) = match &*self.0 {
            Source::Callback(issue) => issue().map_err(|cause| match cause.kind() {
                io::ErrorKind::PermissionDenied => Failure::lasting(cause),
                _ => Failure::retriable(cause),
            })?,
            Source::Endpoint(endpoint) => endpoint.request(host, limit).await?,
            // The host's disk opens files for writing, and this one is often read-only. It may be missing or empty for
            // a moment, while it is replaced.
            Source::File(path) => match std::fs::read(path) {
                Ok(bytes) if bytes.trim_ascii().is_empty() => return Err(Failure::retriable("it is empty")),
                Ok(bytes) => (String::from_utf8_lossy(&bytes).into(), Duration::ZERO),
                Err(cause) => return Err(Failure::retriable(cause)),
            },
            Source::Unsecured { claims, lifetime_seconds } => {
                let (mut claims, now) = (claims.clone(), host.unix_millis() / 1000);
                claims.extend([("iat".into(), now.into()), ("exp".into(), (now + lifetime_seconds).into())]);
                let [header, claims] = [r#"{"alg":"none"}"#.into(), Value::Object(claims).to_string()]
                    .map(|json: String| BASE64_URL_SAFE_NO_PAD.encode(json));
                (format!("{header}.{claims}."), Duration::ZERO)
            }
        };
        match token.trim() {
            token if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Ok((token.into(), lifetime.min(LONGEST_LIFETIME)))
            }
            _ => Err(Failure::lasting("the token is empty, or has spaces or characters that are not ASCII")),
        }
    }
}

/// Reads as the subject of a message.
impl fmt::Debug for TokenSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Source::Callback(_) => f.write_str("the token callback"),
            Source::Endpoint(endpoint) => endpoint.fmt(f),
            Source::File(path) => write!(f, "the token file {}", path.display()),
            Source::Unsecured { .. } => f.write_str("the unsecured login"),
        }
    }
}

/// The token that a client's connections share. It is replaced when one of them needs it and most of its life is over.
pub(super) struct Tokens {
    source: TokenSource,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Token>,
    /// It outlives a connection that gives up waiting, so that there is never more than one.
    fetch: Option<Task<Result<Token, Failure>>>,
}

#[derive(Clone)]
struct Token {
    text: String,
    refresh_at: Instant,
    expires_at: Instant,
}

impl Tokens {
    pub(super) fn new(source: TokenSource) -> Self {
        Self { source, state: Mutex::default() }
    }

    /// A token, and whether it was issued just now.
    pub(super) async fn get(&self, host: &Host, limit: Duration) -> Result<(String, bool), Failure> {
        let asked_at = host.now();
        let state = &mut *self.state.lock().await;
        if let Some(abandoned) = state.fetch.take_if(|fetch| fetch.is_finished())
            && let Some(Ok(late)) = abandoned.await
        {
            state.current = Some(late);
        }
        let current = state.current.clone();
        if let Some(token) = current.as_ref().filter(|token| host.now() < token.refresh_at) {
            return Ok((token.text.clone(), false));
        }
        let usable = current.filter(|token| host.now() + REFRESH_WAIT < token.expires_at);
        let wait = if usable.is_some() { REFRESH_WAIT } else { limit };
        let outcome = host.before(asked_at + wait, self.fetch(state, host, limit)).await;
        match (outcome.unwrap_or_else(|| Err(Failure::Passing(format!("no answer within {wait:?}")))), usable) {
            (Ok(token), _) => Ok((state.current.insert(token).text.clone(), true)),
            (Err(Failure::Passing(cause) | Failure::Lasting(cause)), Some(token)) => {
                tracing::warn!("no token from {:?}: {cause}; using the last one while it is valid", self.source);
                Ok((token.text, false))
            }
            (Err(failure), _) => Err(failure.of(format_args!("no token from {:?}", self.source))),
        }
    }

    /// Makes sure that a token that a broker has refused is not used again.
    pub(super) async fn forget(&self, refused: &str) {
        self.state.lock().await.current.take_if(|token| token.text == refused);
    }

    async fn fetch(&self, state: &mut State, host: &Host, limit: Duration) -> Result<Token, Failure> {
        let (source, thread_host) = (self.source.clone(), host.clone());
        let issue = move || async move {
            let asked_at = thread_host.now();
            let (text, lifetime) = source.issue(&thread_host, limit).await?;
            // Before any session that ends with the token is renewed, so that the renewal gets a new one.
            Ok(Token { text, refresh_at: asked_at + lifetime / 10 * 7, expires_at: asked_at + lifetime })
        };
        let fetch = match &mut state.fetch {
            Some(running) => running,
            none => none.insert(host.spawn_thread("vltava-token", issue).map_err(Failure::retriable)?),
        };
        let outcome = fetch.await;
        state.fetch = None;
        outcome.unwrap_or_else(|| Err(Failure::lasting("it panicked")))
    }
}
