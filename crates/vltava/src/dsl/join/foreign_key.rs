//! A table joined with another by a key that its values hold.
//!
//! ```text
//! left change ──▶ Subscribe ──(topic, by foreign key)──▶ Register ──┐
//!                     ▲                    right change ──▶ Notify ─┤
//!                     └─(ask again)── Resolve ◀──(topic, to the left row)
//!                                        └──▶ the result's store
//! ```
//!
//! Responses travel through different partitions, and can overtake each other. So each carries a hash of the left row
//! that it answers, and is used only if the row is still that.

use std::sync::Arc;

use bytes::Bytes;
use vltava_codec::Part;
use vltava_wire::partition_for;

use super::Unmatched;
use super::subscription::{Hash, Instruction, Response, Subscription, hash};
use crate::coder::{Codecs, Coder, RecordCoder};
use crate::dsl::buffered::put_blob;
use crate::dsl::lookup::{LATEST, Lookup};
use crate::dsl::port::{Port, Spec};
use crate::dsl::sink::{Keys, partitioner};
use crate::dsl::{Sink, Source};
use crate::store::{Change, FORWARDED, StoreDef, StoreSet};
use crate::task::Scope;
use crate::topology::TopicName;
use crate::{Codable, Context, DropReason, KeyValueStore, Processor, Record, Result, Store, Table};

type Extract<K, V, K2> = Arc<dyn Fn(&K, &V) -> Option<K2> + Send + Sync>;
type Join<V, V2, R> = Arc<dyn Fn(&V, Option<&V2>) -> Option<R> + Send + Sync>;

/// A subscription under its foreign key, which a left join's rows may lack.
type Request = (Option<Bytes>, Subscription);

impl<K: 'static, V: Codable> Table<K, V> {
    /// A row for each of this table's whose foreign key is a key of `other`, kept in `store`. The tables need not be
    /// partitioned alike. The join's two topics and its store of subscriptions are named after `store`.
    pub fn join_by_foreign_key<K2: 'static, V2: Codable, R: 'static>(
        self,
        store: impl Into<Store<K, R>>,
        other: Table<K2, V2>,
        foreign_key: impl Fn(&K, &V) -> Option<K2> + Send + Sync + 'static,
        join: impl Fn(&V, &V2) -> R + Send + Sync + 'static,
    ) -> Table<K, R> {
        self.foreign_key_join(
            store.into(),
            other,
            Unmatched::Dropped,
            Arc::new(foreign_key),
            Arc::new(move |left, right| Some(join(left, right?))),
        )
    }

    /// As [`Table::join_by_foreign_key`], with a row for each of this table's.
    pub fn left_join_by_foreign_key<K2: 'static, V2: Codable, R: 'static>(
        self,
        store: impl Into<Store<K, R>>,
        other: Table<K2, V2>,
        foreign_key: impl Fn(&K, &V) -> Option<K2> + Send + Sync + 'static,
        join: impl Fn(&V, Option<&V2>) -> R + Send + Sync + 'static,
    ) -> Table<K, R> {
        self.foreign_key_join(
            store.into(),
            other,
            Unmatched::Kept,
            Arc::new(foreign_key),
            Arc::new(move |left, right| Some(join(left, right))),
        )
    }

    fn foreign_key_join<K2: 'static, V2: Codable, R: 'static>(
        self,
        store: Store<K, R>,
        right: Table<K2, V2>,
        unmatched: Unmatched,
        extract: Extract<K, V, K2>,
        join: Join<V, V2, R>,
    ) -> Table<K, R> {
        let (left, graph) = (self, right.port.graph.clone());
        let topic = |role| TopicName::Transit(format!("{}-subscription-{role}-topic", store.definition.name).into());
        let (requests_topic, responses_topic) = (topic("registration"), topic("response"));
        let subscribers = store.derive("-subscription-store", Codecs::<Bytes, Subscription>::of_types());
        let subscribers = subscribers.uncached().with(|store| store.logs_headers = true);
        let sides = Arc::new(Sides {
            store: subscribers.definition.clone(),
            left: Codecs { key: left.traits.key_codec.clone(), value: Codecs::<(), V>::of_types().value },
            right: Codecs { key: right.traits.key_codec.clone(), value: Codecs::<(), V2>::of_types().value },
            extract,
            unmatched,
        });
        left.traits.old.raise();
        right.traits.old.raise();

        let requests = Source::of(requests_topic.clone(), Codecs::of_types()).add_to(&graph);
        let responses: Port<Bytes, Response> = Source::of(responses_topic.clone(), Codecs::of_types()).add_to(&graph);
        requests.line_up(&right.port);
        responses.line_up(&left.port);

        let (both, table, view) = (sides.clone(), subscribers.clone(), right.view.clone());
        let spec = Spec::keeping("register", &subscribers.definition).using(&view.definitions);
        let answers = requests.attach(spec, move |assembly| {
            Ok(Register {
                right: both.right_side(&table, &mut assembly.stores)?,
                rows: (view.open)(&mut assembly.stores)?,
            })
        });
        let (both, spec) = (sides.clone(), Spec::new("notify").using(std::slice::from_ref(&subscribers.definition)));
        let notices =
            right.port.attach(spec, move |assembly| both.right_side(&subscribers, &mut assembly.stores).map(Notify));
        let to_subscriber = partitioner(|key: &Bytes, response: &Response, count| {
            response.partition.or(count.try_into().ok().map(|count| partition_for(key, count)))
        });
        Sink::internal(responses_topic, Codecs::of_types(), Keys::Required, to_subscriber).end(answers.merge(notices));

        let to_right_row = right.traits.placement.and_then(|partition| {
            let coder = Coder::new(&sides.right.key, &sides.store.name, Part::Key);
            // A key that is missing or will not decode is dealt with wherever it arrives.
            partitioner(move |key: &Option<Bytes>, _: &Subscription, count| {
                let key = key.as_ref().and_then(|key| coder.decode_stored(key, key).ok());
                [key.map_or(0, |key| partition(&key, count))]
            })
        });
        let both = sides.clone();
        let first_requests =
            left.port.attach(Spec::new("subscribe"), move |assembly| Ok(both.left_side(&assembly.stores)));
        let (view, results) = (left.view, store.clone());
        let spec = Spec::new("resolve").using(&view.definitions).using(std::slice::from_ref(&store.definition));
        let resolved = responses.attach(spec, move |assembly| {
            let stores = &mut assembly.stores;
            let (rows, results) = ((view.open)(stores)?, KeyValueStore::open(&results, stores)?);
            Ok(Resolve {
                left: sides.left_side(stores),
                right: stores.coders(&sides.store, &sides.right).value,
                rows,
                results,
                join: join.clone(),
            })
        });
        let [rows, repeats] = resolved.fork(["result", "ask_again"]);
        let repeats = repeats.step("request", |Record { value, timestamp, headers, .. }, context| match value {
            Outcome::AskAgain((key, value)) => context.forward(Record { key, value, timestamp, headers }),
            Outcome::Row(_) => Ok(()),
        });
        Sink::internal(requests_topic, Codecs::of_types(), Keys::Optional, to_right_row)
            .end(first_requests.merge(repeats));

        let rows = rows.map("row", |outcome| if let Outcome::Row(row) = outcome { row } else { None });
        let mut table = Table::of_rows(rows, "join_by_foreign_key", store);
        (table.traits.windows, table.traits.placement) = (left.traits.windows, left.traits.placement);
        table
    }
}

