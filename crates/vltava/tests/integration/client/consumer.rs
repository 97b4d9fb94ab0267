//! A consumer delivers every record once, and its position never sticks.

use vltava_client::{Client, Consumer, ConsumerOptions, Error};
use vltava_wire::messages::*;

use super::elections::Elections;
use crate::support::*;

fn consumer(client: &Client, partition: &TopicPartition, offset: i64, partition_bytes: usize) -> Consumer {
    let mut options = ConsumerOptions::default();
    options.partition_bytes = partition_bytes;
    let mut consumer = Consumer::new(client, options);
    consumer.assign(partition.clone(), offset);
    consumer
}

/// The offsets in the next chunk.
fn next(consumer: &mut Consumer) -> Vec<i64> {
    offsets_in(block_on(consumer.poll()).unwrap())
}

#[test]
fn a_batch_that_the_byte_limit_cuts_is_fetched_again() {
    let rig = Rig::new();
    let (proxy, topic) = (Proxy::new(&rig), rig.topic::<Text, Text>("t", 1));
    let (partition, words) = (first_partition(&topic), batch(&format!("{0} {0}", "x".repeat(100))));
    let limit = words.size() * 3 / 2;
    produce(&rig.client, &partition, vec![words; 3]).unwrap();
    // The embedded broker never cuts a batch, so the proxy does.
    proxy.alter_fetched(&rig, &topic, move |fetched| {
        fetched.records = fetched.records.join().slice(..limit.min(fetched.records.size())).into();
    });
    for (client, partition_bytes) in [(&rig.client, limit), (&proxy.client(), 1 << 20)] {
        let mut consumer = consumer(client, &partition, 0, partition_bytes);
        assert_eq!([(); 3].map(|()| next(&mut consumer)), [[0, 1], [2, 3], [4, 5]]);
    }
}

#[test]
fn a_batch_that_never_arrives_whole_is_an_error() {
    let rig = Rig::new();
    let (proxy, topic) = (Proxy::new(&rig), rig.topic::<Text, Text>("t", 1));
    let partition = first_partition(&topic);
    produce(&rig.client, &partition, [batch("a b c")]).unwrap();
    proxy.alter_fetched(&rig, &topic, |fetched| fetched.records = fetched.records.join().slice(..70).into());
    let error = block_on(consumer(&proxy.client(), &partition, 0, 1 << 20).poll()).unwrap_err();
    assert_says(error, &[&format!("{partition} offset 0"), "no whole batch"]);
}

