//! Lining up, keeping, combining and following, exactly once, through restarts and rebalances.

use std::num::NonZeroU32;

use vltava::NoticeKind;
use vltava::client::Producer;

use crate::support::upheavals::*;
use crate::support::*;

#[test]
fn tables_of_unequal_widths_are_joined_through_upheavals() {
    let rig = Rig::new();
    let (a, b) = (rig.topic::<i32, i32>("a", 2), rig.topic::<i32, i32>("b", 3).partitioned_by(Partitioner::Sarama));
    let out = rig.topic::<i32, i64>("out", 1);
    let describe = |builder: &Builder| {
        let counts = builder.stream(&a).group_by_key().count("counts");
        counts.join(builder.table(&b, "b"), |count, &b| 100 * count + i64::from(b)).to(&out);
    };
    let send = |round| [&a, &b].into_iter().for_each(|topic| rig.send(topic, each_key(round)));
    let check = |round| rig.table(&out.with_deletes()) == (0..KEYS).map(|key| (key, 101 * i64::from(round))).collect();
    through_upheavals(&rig, describe, send, check);
    assert_eq!(rig.ends(&rig.named::<(), ()>("counts-aligned-repartition")).len(), 3);

    // The recorded manifest has that topic, and the topology's own does not.
    let [same, without] = [&describe as &dyn Fn(&Builder), &|builder| {
        builder.table(&b, "b");
        builder.drop_store("counts");
    }]
    .map(|describe| {
        let builder = Builder::new();
        describe(&builder);
        builder.build().unwrap()
    });
    let recorded = rig.cluster.manifest().unwrap().unwrap();
    same.manifest().check_upgrade(&recorded).unwrap();
    same.check_upgrade(&recorded.to_string()).unwrap();
    assert_fails(
        without.check_upgrade(&recorded.to_string()),
        ErrorKind::Incompatible,
        &["counts-aligned-repartition"],
    );
}

#[test]
fn combined_and_kept_counts_are_exact_through_upheavals() {
    let rig = Rig::new();
    let (input, combined, kept) = (rig.topic::<i32, i32>("in", 3), rig.topic("combined", 1), rig.topic("kept", 1));
    let describe = |builder: &Builder| {
        let stream = builder.stream(&input);
        stream.clone().group_by(|key, _| key % 2).combine_first().count("combined").to_stream().to(&combined);
        stream.select_key(|key, _| -key).keeps_partition().group_by_key().count("kept").to_stream().to(&kept);
    };
    let check = |round: i32| {
        rig.table(&combined) == (0..2).map(|key| (key, (round * KEYS / 2).into())).collect()
            && rig.table(&kept) == (0..KEYS).map(|key| (-key, round.into())).collect()
    };
    through_upheavals(&rig, describe, |round| rig.send(&input, each_key(round)), check);
}

#[test]
fn partial_totals_do_not_wait_for_a_commit_once_they_fill_the_caches() {
    let rig = Rig::new();
    let (input, partials) = (rig.topic::<i32, i32>("in", 1), rig.named::<(), ()>("counts-combined-repartition"));
    rig.send(&input, (0..1000).map(|key| (key, key, 0)));
    let config = rig.config().set("commit.interval.ms", NEVER).set("statestore.cache.max.bytes", 4096);
    let counting =
        app(config, |builder| drop(builder.stream(&input).group_by(|_, &n| n).combine_first().count("counts")));
    let _running = counting.start().unwrap();
    eventually(|| rig.ends(&partials)[0] > 900);
    assert_eq!(rig.committed(&input), [0]);
}

#[test]
fn a_stream_that_grows_under_a_running_join_is_repartitioned_and_a_table_must_be_moved() {
    let rig = Rig::new();
    let (a, b, out) = (rig.topic::<i32, i32>("a", 2), rig.topic::<i32, i32>("b", 2), rig.topic::<i32, i32>("out", 1));
    let grow = |topic: &Topic<i32, i32>, count| {
        block_on(rig.client.create_partitions(topic.name(), count)).unwrap();
        eventually(|| rig.ends(topic).len() == count as usize);
    };
    let joining = || {
        app(exactly_once(&rig).set("metadata.max.age.ms", 1000), |builder| {
            builder.stream(&a).join("sums", &builder.table(&b, "b"), |a, b| a + b).to(&out);
        })
    };
    rig.send(&b, each_key(1));
    let running = joining().start().unwrap();
    rig.await_committed(&b);
    assert_eq!(running.notices(), []);

    grow(&a, 5);
    let aligned = rig.named::<(), ()>("sums-left-aligned-repartition");
    eventually(|| !block_on(rig.client.topics(&[aligned.name()])).unwrap().is_empty());
    rig.send(&a, each_key(2));
    eventually(|| rig.records(&out).len() >= KEYS as usize);
    assert_says(&running.notices()[0], &["has 5 partitions", aligned.name(), "has 2 partitions"]);
    running.close().unwrap();
    assert_eq!(Vec::from_iter(rig.records(&out).iter().map(|record| record.value)), [3; KEYS as usize]);

    grow(&b, 5);
    assert_says(joining().start().unwrap_err(), &["`b`", "`App::move_state`"]);
    joining().move_state().unwrap();
    rig.send(&a, each_key(2));
    joining().run_until_drained().unwrap();
    rig.await_settled(&out);
    assert_eq!(Vec::from_iter(rig.records(&out).iter().map(|record| record.value)), [3; 2 * KEYS as usize]);
}

