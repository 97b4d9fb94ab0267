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

mod left;
mod messages;
mod right;

use std::sync::Arc;

use bytes::Bytes;
use vltava_codec::{Codec, Part};
use vltava_wire::partition_for;

use self::left::{Extract, Join, Outcome, Resolve, Subscribe};
use self::messages::{Response, Subscription};
use self::right::{Notify, Register, RightSide};
use super::Unmatched;
use crate::coder::{Codecs, Coder, RecordCoder};
use crate::dsl::port::{Port, Spec};
use crate::dsl::sink::{Keys, Partitioner, partitioner};
use crate::dsl::{Sink, Source};
use crate::joins::Tally;
use crate::store::StoreSet;
use crate::topology::TopicName;
use crate::{Codable, ErrorKind, KeyValueStore, Record, Result, Store, Table};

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
        let topic = |role| {
            let (whole, suffix) = (&store.definition, format!("-subscription-{role}-topic"));
            whole.problem_of_part(&suffix).inspect(|problem| left.port.refuse(&whole.name, problem));
            TopicName::Transit(whole.part(&suffix))
        };
        let (requests_topic, responses_topic) = (topic("registration"), topic("response"));
        let subscribers = store.derive("-subscription-store", Codecs::<Bytes, Subscription>::of_types());
        let subscribers = subscribers.uncached().with(|store| store.logs_headers = true);
        let sides = Arc::new(Sides {
            name: store.definition.title().clone(),
            requests: requests_topic.clone(),
            responses: responses_topic.clone(),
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
                tally: Tally::new(&both.name, &assembly.scope),
            })
        });
        let (both, spec) = (sides.clone(), Spec::new("notify").using(std::slice::from_ref(&subscribers.definition)));
        let notices =
            right.port.attach(spec, move |assembly| both.right_side(&subscribers, &mut assembly.stores).map(Notify));
        let to_subscriber = partitioner(|key: &Bytes, response: &Response, count| {
            response.partition.or(count.try_into().ok().map(|count| partition_for(key, count)))
        });
        Sink::internal(responses_topic, Codecs::of_types(), Keys::Required, to_subscriber).end(answers.merge(notices));

        let to_right_row = right.traits.placement.map(|partition| -> Partitioner<Option<Bytes>, Subscription> {
            let (codec, name) = (sides.right.key.clone(), sides.name.clone());
            Arc::new(move |key, _, count, scope, chosen| {
                let coder = Coder::new(&codec, &name, Part::Key, &scope.shared.schemas);
                match key.as_ref().map(|key| coder.decode_stored(key, key)) {
                    Some(Ok(key)) => chosen.push(partition(&key, count)),
                    Some(Err(error)) if error.kind() == ErrorKind::SchemaRegistry => return Err(error),
                    // A key that is missing or will not decode is dealt with wherever it arrives.
                    _ => chosen.push(0),
                }
                Ok(())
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
                right: sides.right_coder(stores).value,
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
    name: Arc<str>,
    requests: TopicName,
    responses: TopicName,
    left: Codecs<K, V>,
    right: Codecs<K2, V2>,
    extract: Extract<K, V, K2>,
    unmatched: Unmatched,
}

impl<K: 'static, V: 'static, K2: 'static, V2: 'static> Sides<K, V, K2, V2> {
    /// As in Java, each codec is told of a topic of its own, so that each type has its own subject in a registry.
    fn coder<T: 'static>(&self, codec: &Arc<dyn Codec<T>>, part: Part, role: &str, stores: &StoreSet) -> Coder<T> {
        let shared = &stores.scope.shared;
        let topic = format!("{}-{role}", self.requests.resolve(&shared.settings.application_id));
        Coder::new(codec, &topic.into(), part, &shared.schemas)
    }

    fn right_coder(&self, stores: &StoreSet) -> RecordCoder<K2, V2> {
        let shared = &stores.scope.shared;
        let value = self.right.bind(&self.responses.resolve(&shared.settings.application_id), &shared.schemas).value;
        RecordCoder { key: self.coder(&self.right.key, Part::Key, "fk", stores), value }
    }

    fn left_side(&self, stores: &StoreSet) -> Subscribe<K, V, K2> {
        let coder = RecordCoder {
            key: self.coder(&self.left.key, Part::Key, "pk", stores),
            value: self.coder(&self.left.value, Part::Value, "vh", stores),
        };
        let foreign_key = self.right_coder(stores).key;
        let tally = Tally::new(&self.name, &stores.scope);
        Subscribe { coder, foreign_key, extract: self.extract.clone(), unmatched: self.unmatched, tally }
    }

    fn right_side(&self, subscribers: &Store<Bytes, Subscription>, stores: &mut StoreSet) -> Result<RightSide<K2, V2>> {
        Ok(RightSide { coder: self.right_coder(stores), subscribers: KeyValueStore::open(subscribers, stores)? })
    }
}
