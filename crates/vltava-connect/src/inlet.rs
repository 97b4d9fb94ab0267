//! What a sink reads from.

use std::fmt;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use vltava::service::{Drain, Portion};
use vltava::{BoxError, Record};

use crate::{Failure, Part, Result, SinkConnector};

/// A partition and its task, or the kit's stand-in for them.
pub(crate) trait Upstream<K, V> {
    fn seek(&mut self, offset: i64);
    /// Its `is_last` says whether the partition has no more. It loses nothing if it is dropped unfinished.
    fn next(&mut self) -> LocalBoxFuture<'_, Result<Batch<K, V>>>;
    fn reject<'a>(
        &'a mut self,
        offset: i64,
        record: &'a mut Record<K, V>,
        why: BoxError,
    ) -> LocalBoxFuture<'a, Result<()>>;
    fn reached(&mut self, offset: i64) -> LocalBoxFuture<'_, Result<()>>;
}

impl<K: 'static, V: 'static> Upstream<K, V> for Drain<K, V> {
    fn seek(&mut self, offset: i64) {
        self.seek(offset);
    }

    fn next(&mut self) -> LocalBoxFuture<'_, Result<Batch<K, V>>> {
        let batch = |Portion { records, end, is_at_end, .. }| Batch { records, end, is_last: is_at_end };
        async move { Ok(batch(self.next().await?)) }.boxed_local()
    }

    fn reject<'a>(
        &'a mut self,
        offset: i64,
        record: &'a mut Record<K, V>,
        why: BoxError,
    ) -> LocalBoxFuture<'a, Result<()>> {
        async move { Ok(self.reject(offset, record, why).await?) }.boxed_local()
    }

    fn reached(&mut self, offset: i64) -> LocalBoxFuture<'_, Result<()>> {
        async move { Ok(Drain::reached(self, offset).await?) }.boxed_local()
    }
}

/// The next records of a partition.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch<K, V> {
    /// Each with its offset. There may be none in a last batch.
    pub records: Vec<(i64, Record<K, V>)>,
    /// The offset to store with them, and then to say is [done](Inlet::done).
    pub end: i64,
    /// Whether a sink that gathers records must write them now: the application is being drained, and there are no more.
    pub is_last: bool,
}

/// Gives a sink its partition's records, from the first that it has not said are done.
pub struct Inlet<K, V> {
    part: Part,
    key: String,
    upstream: Box<dyn Upstream<K, V>>,
    /// The offsets after all that the task has heard is done, that is done, that the sink has been given, and that has
    /// been read.
    reported: i64,
    done: i64,
    given: i64,
    read: i64,
    pub(crate) has_progressed: bool,
}

impl<K: 'static, V: 'static> Inlet<K, V> {
    pub(crate) fn new(part: Part, key: String, start: i64, upstream: impl Upstream<K, V> + 'static) -> Self {
        Self {
            part,
            key,
            upstream: Box::new(upstream),
            reported: start,
            done: start,
            given: start,
            read: start,
            has_progressed: false,
        }
    }

    /// Which of the sink's tasks this is.
    pub fn part(&self) -> &Part {
        &self.part
    }

    /// What to store this task's offset under. It differs between applications, sinks, partitions, and topics that have had
    /// the same name, and has only letters, digits, `.`, `_`, `-` and `+`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Passes over the records before the offset that the destination has, if it has one.
    pub async fn resume(&mut self, stored: Option<i64>) -> Result<()> {
        if let Some(offset) = stored.filter(|&offset| offset > self.given) {
            self.upstream.seek(offset);
            (self.done, self.given, self.read) = (offset, offset, offset);
        }
        self.report().await
    }

    /// Waits for more records. It loses nothing if it is dropped unfinished, as beside a timer.
    pub async fn next(&mut self) -> Result<Batch<K, V>> {
        loop {
            self.report().await?;
            let mut batch = self.upstream.next().await?;
            batch.is_last &= self.part.is_draining;
            let is_all_done = self.done == self.given;
            if !batch.records.is_empty() || batch.is_last && !is_all_done {
                (self.given, self.read) = (batch.end, batch.end);
                return Ok(batch);
            }
            self.read = batch.end;
        }
    }

    /// Says that the destination will never take a record, and why. By the time that this returns, the record has been
    /// skipped or has become a dead letter; if `production.exception.handler` is `fail`, the task stops.
    pub async fn reject(&mut self, offset: i64, record: &mut Record<K, V>, why: impl Into<BoxError>) -> Result<()> {
        self.upstream.reject(offset, record, why.into()).await
    }

    /// Says that the destination has all before a batch's `end`, for good.
    pub async fn done(&mut self, end: i64) -> Result<()> {
        if end > self.given {
            return Err(Failure::fatal(format!(
                "the sink says that it has done up to offset {end}, which it was not given"
            )));
        }
        (self.done, self.has_progressed) = (self.done.max(end), true);
        self.report().await
    }

    async fn report(&mut self) -> Result<()> {
        // Transactions' markers and bad records need no writing.
        if self.done == self.given {
            (self.done, self.given) = (self.read, self.read);
        }
        if self.reported < self.done {
            self.upstream.reached(self.done).await?;
            self.reported = self.done;
        }
        Ok(())
    }

    /// Calls the sink once.
    pub(crate) async fn empty_into(&mut self, sink: &impl SinkConnector<K, V>) -> Result<()> {
        (self.given, self.read) = (self.done, self.done);
        self.upstream.seek(self.done);
        sink.write(self).await?;
        Err(Failure::fatal("the sink has returned while its task still runs"))
    }
}

impl<K, V> fmt::Debug for Inlet<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inlet").field("part", &self.part).finish_non_exhaustive()
    }
}