#[test]
fn keys_that_were_written_with_another_hash_are_noticed() {
    let rig = Rig::new();
    let input = rig.topic::<i32, i32>("in", 5);
    let (as_written, producer) =
        (input.clone().partitioned_by(Partitioner::Librdkafka), block_on(Producer::connect(&rig.config())).unwrap());
    rig.send(&as_written, (0..200).map(|key| (key, 0, 0)));
    (200..220).for_each(|key| drop(block_on(producer.send(&as_written, (key, 0))).unwrap()));
    block_on(producer.flush()).unwrap();
    let running = app(rig.config(), |builder| drop(builder.table(&input, "rows"))).start().unwrap();
    rig.await_committed(&input);
    let notices = running.notices();
    assert_eq!((notices.len(), notices[0].kind()), (1, NoticeKind::MisplacedKeys));
    assert_says(&notices[0], &[input.name(), "`Partitioner::Librdkafka`"]);
}

#[test]
fn state_is_refused_once_its_keys_are_placed_in_another_way() {
    #[derive(Clone, Copy)]
    enum Way {
        Hashed(Partitioner),
        Kept,
    }
    let (java, sarama) = (Way::Hashed(Partitioner::Java), Way::Hashed(Partitioner::Sarama));
    for (first, then, complaint) in [
        (java, Way::Kept, "`keeps_partition`"),
        (Way::Kept, java, "`keeps_partition`"),
        (java, sarama, "the `Partitioner`"),
        (sarama, java, "the `Partitioner`"),
    ] {
        let rig = Rig::new();
        let (a, b) = (rig.topic::<i32, i32>("a", 2), rig.topic::<i32, i32>("b", 2));
        let run = |way| {
            rig.send(&a, each_key(0));
            let counting = app(rig.config(), |builder| {
                let rekeyed = builder.stream(&a).select_key(|key, _| -key);
                let (stream, b) = match way {
                    Way::Hashed(partitioner) => (rekeyed, b.clone().partitioned_by(partitioner)),
                    Way::Kept => (rekeyed.keeps_partition(), b.clone()),
                };
                drop(stream.left_join("b", &builder.table(&b, "b"), |_, _| ()).group_by_key().count("counts"));
            });
            counting.run_until_drained()
        };
        run(first).unwrap();
        assert_fails(run(then), ErrorKind::Topology, &["store `counts`", complaint]);
    }
}

/// Counts in windows of 10 ms, by way of a repartition.
struct History {
    input: Topic<i32, i32>,
    out: Topic<i64, Option<i64>>,
    /// A key for each of the input's two partitions.
    keys: [i32; 2],
}

const SPAN: i64 = 300;

impl History {
    fn new(rig: &Rig) -> Self {
        let is_in = |key: &i32, partition| {
            Partitioner::Java.partition(&key.to_be_bytes(), NonZeroU32::new(2).unwrap()) == partition
        };
        let keys = [0, 1].map(|partition| (0..).find(|key| is_in(key, partition)).unwrap());
        let history = Self { input: rig.topic("in", 2), out: rig.topic("out", 1), keys };
        rig.send(&history.input, (0..SPAN).flat_map(|time| keys.map(|key| (key, 0, time))));
        history
    }

    /// The second partition's task waits at the gate before its first record.
    fn app(&self, config: Config, options: Repartition<i32, i32>, gate: &Gate) -> App {
        let (gate, slow) = (gate.clone(), self.keys[1]);
        app(config.set("num.stream.threads", 3), |builder| {
            let stream = builder.stream(&self.input).peek(move |&key, _| {
                if key == slow {
                    gate.pass();
                }
            });
            let all = stream.select_key(|_, _| 0).repartition(options.partitions(1)).group_by_key();
            let counts = all.windowed_by(Tumbling::of(10 * MILLISECOND)).count("counts").to_stream();
            counts.select_key(|key, _| key.window.start).to(&self.out);
        })
    }

    /// Waits until all of the first partition has crossed the repartition.
    fn await_the_fast_task(&self, rig: &Rig) {
        eventually(|| rig.committed(&self.input) == [SPAN, 0]);
        eventually(|| rig.committed(&rig.named::<(), ()>("hop-repartition"))[0] >= SPAN);
    }

    fn counted(&self, rig: &Rig) -> i64 {
        rig.table(&self.out).values().sum()
    }
}

#[test]
fn a_slow_tasks_records_are_late_unless_time_follows_it() {
    for (options, late) in [(Repartition::named("hop"), SPAN - 10), (Repartition::named("hop").follow_slowest(), 0)] {
        let (rig, gate) = (Rig::new(), Gate::default());
        let history = History::new(&rig);
        let running = history.app(exactly_once(&rig), options, &gate).start().unwrap();
        history.await_the_fast_task(&rig);
        gate.open();
        eventually(|| history.counted(&rig) == 2 * SPAN - late);
        assert_eq!(running.dropped(DropReason::Late), late as u64);
    }
}

#[test]
fn held_records_outlive_their_instance_and_a_drained_run_lets_them_all_go() {
    let (rig, gate) = (Rig::new(), Gate::default());
    let (history, options) = (History::new(&rig), || Repartition::named("hop").follow_slowest());
    let first = history.app(exactly_once(&rig), options(), &gate).start().unwrap();
    history.await_the_fast_task(&rig);
    assert_eq!(
        (history.counted(&rig), rig.table(&rig.named::<Bytes, Option<()>>("hop-held-changelog")).len()),
        (0, 300)
    );
    first.request_close();
    gate.open();
    first.wait().unwrap();

    history.app(second_instance(&rig), options(), &gate).run_until_drained().unwrap();
    rig.await_settled(&history.out);
    assert_eq!(history.counted(&rig), 2 * SPAN);
}
