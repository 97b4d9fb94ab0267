//! Queries on one instance. Those between instances are tested with their transport, in `vltava-http`.

use std::collections::BTreeSet;

use vltava::client::{Producer, Wait};
use vltava::query::{Row, Selection};

use crate::support::*;

/// Every page of a selection, each of which must keep to the limit.
fn pages<V: 'static>(limit: usize, select: impl Fn() -> Selection<Text, V>) -> Vec<Row<Text, V>> {
    let (mut rows, mut cursor) = (Vec::new(), None::<String>);
    loop {
        let selection = cursor.into_iter().fold(select().limit(limit), |it, text| it.resume(text.parse().unwrap()));
        let page = selection.page().wait().unwrap();
        assert!(page.rows.len() <= limit);
        rows.extend(page.rows);
        let Some(next) = page.next else { return rows };
        cursor = Some(next.to_string());
    }
}

/// Each row as `key=value`, with its window or its time of validity.
fn shown<V: std::fmt::Display + 'static>(select: impl Fn() -> Selection<Text, V>) -> String {
    let show = |row: Row<Text, V>| match (row.window, row.until) {
        (Some(window), _) => format!("{}@{}/{}={}", row.key, window.start, window.end, row.value),
        (_, Some(until)) => format!("{}@{}..{until}={}", row.key, row.timestamp, row.value),
        _ => format!("{}={}", row.key, row.value),
    };
    let forwards = Vec::from_iter(pages(2, &select).into_iter().map(show));
    assert_eq!(Vec::from_iter(pages(3, || select().rev()).into_iter().rev().map(show)), forwards);
    forwards.join(" ")
}

fn settled(app: App, rig: &Rig, input: &Topic<Text, impl Sized + 'static>) -> Running {
    let running = app.start().unwrap();
    rig.await_committed(input);
    running
}

#[test]
fn scans_of_a_table_merge_its_partitions_as_a_sorted_map_would() {
    let (rig, mut rng) = (Rig::new(), seeded());
    let input = rig.topic::<Text, Option<i64>>("in", 3);
    let key = |rng: &mut fastrand::Rng| {
        Text::from(String::from_iter((0..rng.u8(0..4)).map(|_| ['\0', 'a', 'b', 'ř'][rng.usize(..4)])))
    };
    let mut model = BTreeMap::new();
    // The second run has rows on disk, and changes to them in memory.
    for _ in 0..2 {
        let writes = Vec::from_iter((0..150).map(|n| (key(&mut rng), (rng.u8(..4) > 0).then_some(n), 1)));
        writes.iter().for_each(|(key, value, _)| _ = model.insert(key.clone(), *value));
        rig.send(&input, writes);
        let app = app(rig.config(), |builder| drop(builder.table(&Topic::<Text, i64>::new(input.name()), "rows")));
        let rows = app.query::<Text, i64>("rows").unwrap();
        let _running = settled(app, &rig, &input);

        let expected = |wanted: &dyn Fn(&Text) -> bool| {
            let rows = model.iter().filter(|(key, _)| wanted(key));
            Vec::from_iter(rows.filter_map(|(key, value)| Some(format!("{key}={}", (*value)?)))).join(" ")
        };
        assert_eq!(shown(|| rows.all()), expected(&|_| true));
        for _ in 0..20 {
            let (a, b) = (key(&mut rng), key(&mut rng));
            assert_eq!(rows.get(a.clone()).wait().unwrap().map(|row| row.value), model.get(&a).copied().flatten());
            assert_eq!(shown(|| rows.range(a.clone()..b.clone())), expected(&|key| (&a..&b).contains(&key)));
            assert_eq!(shown(|| rows.prefix(a.as_str())), expected(&|key| key.starts_with(a.as_str())));
        }
    }
}

