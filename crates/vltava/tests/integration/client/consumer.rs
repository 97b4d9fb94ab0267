//! A consumer delivers every record once, and its position never sticks.

use vltava_client::{Client, Consumer, ConsumerOptions};
use vltava_wire::messages::*;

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
