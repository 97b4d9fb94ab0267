//! Standbys, warm-ups, static members, and topics that grow.

use vltava::State;
use vltava_wire::messages::{DescribeGroupsRequest, FetchRequest, JoinGroupRequest};

use crate::support::*;

/// An instance with a state directory of its own, and the number of records that it has counted.
fn instance(rig: &Rig, keys: &KeyCount, name: &str, config: Config) -> (Running, Counter) {
    let records = Counter::default();
    let seen = records.clone();
    let app = app(config.set("state.dir", rig.path(name).display()), |builder| {
        let input = builder.stream(&keys.input).peek(move |_, _| _ = seen.add(1));
        input.group_by_key().count(&keys.store).to_stream().to(&keys.output);
    });
    (app.start().unwrap(), records)
}

fn many_keys() -> String {
    prose(1, 40)
}

fn stored_partitions(rig: &Rig, name: &str) -> usize {
    std::fs::read_dir(rig.path(name).join(&rig.id).join("stores/counts")).map_or(0, Iterator::count)
}

fn members(rig: &Rig) -> usize {
    let request = DescribeGroupsRequest { group_ids: vec![rig.id.clone()], ..Default::default() };
    block_on(rig.client.send(&rig.bootstrap.as_str().into(), request)).unwrap().groups[0].members.len()
}

#[test]
fn a_standby_takes_over_without_reading_the_changelog_again() {
    let rig = Rig::new();
    let (proxy, keys) =
        (Proxy::new(&rig), KeyCount { store: Store::new("counts").in_memory(), ..KeyCount::new(&rig, 1) });
    let (active, _) = instance(&rig, &keys, "active", rig.config().set("num.standby.replicas", 1));
    active.wait_ready(MINUTE).unwrap();
    let (standby, counted) = instance(&rig, &keys, "standby", proxy.config(&rig).set("num.standby.replicas", 1));
    keys.send(&rig, "a b");
    rig.await_committed(&keys.input);
    eventually(|| standby.restore_progress().iter().any(|store| store.is_standby && store.offset == 2));
    assert_eq!(counted.get(), 0);

    proxy.alter_fetched(&rig, &keys.changelog, |fetched| fetched.records = Default::default());
    active.close().unwrap();
    keys.send(&rig, "a");
    eventually(|| rig.table(&keys.output) == tally("a b a"));
}

#[test]
fn a_standby_lets_go_of_the_windows_that_have_expired() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Text>("in", 1);
    let start = |name: &str| {
        let config = rig.config().set("num.standby.replicas", 1).set("state.checkpoint.interval.ms", 100);
        let running = app(config.set("state.dir", rig.path(name).display()), |builder| {
            builder.stream(&input).group_by_key().windowed_by(Tumbling::of(MINUTE)).count("windows");
        });
        running.start().inspect(|running| running.wait_ready(MINUTE).unwrap()).unwrap()
    };
    let (_active, _standby) = (start("active"), start("standby"));
    let bytes = || {
        let files = std::fs::read_dir(rig.path("standby").join(&rig.id).join("stores/windows/0"));
        files.into_iter().flatten().filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum::<u64>()
    };
    let now = rig.client.host().unix_millis();
    rig.send(&input, (0..5000).map(|key| (format!("{:x}", key * 0x9e37_79b9_u64), "", now)));
    eventually(|| bytes() > 50_000);
    let mut later = (1..).map(|hours| now + 600_000 + hours);
    eventually(|| {
        rig.send(&input, [("a", "", later.next().unwrap())]);
        bytes() < 50_000
    });
}

#[test]
fn a_task_keeps_running_where_it_is_until_its_new_owner_has_warmed_up() {
    let rig = Rig::new();
    let (proxy, keys, text) = (Proxy::new(&rig), KeyCount::new(&rig, 2), many_keys());
    let eager = |config: Config| config.set("acceptable.recovery.lag", 0).set("state.cleanup.delay.ms", 200);
    let (_old, by_old) = instance(&rig, &keys, "old", eager(rig.config()).set("state.checkpoint.interval.ms", 50));
    keys.send(&rig, &text);
    eventually(|| stored_partitions(&rig, "old") == 2 && rig.table(&keys.output) == tally(&text));
    rig.await_committed(&keys.input);

    let restoring = proxy.hold::<FetchRequest>();
    let (new, by_new) = instance(&rig, &keys, "new", eager(proxy.config(&rig)));
    restoring.await_arrival();
    keys.send(&rig, &text);
    rig.await_committed(&keys.input);
    assert_eq!((by_old.get(), by_new.get()), (400, 0));

    restoring.open();
    eventually(|| stored_partitions(&rig, "old") == 1);
    new.wait_ready(MINUTE).unwrap();
    keys.send(&rig, &text);
    eventually(|| rig.table(&keys.output) == tally(&text.repeat(3)));
    assert!(by_new.get() > 0 && by_old.get() + by_new.get() == 600);
}

