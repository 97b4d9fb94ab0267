//! One version of a topology after another. Where a test forgets the manifest, it shows what would happen without one.

use crate::support::*;

fn counting_in(rig: &Rig, store: Store<Text, i64>) -> KeyCount {
    KeyCount { store, ..KeyCount::of(&rig.config()) }
}

fn journal(rig: &Rig) -> Topic<Text, Text> {
    rig.named("vltava-manifest")
}

#[test]
fn another_codec_is_refused_where_it_would_misread_and_a_migration_reads_it_right() {
    for has_manifest in [false, true] {
        let rig = Rig::new();
        let (keys, output) = (KeyCount::new(&rig, 1), rig.topic::<Text, f64>("floats", 1));
        keys.count(&rig, "a a");
        keys.send(&rig, "a");
        let floating = |store: Store<Text, f64>| {
            app(rig.config(), |builder| {
                builder.stream(&keys.input).group_by_key().aggregate(store, || 0.0, |sum, _| *sum += 1.0).to(&output);
            })
        };
        if has_manifest {
            let complaint = ["store `counts`", "format i64", "read as f64", "`Store::migrate`"];
            assert_fails(floating(Store::new("counts")).start(), ErrorKind::Incompatible, &complaint);
            // The files on disk are of the old version, and must not be taken as they are.
            floating(keys.store.clone().migrate(|count| count as f64)).run_until_drained().unwrap();
        } else {
            rig.forget_manifest();
            floating(Store::new("counts")).run_until_drained().unwrap();
        }
        assert_eq!(rig.read(&output), [if has_manifest { "a=3.0@0" } else { "a=1.0@0" }]);
    }
}

#[test]
fn migrated_values_are_never_read_by_the_version_before_even_without_a_manifest() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.count(&rig, "a");
    counting_in(&rig, keys.store.clone().migrate(|count| count * 10)).count(&rig, "a");
    assert_fails(keys.app(rig.config()).start(), ErrorKind::Incompatible, &["i64, then i64"]);
    rig.forget_manifest();
    keys.send(&rig, "a");
    assert_fails(keys.app(rig.config()).run_until_drained(), ErrorKind::Incompatible, &["from a later version"]);
    assert_eq!(rig.table(&keys.output), [("a".into(), 11)].into());
}

#[test]
fn a_store_under_a_new_name_is_refused_where_it_would_lose_its_rows() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.count(&rig, "a a");
    let afresh = counting_in(&rig, Store::new("totals").starts_empty());
    assert_fails(afresh.app(rig.config()).start(), ErrorKind::Incompatible, &[r#"renamed_from("counts")"#]);
    assert!(!rig.has_topic("totals-changelog"));

    counting_in(&rig, Store::new("totals").renamed_from("counts")).count(&rig, "a");
    assert_eq!(rig.table(&keys.output), tally("a a a"));
    assert_says(rig.cluster.manifest().unwrap().unwrap(), &["store counts called=totals", "partitions=1"]);

    rig.forget_manifest();
    afresh.count(&rig, "a");
    assert_eq!(rig.table(&keys.output), tally("a"));
}

#[test]
fn a_dropped_store_loses_its_files_and_its_changelog_and_its_name_is_then_free() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.count(&rig, "a a");
    let files = rig.path("state").join(&rig.id).join("stores/counts");
    assert!(files.exists());
    let dropping = app(rig.config(), |builder| {
        builder.stream(&keys.input).for_each(|_, _| {});
        builder.drop_store("counts");
    });
    let running = dropping.start().unwrap();
    eventually(|| !rig.has_topic("counts-changelog"));
    running.close().unwrap();
    assert!(!files.exists());

    counting_in(&rig, Store::new("counts").starts_empty()).count(&rig, "a");
    assert_eq!(rig.table(&keys.output), tally("a"));
}