#[test]
fn windows_and_sessions_are_read_by_key_and_time_until_they_expire() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Text>("in", 1);
    rig.send(&input, [("a", "", 5), ("b", "", 7), ("a", "", 8), ("a", "", 25), ("a", "", 400_000)]);
    let app = app(rig.config(), |builder| {
        let (clicks, kept) = (builder.stream(&input), |name| Store::new(name).retention(10 * MINUTE));
        clicks.clone().group_by_key().windowed_by(Tumbling::of(10 * MILLISECOND)).count(kept("windows"));
        clicks.group_by_key().windowed_by(Sessions::with_gap(5 * MILLISECOND)).count(kept("sessions"));
    });
    let [windows, sessions] = ["windows", "sessions"].map(|name| app.query::<Text, i64>(name).unwrap());
    let _running = settled(app, &rig, &input);

    assert_eq!(shown(|| windows.key("a")), "a@0/10=2 a@20/30=1 a@400000/400010=1");
    assert_eq!(shown(|| windows.key("a").during(1..400_000)), "a@20/30=1");
    assert_eq!(shown(|| windows.all().during(..=20)), "a@0/10=2 a@20/30=1 b@0/10=1");
    assert_eq!(windows.get("a").wait().unwrap().unwrap().window, Some(Window::new(400_000, 400_010)));
    assert_eq!(shown(|| sessions.key("a").during(6..=6)), "a@5/8=2");
    assert_eq!(shown(|| sessions.all().during(7..30)), "a@5/8=2 a@25/25=1 b@7/7=1");

    rig.send(&input, [("c", "", 600_015)]);
    eventually(|| shown(|| windows.all().during(..100)) == "a@20/30=1");
    assert_eq!(shown(|| sessions.all().during(..100)), "a@25/25=1");
}

#[test]
fn a_versioned_store_is_read_as_of_a_time() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Option<Text>>("in", 1);
    let some = |text: &str| Some(Text::from(text));
    rig.send(&input, [("a", some("one"), 10), ("a", None, 20), ("a", some("two"), 30), ("b", some("x"), 15)]);
    let store = Store::<Text, Text>::new("prices").versioned(100 * MILLISECOND);
    let app = app(rig.config(), |builder| drop(builder.table(&Topic::new(input.name()), &store)));
    let prices = app.query(&store).unwrap();
    let _running = settled(app, &rig, &input);

    assert_eq!(shown(|| prices.all()), "a=two b=x");
    assert_eq!(shown(|| prices.key("a").during(..)), "a@10..20=one a=two");
    assert_eq!(
        [9, 10, 19, 20, 30].map(|time| shown(|| prices.key("a").as_of(time))),
        ["", "a@10..20=one", "a@10..20=one", "", "a=two"]
    );
    assert_eq!(shown(|| prices.all().as_of(17)), "a@10..20=one b=x");

    rig.send(&input, [("c", some("y"), 118)]);
    eventually(|| shown(|| prices.all().as_of(17)) == "b=x");
    assert_eq!(shown(|| prices.all().as_of(18)), "a@10..20=one b=x");
}

#[test]
fn global_tables_and_rows_with_a_time_to_live_can_be_read() {
    let rig = Rig::new();
    let (input, side) = (rig.topic::<Text, Text>("in", 1), rig.topic::<Text, Text>("side", 2));
    rig.send(&side, [("x", "1", 1), ("y", "2", 1)]);
    rig.send(&input, [("old", "1", 100), ("kept", "2", 101), ("new", "3", 1000)]);
    let app = app(rig.config(), |builder| {
        builder.table(&input, Store::new("fresh").ttl(SECOND));
        builder.global_table(&side, "everywhere");
    });
    let [fresh, everywhere] = ["fresh", "everywhere"].map(|name| app.query::<Text, Text>(name).unwrap());
    let _running = settled(app, &rig, &input);

    // Too soon after the first sweep for another to delete the row.
    rig.send(&input, [("new", "4", 1100)]);
    eventually(|| shown(|| fresh.all()) == "kept=2 new=4");
    assert_eq!(shown(|| everywhere.all()), "x=1 y=2");
    let written = write(&rig, &side, "z", "3");
    assert_eq!(everywhere.after(&written).get("z").wait().unwrap().unwrap().value, "3");
}

fn write(rig: &Rig, topic: &Topic<Text, Text>, key: &str, value: &str) -> vltava::Origin {
    let producer = Producer::connect(&Config::default().set("bootstrap.servers", &rig.bootstrap)).wait().unwrap();
    producer.send(topic, (key.into(), value.into())).wait().unwrap().wait().unwrap()
}

