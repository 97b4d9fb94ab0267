//! Writing typed records.
//!
//! A send encodes its record on the caller's thread, and appends it to a [`Buffer`] under a lock. All else is the work
//! of the [`Dispatcher`].

mod buffer;
mod delivery;
mod dispatcher;
mod topics;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use buffer::{Buffer, Promise};
use delivery::Audience;
pub use delivery::{Delivery, Outgoing};
use dispatcher::{Dispatcher, Order, Reply};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use topics::Topics;
use vltava_host::Task;
use vltava_wire::ErrorCode;
use vltava_wire::records::BatchBuilder;

use super::{Progress, refusal};
use crate::config::ProducerSettings;
use crate::link::{Link, system_host};
use crate::{Config, Error, ErrorKind, Origin, Result, Topic};

/// Writes records to any topics. Clones share everything, and may be used from many threads and tasks at once.
///
/// Dropping the last clone abandons what has not been acknowledged, so [`flush`](Producer::flush) first.
///
/// With `transactional.id`, every record belongs to a transaction, which begins with the first record after the last
/// [`commit`](Producer::commit) or [`abort`](Producer::abort).
#[derive(Clone)]
pub struct Producer(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    topics: Topics,
    room: Arc<Semaphore>,
    orders: mpsc::UnboundedSender<(Order, Reply)>,
    _dispatcher: Task<()>,
    link: Link,
}

/// What the senders share with the dispatcher.
struct Shared {
    settings: ProducerSettings,
    buffer: Mutex<Buffer>,
    /// Says that a batch has begun or filled, or that a sender waits for room.
    news: Notify,
    waiting_for_room: AtomicUsize,
}

impl Producer {
    /// Connects. With `transactional.id`, it also shuts out any earlier producer of that id and ends its transaction.
    pub async fn connect(config: &Config) -> Result<Self> {
        let (mut settings, host) = (ProducerSettings::new(config)?, system_host()?);
        settings.batch.first_turn = host.random() as u32;
        let link = Link::open(&host, &settings.connection).await?;
        let (client, sending) = (&link.client, settings.sending.clone());
        let topics = Topics::new(client, sending.metadata_max_age);
        let room = Arc::new(Semaphore::new(sending.buffer_bytes.min(Semaphore::MAX_PERMITS)));
        let producer = match &settings.transactions {
            Some(whose) => vltava_client::Producer::transactional(client, sending, whose).await?,
            None => vltava_client::Producer::new(client, sending),
        };
        let buffer = Mutex::new(Buffer::new(&settings, client.buffers().clone()));
        let shared = Arc::new(Shared { settings, buffer, news: Notify::new(), waiting_for_room: AtomicUsize::new(0) });
        let (dispatcher, (orders, inbox)) =
            (Dispatcher::new(host.clone(), shared.clone(), producer), mpsc::unbounded_channel());
        let dispatcher = host.spawn_thread("vltava-producer", move || dispatcher.run(inbox));
        let dispatcher = dispatcher.map_err(|cause| Error::new(ErrorKind::Runtime, cause))?;
        Ok(Self(Arc::new(Handle { shared, topics, room, orders, _dispatcher: dispatcher, link })))
    }

