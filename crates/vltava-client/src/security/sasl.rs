//! The SASL mechanisms, and the exchange that carries them.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use vltava_wire::ErrorCode;
use vltava_wire::messages::{SaslAuthenticateRequest, SaslHandshakeRequest, SaslMessage};

use super::scram::Scram;
use super::tokens::Tokens;
use super::{Failure, TokenSource, Unusable};
use crate::connection::{Dialer, Outbound};
use crate::error::check;

/// Longer than any real session, and short enough for a clock to add.
const LONGEST_SESSION: Duration = Duration::from_secs(365 * 24 * 3600);

/// How connections are authenticated. Clones are cheap, and share their tokens.
#[derive(Clone)]
pub struct Sasl {
    name: &'static str,
    mechanism: Arc<Mechanism>,
}

enum Mechanism {
    Plain { user: String, password: String },
    Scram(Box<Scram>),
    Bearer { tokens: Tokens, extensions: String },
}

impl Sasl {
    /// `PLAIN`, which sends the password as it is.
    pub fn plain(user: &str, password: &str) -> Self {
        Self::new("PLAIN", Mechanism::Plain { user: user.into(), password: password.into() })
    }

    /// `SCRAM-SHA-256`. The user and the password may be a delegation token's id and HMAC.
    pub fn scram_sha_256(user: &str, password: &str, is_delegation_token: bool) -> Self {
        let scram = Scram::new(Scram::SHA_256, user, password, is_delegation_token);
        Self::new("SCRAM-SHA-256", Mechanism::Scram(scram.into()))
    }

    /// `SCRAM-SHA-512`, with the arguments of [`Sasl::scram_sha_256`].
    pub fn scram_sha_512(user: &str, password: &str, is_delegation_token: bool) -> Self {
        let scram = Scram::new(Scram::SHA_512, user, password, is_delegation_token);
        Self::new("SCRAM-SHA-512", Mechanism::Scram(scram.into()))
    }

    /// `OAUTHBEARER`, with the names and values of the extensions that go with each token (KIP-342).
    pub fn oauth_bearer<'a>(
        source: TokenSource,
        extensions: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Unusable> {
        let written = extensions.into_iter().map(|(name, value)| {
            let is_legal = !matches!(name, "" | "auth")
                && name.bytes().all(|byte| byte.is_ascii_alphabetic())
                && !value.is_empty()
                && value.bytes().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
            is_legal.then(|| format!("{name}={value}\x01"))
        });
        let illegal = "an extension needs a name of letters other than `auth`, and a value of printable ASCII";
        let extensions = written.collect::<Option<_>>().ok_or(Unusable::new(illegal))?;
        Ok(Self::new("OAUTHBEARER", Mechanism::Bearer { tokens: Tokens::new(source), extensions }))
    }

    fn new(name: &'static str, mechanism: Mechanism) -> Self {
        Self { name, mechanism: Arc::new(mechanism) }
    }

    /// Authenticates a connection that has nothing in flight, and says for how long if not for good.
    pub(crate) async fn authenticate(
        &self,
        dialer: &Dialer,
        outbound: &mut Outbound<'_>,
    ) -> Result<Option<Duration>, Failure> {
        let mut exchange = Exchange { name: self.name, outbound, lifetime_ms: 0 };
        match &*self.mechanism {
            Mechanism::Plain { user, password } => {
                exchange.open().await?;
                exchange.step(format!("\0{user}\0{password}"), password).await?;
            }
            Mechanism::Scram(scram) => {
                exchange.open().await?;
                let (first, begun) = scram.begin()?;
                let (last, proved) = begun.prove(&exchange.step(first, "").await?.0)?;
                proved.verify(&exchange.step(last, "").await?.0)?;
            }
            Mechanism::Bearer { tokens, extensions } => {
                let (token, is_new) = tokens.get(&dialer.host, dialer.options.connect_timeout).await?;
                exchange.open().await?;
                match exchange.present(&token, extensions).await {
                    // It may have been revoked, or have expired by the broker's clock. A new one decides.
                    Err(Failure::Lasting(cause)) => {
                        tokens.forget(&token).await;
                        return Err(if is_new { Failure::Lasting(cause) } else { Failure::Passing(cause) });
                    }
                    outcome => outcome?,
                }
            }
        }
        let lifetime = u64::try_from(exchange.lifetime_ms).ok().filter(|&millis| millis > 0);
        Ok(lifetime.map(|millis| Duration::from_millis(millis).min(LONGEST_SESSION)))
    }
}

impl fmt::Debug for Sasl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sasl").field(&self.name).finish_non_exhaustive()
    }
}

struct Exchange<'a, 'line> {
    name: &'static str,
    outbound: &'a mut Outbound<'line>,
    lifetime_ms: i64,
}

impl Exchange<'_, '_> {
    async fn open(&mut self) -> Result<(), Failure> {
        let unwanted =
            || Failure::lasting("the listener has no SASL; use another port, or set security.protocol to match");
        self.outbound.version::<SaslHandshakeRequest>().ok_or_else(unwanted)?;
        let response = self.outbound.ask(SaslHandshakeRequest { mechanism: self.name.into() }).await?;
        match response.error_code {
            ErrorCode::ILLEGAL_SASL_STATE => Err(unwanted()),
            ErrorCode::UNSUPPORTED_SASL_MECHANISM => Err(Failure::Lasting(format!(
                "sasl.mechanism is {}, but the listener offers {}",
                self.name,
                response.mechanisms.join(", ")
            ))),
            code => Ok(check("cannot begin to authenticate", code, None)?),
        }
    }

    /// Sends a message that has `secret` in it, and returns the broker's.
    async fn step(&mut self, message: String, secret: &str) -> Result<SaslMessage, Failure> {
        let response = self.outbound.ask(SaslAuthenticateRequest { message: SaslMessage(message.into()) }).await?;
        self.lifetime_ms = response.session_lifetime_ms;
        match response.error_code {
            ErrorCode::NONE => Ok(response.message),
            code => Err(self.refusal(code, &response.error_message.unwrap_or_default(), secret)),
        }
    }

    /// A broker accepts a token in silence, and refuses one with a message.
    async fn present(&mut self, token: &str, extensions: &str) -> Result<(), Failure> {
        match &*self.step(format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01"), token).await?.0 {
            [] => Ok(()),
            why => Err(self.refusal(ErrorCode::SASL_AUTHENTICATION_FAILED, &String::from_utf8_lossy(why), token)),
        }
    }

    fn refusal(&self, code: ErrorCode, detail: &str, secret: &str) -> Failure {
        // Kafka does not repeat a secret, but a plug-in on the broker might.
        let is_shown = !detail.is_empty() && (secret.is_empty() || !detail.contains(secret));
        let cause = format!("SASL {}: {code}{}", self.name, if is_shown { format!(": {detail}") } else { "".into() });
        if code.is_retriable() { Failure::Passing(cause) } else { Failure::Lasting(cause) }
    }
}
