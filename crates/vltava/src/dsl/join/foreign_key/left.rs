//! The left table's side: it subscribes, and joins the responses.

use std::sync::Arc;

use bytes::Bytes;

use super::messages::{Hash, Instruction, Response, Subscription, hash};
use crate::coder::{Coder, RecordCoder};
use crate::dsl::join::Unmatched;
use crate::dsl::lookup::{LATEST, Lookup};
use crate::joins::Tally;
use crate::store::{Change, FORWARDED};
use crate::task::Scope;
use crate::{Context, DropReason, KeyValueStore, MissReason, Processor, Record, Result};

pub(super) type Extract<K, V, K2> = Arc<dyn Fn(&K, &V) -> Option<K2> + Send + Sync>;
pub(super) type Join<V, V2, R> = Arc<dyn Fn(&V, Option<&V2>) -> Option<R> + Send + Sync>;

/// A subscription under its foreign key, which a left join's rows may lack.
pub(super) type Request = (Option<Bytes>, Subscription);

/// Turns the left table's changes into subscriptions.
pub(super) struct Subscribe<K, V, K2> {
    pub(super) coder: RecordCoder<K, V>,
    pub(super) foreign_key: Coder<K2>,
    pub(super) extract: Extract<K, V, K2>,
    pub(super) unmatched: Unmatched,
    pub(super) tally: Tally,
}

impl<K: 'static, V: 'static, K2: 'static> Subscribe<K, V, K2> {
    fn foreign_key(&mut self, key: &K, row: Option<&V>) -> Result<Option<Bytes>> {
        row.and_then(|value| (self.extract)(key, value))
            .map_or(Ok(None), |foreign_key| self.foreign_key.encode_owned(&foreign_key))
    }

    fn hash(&mut self, row: Option<&V>) -> Result<Option<Hash>> {
        Ok(row.map(|value| self.coder.value.encode_owned(value)).transpose()?.flatten().map(|bytes| hash(&bytes)))
    }

    fn subscription(
        &mut self,
        key: &K,
        row: Option<&V>,
        instruction: Instruction,
        scope: &Scope,
    ) -> Result<Subscription> {
        let primary_key = Bytes::copy_from_slice(self.coder.key.encode_key(key)?);
        Ok(Subscription { instruction, hash: self.hash(row)?, primary_key, partition: Some(scope.partition as u32) })
    }
}

impl<K: 'static, V: 'static, K2: 'static> Processor<K, Change<V>> for Subscribe<K, V, K2> {
    type Key = Option<Bytes>;
    type Value = Subscription;

    fn process(
        &mut self,
        record: Record<K, Change<V>>,
        context: &mut Context<Option<Bytes>, Subscription>,
    ) -> Result<()> {
        use Instruction::*;
        let Record { key, value: Change { new, old, latest }, timestamp, headers } = record;
        if !latest {
            return context.scope.dropped(DropReason::OutOfOrder);
        }
        let (from, to) = (self.foreign_key(&key, old.as_ref())?, self.foreign_key(&key, new.as_ref())?);
        let has_moved = from.is_some() && from != to;
        let (leave, join) = match self.unmatched {
            Unmatched::Kept => (Unsubscribe, (new.is_some() || old.is_some()).then_some(SubscribeAndAnswer)),
            _ if to.is_none() => (UnsubscribeAndAnswer, None),
            _ => (Unsubscribe, Some(if has_moved { SubscribeAndAnswer } else { SubscribeAndAnswerIfFound })),
        };
        if new.is_some() && to.is_none() {
            self.tally.missed(MissReason::NullKey, timestamp, || Ok(None))?;
        }
        if new.is_some() && !has_moved && join.is_none() {
            return context.scope.dropped(DropReason::NullKey);
        }
        for (foreign_key, instruction) in
            [has_moved.then_some((from, leave)), join.map(|join| (to, join))].into_iter().flatten()
        {
            let value = self.subscription(&key, new.as_ref(), instruction, &context.scope)?;
            context.forward(Record { key: foreign_key, value, timestamp, headers: headers.clone() })?;
        }
        Ok(())
    }

    fn flush(&mut self, _: &mut Context<Option<Bytes>, Subscription>) -> Result<()> {
        self.tally.publish()
    }
}

pub(super) enum Outcome<R> {
    Row(Option<R>),
    AskAgain(Request),
}

/// Joins each response with its left row.
pub(super) struct Resolve<K, V, K2, V2, R> {
    pub(super) left: Subscribe<K, V, K2>,
    pub(super) right: Coder<V2>,
    pub(super) rows: Lookup<K, V>,
    pub(super) results: KeyValueStore<K, R>,
    pub(super) join: Join<V, V2, R>,
}

impl<K: 'static, V: 'static, K2: 'static, V2: 'static, R: 'static> Processor<Bytes, Response>
    for Resolve<K, V, K2, V2, R>
{
    type Key = K;
    type Value = Outcome<R>;

    fn process(&mut self, record: Record<Bytes, Response>, context: &mut Context<K, Outcome<R>>) -> Result<()> {
        let (Self { left, right, rows, results, join }, Record { key, value: response, timestamp, headers }) =
            (self, record);
        let key = left.coder.key.decode_stored(&key, &key)?;
        let right = response.right.map(|bytes| right.decode_stored(&bytes, &bytes)).transpose()?;
        let outcome = rows.with(&key, FORWARDED, |row| -> Result<_> {
            let row = row.map(|(value, _)| value);
            if left.hash(row)? == response.hash {
                return Ok(Some(Outcome::Row(row.and_then(|value| join(value, right.as_ref())))));
            }
            // An inner join's later subscriptions are answered only if they match. So if a stale response was to have
            // deleted the result, nothing else may ever do so, and Java would keep it for good.
            if left.unmatched == Unmatched::Kept
                || right.is_some()
                || !results.read(&key, LATEST, |result| result.is_some())?
            {
                return Ok(None);
            }
            Ok(Some(match left.foreign_key(&key, row)? {
                None => Outcome::Row(None),
                to => Outcome::AskAgain((
                    to,
                    left.subscription(&key, row, Instruction::SubscribeAndAnswer, &context.scope)?,
                )),
            }))
        })??;
        let Some(value) = outcome else { return Ok(()) };
        context.forward_to_nth(matches!(value, Outcome::AskAgain(_)).into(), Record { key, value, timestamp, headers })
    }
}