    /// Queues a record. Await the [`Delivery`] to learn where it was written, or drop it to fire and forget.
    ///
    /// It waits only for the first news of a topic and of its schemas, and for room in the buffer, `max.block.ms` in all. If it fails or
    /// is cancelled, the record is not sent.
    pub async fn send<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        record: impl Into<Outgoing<K, V>>,
    ) -> Result<Delivery> {
        let (future, delivery) = oneshot::channel();
        self.queue(topic, record.into(), Audience::Future(future)).await?;
        Ok(Delivery(delivery))
    }

    /// As [`send`](Producer::send), with a callback for the outcome. Unless this fails, the callback is called once.
    ///
    /// Callbacks run on the producer's thread, in the order of sending for each partition. One that blocks holds up
    /// all sending, and so must not wait for this producer.
    pub async fn send_then<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        record: impl Into<Outgoing<K, V>>,
        callback: impl FnOnce(Result<Origin>) + Send + 'static,
    ) -> Result<()> {
        self.queue(topic, record.into(), Audience::Callback(Box::new(callback))).await
    }

    /// Sends what lingers, and waits until every record so far has its outcome and its callback has run.
    ///
    /// The error is that of the first record to fail since the last flush, by any clone.
    pub async fn flush(&self) -> Result<()> {
        self.order(Order::Flush).await
    }

    /// Commits the transaction, once all its records are acknowledged. It fails if any of them has.
    ///
    /// After a failure, [`abort`](Producer::abort). If that fails too, the producer is of no more use, and the
    /// transaction is either whole or absent.
    pub async fn commit(&self) -> Result<()> {
        self.end_transaction(Order::Commit(None)).await
    }

    /// Commits the transaction together with a consumer's offsets, unless that consumer has lost its partitions.
    pub async fn commit_with(&self, progress: Progress) -> Result<()> {
        self.end_transaction(Order::Commit(Some(progress))).await
    }

    /// Aborts the transaction. Records that were not acknowledged yet fail.
    pub async fn abort(&self) -> Result<()> {
        self.end_transaction(Order::Abort).await
    }

    async fn queue<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        outgoing: Outgoing<K, V>,
        audience: Audience,
    ) -> Result<()> {
        let Handle { shared, topics, link, .. } = &*self.0;
        let (host, Outgoing { mut record, has_timestamp, partition }) = (link.client.host(), outgoing);
        if !has_timestamp {
            record.timestamp = host.unix_millis();
        }
        let mut coder = topic.codecs.bind(&topic.name, &link.schemas);
        let queued = async {
            if record.timestamp < 0 {
                return Err(Error::new(
                    ErrorKind::Codec,
                    format!("a record for topic `{}` has a negative timestamp", topic.name),
                ));
            }
            let deadline = host.now() + shared.settings.max_block;
            let record = loop {
                match coder.encode(&mut record) {
                    Ok(encoded) => break encoded,
                    Err(error) => match error.pending() {
                        Some(pending) => host.before(deadline, pending.wait()).await.ok_or(error)?,
                        None => return Err(error),
                    },
                }
            };
            let partitions = host.before(deadline, topics.partitions(&topic.name)).await;
            let partitions =
                partitions.ok_or_else(|| self.blocked(format_args!("news of topic `{}`", topic.name)))??;
            let partition = partition.or_else(|| topic.partition(record.key, partitions).map(|number| number as i32));
            let room = self.reserve(BatchBuilder::size_bound(&record), deadline).await?;
            let promise = Promise { audience, sent_at: host.now(), room };
            if shared.buffer().accept((&topic.name, partitions), partition, &record, promise)? {
                shared.news.notify_one();
            }
            Ok(())
        };
        // A transaction that lacks one of its records must not be committed.
        queued.await.inspect_err(|error| {
            if shared.settings.transactions.is_some() {
                let detail = format!("a record could not be sent: {error}");
                shared.doom_transaction(&refusal("the transaction", ErrorCode::TRANSACTION_ABORTABLE, &detail));
            }
        })
    }

    async fn reserve(&self, bytes: usize, deadline: Instant) -> Result<OwnedSemaphorePermit> {
        let Handle { shared, room, link, .. } = &*self.0;
        let limit = shared.settings.sending.buffer_bytes;
        let too_large = || format!("a record of about {bytes} bytes exceeds buffer.memory, which is {limit}");
        let bytes = u32::try_from(bytes)
            .ok()
            .filter(|_| bytes <= limit)
            .ok_or_else(|| Error::new(ErrorKind::Kafka, too_large()))?;
        if let Ok(room) = room.clone().try_acquire_many_owned(bytes) {
            return Ok(room);
        }
        let _waiting = WaitingForRoom::new(shared);
        let room = link.client.host().before(deadline, room.clone().acquire_many_owned(bytes)).await;
        room.and_then(Result::ok).ok_or_else(|| self.blocked(format_args!("room in buffer.memory, which is {limit}")))
    }

    fn blocked(&self, wanted: fmt::Arguments<'_>) -> Error {
        Error::new(
            ErrorKind::Kafka,
            format!("no {wanted}, within max.block.ms, which is {:?}", self.0.shared.settings.max_block),
        )
    }

    async fn end_transaction(&self, order: Order) -> Result<()> {
        match self.0.shared.settings.transactions {
            Some(_) => self.order(order).await,
            None => Err(Error::new(ErrorKind::Config, "transactions need `transactional.id`")),
        }
    }

    async fn order(&self, order: Order) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        // If the dispatcher has ended, so has the reply.
        let _ = self.0.orders.send((order, reply));
        Ok(outcome.await.unwrap_or(Err(vltava_client::Error::Closed))?)
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").finish_non_exhaustive()
    }
}

impl Shared {
    fn buffer(&self) -> MutexGuard<'_, Buffer> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a sender waits for room, so that nothing should linger.
    fn is_crowded(&self) -> bool {
        self.waiting_for_room.load(SeqCst) > 0
    }

    fn doom_transaction(&self, error: &vltava_client::Error) {
        if self.settings.transactions.is_some() {
            self.buffer().doom.get_or_insert_with(|| error.clone());
            self.news.notify_one();
        }
    }
}

struct WaitingForRoom<'a>(&'a Shared);

impl<'a> WaitingForRoom<'a> {
    fn new(shared: &'a Shared) -> Self {
        shared.waiting_for_room.fetch_add(1, SeqCst);
        shared.news.notify_one();
        Self(shared)
    }
}

impl Drop for WaitingForRoom<'_> {
    fn drop(&mut self) {
        self.0.waiting_for_room.fetch_sub(1, SeqCst);
    }
}
