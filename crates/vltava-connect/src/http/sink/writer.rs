//! Delivers a partition's records, in batches.
//!
//! After a failure the sink is called again, and is given its records anew, perhaps with more behind them. A destination
//! can only tell a retry that is the same request, so the one that was under way is kept from call to call.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, sleep_until, timeout};

use super::backlog::{Backlog, Batching, Parcel, Shape};
use super::courier::{Courier, Outcome};
use crate::{Failure, Guarantee, Inlet, Result, SinkConnector};

pub(super) struct Writer {
    courier: Courier,
    shape: Shape,
    batching: Batching,
    /// By the inlet's key: the request that may or may not have been taken, and when it may be made again.
    unsettled: Mutex<HashMap<String, (Parcel, Instant)>>,
}

impl<K: 'static, V: Serialize + 'static> SinkConnector<K, V> for Writer {
    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    async fn write(&self, inlet: &mut Inlet<K, V>) -> Result<()> {
        let mut backlog = Backlog::new(inlet.key(), self.shape, self.batching);
        if let Some(parcel) = self.retry(inlet, &mut backlog).await? {
            self.deliver(inlet, &mut backlog, parcel).await?;
        }
        loop {
            let count = gather(inlet, &mut backlog).await?;
            match backlog.parcel(count).map_err(|cause| format!("it cannot be written as JSON: {cause}")) {
                Ok(parcel) => self.deliver(inlet, &mut backlog, parcel).await?,
                Err(why) => reject_first(inlet, &mut backlog, why).await?,
            }
        }
    }
}

impl Writer {
    pub(super) fn new(courier: Courier, shape: Shape, batching: Batching) -> Self {
        Self { courier, shape, batching, unsettled: Mutex::default() }
    }

    /// The last call's unsettled request, once it is time, unless the task has since gone on from elsewhere.
    async fn retry<K: 'static, V: Serialize + 'static>(
        &self,
        inlet: &mut Inlet<K, V>,
        backlog: &mut Backlog<K, V>,
    ) -> Result<Option<Parcel>> {
        let Some((parcel, time)) = self.unsettled().get(inlet.key()).cloned() else { return Ok(None) };
        sleep_until(time).await;
        while parcel.offsets.last().is_some_and(|&last| !backlog.reaches(last)) {
            backlog.extend(inlet.next().await?);
        }
        Ok(backlog.begins_with(&parcel.offsets).then_some(parcel))
    }

    /// Posts the parcel that the backlog begins with. One that is refused is halved, until its guilty records stand alone.
    async fn deliver<K: 'static, V: Serialize + 'static>(
        &self,
        inlet: &mut Inlet<K, V>,
        backlog: &mut Backlog<K, V>,
        mut parcel: Parcel,
    ) -> Result<()> {
        let mut halves = Vec::new();
        loop {
            let count = parcel.offsets.len();
            match self.post(inlet.key(), &parcel).await? {
                Outcome::Delivered => {
                    backlog.take(count).for_each(drop);
                    inlet.done(backlog.start()).await?;
                }
                Outcome::Unsettled(why, _) => return Err(Failure::retriable(why)),
                Outcome::TooLarge(why) | Outcome::Refused(why) if count == 1 => {
                    reject_first(inlet, backlog, why).await?
                }
                Outcome::TooLarge(_) => {
                    backlog.limit(parcel.body.len() / 2);
                    halves.extend([count / 2, count.div_ceil(2)]);
                }
                Outcome::Refused(_) => halves.extend([count / 2, count.div_ceil(2)]),
            }
            let Some(count) = halves.pop() else { return Ok(()) };
            parcel = backlog.parcel(count).map_err(|cause| Failure::fatal(cause.to_string()))?;
        }
    }

    /// A request is unsettled from its start, since the task can be stopped while it waits.
    async fn post(&self, task: &str, parcel: &Parcel) -> Result<Outcome> {
        let keep = |wait| self.unsettled().insert(task.into(), (parcel.clone(), Instant::now() + wait));
        keep(Duration::ZERO);
        let outcome = self.courier.post(parcel).await?;
        match outcome {
            Outcome::Unsettled(_, wait) => keep(wait),
            _ => self.unsettled().remove(task),
        };
        Ok(outcome)
    }

    fn unsettled(&self) -> MutexGuard<'_, HashMap<String, (Parcel, Instant)>> {
        self.unsettled.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Waits until a batch is full or has lingered, and says how many records it has.
async fn gather<K: 'static, V: Serialize + 'static>(
    inlet: &mut Inlet<K, V>,
    backlog: &mut Backlog<K, V>,
) -> Result<usize> {
    loop {
        let (count, linger) = backlog.next_batch();
        if linger.is_zero() {
            return Ok(count);
        }
        if let Ok(batch) = timeout(linger, inlet.next()).await {
            backlog.extend(batch?);
        }
    }
}

async fn reject_first<K: 'static, V: Serialize + 'static>(
    inlet: &mut Inlet<K, V>,
    backlog: &mut Backlog<K, V>,
    why: String,
) -> Result<()> {
    let first = backlog.take(1).next();
    if let Some(mut entry) = first {
        inlet.reject(entry.offset, &mut entry.record, why).await?;
    }
    inlet.done(backlog.start()).await
}
