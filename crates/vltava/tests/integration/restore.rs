//! A store comes back from its checkpoint and its changelog, and is never stale without a word.

use vltava::client::Wait;
use vltava_wire::messages::{FetchRequest, ListOffsetsPartition, ListOffsetsRequest};

use crate::support::*;

/// Writes rows that have the count 100 straight to a changelog, each in a batch of its own.
fn log_rows(rig: &Rig, changelog: &Topic<Text, Option<i64>>, keys: &str) {
    keys.split(' ').for_each(|key| rig.send(changelog, [(key, 100, 0)]));
}

fn counts<const N: usize>(rows: [(&str, i64); N]) -> BTreeMap<Text, i64> {
    rows.map(|(key, count)| (key.into(), count)).into()
}

#[test]
fn a_restart_reads_the_changelog_only_without_the_state_directory() {
    let rig = Rig::new();
    let (proxy, keys, restored) = (Proxy::new(&rig), KeyCount::new(&rig, 2), Counter::default());
    keys.count(&rig, "a b c a");
    let counted = restored.clone();
    proxy.alter_fetched(&rig, &keys.changelog, move |fetched| _ = counted.add(fetched.records.size()));
    for (wipe, all) in [(false, "a b c a a c"), (true, "a b c a a c a c")] {
        if wipe {
            rig.wipe_state();
        }
        keys.send(&rig, "a c");
        keys.app(proxy.config(&rig)).run_until_drained().unwrap();
        assert_eq!((rig.table(&keys.output), restored.get() > 0), (tally(all), wipe));
    }
}

#[test]
fn a_task_takes_no_input_until_it_is_restored_while_others_run() {
    let rig = Rig::new();
    let (proxy, keys, restore) = (Proxy::new(&rig), KeyCount::new(&rig, 1), Gate::default());
    let other = rig.topic::<Text, Text>("other", 1);
    keys.count(&rig, "a a");
    rig.wipe_state();
    keys.send(&rig, "a");
    let held = restore.clone();
    proxy.alter_fetched(&rig, &keys.changelog, move |_| held.pass());
    let both = app(proxy.config(&rig), |builder| {
        keys.describe(builder);
        builder.stream(&other).for_each(|_, _| {});
    });
    let _running = both.start().unwrap();
    restore.await_arrival();
    rig.send(&other, [("", "", 0)]);
    rig.await_committed(&other);
    assert_eq!((rig.table(&keys.output), rig.committed(&keys.input)), (tally("a a"), vec![2]));

    restore.open();
    rig.await_committed(&keys.input);
    assert_eq!(rig.table(&keys.output), tally("a a a"));
}

#[test]
fn a_fetch_that_passes_the_target_ends_the_restore() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    rig.topic_with::<(), ()>("counts-changelog", 1, &[("cleanup.policy", "compact")]);
    rig.send(&keys.changelog, (1..=13).map(|count| ("a", count, 0)));
    let name = keys.changelog.name().to_owned();
    proxy.intercept(move |request: ListOffsetsRequest, forward| {
        let asked = &request.topics[0];
        let is_target = asked.name == name && asked.partitions[0].timestamp == ListOffsetsPartition::LATEST;
        let mut response = forward(request)?;
        if is_target {
            response.topics[0].partitions[0].offset = 10;
        }
        Some(response)
    });
    keys.send(&rig, "a");
    keys.app(proxy.config(&rig)).run_until_drained().unwrap();
    assert_eq!(rig.table(&keys.output), counts([("a", 14)]));
}

#[test]
fn a_log_that_is_trimmed_during_a_restore_is_read_from_its_new_start_whatever_the_reset_policy() {
    let rig = Rig::new();
    let (proxy, keys, at_five) = (Proxy::new(&rig), KeyCount::new(&rig, 1), Gate::default());
    let changelog = rig.topic("counts-changelog", 1);
    log_rows(&rig, &changelog, "early 1 2 3 4 5 6 7 8 9 late 11");
    let held = at_five.clone();
    proxy.intercept(move |request: FetchRequest, forward| {
        if request.topics[0].partitions[0].fetch_offset == 5 {
            held.pass();
        }
        forward(request)
    });
    let config = proxy.config(&rig).set("auto.offset.reset", "latest").set("max.partition.fetch.bytes", 1);
    let _running = keys.app(config).start().unwrap();
    at_five.await_arrival();
    rig.trim(&changelog, 10);
    at_five.open();
    keys.send(&rig, "early late");
    rig.await_committed(&keys.input);
    assert_eq!(rig.table(&keys.output), counts([("early", 1), ("late", 101)]));
}

#[test]
fn a_checkpoint_of_an_earlier_changelog_is_dropped_although_the_new_one_has_grown_past_it() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.count(&rig, "old");
    rig.delete(&keys.changelog);
    log_rows(&rig, &rig.topic("counts-changelog", 1), "new x y");
    keys.count(&rig, "old new");
    assert_eq!(rig.table(&keys.output), counts([("new", 101), ("old", 1)]));
}

#[test]
fn a_changelog_that_is_recreated_under_a_running_task_stops_it() {
    for rows in ["x", "x y z"] {
        let rig = Rig::new();
        let keys = KeyCount::new(&rig, 1);
        keys.send(&rig, "a b");
        let running = keys.app(rig.config()).start().unwrap();
        rig.await_committed(&keys.input);
        rig.delete(&keys.changelog);
        log_rows(&rig, &rig.topic("counts-changelog", 1), rows);
        keys.send(&rig, "a");
        eventually(|| !running.is_running() || rig.committed(&keys.input) == [3]);
        assert_fails(running.close(), ErrorKind::DataLoss, &[keys.changelog.name()]);
        assert_eq!(rig.committed(&keys.input), [2]);
    }
}

