//! What a source writes to.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use vltava::service::{Consignment, Supply, unreadable};
use vltava::{BoxError, Bytes, Record, Text};

use crate::{Failure, Part, Result, SourceConnector};

/// A task, or the kit's stand-in for one.
pub(crate) trait Downstream<K, V> {
    /// Takes the consignment only as it completes.
    fn send<'a>(&'a self, consignment: &'a mut Consignment<K, V>) -> LocalBoxFuture<'a, Result<Receipt>>;
}

impl<K, V> Downstream<K, V> for Supply<K, V> {
    fn send<'a>(&'a self, consignment: &'a mut Consignment<K, V>) -> LocalBoxFuture<'a, Result<Receipt>> {
        async { Ok(Receipt(self.send(consignment).await?.map(|outcome| Ok(outcome?)).boxed_local())) }.boxed_local()
    }
}

/// Completes once a [flush](Outlet::flush) is committed. Only then may the other system be told to forget the records.
pub struct Receipt(pub(crate) LocalBoxFuture<'static, Result<()>>);

impl Future for Receipt {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.0.poll_unpin(context)
    }
}

/// A position as it is stored.
#[derive(Serialize, Deserialize)]
struct Stored<P> {
    version: u32,
    position: P,
}

impl<P: DeserializeOwned> Stored<P> {
    fn read(name: &str, json: &[u8]) -> Result<Self> {
        let unfit = |cause| Failure::fatal(format!("the stored position {name:?} does not fit this source: {cause}"));
        serde_json::from_slice(json).map_err(unfit)
    }
}

/// Gathers a source's records and positions. What is flushed together is committed together, and what is not flushed when
/// the source fails is forgotten.
pub struct Outlet<S: SourceConnector> {
    part: Part,
    /// As of the last flush.
    positions: BTreeMap<Text, Bytes>,
    pending: Consignment<S::Key, S::Value>,
    changes: BTreeMap<Text, Option<Bytes>>,
    downstream: Box<dyn Downstream<S::Key, S::Value>>,
    pub(crate) has_progressed: bool,
}

impl<S: SourceConnector> Outlet<S> {
    pub(crate) fn new(
        part: Part,
        positions: BTreeMap<Text, Bytes>,
        downstream: impl Downstream<S::Key, S::Value> + 'static,
    ) -> Self {
        let (pending, changes) = Default::default();
        Self { part, positions, pending, changes, downstream: Box::new(downstream), has_progressed: false }
    }

    /// Which of the source's tasks this is.
    pub fn part(&self) -> &Part {
        &self.part
    }

    /// This task's position of that name, as of the last flush.
    pub fn position(&self, name: &str) -> Result<Option<S::Position>> {
        self.positions.get(name).map(|json| Ok(Stored::read(name, json)?.position)).transpose()
    }

    /// The names of all its positions.
    pub fn position_names(&self) -> impl Iterator<Item = &str> {
        self.positions.keys().map(Text::as_str)
    }

    /// Adds a record. Its timestamp must not be negative.
    pub fn push(&mut self, record: Record<S::Key, S::Value>) {
        self.pending.records.push(record);
    }

    /// Adds something that is no record, with an error that says where it is. It follows
    /// `deserialization.exception.handler`, and `bytes` become its dead letter's value.
    pub fn reject(&mut self, bytes: impl Into<Bytes>, why: impl Into<BoxError>) {
        self.pending.rejects.push((Record::new(None, Some(bytes.into()), -1), unreadable(why.into())));
    }

    /// Sets a position, to where reading goes on after what has been added.
    pub fn note(&mut self, name: &str, position: &S::Position) -> Result<()> {
        let stored = Stored { version: S::POSITION_VERSION, position };
        self.changes.insert(name.into(), Some(serde_json::to_vec(&stored)?.into()));
        Ok(())
    }

    /// Says that what has been added completes the source's [history](SourceConnector::has_history). It counts from the next flush.
    pub fn caught_up(&mut self) {
        self.pending.is_caught_up = true;
    }

    /// Removes a position.
    pub fn forget(&mut self, name: &str) {
        self.changes.insert(name.into(), None);
    }

    /// Hands all that over, once the task has room. It is processed in one go, so keep it to a few thousand records or a
    /// megabyte. If this is dropped unfinished, nothing has been handed over.
    pub async fn flush(&mut self) -> Result<Receipt> {
        if let Some(record) = self.pending.records.iter().find(|record| record.timestamp < 0) {
            return Err(Failure::fatal(format!("a source's record has the negative timestamp {}", record.timestamp)));
        }
        self.pending.positions = self.changes.clone().into_iter().collect();
        let receipt = self.downstream.send(&mut self.pending).await?;
        apply(&mut self.positions, std::mem::take(&mut self.changes));
        self.has_progressed = true;
        Ok(receipt)
    }

    /// Calls the source once.
    pub(crate) async fn fill(&mut self, source: &S) -> Result<()> {
        (self.pending, self.changes) = Default::default();
        for (name, json) in &self.positions {
            let (found, known) = (Stored::<IgnoredAny>::read(name, json)?.version, S::POSITION_VERSION);
            if found > known {
                return Err(Failure::fatal(format!(
                    "the stored position {name:?} has format {found}, and this source knows only {known}; use a newer release"
                )));
            }
        }
        source.read(self).await?;
        self.flush().await.map(drop)
    }
}

pub(crate) fn apply(positions: &mut BTreeMap<Text, Bytes>, changes: impl IntoIterator<Item = (Text, Option<Bytes>)>) {
    for (name, position) in changes {
        match position {
            Some(position) => positions.insert(name, position),
            None => positions.remove(&name),
        };
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

impl<S: SourceConnector> fmt::Debug for Outlet<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outlet").field("part", &self.part).finish_non_exhaustive()
    }
}