#[test]
fn tasks_keep_processing_while_the_group_waits_for_a_member() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    let exact = |config: Config| config.set("processing.guarantee", "exactly_once_v2");
    let (first, counted) = instance(&rig, &keys, "first", exact(proxy.config(&rig)));
    first.wait_ready(MINUTE).unwrap();
    let joins = proxy.hold::<JoinGroupRequest>();
    let _second = instance(&rig, &keys, "second", exact(rig.config()));
    joins.await_arrival();
    keys.send(&rig, "a a");
    eventually(|| counted.get() == 2);
    assert_eq!(first.state(), State::Rebalancing);
    joins.open();
    eventually(|| rig.table(&keys.output) == tally("a a"));
    assert_eq!(counted.get(), 2);
}

#[test]
fn a_static_member_restarts_without_a_rebalance_unless_it_has_changed() {
    let rig = Rig::new();
    let (proxy, keys, text, joins) = (Proxy::new(&rig), KeyCount::new(&rig, 4), many_keys(), Counter::default());
    let start = |threads: usize| {
        let config = rig.config().set("group.instance.id", "one").set("num.stream.threads", threads);
        instance(&rig, &keys, "one", config)
    };
    let (other, _) = instance(&rig, &keys, "other", proxy.config(&rig));
    other.wait_ready(MINUTE).unwrap();
    let ((one, counted), mut rounds) = (start(1), 0);
    let mut feed = || {
        keys.send(&rig, &text);
        rig.await_committed(&keys.input);
        rounds += 1;
    };
    eventually(|| (feed(), counted.get() > 0).1);
    let rejoined = joins.clone();
    proxy.intercept(move |request: JoinGroupRequest, forward| (rejoined.add(1), forward(request)).1);

    one.close().unwrap();
    let (one, counted) = start(1);
    feed();
    assert!(counted.get() > 0 && joins.get() == 0);

    one.close().unwrap();
    let (one, _) = start(3);
    feed();
    assert!(joins.get() > 0);
    one.retire().unwrap();
    assert_eq!(members(&rig), 1);
    assert_eq!(rig.table(&keys.output), tally(&text.repeat(rounds)));
}

#[test]
fn a_second_instance_with_one_static_name_stops_the_first() {
    let rig = Rig::new();
    let (keys, config) = (KeyCount::new(&rig, 1), rig.config().set("group.instance.id", "twin"));
    let (first, _) = instance(&rig, &keys, "first", config.clone());
    first.wait_ready(MINUTE).unwrap();
    let _second = instance(&rig, &keys, "second", config);
    assert_fails(first.wait(), ErrorKind::Fenced, &["group.instance.id"]);
    keys.send(&rig, "a");
    eventually(|| rig.table(&keys.output) == tally("a"));
}

#[test]
fn new_partitions_are_followed_where_no_state_depends_on_them() {
    let (rig, text) = (Rig::new(), many_keys());
    let (words, config) = (WordCount::new(&rig, 2), rig.config().set("metadata.max.age.ms", 1000));
    let running = words.app(config.clone()).start().unwrap();
    words.send(&rig, &text);
    rig.grow(&words.lines, 5);
    words.send(&rig, &text);
    eventually(|| rig.table(&words.counts) == tally(&text.repeat(2)));
    running.close().unwrap();
    words.send(&rig, &text);
    words.app(config).run_until_drained().unwrap();
    assert_eq!(rig.table(&words.counts), tally(&text.repeat(3)));
}

#[test]
fn new_partitions_in_front_of_a_store_stop_the_application() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 2);
    let running = keys.app(rig.config().set("metadata.max.age.ms", 1000)).start().unwrap();
    rig.grow(&keys.input, 3);
    assert_fails(running.wait(), ErrorKind::Topology, &[keys.input.name(), "from 2 to 3 partitions", "`counts`"]);
    assert_fails(keys.app(rig.config()).start(), ErrorKind::Incompatible, &["over 2 partitions", "now has 3"]);
}