#[test]
fn an_input_that_is_recreated_under_a_running_task_stops_it_although_it_has_grown_past_the_position() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    keys.send(&rig, "old");
    let running = keys.app(proxy.config(&rig).set("fetch.max.wait.ms", 20)).start().unwrap();
    rig.await_committed(&keys.input);
    let fetches = proxy.hold::<FetchRequest>();
    fetches.await_arrival();
    rig.delete(&keys.input);
    rig.topic::<(), ()>("in", 1);
    keys.send(&rig, "new new new");
    fetches.open();
    assert_fails(running.wait(), ErrorKind::DataLoss, &[keys.input.name(), "deleted and created again"]);
    assert_eq!(rig.table(&keys.output), tally("old"));
}

#[test]
fn the_offsets_of_an_earlier_input_are_not_committed_to_its_namesake() {
    let rig = Rig::new();
    let (input, operator) = (rig.topic::<Text, Text>("in", 1), Gate::default());
    rig.send(&input, [("old", "", 0)]);
    let (proxy, held) = (Proxy::new(&rig), operator.clone());
    let slow = app(proxy.config(&rig), |builder| builder.stream(&input).for_each(move |_, _| held.pass()));
    // Only the first fetch is answered, so no other can reveal the change.
    let (fetches, later) = (Counter::default(), Gate::default());
    let unanswered = later.clone();
    proxy.intercept(move |request: FetchRequest, forward| {
        if fetches.add(1) > 0 {
            unanswered.pass();
        }
        forward(request)
    });
    let running = slow.start().unwrap();
    operator.await_arrival();
    rig.delete(&input);
    rig.send(&rig.topic::<Text, Text>("in", 1), [("new", "", 0), ("new", "", 0)]);
    operator.open();
    assert_fails(running.close(), ErrorKind::DataLoss, &[input.name(), "deleted and created again"]);
    assert_eq!(rig.committed(&input), [0]);
    later.open();
}

#[test]
fn committed_input_without_a_changelog_is_refused_unless_the_store_starts_empty() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.count(&rig, "a a");
    rig.delete(&keys.changelog);
    // The second attempt shows that the first created no changelog.
    for _ in 0..2 {
        assert_fails(keys.app(rig.config()).start(), ErrorKind::DataLoss, &[keys.changelog.name(), "starts_empty"]);
    }
    let keys = KeyCount { store: keys.store.starts_empty(), ..keys };
    keys.count(&rig, "a");
    assert_eq!(rig.table(&keys.output), tally("a"));
}

#[test]
fn a_log_that_is_truncated_during_a_restore_is_read_to_its_new_end() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    log_rows(&rig, &rig.topic("counts-changelog", 1), "a");
    proxy.overstate_end_once(&keys.changelog);
    keys.send(&rig, "a");
    let _running = keys.app(proxy.config(&rig)).start().unwrap();
    rig.await_committed(&keys.input);
    assert_eq!(rig.table(&keys.output), counts([("a", 101)]));
}

#[test]
fn an_unlogged_store_has_no_changelog_and_lasts_as_long_as_the_state_directory() {
    let rig = Rig::new();
    let mut keys = KeyCount::new(&rig, 2);
    keys.store = keys.store.unlogged();
    keys.count(&rig, "a b d");
    keys.count(&rig, "a d");
    assert_eq!(rig.table(&keys.output), tally("a a b d d"));
    rig.wipe_state();
    keys.count(&rig, "a");
    assert_eq!(rig.table(&keys.output), tally("a b d d"));
    assert!(block_on(rig.client.topics(&[keys.changelog.name()])).unwrap().is_empty());
}

#[test]
fn a_task_whose_changelog_has_no_leader_holds_up_no_other() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 2));
    let changelog = keys.changelog.name().to_owned();
    proxy.intercept(move |request: vltava_wire::messages::ListOffsetsRequest, forward| {
        let mut response = forward(request)?;
        let partitions = response.topics.iter_mut().filter(|it| it.name == changelog).flat_map(|it| &mut it.partitions);
        partitions.filter(|it| it.partition == 0).for_each(|it| it.error_code = ErrorCode::LEADER_NOT_AVAILABLE);
        Some(response)
    });
    keys.send(&rig, &prose(1, 10));
    let _running = keys.app(proxy.config(&rig)).start().unwrap();
    eventually(|| rig.committed(&keys.input) == [0, rig.ends(&keys.input)[1]]);
}

#[test]
fn a_restore_does_not_save_the_windows_that_have_expired() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Text>("in", 1);
    let counter = |config| {
        app(config, |builder| {
            let seconds = builder.stream(&input).group_by_key().windowed_by(Tumbling::of(SECOND));
            drop(seconds.count(Store::new("counts").uncached()));
        })
    };
    let start = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    rig.send(&input, (0..3000).map(|second| ("a", "", start + 1000 * (second - 3000))));
    counter(rig.config()).run_until_drained().unwrap();
    rig.wipe_state();

    let running = counter(rig.config().set("state.checkpoint.interval.ms", 50)).start().unwrap();
    running.pause();
    let bytes = || running.metrics().wait().sum("vltava_store_disk_bytes", &[("store", "counts")]).unwrap_or(0.0);
    let mut first = 0.0;
    eventually(|| {
        first = bytes();
        first > 0.0
    });
    assert!(first < 10_000.0, "{first}");
}
