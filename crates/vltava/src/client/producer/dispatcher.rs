//! A producer's thread. It hands batches on when they are due, tells each record's outcome, and ends transactions.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use vltava_client::{Error, GroupOffsets, Outcome, Result};
use vltava_host::Host;
use vltava_wire::ErrorCode;

use super::Shared;
use super::buffer::Promise;
use super::delivery::abandoned;
use crate::client::{Progress, refusal};
use crate::{ErrorKind, Origin};

pub(super) enum Order {
    Flush,
    Commit(Option<Progress>),
    Abort,
}

pub(super) type Reply = oneshot::Sender<Result<()>>;

pub(super) struct Dispatcher {
    host: Host,
    shared: Arc<Shared>,
    producer: vltava_client::Producer,
    outcomes: (mpsc::UnboundedSender<Outcome>, mpsc::UnboundedReceiver<Outcome>),
    /// Who waits for how many records to be settled.
    flushes: Vec<(u64, Reply)>,
    /// The first failure that no flush has reported.
    failure: Option<Error>,
}

impl Dispatcher {
    pub(super) fn new(host: Host, shared: Arc<Shared>, producer: vltava_client::Producer) -> Self {
        Self { host, shared, producer, outcomes: mpsc::unbounded_channel(), flushes: Vec::new(), failure: None }
    }

    pub(super) async fn run(mut self, mut orders: mpsc::UnboundedReceiver<(Order, Reply)>) {
        loop {
            self.post(self.shared.is_crowded()).await;
            self.answer_flushes();
            let wake_at = self.shared.buffer().wake_at();
            tokio::select! {
                biased;
                order = orders.recv() => match order {
                    Some((order, reply)) => self.obey(order, reply).await,
                    None => return,
                },
                Some(outcome) = self.outcomes.1.recv() => {
                    self.settle(outcome);
                    while let Ok(outcome) = self.outcomes.1.try_recv() {
                        self.settle(outcome);
                    }
                }
                () = self.shared.news.notified() => {}
                () = self.host.sleep_until_some(wake_at) => {}
            }
        }
    }

    async fn obey(&mut self, order: Order, reply: Reply) {
        match order {
            Order::Flush => {
                let accepted = self.post(true).await;
                self.flushes.push((accepted, reply));
            }
            Order::Commit(progress) => drop(reply.send(self.commit(progress).await)),
            Order::Abort => drop(reply.send(self.abort().await)),
        }
    }

    /// Hands on the batches that are due, and says how many records had been accepted by then.
    async fn post(&mut self, hurry: bool) -> u64 {
        let (parcels, accepted) = {
            let mut buffer = self.shared.buffer();
            (buffer.take_due(self.host.now(), hurry), buffer.accepted())
        };
        if let Some(deadline) = parcels.iter().map(|parcel| parcel.deadline).min() {
            let late = || refusal("the transaction", ErrorCode::REQUEST_TIMED_OUT, "delivery.timeout.ms has passed");
            let posted = self.host.before(deadline, self.producer.post(parcels, &self.outcomes.0)).await;
            if let Err(error) = posted.unwrap_or_else(|| Err(late())) {
                self.shared.buffer().doom.get_or_insert(error);
            }
        }
        let doom = self.shared.buffer().doom.clone();
        if let Some(doom) = doom {
            let promises = self.shared.buffer().clear();
            self.fail(promises, || doom.clone().into());
            self.failure = Some(doom);
        }
        accepted
    }

    fn settle(&mut self, Outcome { partition, records, result, .. }: Outcome) {
        let promises = self.shared.buffer().settle(&partition, records);
        if let Err(error) = &result {
            tracing::warn!("{records} records were not delivered: {error}");
            self.failure.get_or_insert_with(|| error.clone());
            self.shared.doom_transaction(error);
        }
        for (Promise { audience, room, .. }, from_end) in promises.into_iter().zip((1..=records as i64).rev()) {
            drop(room);
            let offset = result.clone().map(|delivered| delivered.next_offset.map_or(-1, |next| next - from_end));
            audience.tell(offset.map(|offset| Origin::new(partition.clone(), offset)).map_err(Into::into));
        }
    }

    /// Whatever is still heard of these records is no longer of interest.
    fn fail(&mut self, promises: Vec<Promise>, error: impl Fn() -> crate::Error) {
        self.outcomes = mpsc::unbounded_channel();
        promises.into_iter().for_each(|promise| promise.audience.tell(Err(error())));
    }

    fn answer_flushes(&mut self) {
        let (buffer, mut is_reported) = (self.shared.buffer(), false);
        for (_, reply) in self.flushes.extract_if(.., |&mut (count, _)| buffer.has_settled(count)) {
            is_reported |= reply.send(self.failure.clone().map_or(Ok(()), Err)).is_ok();
        }
        // A flush that was cancelled has reported nothing, and one that still waits must hear of it too.
        if is_reported && self.flushes.is_empty() {
            self.failure = None;
        }
    }

    /// Records that are sent meanwhile stay in the buffer, for the next transaction.
    async fn commit(&mut self, progress: Option<Progress>) -> Result<()> {
        let accepted = self.post(true).await;
        loop {
            self.shared.buffer().doom.clone().map_or(Ok(()), Err)?;
            if self.shared.buffer().has_settled(accepted) {
                break;
            }
            let outcome = self.outcomes.1.recv().await.ok_or(Error::Closed)?;
            self.settle(outcome);
        }
        if let Some(Progress { group, generation, offsets }) = progress.as_ref().filter(|it| !it.offsets.is_empty()) {
            let offsets = GroupOffsets { group, generation: generation.as_ref(), offsets };
            match self.producer.send_offsets(offsets).await {
                // An earlier try got as far as the commit itself, so the offsets are in.
                Ok(()) | Err(Error::CommitUnsettled) => {}
                Err(error) => return Err(error),
            }
        }
        self.producer.commit().await
    }

    async fn abort(&mut self) -> Result<()> {
        let aborted = || crate::Error::new(ErrorKind::Kafka, "the record's transaction was aborted");
        let promises = {
            let mut buffer = self.shared.buffer();
            buffer.doom = None;
            buffer.clear()
        };
        self.fail(promises, aborted);
        self.failure = None;
        self.producer.abort().await
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        let promises = self.shared.buffer().clear();
        if !promises.is_empty() {
            tracing::warn!("a producer was dropped with {} records unacknowledged; flush it first", promises.len());
        }
        self.fail(promises, abandoned);
    }
}