#[test]
fn a_query_sees_nothing_uncommitted_and_does_not_wait_for_a_stuck_operator() {
    let rig = Rig::new();
    let (input, gate) = (rig.topic::<Text, Text>("in", 1), Gate::default());
    rig.send(&input, [("k", "", 1)]);
    let held = gate.clone();
    let app = app(rig.config().set("thread.stuck.ms", 50), |builder| {
        let counts = builder.stream(&input).group_by_key().count(Store::new("counts").uncached());
        counts.to_stream().for_each(move |_, count| {
            if count == Some(2) {
                held.pass()
            }
        });
    });
    let counts = app.query::<Text, i64>("counts").unwrap();
    let running = settled(app, &rig, &input);
    assert_eq!(running.trouble(), None);

    rig.send(&input, [("k", "", 2)]);
    gate.await_arrival();
    assert_eq!(counts.get("k").wait().unwrap().unwrap().value, 1);
    eventually(|| running.trouble().is_some_and(|trouble| trouble.contains("stream thread 1 has been stuck")));
    gate.open();
    eventually(|| counts.get("k").wait().unwrap().unwrap().value == 2 && running.trouble().is_none());
}

#[test]
fn a_writer_reads_its_own_write_through_two_repartitions() {
    for guarantee in ["at_least_once", "exactly_once_v2"] {
        let rig = Rig::new();
        let input = rig.topic::<Text, Text>("in", 2);
        let app = app(rig.config().set("processing.guarantee", guarantee), |builder| {
            builder.stream(&input).repartition("first").group_by(|_, word| word.clone()).count("counts");
        });
        let counts = app.query::<Text, i64>("counts").unwrap().patience(40 * SECOND);
        let running = app.start().unwrap();
        for count in 1..=3 {
            let written = write(&rig, &input, &format!("k{count}"), "word");
            assert_eq!(counts.after(&written).get("word").wait().unwrap().unwrap().value, count);
        }

        running.pause();
        eventually(|| running.state() == vltava::State::Paused);
        let unread = counts.after(&write(&rig, &input, "k", "word")).patience(Duration::ZERO).get("word").wait();
        assert!(unread.as_ref().is_err_and(vltava::Error::is_retriable));
        assert_fails(unread, ErrorKind::Behind, &["`counts`", input.name()]);
    }
}

#[test]
fn a_processors_keys_are_found_in_whichever_partition_has_them() {
    struct ByValue(KeyValueStore<Text, Text>);
    impl Processor<Text, Text> for ByValue {
        type Key = ();
        type Value = ();
        fn process(&mut self, record: Record<Text, Text>, _: &mut Context<(), ()>) -> vltava::Result<()> {
            self.0.put(&record.value, record.key)
        }
    }
    let rig = Rig::new();
    let (input, store) = (rig.topic::<Text, Text>("in", 4), Store::new("by-value"));
    rig.send(&input, (0..12).flat_map(|n| [(format!("k{n}"), format!("v{n}"), 1), (format!("k{n}"), "all".into(), 1)]));
    let app = app(rig.config(), |builder| drop(builder.stream(&input).process(&store, ByValue)));
    let rows = app.query(&store).unwrap();
    let _running = settled(app, &rig, &input);

    for n in 0..12 {
        assert_eq!(rows.get(format!("v{n}")).wait().unwrap().unwrap().value, format!("k{n}").as_str());
    }
    let partitions = Vec::from_iter(pages(1, || rows.key("all")).iter().map(|row| row.partition));
    assert!(partitions.len() > 1 && partitions.iter().eq(&BTreeSet::from_iter(partitions.clone())), "{partitions:?}");
    assert_eq!(rows.partition(partitions[1]).get("all").wait().unwrap().unwrap().partition, partitions[1]);
}

#[test]
fn keys_that_another_hash_has_placed_are_found_by_an_instance_that_never_saw_them() {
    let rig = Rig::new();
    let input = rig.topic::<Text, i64>("in", 4);
    rig.send(&input.clone().partitioned_by(Partitioner::Librdkafka), (0..12).map(|n| (format!("k{n}"), n, 1)));
    let describe = |builder: &Builder| drop(builder.table(&input, "rows"));
    drain(rig.config(), describe);
    let app = app(rig.config(), describe);
    let (rows, running) = (app.query::<Text, i64>("rows").unwrap(), app.start().unwrap());
    running.ready().wait().unwrap();
    eventually(|| running.tasks().iter().all(|task| task.role == vltava::TaskRole::Active));
    for n in 0..12 {
        assert_eq!(rows.get(format!("k{n}")).wait().unwrap().unwrap().value, n);
        assert_eq!(shown(|| rows.key(format!("k{n}"))), format!("k{n}={n}"));
    }
}

