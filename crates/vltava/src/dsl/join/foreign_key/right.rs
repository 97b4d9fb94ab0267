//! The right table's side: it keeps the subscriptions, and answers them.

use bytes::Bytes;

use super::messages::{Instruction, Response, Subscription};
use crate::coder::RecordCoder;
use crate::dsl::buffered::put_blob;
use crate::dsl::lookup::Lookup;
use crate::joins::Tally;
use crate::store::{Change, FORWARDED};
use crate::{Context, DropReason, KeyValueStore, MissReason, Processor, Record, Result};

/// The subscriptions to one task's right rows, each under its foreign key's length and bytes and its primary key.
pub(super) struct RightSide<K2, V2> {
    pub(super) coder: RecordCoder<K2, V2>,
    pub(super) subscribers: KeyValueStore<Bytes, Subscription>,
}

fn prefix_of(foreign_key: &[u8]) -> Vec<u8> {
    let mut prefix = Vec::new();
    put_blob(&mut prefix, Some(foreign_key));
    prefix
}

fn respond(to: Subscription, right: Option<Bytes>) -> (Bytes, Response) {
    (to.primary_key, Response { hash: to.hash, right, partition: to.partition })
}

/// Keeps the subscriptions, and answers them.
pub(super) struct Register<K2, V2> {
    pub(super) right: RightSide<K2, V2>,
    pub(super) rows: Lookup<K2, V2>,
    pub(super) tally: Tally,
}

impl<K2: 'static, V2: 'static> Processor<Option<Bytes>, Subscription> for Register<K2, V2> {
    type Key = Bytes;
    type Value = Response;

    fn process(
        &mut self,
        mut record: Record<Option<Bytes>, Subscription>,
        context: &mut Context<Bytes, Response>,
    ) -> Result<()> {
        use Instruction::*;
        let (RightSide { coder, subscribers }, instruction, mut right) =
            (&mut self.right, record.value.instruction, None);
        if let Some(foreign_key) = &record.key {
            let place = [&prefix_of(foreign_key)[..], &record.value.primary_key].concat().into();
            let is_leaving = matches!(instruction, Unsubscribe | UnsubscribeAndAnswer);
            let (value, headers) = ((!is_leaving).then(|| record.value.clone()), record.headers.clone());
            subscribers.replace(Record { key: place, value, timestamp: record.timestamp, headers })?;
            // A row that is still in its cache may be deleted there, and then nobody would be told.
            right = self.rows.with(&coder.key.decode_stored(foreign_key, foreign_key)?, FORWARDED, |row| {
                record.timestamp = row.map_or(record.timestamp, |(_, timestamp)| timestamp.max(record.timestamp));
                row.filter(|_| !is_leaving).map_or(Ok(None), |(value, _)| coder.value.encode_owned(value))
            })??;
            if right.is_some() {
                self.tally.matched();
            } else if !is_leaving {
                self.tally
                    .missed(MissReason::NoRow, record.timestamp, || Ok(Some(Bytes::copy_from_slice(foreign_key))))?;
            }
        }
        match instruction {
            Unsubscribe => Ok(()),
            SubscribeAndAnswerIfFound if right.is_none() => Ok(()),
            _ => context.forward(record.map(|_, subscription| respond(subscription, right))),
        }
    }

    fn flush(&mut self, _: &mut Context<Bytes, Response>) -> Result<()> {
        self.tally.publish()
    }
}

/// Tells a right row's subscribers of its changes.
pub(super) struct Notify<K2, V2>(pub(super) RightSide<K2, V2>);

impl<K2: 'static, V2: 'static> Processor<K2, Change<V2>> for Notify<K2, V2> {
    type Key = Bytes;
    type Value = Response;

    fn process(&mut self, record: Record<K2, Change<V2>>, context: &mut Context<Bytes, Response>) -> Result<()> {
        let (RightSide { coder, subscribers }, Record { key, value: change, timestamp, headers }) =
            (&mut self.0, record);
        if !change.latest {
            return context.scope.dropped(DropReason::OutOfOrder);
        }
        let right = change.new.map_or(Ok(None), |value| coder.value.encode_owned(&value))?;
        subscribers.prefix(prefix_of(coder.key.encode_key(&key)?)).try_for_each(|row| {
            let (key, value) = respond(row?.1, right.clone());
            context.forward(Record { key, value, timestamp, headers: headers.clone() })
        })
    }
}