/// What the join's nodes know about its two tables.
struct Sides<K, V, K2, V2> {
    store: Arc<StoreDef>,
    left: Codecs<K, V>,
    right: Codecs<K2, V2>,
    extract: Extract<K, V, K2>,
    unmatched: Unmatched,
}

impl<K: 'static, V: 'static, K2: 'static, V2: 'static> Sides<K, V, K2, V2> {
    fn left_side(&self, stores: &StoreSet) -> Subscribe<K, V, K2> {
        let (coder, foreign_key) =
            (stores.coders(&self.store, &self.left), stores.coders(&self.store, &self.right).key);
        Subscribe { coder, foreign_key, extract: self.extract.clone(), unmatched: self.unmatched }
    }

    fn right_side(&self, subscribers: &Store<Bytes, Subscription>, stores: &mut StoreSet) -> Result<RightSide<K2, V2>> {
        Ok(RightSide {
            coder: stores.coders(&self.store, &self.right),
            subscribers: KeyValueStore::open(subscribers, stores)?,
        })
    }
}

/// Turns the left table's changes into subscriptions.
struct Subscribe<K, V, K2> {
    coder: RecordCoder<K, V>,
    foreign_key: Coder<K2>,
    extract: Extract<K, V, K2>,
    unmatched: Unmatched,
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
            Unmatched::Dropped if to.is_none() => (UnsubscribeAndAnswer, None),
            Unmatched::Dropped => {
                (Unsubscribe, Some(if has_moved { SubscribeAndAnswer } else { SubscribeAndAnswerIfFound }))
            }
        };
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
}

/// The subscriptions to one task's right rows, each under its foreign key's length and bytes and its primary key.
struct RightSide<K2, V2> {
    coder: RecordCoder<K2, V2>,
    subscribers: KeyValueStore<Bytes, Subscription>,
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
struct Register<K2, V2> {
    right: RightSide<K2, V2>,
    rows: Lookup<K2, V2>,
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
        }
        match instruction {
            Unsubscribe => Ok(()),
            SubscribeAndAnswerIfFound if right.is_none() => Ok(()),
            _ => context.forward(record.map(|_, subscription| respond(subscription, right))),
        }
    }
}

/// Tells a right row's subscribers of its changes.
struct Notify<K2, V2>(RightSide<K2, V2>);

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

enum Outcome<R> {
    Row(Option<R>),
    AskAgain(Request),
}

/// Joins each response with its left row.
struct Resolve<K, V, K2, V2, R> {
    left: Subscribe<K, V, K2>,
    right: Coder<V2>,
    rows: Lookup<K, V>,
    results: KeyValueStore<K, R>,
    join: Join<V, V2, R>,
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
