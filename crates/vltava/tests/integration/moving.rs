//! Moving stores to another number of partitions.

use vltava_wire::messages::{EndTxnRequest, EndTxnResponse};

use crate::support::*;

const KEYS: &str = "a b c d e f g h i j k l ";

fn exact(rig: &Rig) -> Config {
    rig.config().set("processing.guarantee", "exactly_once_v2")
}

#[test]
fn counts_split_if_only_the_topics_grow_and_stay_whole_if_the_state_is_moved() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 2);
    keys.count(&rig, KEYS);
    rig.forget_manifest();
    rig.grow(&keys.input, 3);
    rig.grow(&keys.changelog, 3);
    keys.count(&rig, KEYS);
    assert_ne!(rig.table(&keys.output), tally(&KEYS.repeat(2)));

    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 2);
    keys.count(&rig, KEYS);
    // The first move is that of an application that Java has run. Later ones bring some keys back to where they were.
    rig.forget_manifest();
    for (round, partitions) in [(2, 3), (3, 4), (4, 6)] {
        rig.grow(&keys.input, partitions);
        keys.send(&rig, KEYS);
        assert_says(keys.app(rig.config()).start().err().unwrap(), &["`App::move_state`"]);
        (0..2).for_each(|_| keys.app(rig.config()).move_state().unwrap());
        if round == 3 {
            rig.wipe_state();
        }
        keys.app(rig.config()).run_until_drained().unwrap();
        assert_eq!(rig.table(&keys.output), tally(&KEYS.repeat(round)));
    }
}

#[test]
fn windows_versions_and_migrated_values_follow_a_repartition_to_more_partitions_and_to_fewer() {
    let rig = Rig::new();
    let (input, sums) = (rig.topic::<Text, i64>("in", 1), rig.topic::<Text, Option<i64>>("sums", 1));
    let (asked, past) = (rig.topic::<Text, i64>("asked", 1), rig.topic::<Text, Option<i64>>("past", 1));
    let version = |name: &str, partitions: u32, store: Store<Text, i64>| {
        app(exact(&rig), |builder| {
            let spread = |role: &str| Repartition::named(format!("{name}-{role}")).partitions(partitions);
            let values = builder.stream(&input).repartition(spread("values"));
            let windows = values.clone().group_by_key().windowed_by(Tumbling::of(HOUR));
            windows.reduce(store, |sum, more| *sum += more).to_stream().select_key(|at, _| at.key.clone()).to(&sums);
            let history = values.to_table(Store::new("history").versioned(HOUR));
            builder.stream(&asked).repartition(spread("asked")).join("then", &history, |_, then| Some(*then)).to(&past);
        })
    };
    // Compaction spares only the versions whose times are recent.
    let hour = rig.client.host().unix_millis() / 3_600_000 * 3_600_000;
    let send =
        |topic, value: i64, time: i64| rig.send(topic, KEYS.split_whitespace().map(|key| (key, value, hour + time)));
    let everywhere = |value: i64| BTreeMap::from_iter(KEYS.split_whitespace().map(|key| (Text::from(key), value)));
    let migrated = || Store::<Text, i64>::new("sums").migrate(|sum| sum * 10);
    send(&input, 1, 10);
    version("first", 2, Store::new("sums")).run_until_drained().unwrap();
    rig.send(&input, KEYS.split_whitespace().step_by(2).map(|key| (key, 0, hour + 20)));
    version("first", 2, migrated()).run_until_drained().unwrap();

    for (name, partitions, sum) in [("first", 5, 12), ("second", 3, 14)] {
        assert_fails(version(name, partitions, migrated()).start(), ErrorKind::Incompatible, &["`App::move_state`"]);
        version(name, partitions, migrated()).move_state().unwrap();
        rig.wipe_state();
        send(&input, 2, 30);
        version(name, partitions, migrated()).run_until_drained().unwrap();
        assert_eq!(rig.table(&sums), everywhere(sum));
    }
    send(&asked, 0, 15);
    version("second", 3, migrated()).run_until_drained().unwrap();
    assert_eq!(rig.table(&past), everywhere(1));
}

#[test]
fn a_move_that_fails_at_its_commit_leaves_the_start_refused_and_is_run_again() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 2));
    keys.count(&rig, KEYS);
    rig.grow(&keys.input, 5);
    proxy.intercept(|_: EndTxnRequest, _| {
        Some(EndTxnResponse { error_code: ErrorCode::PRODUCER_FENCED, ..Default::default() })
    });
    assert!(keys.app(proxy.config(&rig)).move_state().is_err());
    assert_eq!(rig.ends(&keys.changelog).len(), 5);
    assert_fails(keys.app(rig.config()).start(), ErrorKind::Incompatible, &["over 2 partitions"]);

    keys.app(rig.config()).move_state().unwrap();
    keys.count(&rig, KEYS);
    assert_eq!(rig.table(&keys.output), tally(&KEYS.repeat(2)));
}

#[test]
fn a_move_that_would_part_records_from_their_rows_is_refused_and_changes_nothing() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 2);
    let running = keys.app(rig.config()).start().unwrap();
    running.wait_ready(MINUTE).unwrap();
    running.pause();
    eventually(|| running.state() == vltava::State::Paused);
    keys.send(&rig, KEYS);
    rig.grow(&keys.input, 3);
    let refusal = |phrase| assert_fails(keys.app(rig.config()).move_state(), ErrorKind::Incompatible, &[phrase]);
    refusal("has members");
    running.close().unwrap();
    refusal("is yet to be processed, and its key will belong to partition");
    assert_eq!(rig.ends(&keys.changelog).len(), 2);
}

