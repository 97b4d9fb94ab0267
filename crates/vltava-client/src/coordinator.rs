//! The broker that is in charge of one group or one transactional id.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use vltava_host::Backoff;
use vltava_wire::ErrorCode;
use vltava_wire::messages::{FindCoordinatorRequest, Request};

use crate::connection::{Connection, Terms};
use crate::error::check;
use crate::metadata::address;
use crate::patience::Patience;
use crate::{Client, Error, Result};

/// The usual reason to ask again is a transaction that is ending, which takes a few milliseconds.
const FIRST_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Charge {
    Group = 0,
    Transactions = 1,
}

/// Clones share a connection.
#[derive(Clone, Debug)]
pub(crate) struct Coordinator {
    pub(crate) client: Client,
    pub(crate) key: String,
    charge: Charge,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Coordinator {
    pub(crate) fn new(client: &Client, charge: Charge, key: &str) -> Self {
        Self { client: client.clone(), key: key.into(), charge, connection: Arc::default() }
    }

    /// Asks once. After a failure that may be the coordinator's own, the next call looks for it again.
    pub(crate) async fn call<R: Request, T>(
        &self,
        request: R,
        terms: Terms,
        read: impl FnOnce(R::Response) -> Result<T>,
    ) -> Result<T> {
        let outcome = self.connect().await?.send(request, terms).await.and_then(read);
        let is_busy = |error: &Error| {
            matches!(error.code(), Some(ErrorCode::CONCURRENT_TRANSACTIONS | ErrorCode::UNSTABLE_OFFSET_COMMIT))
        };
        if outcome.as_ref().is_err_and(|error| error.is_retriable() && !is_busy(error)) {
            *self.connection() = None;
        }
        outcome
    }

    /// Asks until the answer is final. `strays` is set before each try, and put back only if that try is answered. So
    /// if it ends up set, a copy of the request may still be on its way.
    pub(crate) async fn insist<R: Request + Clone, T>(
        &self,
        request: R,
        terms: Terms,
        strays: &mut bool,
        read: impl Fn(R::Response) -> Result<T>,
    ) -> Result<T> {
        let (host, options) = (self.client.host(), self.client.options());
        let mut patience = Patience::new(Backoff::new(FIRST_PAUSE, options.retry_backoff_max), options.retry_timeout)
            .counted_in(&self.client.failures);
        loop {
            let before = std::mem::replace(strays, true);
            let answered = |response| {
                *strays = before;
                read(response)
            };
            match self.call(request.clone(), terms, answered).await {
                Ok(value) => return Ok(value),
                Err(error) => patience.fail(error, host.now(), host.random())?,
            }
            host.sleep_until(patience.waits_until(host.now()).unwrap_or(host.now())).await;
        }
    }

    pub(crate) fn check(&self, code: ErrorCode) -> Result<()> {
        match self.charge {
            Charge::Group => check(format_args!("group `{}`", self.key), code, None),
            Charge::Transactions => check(format_args!("transactional id `{}`", self.key), code, None),
        }
    }

    async fn connect(&self) -> Result<Connection> {
        if let Some(connection) = self.connection().clone().filter(|connection| !connection.is_closed()) {
            return Ok(connection);
        }
        let request = FindCoordinatorRequest { key: self.key.clone(), key_type: self.charge as i8 };
        let found = self.client.send_to_any(request).await?;
        self.check(found.error_code)?;
        let connection = Connection::open(&self.client.dialer, address(&found.host, found.port));
        Ok(self.connection().insert(connection).clone())
    }

    fn connection(&self) -> MutexGuard<'_, Option<Connection>> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
