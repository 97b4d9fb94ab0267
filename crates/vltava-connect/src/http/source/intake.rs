//! Makes records of the requests that have been let in, and answers each once its flush is committed.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::marker::PhantomData;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::try_join;
use hyper::StatusCode;
use hyper::service::service_fn;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use vltava::{Codable, Record};
use vltava_net::tls::ServerConfig;

use super::Limits;
use super::answer::{Answer, Refusal, response};
use super::door::{Client, Door, Guard, Posted};
use super::keys::{Keys, Taken};
use crate::http::address::Address;
use crate::http::digest::fingerprint;
use crate::{Failure, Guarantee, Outlet, Receipt, Result, SourceConnector};

/// A flush takes no further request once it has so many bytes of them.
const FLUSH_BYTES: usize = 1 << 20;

/// A flush, and who is to be told how many records once it is committed.
type Flushed = (Receipt, Vec<(Client, usize)>);

pub(super) struct Intake<V> {
    address: Address,
    tls: Option<ServerConfig>,
    guard: Guard,
    limits: Limits,
    values: PhantomData<fn() -> V>,
}

impl<V: DeserializeOwned + Codable + Send> SourceConnector for Intake<V> {
    type Key = ();
    type Value = V;
    type Position = Taken;

    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
        if outlet.part().is_draining {
            return Ok(());
        }
        let (listener, keys) = (self.bind()?, Keys::load(outlet, self.limits.keys)?);
        let (door, posts) = Door::new(self.address.uri.path(), self.guard.clone(), self.limits);
        let door = Arc::new(door);
        let service = service_fn(move |request| {
            let door = door.clone();
            async move { Ok::<_, Infallible>(response(door.answer(request).await)) }
        });
        // The server outlives this future by a moment, to answer the requests in hand.
        let (_serving, stop) = oneshot::channel::<()>();
        let server = tokio::spawn(vltava_net::http::serve(listener, self.tls.clone(), service, stop));
        let (flushed, flushes) = mpsc::unbounded_channel();
        tokio::select! {
            ended = server => Ok(ended??),
            ended = try_join(Self::gather(outlet, keys, posts, flushed), acknowledge(flushes)) => ended.map(drop),
        }
    }
}

impl<V: DeserializeOwned + Codable + Send> Intake<V> {
    pub(super) fn new(address: Address, tls: Option<ServerConfig>, guard: Guard, limits: Limits) -> Self {
        Self { address, tls, guard, limits, values: PhantomData }
    }

    fn bind(&self) -> Result<TcpListener> {
        let Address { host, port, .. } = &self.address;
        let listener = TcpListener::bind(format!("{host}:{port}")).map_err(|cause| {
            let problem = format!("cannot listen at {}: {cause}", self.address);
            // The task's last owner may be on this machine, and not yet have let go.
            if cause.kind() == ErrorKind::AddrInUse { Failure::retriable(problem) } else { Failure::fatal(problem) }
        })?;
        tracing::info!("taking records over HTTP at {}", listener.local_addr()?);
        Ok(listener)
    }

    /// Flushes together whatever has come while the last flush waited for room. It waits for no commit.
    async fn gather(
        outlet: &mut Outlet<Self>,
        mut keys: Keys,
        mut posts: mpsc::UnboundedReceiver<Posted>,
        flushed: mpsc::UnboundedSender<Flushed>,
    ) -> Result<()> {
        while let Some(first) = posts.recv().await {
            let (mut next, mut bytes, mut waiting) = (Some(first), 0, Vec::new());
            while let Some(posted) = next {
                // Whoever has given up will post it again.
                if !posted.client.has_gone() {
                    match Self::take(outlet, &mut keys, &posted)? {
                        Ok(records) => waiting.push((posted.client, records)),
                        refusal => posted.client.tell(refusal),
                    }
                }
                bytes += posted.body.len();
                next = if bytes < FLUSH_BYTES { posts.try_recv().ok() } else { None };
            }
            if !waiting.is_empty() {
                let _ = flushed.send((outlet.flush().await?, waiting));
            }
            // A run of bad bodies would otherwise keep others from their answers.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Adds all of a request's records, or none. A retry adds none, but it too waits for a flush, since the request that
    /// it repeats may not be committed yet.
    fn take(outlet: &mut Outlet<Self>, keys: &mut Keys, Posted { format, key, body, .. }: &Posted) -> Result<Answer> {
        match key.as_ref().and_then(|key| keys.get(key)) {
            Some(first) if first.fingerprint == fingerprint(body) => return Ok(Ok(first.records)),
            Some(_) => {
                let reused = "this Idempotency-Key has been used with another body";
                return Ok(Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, reused)));
            }
            None => {}
        }
        let values = match format.parse(body) {
            Ok(values) => values,
            Err(fault) => return Ok(Err(Refusal::new(StatusCode::BAD_REQUEST, fault))),
        };
        let (records, now) = (values.len(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64);
        values.into_iter().for_each(|value| outlet.push(Record::new((), value, now)));
        if let Some(key) = key {
            keys.remember(outlet, key.clone(), fingerprint(body), records)?;
        }
        Ok(Ok(records))
    }
}

async fn acknowledge(mut flushes: mpsc::UnboundedReceiver<Flushed>) -> Result<()> {
    while let Some((receipt, waiting)) = flushes.recv().await {
        receipt.await?;
        waiting.into_iter().for_each(|(client, records)| client.tell(Ok(records)));
    }
    Ok(())
}