#[test]
fn a_repartition_that_holds_records_is_not_dropped_until_they_are_processed() {
    for has_manifest in [false, true] {
        let rig = Rig::new();
        let (keys, transit) = (KeyCount::new(&rig, 2), rig.named::<Text, Text>("spread-repartition"));
        let counting = |stream: Stream<Text, Text>| stream.group_by_key().count("counts").to_stream().to(&keys.output);
        keys.send(&rig, "a b");
        drain(rig.config(), |builder| counting(builder.stream(&keys.input).repartition("spread")));
        // As if the first half of the topology had been ahead when the application stopped.
        rig.send(&transit, [("a", "", 0), ("b", "", 0)]);
        if !has_manifest {
            rig.forget_manifest();
            keys.count(&rig, "a");
            assert_eq!(rig.table(&keys.output), tally("a b a"));
            continue;
        }
        let complaint = [r#"leftovers("spread")"#, "2 offsets are yet to be processed"];
        assert_fails(keys.app(rig.config()).start(), ErrorKind::Incompatible, &complaint);

        let draining =
            || app(rig.config(), |builder| counting(builder.stream(&keys.input).merge(builder.leftovers("spread"))));
        draining().run_until_drained().unwrap();
        rig.send(&transit, [("b", "", 0)]);
        assert_fails(keys.app(rig.config()).start(), ErrorKind::Incompatible, &["keep `Builder::leftovers`"]);
        draining().run_until_drained().unwrap();

        keys.count(&rig, "a");
        assert_eq!(rig.table(&keys.output), tally("a b a b b a"));
        assert!(!rig.has_topic("spread-repartition"));
    }
}

#[test]
fn a_repartition_that_is_still_written_goes_only_once_all_have_stopped() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    let old = app(rig.config().set("state.dir", rig.path("old").display()), |builder| {
        builder.stream(&keys.input).repartition("spread").group_by_key().count("counts");
    });
    let old = old.start().unwrap();
    old.wait_ready(MINUTE).unwrap();
    assert_fails(keys.app(rig.config()).start(), ErrorKind::Incompatible, &["the group still has members"]);
    old.close().unwrap();
    keys.count(&rig, "a");
    assert!(!rig.has_topic("spread-repartition"));
}

#[test]
fn of_rivals_that_start_at_once_only_those_of_one_version_start() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Text>("in", 1);
    let start = |number: usize| {
        let size = if number.is_multiple_of(2) { MINUTE } else { HOUR };
        let config = rig.config().set("state.dir", rig.path(&number.to_string()).display());
        let windows = |builder: &Builder| builder.stream(&input).group_by_key().windowed_by(Tumbling::of(size));
        app(config, |builder| drop(windows(builder).count("counts"))).start()
    };
    let outcomes = std::thread::scope(|scope| {
        [0, 1, 2, 3, 4, 5].map(|number| scope.spawn(move || start(number))).map(|thread| thread.join().unwrap())
    });
    let winner = usize::from(outcomes[1].is_ok());
    for (number, outcome) in outcomes.into_iter().enumerate() {
        match number % 2 == winner {
            true => outcome.unwrap().close().unwrap(),
            false => assert_fails(outcome, ErrorKind::Incompatible, &["holds windows("]),
        }
    }
    assert_says(rig.cluster.manifest().unwrap().unwrap(), &[["windows(60000ms)", "windows(3600000ms)"][winner]]);
}

#[test]
fn a_manifest_is_recorded_once_and_counts_only_at_the_offset_that_it_names() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.count(&rig, "a");
    keys.count(&rig, "a");
    assert_eq!(rig.ends(&journal(&rig)), [1]);

    rig.send(&journal(&rig), [("0", "vltava-manifest 2", 0)]);
    keys.count(&rig, "a");
    rig.send(&journal(&rig), [("2", "vltava-manifest 2", 0)]);
    assert_fails(keys.app(rig.config()).start(), ErrorKind::Incompatible, &[journal(&rig).name(), "has format 2"]);
    assert_eq!(rig.ends(&journal(&rig)), [3]);

    rig.trim(&journal(&rig), 3);
    keys.count(&rig, "a");
    assert_eq!((rig.ends(&journal(&rig)), rig.table(&keys.output)), (vec![4], tally("a a a a")));
}

#[test]
fn a_topology_without_state_records_nothing() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Text>("in", 1);
    drain(rig.config(), |builder| builder.stream(&input).for_each(|_, _| {}));
    assert!(!rig.has_topic("vltava-manifest") && rig.cluster.manifest().unwrap().is_none());
}

#[test]
fn a_store_cannot_keep_its_rows_for_longer_than_its_changelog_does() {
    type Keep = fn(Stream<Text, Text>, Duration);
    let uses: [(Keep, _); 2] = [
        (
            |input, time| drop(input.group_by_key().windowed_by(Tumbling::of(HOUR).grace(time)).count("rows")),
            "retention.ms",
        ),
        (|input, time| drop(input.to_table(Store::new("rows").versioned(time))), "min.compaction.lag.ms"),
    ];
    for (keep, setting) in uses {
        let rig = Rig::new();
        let input = rig.topic::<Text, Text>("in", 1);
        let run = |time| app(rig.config(), |builder| keep(builder.stream(&input), time)).run_until_drained();
        // A changelog is created with a day to spare.
        run(HOUR).and_then(|()| run(DAY)).unwrap();
        assert_fails(run(7 * DAY), ErrorKind::InternalTopic, &["rows-changelog", setting, "a restore would lack rows"]);
    }
}