#[test]
fn rows_that_their_keys_did_not_place_and_buffers_are_not_moved() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    let crowded = |partitions| {
        app(rig.config(), |builder| {
            let spread = Repartition::named("spread").partitions(partitions).partitioner(|_, _, _| [0]);
            builder.stream(&keys.input).repartition(spread).group_by_key().count("counts");
        })
    };
    keys.send(&rig, KEYS);
    crowded(2).run_until_drained().unwrap();
    assert_fails(crowded(3).move_state(), ErrorKind::Incompatible, &["store `counts`", "no one hash"]);

    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 2);
    KeyCount { input: keys.input.clone().partitioned_by(Partitioner::Sarama), ..KeyCount::of(&rig.config()) }
        .count(&rig, KEYS);
    rig.grow(&keys.input, 3);
    assert_fails(
        keys.app(rig.config()).move_state(),
        ErrorKind::Incompatible,
        &["store `counts`", "would not put there"],
    );

    let rig = Rig::new();
    let input = rig.topic::<Text, Text>("in", 1);
    let holding = || {
        let rule = Suppress::until_time_limit(HOUR);
        app(rig.config(), |builder| drop(builder.table(&input, "rows").suppress("held", rule)))
    };
    holding().run_until_drained().unwrap();
    rig.grow(&input, 2);
    assert_fails(holding().move_state(), ErrorKind::Incompatible, &["store `held-store`", "own clock"]);
}

#[test]
fn rows_move_by_the_hash_that_their_topic_declares_and_so_do_those_that_are_joined_with_them() {
    let rig = Rig::new();
    let table = rig.topic::<Text, i64>("table", 1).partitioned_by(Partitioner::Sarama);
    let (input, output) = (rig.topic::<Text, Text>("in", 1), rig.topic::<Text, Option<i64>>("out", 1));
    let joining = || {
        app(exact(&rig), |builder| {
            let counts = builder.stream(&input).group_by(|_, word| word.clone()).count("counts");
            counts.join(builder.table(&table, "rows"), |count, factor| Some(count * factor)).to(&output);
        })
    };
    rig.send(&table, KEYS.split_whitespace().map(|key| (key, 1, 0)));
    for (round, partitions) in [(1, 1), (2, 3), (3, 5)] {
        if partitions > 1 {
            rig.grow(&table, partitions);
            rig.send(&table, [("a", 1, 0), ("b", 1, 0), ("c", 1, 0)]);
            joining().move_state().unwrap();
        }
        rig.send(&input, KEYS.split_whitespace().map(|key| ("", key, 0)));
        joining().run_until_drained().unwrap();
        rig.await_settled(&output);
        assert_eq!(rig.table(&output), tally(&KEYS.repeat(round)));
    }
}

#[test]
fn rows_under_other_keys_than_their_records_are_not_scattered_from_a_single_partition() {
    struct Idle;
    impl Processor<Text, Text> for Idle {
        type Key = ();
        type Value = ();

        fn process(&mut self, _: Record<Text, Text>, _: &mut Context<(), ()>) -> vltava::Result<()> {
            Ok(())
        }
    }
    let uses: [fn(Stream<Text, Text>); 3] = [
        |input| drop(input.process(Store::<Text, Text>::new("rows").lists(), |_| Idle)),
        |input| drop(input.select_key(|_, it| it.clone()).process(Store::<Text, Text>::new("rows"), |_| Idle)),
        |input| drop(input.group_by_key().windowed_by(Tumbling::of(HOUR)).count("counts").store_in("rows")),
    ];
    for using in uses {
        let rig = Rig::new();
        let input = rig.topic::<Text, Text>("in", 1);
        let keeping = || app(rig.config(), |builder| using(builder.stream(&input)));
        keeping().run_until_drained().unwrap();
        rig.grow(&input, 2);
        assert_fails(keeping().move_state(), ErrorKind::Incompatible, &["store `rows` has other keys"]);
    }
}

#[test]
fn a_followed_repartition_moves_only_while_it_holds_no_records() {
    let rig = Rig::new();
    let (keys, held) = (KeyCount::new(&rig, 1), rig.named::<i64, Option<Text>>("hop-held-changelog"));
    let following = |partitions| {
        app(rig.config(), |builder| {
            let spread = builder
                .stream(&keys.input)
                .repartition(Repartition::named("hop").partitions(partitions).follow_slowest());
            spread.group_by_key().count("counts").to_stream().to(&keys.output);
        })
    };
    keys.send(&rig, KEYS);
    following(1).run_until_drained().unwrap();
    // As if a record had been waiting when the application stopped.
    rig.send(&held, [(7, Text::from("record"), 0)]);
    assert_fails(following(3).move_state(), ErrorKind::Incompatible, &["store `hop-held` has 1 rows"]);
    rig.send(&held, [(7, None, 0)]);
    following(3).move_state().unwrap();
    keys.send(&rig, KEYS);
    following(3).run_until_drained().unwrap();
    assert_eq!(rig.table(&keys.output), tally(&KEYS.repeat(2)));
}
