//! The background half of a connection: its life from dialling to the failure that ends it.
//!
//! A broker that is spoken to in the wrong `security.protocol` mostly just hangs up, as one that is restarting does.
//! The first must be reported and the second outlasted, so a second connection finds out which it was.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedReceiver;
use vltava_host::Socket;
use vltava_wire::ErrorCode;
use vltava_wire::messages::{FetchRequest, MetadataRequest, Request, SaslHandshakeRequest};

use super::pipe::{self, Outbound};
use super::{Dialer, Job};
use crate::security::{Failure, Sasl};
use crate::{Error, Result};

/// A broker refuses to authenticate a connection again sooner than this.
const SHORTEST_SESSION: Duration = Duration::from_secs(1);

pub(super) struct Line {
    pub(super) dialer: Dialer,
    pub(super) address: Arc<str>,
}

/// An authentication that the broker will honour only for a time (KIP-368).
#[derive(Clone, Copy)]
struct Session {
    began: Instant,
    renew_at: Instant,
}

impl Line {
    pub(super) async fn serve(&self, jobs: &mut UnboundedReceiver<Job>) -> Result<Infallible> {
        let (mut inbound, mut outbound) = pipe::split(self, self.dial().await?);
        let Err(error) = inbound.during(self.converse(&mut outbound, jobs)).await;
        let progress = inbound.progress();
        // A listener that wants SASL answers the greeting, and hangs up at the request after it.
        let may_want_sasl = progress.is_cut && progress.answers == 1 && self.dialer.options.sasl.is_none();
        if may_want_sasl
            && outbound.version::<SaslHandshakeRequest>().is_some()
            && let Ok(Some(mechanisms)) = self.wanted_mechanisms().await
        {
            let protocol = if self.dialer.options.tls.is_some() { "SASL_SSL" } else { "SASL_PLAINTEXT" };
            let problem = format!("the listener wants SASL ({mechanisms}); set security.protocol to {protocol}");
            return Err(self.failed(Failure::lasting(problem)));
        }
        Err(error)
    }

    async fn dial(&self) -> Result<Socket> {
        let socket = self.connect().await?;
        let Some(tls) = &self.dialer.options.tls else { return Ok(socket) };
        let (host, limit) = (&self.dialer.host, self.dialer.options.connect_timeout);
        match host.within(limit, tls.connect(host, &self.address, socket)).await.ok_or_else(|| self.silent(limit))? {
            Ok(socket) => Ok(socket),
            Err(Failure::Passing(_)) if self.greet_in_plaintext().await.is_ok() => Err(self.failed(Failure::lasting(
                "the listener does not speak TLS; use another port, or set security.protocol to match",
            ))),
            Err(failure) => Err(self.failed(failure)),
        }
    }

    async fn connect(&self) -> Result<Socket> {
        let (host, limit) = (&self.dialer.host, self.dialer.options.connect_timeout);
        let socket = host.within(limit, host.connect(&self.address)).await.ok_or_else(|| self.silent(limit))?;
        socket.map_err(|cause| self.unreachable(cause))
    }

    async fn converse(&self, outbound: &mut Outbound<'_>, jobs: &mut UnboundedReceiver<Job>) -> Result<Infallible> {
        let (host, options) = (&self.dialer.host, &self.dialer.options);
        outbound.greet().await?;
        // Topic ids, and fetches that notice a truncated log, as Kafka 2.8 has them.
        self.require::<MetadataRequest>(outbound, 10)?;
        self.require::<FetchRequest>(outbound, 12)?;
        let mut session = match &options.sasl {
            Some(sasl) => self.authenticate(sasl, outbound).await?,
            None => None,
        };
        let mut held_until = host.now();
        loop {
            let job = jobs.recv().await.ok_or(Error::Closed)?;
            if let (Some(sasl), Some(current)) = (&options.sasl, session) {
                // The broker closes a connection whose session has ended by the time that it gets to a request.
                if held_until >= current.renew_at {
                    outbound.drain().await;
                }
                outbound.obey_throttle().await;
                if host.now() >= current.renew_at {
                    session = self.renew(current, sasl, outbound).await?;
                }
                held_until = held_until.max(host.now() + job.terms.held_for);
            }
            outbound.send(job, options.request_timeout).await?;
        }
    }

    fn require<R: Request>(&self, outbound: &Outbound<'_>, version: i16) -> Result<()> {
        let too_old = || Error::UnsupportedVersion { address: self.address.clone(), request: R::NAME };
        outbound.version::<R>().filter(|&offered| offered >= version).map(drop).ok_or_else(too_old)
    }

    async fn authenticate(&self, sasl: &Sasl, outbound: &mut Outbound<'_>) -> Result<Option<Session>> {
        let host = &self.dialer.host;
        let lifetime = sasl.authenticate(&self.dialer, outbound).await.map_err(|failure| self.failed(failure))?;
        // Spread out, so that connections that were opened together do not all pause together.
        let percent = 75 + (host.random() % 11) as u32;
        Ok(lifetime.map(|lifetime| Session { began: host.now(), renew_at: host.now() + lifetime / 100 * percent }))
    }

    async fn renew(&self, session: Session, sasl: &Sasl, outbound: &mut Outbound<'_>) -> Result<Option<Session>> {
        outbound.drain().await;
        self.dialer.host.sleep_until(session.began + SHORTEST_SESSION).await;
        // Some refusals, such as of a token for another principal, are for this connection only. The next one will
        // show whether the credentials are at fault.
        self.authenticate(sasl, outbound).await.map_err(|error| match error {
            Error::Insecure { cause, .. } => self.unreachable(format_args!("cannot authenticate again: {cause}")),
            error => error,
        })
    }

    /// Sends nothing but our name and version, and is never used for more.
    async fn greet_in_plaintext(&self) -> Result<()> {
        let (mut inbound, mut outbound) = pipe::split(self, self.connect().await?);
        inbound.during(outbound.greet()).await
    }

    /// The mechanisms that the listener offers, if it wants SASL. It lists them when it is asked for one that it lacks.
    async fn wanted_mechanisms(&self) -> Result<Option<String>> {
        let (mut inbound, mut outbound) = pipe::split(self, self.dial().await?);
        let asking = async {
            outbound.greet().await?;
            outbound.ask(SaslHandshakeRequest::default()).await
        };
        let response = inbound.during(asking).await?;
        Ok((response.error_code == ErrorCode::UNSUPPORTED_SASL_MECHANISM).then(|| response.mechanisms.join(", ")))
    }

    pub(super) fn failed(&self, failure: Failure) -> Error {
        match failure {
            Failure::Passing(cause) => self.unreachable(cause),
            Failure::Lasting(cause) => Error::Insecure { address: self.address.clone(), cause },
            Failure::Connection(error) => error,
        }
    }

    pub(super) fn broken(&self, cause: &io::Error) -> Error {
        match &self.dialer.options.tls {
            Some(tls) => self.failed(tls.explain(&self.dialer.host, cause)),
            None => self.unreachable(cause),
        }
    }

    pub(super) fn silent(&self, limit: Duration) -> Error {
        self.unreachable(format_args!("no answer within {limit:?}"))
    }

    pub(super) fn unreachable(&self, cause: impl ToString) -> Error {
        Error::Unreachable { address: self.address.clone(), cause: cause.to_string() }
    }
}
