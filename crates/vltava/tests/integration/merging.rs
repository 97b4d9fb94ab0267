//! A task takes its inputs in the order of their timestamps.

use std::time::Instant;

use vltava_wire::messages::FetchedPartition;

use crate::support::*;

struct Merge {
    rig: Rig,
    left: Topic<Text, Text>,
    right: Topic<Text, Text>,
    output: Topic<Text, Text>,
}

impl Merge {
    fn new() -> Self {
        let rig = Rig::new();
        Self { left: rig.topic("left", 1), right: rig.topic("right", 1), output: rig.topic("out", 1), rig }
    }

    /// Sends each record in a batch of its own.
    fn send(&self, topic: &Topic<Text, Text>, timestamps: impl IntoIterator<Item = i64>) {
        let batches = timestamps.into_iter().map(|timestamp| batch_at(timestamp, "x"));
        produce(&self.rig.client, &first_partition(topic), batches).unwrap();
    }

    fn app(&self, config: Config) -> App {
        app(config, |builder| builder.stream(&self.left).merge(builder.stream(&self.right)).to(&self.output))
    }

    fn timestamps(&self) -> Vec<i64> {
        self.rig.records(&self.output).iter().map(|record| record.timestamp).collect()
    }
}

#[test]
fn the_oldest_head_goes_first_and_each_input_keeps_its_order() {
    let merge = Merge::new();
    merge.send(&merge.left, [10, 40, 20, 60]);
    merge.send(&merge.right, [5, 30, 50]);
    merge.app(merge.rig.config()).run_until_drained().unwrap();
    assert_eq!(merge.timestamps(), [5, 10, 30, 40, 20, 50, 60]);
}

#[test]
fn a_backlog_that_takes_many_fetches_is_waited_for() {
    let merge = Merge::new();
    merge.send(&merge.left, (0..100).chain([101]));
    merge.send(&merge.right, [100, 102]);
    merge.app(merge.rig.config().set("max.partition.fetch.bytes", 200)).run_until_drained().unwrap();
    assert_eq!(merge.timestamps(), Vec::from_iter(0..=102));
}

#[test]
fn with_an_idle_time_an_empty_input_is_waited_for() {
    let merge = Merge::new();
    let (proxy, fetches) = (Proxy::new(&merge.rig), Counter::default());
    let counted = fetches.clone();
    proxy.alter_fetched(&merge.rig, &merge.right, move |_| _ = counted.add(1));
    merge.send(&merge.left, [20]);
    let config = proxy.config(&merge.rig).set("max.task.idle.ms", NEVER).set("fetch.max.wait.ms", 20);
    let _running = merge.app(config).start().unwrap();
    eventually(|| fetches.get() > 5);
    merge.send(&merge.right, [10, 30]);
    eventually(|| merge.timestamps().len() >= 2);
    assert_eq!(merge.timestamps(), [10, 20]);
}

#[test]
fn the_wait_for_an_empty_input_ends_with_the_idle_time() {
    let (merge, start) = (Merge::new(), Instant::now());
    merge.send(&merge.left, [20]);
    let config = merge.rig.config().set("max.task.idle.ms", 700).set("fetch.max.wait.ms", 60_000);
    merge.app(config).run_until_drained().unwrap();
    assert_eq!(merge.timestamps(), [20]);
    assert!((700..30_000).contains(&start.elapsed().as_millis()));
}

#[test]
fn with_an_idle_time_of_minus_one_not_even_a_backlog_is_waited_for() {
    let merge = Merge::new();
    let proxy = Proxy::new(&merge.rig);
    merge.send(&merge.left, [20]);
    merge.send(&merge.right, [10]);
    proxy.alter_fetched(&merge.rig, &merge.right, |fetched| {
        *fetched = FetchedPartition { error_code: ErrorCode::NOT_LEADER_OR_FOLLOWER, ..Default::default() };
    });
    let _running = merge.app(proxy.config(&merge.rig).set("max.task.idle.ms", -1)).start().unwrap();
    eventually(|| merge.timestamps() == [20]);
}
