//! A record on its way out, and the news of its arrival.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use crate::error::catching;
use crate::{Error, ErrorKind, Headers, Origin, Record, Result};

/// A record to send. A pair of a key and a value converts to one, and so does a [`Record`].
#[derive(Clone, Debug)]
pub struct Outgoing<K, V> {
    pub(super) record: Record<K, V>,
    pub(super) has_timestamp: bool,
    pub(super) partition: Option<i32>,
}

impl<K, V> Outgoing<K, V> {
    /// A record with no headers, whose time will be that of its sending.
    pub fn new(key: K, value: V) -> Self {
        Self { record: Record::new(key, value, 0), has_timestamp: false, partition: None }
    }

    /// Sends it to this partition, whatever its key.
    #[must_use]
    pub fn partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Gives it these headers.
    #[must_use]
    pub fn headers(mut self, headers: Headers) -> Self {
        self.record.headers = headers;
        self
    }
}

impl<K, V> From<(K, V)> for Outgoing<K, V> {
    fn from((key, value): (K, V)) -> Self {
        Self::new(key, value)
    }
}

impl<K, V> From<Record<K, V>> for Outgoing<K, V> {
    fn from(record: Record<K, V>) -> Self {
        Self { record, has_timestamp: true, partition: None }
    }
}

/// Resolves to where a record was written, once it is acknowledged. The record is sent whether or not this is awaited.
///
/// The offset is -1 if the broker has not said it, as with `acks=0`.
#[derive(Debug)]
pub struct Delivery(pub(super) oneshot::Receiver<Result<Origin>>);

impl Future for Delivery {
    type Output = Result<Origin>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or_else(|_| Err(abandoned())))
    }
}

pub(super) enum Audience {
    Future(oneshot::Sender<Result<Origin>>),
    Callback(Box<dyn FnOnce(Result<Origin>) + Send>),
}

impl Audience {
    pub(super) fn tell(self, outcome: Result<Origin>) {
        match self {
            Self::Future(future) => drop(future.send(outcome)),
            Self::Callback(callback) => {
                let call = || {
                    callback(outcome);
                    Ok(())
                };
                if let Err(panic) = catching(call) {
                    tracing::error!("in a producer's callback: {panic}");
                }
            }
        }
    }
}

pub(super) fn abandoned() -> Error {
    Error::new(ErrorKind::Kafka, "the producer was dropped before the record was acknowledged")
}