#[test]
fn a_page_of_large_rows_or_of_few_matches_is_cut_short_and_loses_none() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Text>("in", 1);
    rig.send(&input, (0..12).map(|n| (format!("large{n:02}"), "x".repeat(500_000), 1)));
    rig.send(&input, (0..10_500).map(|n| (format!("small{n:05}"), "", if n == 10_499 { 3 } else { 2 })));
    let app = app(rig.config(), |builder| drop(builder.table(&input, "rows")));
    let rows = app.query::<Text, Text>("rows").unwrap();
    let _running = settled(app, &rig, &input);

    assert_eq!(rows.prefix("large").page().wait().unwrap().rows.len(), 9);
    assert_eq!(pages(100, || rows.prefix("large")).len(), 12);
    assert_eq!(rows.all().during(3..).page().wait().unwrap().rows, []);
    assert_eq!(rows.all().during(3..).first().wait().unwrap().unwrap().key, "small10499");

    rig.send(&Topic::<Text, Option<Text>>::new(input.name()), (0..10_499).map(|n| (format!("small{n:05}"), None, 4)));
    rig.await_committed(&input);
    assert_eq!(rows.prefix("small").page().wait().unwrap().rows, []);
    assert_eq!(pages(100, || rows.prefix("small")).len(), 1);
}

#[test]
fn changes_follow_commits_and_end_with_the_instance() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Option<i64>>("in", 1);
    rig.send(&input, [("before", Some(1), 1)]);
    let rows = Store::new("rows").uncached();
    let app = app(rig.config(), |builder| drop(builder.table(&Topic::<Text, i64>::new(input.name()), &rows)));
    let rows = app.query(&rows).unwrap();
    let running = settled(app, &rig, &input);

    let (mut all, mut one) = (rows.changes().wait().unwrap(), rows.changes_of("b").wait().unwrap());
    rig.send(&input, [("a", Some(2), 2), ("b", Some(3), 3), ("a", None, 4)]);
    let seen = [(); 3].map(|()| all.next().wait().map(|row| (row.key.to_string(), row.value)).unwrap());
    assert_eq!(seen, [("a".into(), Some(2)), ("b".into(), Some(3)), ("a".into(), None)]);
    assert_eq!(one.next().wait().unwrap().value, Some(3));
    running.close().unwrap();
    assert_fails(all.next().wait(), ErrorKind::Stopped, &["stopped"]);
}

#[test]
fn errors_name_the_cause_and_say_whether_to_retry() {
    let rig = Rig::new();
    let (input, other) = (rig.topic::<Text, Text>("in", 1), rig.topic::<Text, Text>("other", 1));
    let app = app(rig.config(), |builder| {
        builder.table(&input, "rows").suppress("calm", Suppress::until_time_limit(SECOND));
    });
    assert_fails(app.query::<Text, Text>("row"), ErrorKind::Topology, &["no such store", r#"["rows"]"#]);
    assert_fails(app.query::<Text, i64>("rows"), ErrorKind::Topology, &[r#"("text", "text")"#, "i64"]);
    let rows = app.query::<Text, Text>("rows").unwrap();
    assert!(rows.get("k").wait().unwrap_err().is_retriable());

    let running = app.start().unwrap();
    running.wait_ready(40 * SECOND).unwrap();
    assert_eq!(rows.get("k").wait().unwrap(), None);
    assert_fails(rows.all().limit(1001).page().wait(), ErrorKind::BadQuery, &["1000"]);
    assert_fails(rows.key("k").as_of(1).page().wait(), ErrorKind::BadQuery, &["not versioned"]);
    assert_fails(rows.partition(1).get("k").wait(), ErrorKind::BadQuery, &["no partition 1"]);
    assert_fails(rows.after(&write(&rig, &other, "k", "")).get("k").wait(), ErrorKind::BadQuery, &["can reach"]);
    assert_fails("not a cursor".parse::<vltava::query::Cursor>(), ErrorKind::BadQuery, &["cursor"]);
    running.close().unwrap();
    assert!(!rows.get("k").wait().unwrap_err().is_retriable());
    // A handle that outlives its application does not keep the state directory locked.
    drain(rig.config(), |builder| {
        drop(builder.table(&input, "rows").suppress("calm", Suppress::until_time_limit(SECOND)))
    });
}