#[test]
fn the_position_passes_a_gap_that_compaction_left() {
    let rig = Rig::new();
    let settings = [("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    let topic = rig.topic_with::<Text, Text>("t", 1, &settings);
    let partition = first_partition(&topic);
    produce(&rig.client, &partition, [batch_at(1000, "a b c"), batch_at(2000, "b c"), batch_at(3000, "d")]).unwrap();
    eventually(|| rig.read(&topic) == ["a=a@1000", "b=b@2000", "c=c@2000", "d=d@3000"]);

    let mut consumer = consumer(&rig.client, &partition, 1, 1);
    let gap = block_on(consumer.poll()).unwrap();
    assert_eq!((gap.next_offset(), offsets_in(gap)), (3, vec![]));
    assert_eq!(next(&mut consumer), [3, 4]);
}

#[test]
fn reading_starts_in_the_middle_of_a_batch_and_can_move() {
    let rig = Rig::new();
    let partition = first_partition(&rig.topic::<Text, Text>("t", 1));
    produce(&rig.client, &partition, [batch("a b c d")]).unwrap();
    let mut consumer = consumer(&rig.client, &partition, 2, 1 << 20);
    assert_eq!(next(&mut consumer), [2, 3]);
    consumer.assign(partition, 1);
    assert_eq!(next(&mut consumer), [1, 2, 3]);
}

#[test]
fn a_paused_partition_waits_while_the_others_go_on() {
    let rig = Rig::new();
    let topic = rig.topic::<Text, Text>("t", 2);
    let [paused, active] = [0, 1].map(|number| TopicPartition::new(topic.name(), number));
    produce(&rig.client, &paused, [batch("a b")]).unwrap();
    produce(&rig.client, &active, ["a", "b", "c"].map(batch)).unwrap();
    let mut consumer = consumer(&rig.client, &active, 0, 1);
    consumer.assign(paused.clone(), 0);
    consumer.set_paused(&paused, true);
    assert_eq!([(); 3].map(|()| next(&mut consumer)), [[0], [1], [2]]);
    consumer.set_paused(&paused, false);
    let chunk = block_on(consumer.poll()).unwrap();
    assert_eq!((chunk.partition().clone(), offsets_in(chunk)), (paused, vec![0, 1]));
}

#[test]
fn changes_of_leader_and_lost_connections_cost_no_record() {
    let rig = Rig::new();
    let (proxy, fetches) = (Proxy::new(&rig), Counter::default());
    let partition = first_partition(&rig.topic::<Text, Text>("t", 1));
    produce(&rig.client, &partition, ["a"; 5].map(batch)).unwrap();
    proxy.intercept(move |request: FetchRequest, forward| {
        let mut response = forward(request)?;
        let error_code = match fetches.add(1) {
            0 => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            2 => ErrorCode::FENCED_LEADER_EPOCH,
            3 => ErrorCode::UNKNOWN_LEADER_EPOCH,
            5 => return None,
            _ => return Some(response),
        };
        response.topics[0].partitions[0] = FetchedPartition { error_code, ..Default::default() };
        Some(response)
    });
    let mut consumer = consumer(&proxy.client(), &partition, 0, 1);
    assert_eq!([(); 5].map(|()| next(&mut consumer)), [[0], [1], [2], [3], [4]]);
}

#[test]
fn a_new_leader_with_a_shorter_log_is_noticed_although_the_log_has_grown_again() {
    let rig = Rig::new();
    let (proxy, partition) = (Proxy::new(&rig), first_partition(&rig.topic::<Text, Text>("t", 1)));
    let elections = Elections::stage(&proxy);
    produce(&rig.client, &partition, [batch("a b c")]).unwrap();
    let mut consumer = consumer(&proxy.client(), &partition, 0, 1 << 20);
    assert_eq!(next(&mut consumer), [0, 1, 2]);

    elections.elect_leader_with(3);
    produce(&rig.client, &partition, [batch("d")]).unwrap();
    assert_eq!(next(&mut consumer), [3]);

    elections.elect_leader_with(2);
    produce(&rig.client, &partition, [batch("e")]).unwrap();
    let error = block_on(consumer.poll()).unwrap_err();
    assert!(matches!(error, Error::Truncated { offset: 4, end: 2, .. }), "{error}");
}

#[test]
fn a_consumer_with_a_rack_reads_from_the_follower_and_returns_to_the_leader_when_that_fails() {
    const FOLLOWER: i32 = 77;
    let rig = Rig::new();
    let (leader, follower, redirections) = (Proxy::new(&rig), Proxy::new(&rig), Counter::default());
    let partition = first_partition(&rig.topic::<Text, Text>("t", 1));
    produce(&rig.client, &partition, ["a"; 3].map(batch)).unwrap();
    let port = follower.address.rsplit_once(':').unwrap().1.parse().unwrap();
    leader.intercept(move |request: MetadataRequest, forward| {
        let mut response = forward(request)?;
        response.brokers.push(MetadataBroker { node_id: FOLLOWER, host: "127.0.0.1".into(), port, rack: None });
        Some(response)
    });
    leader.intercept(move |request: FetchRequest, forward| {
        let redirects = request.rack_id == "east" && redirections.add(1) == 0;
        let mut response = forward(request)?;
        if redirects {
            response.topics[0].partitions[0] =
                FetchedPartition { preferred_read_replica: FOLLOWER, ..Default::default() };
        }
        Some(response)
    });
    let followed = Counter::default();
    let fetches = followed.clone();
    follower.intercept(move |request: FetchRequest, forward| {
        let mut response = forward(request)?;
        if fetches.add(1) == 2 {
            response.topics[0].partitions[0] =
                FetchedPartition { error_code: ErrorCode::OFFSET_OUT_OF_RANGE, ..Default::default() };
        }
        Some(response)
    });

    let mut options = ConsumerOptions::default();
    (options.rack, options.partition_bytes) = (Some("east".into()), 1);
    let mut consumer = Consumer::new(&leader.client(), options);
    consumer.assign(partition, 0);
    assert_eq!([(); 3].map(|()| next(&mut consumer)), [[0], [1], [2]]);
    assert_eq!(followed.get(), 3);
}

#[test]
fn no_partition_waits_behind_a_fetch_that_the_broker_holds() {
    let rig = Rig::new();
    let (proxy, topic) = (Proxy::new(&rig), rig.topic::<Text, Text>("t", 2));
    let [quiet, busy] = [0, 1].map(|number| TopicPartition::new(topic.name(), number));
    produce(&rig.client, &busy, ["a"; 3].map(batch)).unwrap();
    let (held, refusals) = (Counter::default(), Counter::default());
    let holds = held.clone();
    proxy.intercept(move |request: FetchRequest, forward| {
        let asked = &request.topics[0].partitions;
        holds.add((asked.len() == 1 && request.max_wait_ms > 1000).into());
        let refuses = asked.iter().any(|it| it.fetch_offset == 1) && refusals.add(1) == 0;
        let mut response = forward(request)?;
        for fetched in response.topics[0].partitions.iter_mut().filter(|it| refuses && it.partition == 1) {
            fetched.error_code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
        }
        Some(response)
    });
    let mut options = ConsumerOptions::default();
    (options.max_wait, options.partition_bytes) = (HOUR, 1);
    let mut consumer = Consumer::new(&proxy.client(), options);
    let await_hold = |consumer: &mut Consumer| {
        let before = held.get();
        eventually(|| consumer.try_poll().is_ok() && held.get() > before);
    };

    consumer.assign(quiet, 0);
    await_hold(&mut consumer);
    consumer.assign(busy.clone(), 0);
    assert_eq!(next(&mut consumer), [0], "assigned");
    assert_eq!(next(&mut consumer), [1], "routed anew");
    consumer.set_paused(&busy, true);
    await_hold(&mut consumer);
    consumer.set_paused(&busy, false);
    assert_eq!(next(&mut consumer), [2], "resumed");
}
