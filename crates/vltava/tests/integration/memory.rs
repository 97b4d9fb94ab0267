//! A small `memory.max.bytes` bounds what waits, and does not bound the state.

use std::thread;

use vltava_wire::messages::ProduceRequest;

use crate::support::*;

const BUDGET: usize = 8 << 20;
const RECORD: usize = 16 << 10;
const RECORDS: usize = 2 * BUDGET / RECORD;

/// A topic that holds twice the budget, under keys that differ.
fn large_input(rig: &Rig) -> Topic<i32, Bytes> {
    let input = rig.topic("in", 4);
    let cluster = Cluster::connect(&rig.config().set("batch.size", 4 * RECORD)).unwrap();
    cluster.send(&input, (0..RECORDS as i32).map(|key| (key, vec![key as u8; RECORD].into()))).unwrap();
    input
}

#[test]
fn fetching_keeps_pace_with_a_slow_operator() {
    let rig = Rig::new();
    let (proxy, input) = (Proxy::new(&rig), large_input(&rig));
    let [fetched, processed, lead] = [(); 3].map(|()| Counter::default());
    let (counted, done, longest) = (fetched.clone(), processed.clone(), lead.clone());
    proxy.alter_fetched(&rig, &input, move |partition| {
        let batches = vltava_wire::records::Batches::new(partition.records.join());
        counted.add(batches.map(|batch| batch.unwrap().bytes().len()).sum());
    });
    drain(proxy.config(&rig).set("memory.max.bytes", BUDGET), |builder| {
        builder.stream(&input).for_each(move |_, value| {
            thread::sleep(Duration::from_millis(1));
            longest.raise_to(fetched.get() - done.add(value.len()));
        });
    });
    assert_eq!(processed.get(), 2 * BUDGET);
    assert!(lead.get() < BUDGET / 4, "{} bytes were waiting", lead.get());
}

#[test]
fn processing_keeps_pace_with_a_slow_broker() {
    let rig = Rig::new();
    let (proxy, input, output) = (Proxy::new(&rig), rig.topic::<i32, ()>("in", 1), rig.topic::<i32, Bytes>("out", 4));
    rig.send(&input, (0..RECORDS as i32).map(|key| (key, (), 0)));
    let [made, written, lead] = [(); 3].map(|()| Counter::default());
    let (counted, longest) = (written.clone(), lead.clone());
    proxy.intercept(move |request: ProduceRequest, forward| {
        thread::sleep(Duration::from_millis(20));
        counted.add(request.topics[0].partitions.iter().map(|partition| partition.records.size()).sum());
        forward(request)
    });
    drain(proxy.config(&rig).set("memory.max.bytes", BUDGET).set("commit.interval.ms", NEVER), |builder| {
        let inflate = move |()| {
            longest.raise_to(made.add(RECORD).saturating_sub(written.get()));
            Bytes::from_static(&[0; RECORD])
        };
        builder.stream(&input).map_values(inflate).to(&output);
    });
    assert_eq!(rig.ends(&output).iter().sum::<i64>(), RECORDS as i64);
    assert!(lead.get() < BUDGET / 4, "{} bytes were waiting", lead.get());
}

#[test]
fn state_larger_than_the_budget_goes_to_disk_and_is_found_there() {
    let rig = Rig::new();
    let (input, output) = (large_input(&rig), rig.topic::<i32, Option<bool>>("out", 1));
    let start = |config: Config| {
        let grow = app(config.set("memory.max.bytes", BUDGET), |builder| {
            let rows = builder.stream(&input).group_by_key().aggregate("rows", Vec::new, |row, more| row.extend(more));
            let check = |key: i32, row: Option<Vec<u8>>| (key, row.map(|row| row == [key as u8; RECORD + 1]));
            rows.to_stream().map(check).to(&output);
        });
        grow.start().unwrap()
    };
    // With no commit by the clock, only a full budget can cause one.
    let running = start(rig.config().set("commit.interval.ms", NEVER));
    eventually(|| rig.committed(&input).iter().sum::<i64>() > RECORDS as i64 * 3 / 4);
    assert!(rig.path("state").join(&rig.id).join("stores/rows").exists());
    running.close().unwrap();

    rig.wipe_state();
    let _running = start(rig.config());
    rig.send(&input, (0..RECORDS as i32).map(|key| (key, vec![key as u8], 0)));
    rig.await_committed(&input);
    assert_eq!(Vec::from_iter(rig.table(&output).into_values()), [true; RECORDS]);
}

#[test]
fn a_sudden_burst_of_large_results_stays_within_the_budget() {
    // By then the slices have grown long, on records that cost nothing.
    const CALM: i32 = 20_000;
    let rig = Rig::new();
    let (proxy, input, output) = (Proxy::new(&rig), rig.topic::<i32, ()>("in", 1), rig.topic::<i32, Bytes>("out", 1));
    rig.send(&input, (0..CALM + RECORDS as i32).map(|key| (key, (), 0)));
    let [made, written, lead] = [(); 3].map(|()| Counter::default());
    let (counted, longest) = (written.clone(), lead.clone());
    proxy.intercept(move |request: ProduceRequest, forward| {
        counted.add(request.topics[0].partitions[0].records.size());
        forward(request)
    });
    drain(proxy.config(&rig).set("memory.max.bytes", BUDGET), |builder| {
        let inflate = move |()| {
            longest.raise_to(made.add(RECORD).saturating_sub(written.get()));
            Bytes::from_static(&[0; RECORD])
        };
        builder.stream(&input).filter(|&key, _| key >= CALM).map_values(inflate).to(&output);
    });
    assert_eq!(rig.ends(&output), [RECORDS as i64]);
    assert!(lead.get() < BUDGET / 4, "{} bytes were waiting", lead.get());
}
