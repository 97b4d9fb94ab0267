//! Codecs that use a schema registry, in running applications and clients.

use std::io::copy;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde::{Deserialize, Serialize};
use serde_json::json;
use vltava::client::{Consumer, Producer};
use vltava::codec::{Avro, Dynamic, HasSchema, Registered, Schema};
use vltava_registry::{Options, Registry};

use crate::support::*;

const ADDRESS: &str = r#"{"type":"record","name":"shop.Address","fields":[{"name":"city","type":"string"}]}"#;

macro_rules! order {
    ($name:ident { $($field:ident: $type:ty),* }, $fields:literal $(, $reference:expr)?) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        struct $name { $($field: $type),* }

        impl Codable for $name {
            type Codec = Registered<Avro>;
        }

        impl HasSchema for $name {
            fn schema() -> Schema {
                Schema::avro(concat!(r#"{"type":"record","name":"shop.Order","fields":["#, $fields, "]}"))
                    $(.with_reference("shop.Address", $reference))?
            }
        }
    };
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Address {
    city: String,
}

order!(Order { cents: i64 }, r#"{"name":"cents","type":"long"}"#);
order!(Worded { cents: String }, r#"{"name":"cents","type":"string"}"#);
order!(
    Shipped { cents: i64, to: Option<Address> },
    r#"{"name":"cents","type":"long"},{"name":"to","type":["null","shop.Address"],"default":null}"#,
    Schema::avro(ADDRESS)
);

/// A broker, and a registry that applications reach through a door that the test can shut.
struct Shop {
    rig: Rig,
    registry: Registry,
    door: String,
    is_shut: Arc<AtomicBool>,
    calls: Counter,
}

impl Shop {
    fn new() -> Self {
        let rig = Rig::new();
        let registry = Registry::start(Options::new(rig.path("registry")).listen("127.0.0.1:0")).unwrap();
        let (listener, behind) = (TcpListener::bind("127.0.0.1:0").unwrap(), registry.url().replace("http://", ""));
        let door = format!("http://{}", listener.local_addr().unwrap());
        let shop = Self { rig, registry, door, is_shut: Arc::default(), calls: Counter::default() };
        let (is_shut, calls) = (shop.is_shut.clone(), shop.calls.clone());
        std::thread::spawn(move || {
            for near in listener.incoming().flatten().inspect(|_| _ = calls.add(1)).filter(|_| !is_shut.load(SeqCst)) {
                let Ok(far) = TcpStream::connect(&behind) else { return };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || (copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
                }
            }
        });
        shop
    }

    /// Every policy is to dead-letter.
    fn config(&self) -> Config {
        let config = (self.rig.config().set("schema.registry.url", &self.door))
            .set("processing.guarantee", "exactly_once_v2")
            .set("errors.dead.letter.queue.topic.name", self.rig.topic::<(), ()>("dead", 1).name());
        ["deserialization", "processing", "production"]
            .iter()
            .fold(config, |config, stage| config.set(&format!("{stage}.exception.handler"), "dead_letter"))
    }

    /// With nothing cached, and no door.
    fn direct(&self) -> Config {
        self.rig.config().set("schema.registry.url", self.registry.url()).set("isolation.level", "read_committed")
    }

    fn send<V: 'static>(&self, topic: &Topic<Text, V>, values: impl IntoIterator<Item = V>) {
        let pairs = values.into_iter().map(|value| ("k".into(), value));
        Cluster::connect(&self.direct()).unwrap().send(topic, pairs).unwrap();
    }

    fn values<V: 'static>(&self, topic: &Topic<Text, V>) -> Vec<V> {
        self.rig.await_settled(topic);
        Cluster::connect(&self.direct()).unwrap().read(topic).unwrap().map(|record| record.unwrap().value).collect()
    }

    fn subjects(&self) -> Vec<String> {
        let subjects = block_on(self.direct().schema_registry().unwrap().subjects()).unwrap();
        let mut subjects = Vec::from_iter(subjects.iter().map(|subject| subject.replace(&self.rig.id, "app")));
        subjects.sort();
        subjects
    }

    fn dead_letters(&self) -> Vec<String> {
        let topic = self.rig.named::<Option<Bytes>, Option<Bytes>>("dead");
        self.rig.await_settled(&topic);
        let letters = self.rig.records(&topic).into_iter();
        letters.map(|it| str::from_utf8(it.headers.get("__streams.errors.message").unwrap()).unwrap().into()).collect()
    }

    fn await_calls(&self, more: usize) {
        let target = self.calls.get() + more;
        eventually(|| self.calls.get() >= target);
    }
}

fn orders(cents: std::ops::Range<i64>) -> Vec<Order> {
    cents.map(|cents| Order { cents }).collect()
}

#[test]
fn each_schema_costs_one_call_however_many_records_and_tasks_there_are() {
    let shop = Shop::new();
    let (input, output) = (shop.rig.topic::<Text, Order>("in", 4), shop.rig.topic::<Text, Order>("out", 1));
    let pairs = orders(0..2000).into_iter().map(|order| (order.cents.to_string().into(), order));
    Cluster::connect(&shop.direct()).unwrap().send(&input, pairs).unwrap();
    drain(shop.config().set("num.stream.threads", 2), |builder| builder.stream(&input).to(&output));
    assert_eq!((shop.values(&output).len(), shop.calls.get()), (2000, 2));
}

#[test]
fn a_record_whose_schema_cannot_be_fetched_pauses_its_partition_alone() {
    let shop = Shop::new();
    let (input, output) = (shop.rig.topic::<Text, Order>("in", 1), shop.rig.topic::<Text, i64>("out", 1));
    let (other, copies) = (shop.rig.topic::<Text, Text>("other", 1), shop.rig.topic::<Text, Text>("copies", 1));
    let both = app(shop.config(), |builder| {
        builder.stream(&input).map_values(|order| order.cents).to(&output);
        builder.stream(&other).to(&copies);
    });
    let running = both.start().unwrap();
    shop.send(&input, orders(0..1));
    shop.rig.await_committed(&input);

    // One batch, with the new schema in the middle of it.
    shop.is_shut.store(true, SeqCst);
    shop.send(&shop.rig.topic::<Text, Shipped>("scratch", 1), [Shipped::default()]);
    let framed = |id: u8, body: &[u8]| ("k", [&[0, 0, 0, 0, id], body].concat(), 0);
    let raw = shop.rig.named::<Text, Vec<u8>>("in");
    shop.rig.send(&raw, [framed(1, &[2]), framed(3, &[4, 0]), framed(1, &[6])]);
    shop.await_calls(3);
    shop.send(&other, ["goes on".into()]);
    shop.rig.await_committed(&other);
    eventually(|| shop.rig.committed(&input) == [2]);

    shop.is_shut.store(false, SeqCst);
    shop.rig.await_committed(&input);
    running.close().unwrap();
    assert_eq!((shop.values(&output), shop.dead_letters()), (vec![0, 1, 2, 3], vec![]));
}

#[test]
fn a_result_whose_schema_cannot_be_registered_waits_and_is_written_once() {
    let shop = Shop::new();
    let (input, output) = (shop.rig.topic::<Text, i64>("in", 1), shop.rig.topic::<Text, Order>("out", 1));
    let (attempts, started) = (Counter::default(), Counter::default());
    shop.is_shut.store(true, SeqCst);
    shop.send(&input, [1, 1, 1]);
    let (counted, noted) = (attempts.clone(), started.clone());
    let totals = app(shop.config(), |builder| {
        let each = builder.stream(&input).peek(move |_, _| _ = counted.add(1)).group_by_key();
        let totals =
            each.aggregate(Store::new("totals").uncached(), Order::default, |total, cents| total.cents += cents);
        totals.to_stream().flat_map_values(|total| total).to(&output);
    });
    let running =
        totals.on_state_change(move |_, now| _ = noted.add((now == vltava::State::Running).into())).start().unwrap();
    eventually(|| started.get() == 2);
    shop.await_calls(2);
    assert_eq!((attempts.get(), shop.rig.committed(&input)), (1, vec![0]));

    shop.is_shut.store(false, SeqCst);
    shop.rig.await_committed(&input);
    running.close().unwrap();
    assert_eq!((shop.values(&output), shop.dead_letters()), (orders(1..4), vec![]));
    assert_eq!(shop.subjects(), ["app-out-value", "app-totals-changelog-value"]);
}

#[test]
fn a_global_table_waits_for_the_registry() {
    let shop = Shop::new();
    let (table, input) = (shop.rig.topic::<Text, Order>("table", 1), shop.rig.topic::<Text, i64>("in", 1));
    let output = shop.rig.topic::<Text, i64>("out", 1);
    shop.send(&table, orders(5..8));
    shop.send(&input, [10]);
    shop.is_shut.store(true, SeqCst);
    let join = app(shop.config(), |builder| {
        let rows = builder.global_table(&table, "rows");
        builder
            .stream(&input)
            .join("join", rows.by(|key: &Text, _: &i64| Some(key.clone())), |times, row| times * row.cents)
            .to(&output);
    });
    let running = join.start().unwrap();
    shop.await_calls(3);
    shop.is_shut.store(false, SeqCst);
    shop.rig.await_committed(&input);
    running.close().unwrap();
    assert_eq!(shop.values(&output), [70]);
}

#[test]
fn a_global_table_leaves_its_topics_subject_alone() {
    let shop = Shop::new();
    let (table, input) = (shop.rig.topic::<Text, Shipped>("table", 1), shop.rig.topic::<Text, i64>("in", 1));
    shop.send(&table, [Shipped::default()]);
    shop.send(&input, [10]);
    drain(shop.config(), |builder| {
        let rows = builder.global_table(&shop.rig.named::<Text, Order>("table"), "rows");
        let by_key = rows.by(|key: &Text, _: &i64| Some(key.clone()));
        builder.stream(&input).join("join", by_key, |_, row| row.cents).to(&shop.rig.topic("out", 1));
    });
    let registry = shop.direct().schema_registry().unwrap();
    assert_eq!(block_on(registry.versions(&format!("{}-value", table.name()))).unwrap(), [1]);
}

#[test]
fn unrelated_types_of_one_operator_have_subjects_of_their_own() {
    let shop = Shop::new();
    let (left, right) = (shop.rig.topic::<Text, Order>("left", 1), shop.rig.topic::<Text, Worded>("right", 1));
    let output = shop.rig.topic::<Text, (Order, Worded)>("out", 1);
    shop.send(&right, [Worded { cents: "five".into() }]);
    shop.send(&left, orders(5..6));
    drain(shop.config(), |builder| {
        let (left, right) = (builder.table(&left, "left"), builder.table(&right, "right"));
        left.join_by_foreign_key("both", right, |key, _| Some(key.clone()), |a, b| (a.clone(), b.clone())).to(&output);
    });
    assert_eq!(shop.values(&output).last(), Some(&(Order { cents: 5 }, Worded { cents: "five".into() })));
    assert!(shop.subjects().ends_with(
        &["app-out-value-1", "app-out-value-2", "app-right-changelog-value", "app-right-value"].map(String::from)
    ));
}

/// The first version of an application, with `more` beside it, has totalled 2 cents, and 3 more are waiting.
fn before_migration(shop: &Shop, more: impl Fn(&Builder)) -> (Topic<Text, i64>, Topic<Text, Worded>) {
    let input = shop.rig.topic::<Text, i64>("in", 1);
    shop.send(&input, [2]);
    drain(shop.config(), |builder| {
        _ = builder.stream(&input).group_by_key().aggregate("totals", Order::default, |sum, cents| sum.cents += cents);
        more(builder);
    });
    shop.send(&input, [3]);
    (input, shop.rig.topic("out", 1))
}

fn migrated(builder: &Builder, (input, output): &(Topic<Text, i64>, Topic<Text, Worded>)) {
    let words = Store::<Text, Order>::new("totals").migrate(|total| Worded { cents: total.cents.to_string() });
    let add = |total: &mut Worded, cents: i64| total.cents += &format!("+{cents}");
    builder.stream(input).group_by_key().aggregate(words, Worded::default, add).to(output);
}

#[test]
fn a_store_migrates_to_a_schema_that_cannot_read_the_last() {
    let shop = Shop::new();
    let topics = before_migration(&shop, |_| ());
    drain(shop.config(), |builder| migrated(builder, &topics));
    assert_eq!(shop.values(&topics.1), [Worded { cents: "2+3".into() }]);
}

#[test]
fn a_restore_that_waits_for_the_registry_holds_up_no_other() {
    let shop = Shop::new();
    let other = shop.rig.topic::<Text, i64>("other", 1);
    let visits = |builder: &Builder| _ = builder.stream(&other).group_by_key().count(Store::new("visits").in_memory());
    shop.send(&other, [1]);
    let topics = before_migration(&shop, visits);
    shop.is_shut.store(true, SeqCst);
    let both = |builder: &Builder| {
        migrated(builder, &topics);
        visits(builder);
    };
    let running = app(shop.config(), both).start().unwrap();
    shop.send(&other, [1]);
    shop.rig.await_committed(&other);

    shop.is_shut.store(false, SeqCst);
    shop.rig.await_committed(&topics.0);
    running.close().unwrap();
    assert_eq!(shop.values(&topics.1), [Worded { cents: "2+3".into() }]);
}

#[test]
fn keys_of_state_may_not_follow_a_later_version_of_their_subject() {
    let shop = Shop::new();
    let (input, registry) = (shop.rig.topic::<Text, i64>("in", 1), shop.direct().schema_registry().unwrap());
    let count = |builder: &Builder| _ = builder.stream(&input).group_by(|_, &cents| Order { cents }).count("counts");
    shop.send(&input, [1]);
    drain(shop.config(), count);
    block_on(registry.register(&format!("{}-counts-changelog-key", shop.rig.id), &Shipped::schema())).unwrap();
    let outcome = app(shop.config().set("use.latest.version", true), count).run_until_drained();
    assert_fails(outcome, ErrorKind::Incompatible, &["`counts` would not find its rows"]);
}

#[test]
fn a_fault_in_a_types_own_schema_blames_no_record() {
    order!(Mistyped { cents: i64 }, r#"{"name":"cents","type":"lnog"}"#);
    let shop = Shop::new();
    shop.send(&shop.rig.topic("in", 1), orders(0..1));
    let read = |builder: &Builder| builder.stream(&shop.rig.named::<Text, Mistyped>("in")).for_each(|_, _| ());
    assert_fails(app(shop.config(), read).run_until_drained(), ErrorKind::SchemaRegistry, &["Mistyped", "lnog"]);
}

#[test]
fn a_refusal_blames_no_record_even_if_a_processor_unwraps_it() {
    struct Careless(KeyValueStore<Text, Order>);

    impl Processor<Text, i64> for Careless {
        type Key = ();
        type Value = ();

        fn process(&mut self, record: Record<Text, i64>, _: &mut Context<(), ()>) -> vltava::Result<()> {
            self.0.put(&record.key, Order { cents: record.value }).unwrap();
            Ok(())
        }
    }

    let shop = Shop::new();
    let (input, store) = (shop.rig.topic::<Text, i64>("in", 1), Store::<Text, Order>::new("rows").uncached());
    shop.send(&input, [1]);
    let keep = |builder: &Builder| _ = builder.stream(&input).process(&store, Careless);
    let outcome = app(shop.config().set("auto.register.schemas", false), keep).run_until_drained();
    assert_fails(outcome, ErrorKind::SchemaRegistry, &["rows-changelog-value"]);
}

#[test]
fn a_url_that_leads_nowhere_is_passed_over_and_a_registered_schema_is_not_fetched() {
    let shop = Shop::new();
    let (topic, urls) = (shop.rig.topic::<Text, Order>("in", 1), format!("{0}/nowhere,{0}", shop.door));
    let cluster = Cluster::connect(&shop.direct().set("schema.registry.url", urls)).unwrap();
    cluster.send(&topic, [("k".into(), Order { cents: 7 })]).unwrap();
    assert_eq!(cluster.read(&topic).unwrap().next().unwrap().unwrap().value.cents, 7);
    assert_eq!(shop.calls.get(), 2);
}

#[test]
fn a_record_that_is_at_fault_is_a_dead_letter_that_says_why() {
    let shop = Shop::new();
    let (input, output) = (shop.rig.topic::<Text, Order>("in", 1), shop.rig.topic::<Text, Order>("out", 1));
    shop.send(&input, orders(0..1));
    shop.send(&shop.rig.topic("scratch", 1), [Worded::default()]);
    let cases: [(&[u8], &[&str]); 5] = [
        (b"{}", &["magic byte is 0x7b"]),
        (&[0, 0, 0], &["ends before its schema's id"]),
        (&[0, 0, 0, 0, 99, 2], &["99, is unknown"]),
        (&[0, 0, 0, 0, 1, 0x80], &["cents"]),
        (&[0, 0, 0, 0, 2, 0], &["cents", "string"]),
    ];
    shop.send(&shop.rig.named::<Text, Vec<u8>>("in"), cases.map(|(bytes, _)| bytes.into()));
    shop.send(&input, orders(1..2));
    drain(shop.config(), |builder| builder.stream(&input).to(&output));
    let letters = shop.dead_letters();
    assert_eq!((shop.values(&output), letters.len()), (orders(0..2), cases.len()));
    letters.iter().zip(cases).for_each(|(letter, (_, phrases))| assert_says(letter, phrases));
}

#[test]
fn a_refusal_stops_the_application_and_blames_no_record() {
    let shop = Shop::new();
    let (input, output) = (shop.rig.topic::<Text, Order>("in", 1), shop.rig.topic::<Text, Order>("out", 1));
    shop.send(&input, orders(0..1));
    shop.send(&shop.rig.named("out"), [Worded::default()]);
    for (config, phrases) in [
        (shop.config(), &["cannot register", "out-value", "cents", "409"][..]),
        (shop.config().set("auto.register.schemas", false), &["cannot find", "out-value"]),
        (shop.config().set("schema.registry.url", ""), &["offset 0", "`schema.registry.url`"]),
        (shop.config().set("schema.registry.url", format!("{}/nowhere", shop.door)), &["cannot fetch schema 1", "404"]),
    ] {
        let outcome = app(config, |builder| builder.stream(&input).to(&output)).run_until_drained();
        assert_fails(outcome, ErrorKind::SchemaRegistry, phrases);
        assert_eq!((shop.rig.committed(&input), shop.dead_letters()), (vec![0], vec![]));
    }
}

#[test]
fn subjects_follow_the_strategy_and_references_are_registered_first() {
    let shop = Shop::new();
    let topic = shop.rig.topic::<Order, Shipped>("in", 1);
    let pair = (Order { cents: 1 }, Shipped { cents: 2, to: Some(Address { city: "Písek".into() }) });
    let config = (shop.direct().set("key.subject.name.strategy", "RecordNameStrategy"))
        .set("value.subject.name.strategy", "io.confluent.kafka.serializers.subject.TopicRecordNameStrategy");
    Cluster::connect(&config).unwrap().send(&topic, [pair.clone()]).unwrap();
    assert_eq!(shop.subjects(), ["app-in-shop.Order", "shop.Address", "shop.Order"]);
    let record = Cluster::connect(&shop.direct()).unwrap().read(&topic).unwrap().next().unwrap().unwrap();
    assert_eq!((record.key, record.value), pair);
}

#[test]
fn the_latest_version_is_written_with_its_defaults_and_nothing_is_registered() {
    let shop = Shop::new();
    let (topic, registry) = (shop.rig.topic::<Text, Order>("in", 1), shop.direct().schema_registry().unwrap());
    let subject = format!("{}-value", topic.name());
    block_on(registry.register(&subject, &Shipped::schema())).unwrap();
    let latest = Cluster::connect(&shop.direct().set("use.latest.version", true)).unwrap();
    latest.send(&topic, [("k".into(), Order { cents: 7 })]).unwrap();
    assert_eq!(shop.values(&shop.rig.named::<Text, Dynamic>("in"))[0].to_string(), r#"{"cents":7,"to":null}"#);
    assert_eq!(block_on(registry.versions(&subject)).unwrap(), [1]);
}

#[test]
fn dynamic_values_keep_their_schemas_through_a_repartition_and_a_store() {
    let shop = Shop::new();
    let (input, output) = (shop.rig.topic::<Text, Dynamic>("in", 1), shop.rig.topic::<Text, Dynamic>("out", 1));
    shop.send(&shop.rig.named("in"), orders(1..2));
    shop.send(&shop.rig.named("in"), [Shipped { cents: 2, to: Some(Address { city: "Tábor".into() }) }]);
    drain(shop.config(), |builder| {
        let by_cents = builder.stream(&input).select_key(|_, order| Text::from(order.json()["cents"].to_string()));
        by_cents.group_by_key().reduce("last", |last, next| *last = next).to(&output);
    });
    let results = Vec::from_iter(shop.values(&output).iter().map(|order| order.json().clone()));
    assert_eq!(results, [json!({ "cents": 1 }), json!({ "cents": 2, "to": { "city": "Tábor" } })]);
}

#[test]
fn a_producer_and_a_consumer_wait_for_the_registry_and_lose_nothing() {
    let shop = Shop::new();
    let (topic, config) = (shop.rig.topic::<Text, Order>("in", 1), shop.config().set("auto.offset.reset", "earliest"));
    shop.is_shut.store(true, SeqCst);
    block_on(async {
        let hasty = Producer::connect(&config.clone().set("max.block.ms", 300)).await.unwrap();
        assert_fails(
            hasty.send(&topic, ("k".into(), Order::default())).await,
            ErrorKind::SchemaRegistry,
            &["registry"],
        );
        drop(hasty);

        shop.send(&topic, orders(0..3));
        let mut consumer = Consumer::connect(&config).await.unwrap();
        consumer.assign_all(&topic).await.unwrap();
        let target = shop.calls.get() + 3;
        while shop.calls.get() < target {
            assert!(consumer.poll(10 * MILLISECOND).await.unwrap().is_empty());
        }
        shop.is_shut.store(false, SeqCst);
        let producer = Producer::connect(&config).await.unwrap();
        producer.send(&topic, ("k".into(), Order { cents: 3 })).await.unwrap().await.unwrap();
        let mut received = Vec::new();
        while received.len() < 4 {
            received.extend(consumer.poll(MINUTE).await.unwrap().into_iter().map(|it| it.record.value));
        }
        assert_eq!(received, orders(0..4));
    });
}

#[test]
fn a_value_may_change_its_schema_in_a_store_but_a_key_may_not() {
    fn table<K: Codable, V: Codable>() -> vltava::Topology {
        let builder = Builder::new();
        builder.table(&Topic::<K, V>::new("in"), "rows");
        builder.build().unwrap()
    }
    let deployed = table::<Order, Order>().manifest().to_string();
    table::<Order, Shipped>().check_upgrade(&deployed).unwrap();
    assert_fails(table::<Shipped, Order>().check_upgrade(&deployed), ErrorKind::Incompatible, &["rows", "key"]);
}
