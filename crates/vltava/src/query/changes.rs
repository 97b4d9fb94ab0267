//! A store's changes as they are committed.
//!
//! They are read from its changelog, like any consumer's records. So every instance sees those of all partitions, none is
//! lost when a task moves, and a reader that is slow holds up nobody.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use vltava_client::{Consumer, Isolation, OffsetQuery};
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use super::handle::{patiently, stopped};
use super::routing::PEER_TIMEOUT;
use super::{Atlas, Query, Row, refusal};
use crate::coder::RecordCoder;
use crate::task::{Queue, Raw};
use crate::{Error, ErrorKind, Result};

/// For each broker. There can be many feeds, and they are outside the memory budget.
const FETCH_BYTES: usize = 256 << 10;

/// A live feed of one store's changes, from [`Query::changes`].
pub struct Changes<K, V> {
    query: Query<K, V>,
    atlas: Arc<Atlas>,
    coder: RecordCoder<K, V>,
    consumer: Consumer,
    /// The bytes of the one key that is wanted, if only one is.
    key: Option<Vec<u8>>,
    fetched: VecDeque<(TopicPartition, Raw)>,
}

impl<K: 'static, V: 'static> Query<K, V> {
    /// Whether the store has a changelog of its own, which [`Query::changes`] needs.
    pub fn has_feed(&self) -> bool {
        self.store.logged && !self.is_global
    }

    /// As [`Query::changes`], for one key.
    pub async fn changes_of(&self, key: impl Into<K>) -> Result<Changes<K, V>> {
        let (key, mut changes) = (key.into(), self.changes().await?);
        let encode = || Ok(changes.coder.key.encode_key(&key)?.to_vec());
        changes.key = Some(patiently(changes.atlas.client.host(), encode).await?);
        Ok(changes)
    }

    /// Follows the changes that are committed from now on, in all partitions or the [chosen one](Query::partition).
    pub async fn changes(&self) -> Result<Changes<K, V>> {
        let (atlas, deadline) = self.begin().await?;
        let whereabouts = self.whereabouts(&atlas)?;
        let changelog = whereabouts.changelog.as_ref().ok_or_else(|| {
            refusal(format!("store `{}` has no changelog of its own to follow; read its input topic", self.name()))
        })?;
        let numbers =
            self.chosen_partition(whereabouts)?.map_or_else(|| whereabouts.partitions.clone(), |one| vec![one]);
        let partitions =
            Vec::from_iter(numbers.into_iter().map(|number| TopicPartition::new(changelog.clone(), number)));
        let ends = atlas.client.offsets(&partitions, OffsetQuery::End(Isolation::ReadCommitted));
        let ends = atlas.client.host().before(deadline + PEER_TIMEOUT, ends).await;
        let ends =
            ends.ok_or_else(|| Error::new(ErrorKind::Timeout, "the cluster has not said where the changelog ends"))??;

        let mut options = self.board.settings.consumer.clone();
        (options.isolation, options.max_bytes, options.partition_bytes) =
            (Isolation::ReadCommitted, FETCH_BYTES, FETCH_BYTES);
        let mut consumer = Consumer::new(&atlas.client, options);
        ends.into_iter().for_each(|(partition, end)| consumer.assign(partition, end.offset));
        Ok(Changes {
            query: self.clone(),
            coder: self.coder(&atlas),
            atlas,
            consumer,
            key: None,
            fetched: VecDeque::new(),
        })
    }
}

impl<K: 'static, V: 'static> Changes<K, V> {
    /// The next change: a row whose value is `None` if it was deleted. Each key's come in order. Windows and versions that
    /// expire are no changes. It fails once the instance has stopped, and loses nothing if it is dropped unfinished.
    pub async fn next(&mut self) -> Result<Row<K, Option<V>>> {
        loop {
            if let Some((at, record)) = self.fetched.front() {
                let (query, coder, atlas) = (&self.query, &self.coder, &*self.atlas);
                let row = patiently(atlas.client.host(), || decode(query, coder, atlas, at, record)).await;
                self.fetched.pop_front();
                return row;
            }
            let mut state = self.query.board.state.subscribe();
            let chunk = tokio::select! {
                biased;
                _ = state.wait_for(|state| state.is_final()) => return Err(stopped()),
                chunk = self.consumer.poll() => chunk?,
            };
            let partition = chunk.partition().clone();
            let mut queue = Queue::new(partition.clone(), 0, self.atlas.client.buffers().clone());
            queue.push(chunk);
            // Copies, since the stream threads take a buffer that stays lent for one of their own.
            queue.take_all(|_, record: &RawRecord<'_>, _| {
                let key = record.key.map(|row| self.query.store.key_of(row)).transpose()?.flatten();
                if key.is_some() && self.key.as_deref().is_none_or(|wanted| Some(wanted) == key) {
                    self.fetched.push_back((partition.clone(), Raw::of(record, &Bytes::new())));
                }
                Ok(())
            })?;
        }
    }
}

fn decode<K: 'static, V: 'static>(
    query: &Query<K, V>,
    coder: &RecordCoder<K, V>,
    atlas: &Atlas,
    at: &TopicPartition,
    record: &Raw,
) -> Result<Row<K, Option<V>>> {
    let (key, window) = query.decode_key(coder, &record.key.clone().unwrap_or_default())?;
    let migrate = |value| query.store.migrate((&at.topic, &atlas.schemas), value, &record.headers);
    let value = record.value.as_deref().map(migrate).transpose()?.flatten();
    let value = value.map(|value| coder.value.decode_copy(&value)).transpose()?;
    Ok(Row { key, value, timestamp: record.timestamp, window, until: None, partition: at.partition, standby_lag: None })
}
