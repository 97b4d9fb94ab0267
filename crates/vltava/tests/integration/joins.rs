//! Joins whose sides have several partitions.

use vltava::testing::TestDriver;

use crate::support::*;

const KEYS: i32 = 20;

fn sorted_pairs(rig: &Rig, topic: &Topic<i32, (i32, i32)>) -> Vec<(i32, i32)> {
    let mut pairs = Vec::from_iter(rig.records(topic).into_iter().map(|record| record.value));
    pairs.sort();
    pairs
}

/// A topic in which each key has its negative as its value.
fn negatives(rig: &Rig, suffix: &str, partitions: u32) -> Topic<i32, i32> {
    let topic = rig.topic(suffix, partitions);
    rig.send(&topic, (0..KEYS).map(|key| (key, -key, 0)));
    topic
}

fn each_key_with_its_negative() -> Vec<(i32, i32)> {
    (0..KEYS).map(|key| (key, -key)).collect()
}

#[test]
fn a_rekeyed_stream_is_repartitioned_to_the_width_of_the_other_side() {
    for is_table in [true, false] {
        let rig = Rig::new();
        let (left, right, output) =
            (rig.topic::<Text, i32>("left", 2), negatives(&rig, "right", 3), rig.topic("out", 1));
        rig.send(&left, (0..KEYS).map(|key| (format!("other-{key}"), key, 1)));
        drain(rig.config().set("topic.retention.ms", -1), |builder| {
            let (rekeyed, pair) = (builder.stream(&left).select_key(|_, &key| key), |&a: &i32, &b: &i32| (a, b));
            let joined = match is_table {
                true => rekeyed.join("pairs", &builder.table(&right, "right"), pair),
                false => rekeyed.join("pairs", builder.stream(&right).within(JoinWindow::of(SECOND)), pair),
            };
            joined.to(&output);
        });
        let repartition = rig.named::<(), ()>(if is_table { "pairs-repartition" } else { "pairs-left-repartition" });
        assert_eq!(rig.ends(&repartition), rig.ends(&right));
        assert_eq!(sorted_pairs(&rig, &output), each_key_with_its_negative());
    }
}

#[test]
fn a_foreign_key_join_of_unequal_widths_agrees_with_a_recomputation_through_restarts() {
    let (rig, mut rng) = (Rig::new(), seeded());
    let (orders, customers) = (rig.topic::<i32, i32>("orders", 3), rig.topic::<i32, i32>("customers", 2));
    let (inner, left) = (rig.topic::<i32, (i32, i32)>("inner", 1), rig.topic::<i32, (i32, Option<i32>)>("left", 1));
    for round in 0..3 {
        for (topic, keys) in [(&orders, 30), (&customers, 10)] {
            let change = |time| (rng.i32(0..keys), (rng.u8(..5) > 0).then(|| rng.i32(0..100)), time);
            rig.send(&topic.with_deletes(), (round * 100..(round + 1) * 100).map(change));
        }
        if round == 2 {
            rig.wipe_state();
        }
        drain(rig.config().set("num.stream.threads", 2), |builder| {
            let (orders, customers) = (builder.table(&orders, "orders"), builder.table(&customers, "customers"));
            let customer_of = |_: &i32, order: &i32| Some(order % 10);
            orders.clone().join_by_foreign_key("inner", customers.clone(), customer_of, |&a, &b| (a, b)).to(&inner);
            orders.left_join_by_foreign_key("left", customers, customer_of, |&a, b| (a, b.copied())).to(&left);
        });

        let (orders, customers) = (rig.table(&orders.with_deletes()), rig.table(&customers.with_deletes()));
        let all = orders.into_iter().map(|(key, order)| (key, (order, customers.get(&(order % 10)).copied())));
        let all: BTreeMap<_, _> = all.collect();
        let matched = all.iter().filter_map(|(&key, &(order, customer))| Some((key, (order, customer?))));
        assert_eq!(rig.table(&inner.with_deletes()), matched.collect(), "round {round}");
        assert_eq!(rig.table(&left.with_deletes()), all, "round {round}");
    }
    let widths = ["registration", "response"]
        .map(|role| rig.ends(&rig.named::<(), ()>(&format!("inner-subscription-{role}-topic"))).len());
    assert_eq!(widths, [2, 3]);
}

/// The test above meets this only by luck of timing.
#[test]
fn a_foreign_row_that_comes_and_goes_between_commits_leaves_no_result() -> vltava::Result<()> {
    let [orders, customers, joined] = ["orders", "customers", "joined"].map(Topic::<i32, i32>::new);
    let mut driver = TestDriver::of(|builder| {
        let orders = builder.table(&orders, Store::new("orders").uncached());
        let customers = builder.table(&customers, "customers");
        orders.join_by_foreign_key("joined", customers, |_, &customer| Some(customer), |_, &row| row).to(&joined);
    })?;
    driver.commit_by_hand().pipe(&customers, 1, 10)?.pipe(&customers, 2, 20)?;
    driver.pipe(&orders, 7, 1)?.pipe(&orders, 8, 2)?.pipe_delete(&customers, 1, 0)?.commit()?;
    assert_eq!(driver.read_pairs(&joined)?, [(8, 20)]);
    Ok(())
}
