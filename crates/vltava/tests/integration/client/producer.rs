//! Records arrive whole, in their partition, in order and once.

use vltava::Headers;
use vltava_wire::messages::*;
use vltava_wire::records::{Batches, Compression, ProducerStamp};

use crate::support::*;

fn values(rig: &Rig, topic: &Topic<Text, Text>) -> Vec<String> {
    rig.records(topic).iter().map(|record| record.value.to_string()).collect()
}

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

#[test]
fn every_compression_keeps_headers_and_nulls() {
    let rig = Rig::new();
    let mut headed = Record::new(Some("key".into()), Some("long ".repeat(20_000).into()), 30);
    headed.headers = Headers::from_iter([("a", Some(&b"1"[..])), ("null", None), ("a", Some(&[]))]);
    let empty = || Some(Text::from(""));
    let records = [headed, Record::new(None, empty(), 10), Record::new(empty(), None, 20), Record::new(None, None, 0)];
    for compression in Compression::ALL {
        let (proxy, topic) = (Proxy::new(&rig), rig.topic::<Option<Text>, Option<Text>>(&compression.to_string(), 1));
        let matching = Counter::default();
        let seen = matching.clone();
        proxy.alter_fetched(&rig, &topic, move |fetched| {
            let batches = Batches::new(fetched.records.join()).map(Result::unwrap);
            seen.add(batches.filter(|batch| batch.header().compression() == Ok(compression)).count());
        });
        let cluster = Cluster::connect(&proxy.config(&rig).set("compression.type", compression)).unwrap();
        cluster.send_records(&topic, records.clone()).unwrap();
        assert_eq!(Vec::from_iter(cluster.read(&topic).unwrap().map(Result::unwrap)), records, "{compression}");
        assert_eq!(matching.get(), 1, "{compression}");
    }
}

#[test]
fn keys_go_to_javas_partitions() {
    let rig = Rig::new();
    let topic = rig.topic::<Text, Text>("t", 12);
    rig.send(&topic, [("100:48069", "", 0), ("a", "", 0), ("a", "", 0)]);
    assert_eq!(rig.ends(&topic), [0, 0, 0, 0, 2, 0, 0, 0, 0, 1, 0, 0]);
}

#[test]
fn the_sequence_wraps_from_the_maximum_to_zero() {
    let rig = Rig::new();
    let (topic, broker) = (rig.topic::<Text, Text>("t", 1), rig.bootstrap.as_str().into());
    let mut identity = InitProducerIdResponse::default();
    eventually(|| {
        identity = block_on(rig.client.send(&broker, InitProducerIdRequest::default())).unwrap();
        identity.error_code == ErrorCode::NONE
    });
    let send = |sequence, word| {
        let mut batch = batch(word);
        batch.header.producer = ProducerStamp { id: identity.producer_id, epoch: identity.producer_epoch, sequence };
        let partitions = vec![ProducePartition { partition: 0, records: batch.to_pieces() }];
        let topics = vec![ProduceTopic { name: topic.name().into(), partitions }];
        let request = ProduceRequest { transactional_id: None, acks: -1, timeout_ms: 10_000, topics };
        let produced = &block_on(rig.client.send(&broker, request)).unwrap().topics[0].partitions[0];
        produced.error_code.ok().map(|()| produced.base_offset)
    };
    assert_eq!([send(i32::MAX - 1, "a"), send(i32::MAX, "b"), send(0, "c")], [Ok(0), Ok(1), Ok(2)]);
    assert_eq!([send(i32::MAX, "b"), send(2, "gap")], [Ok(1), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER)]);
    assert_eq!(values(&rig, &topic), ["a", "b", "c"]);
}

#[test]
fn a_refused_first_batch_is_not_overtaken() {
    let rig = Rig::new();
    let (proxy, topic, requests) = (Proxy::new(&rig), rig.topic("t", 1), Counter::default());
    proxy.intercept(move |request, forward| match requests.add(1) {
        0 => Some(refusal(&request, ErrorCode::NOT_LEADER_OR_FOLLOWER)),
        _ => forward(request),
    });
    produce(&proxy.client(), &first_partition(&topic), numbers(4).iter().map(|word| batch(word))).unwrap();
    assert_eq!(values(&rig, &topic), numbers(4));
}

#[test]
fn lost_requests_and_responses_neither_lose_nor_repeat_records() {
    let rig = Rig::new();
    let (proxy, topic, requests) = (Proxy::new(&rig), rig.topic("t", 1), Counter::default());
    proxy.intercept(move |request: ProduceRequest, forward| match requests.add(1) % 9 {
        0 | 4 => forward(request).and(None),
        7 => None,
        _ => forward(request),
    });
    produce(&proxy.client(), &first_partition(&topic), numbers(60).iter().map(|word| batch(word))).unwrap();
    assert_eq!(values(&rig, &topic), numbers(60));
}

#[test]
fn a_change_of_leader_is_followed_without_loss_or_repetition() {
    let rig = Rig::new();
    let (proxy, topic) = (Proxy::new(&rig), rig.topic("t", 1));
    let (client, requests, lookups) = (proxy.client(), Counter::default(), Counter::default());
    proxy.intercept(move |request, forward| match requests.add(1) {
        3 => Some(refusal(&request, ErrorCode::NOT_LEADER_OR_FOLLOWER)),
        // A leader that is deposed while it waits for its followers has the batch, and says that it has not.
        12 => forward(request.clone()).map(|_| refusal(&request, ErrorCode::NOT_LEADER_OR_FOLLOWER)),
        20 => Some(refusal(&request, ErrorCode::NOT_ENOUGH_REPLICAS)),
        _ => forward(request),
    });
    let counted = lookups.clone();
    proxy.intercept(move |request: MetadataRequest, forward| {
        let mut metadata = forward(request)?;
        if counted.add(1) == 1 {
            metadata.topics[0].partitions[0].leader_id = -1;
        }
        Some(metadata)
    });
    produce(&client, &first_partition(&topic), numbers(30).iter().map(|word| batch(word))).unwrap();
    assert_eq!(values(&rig, &topic), numbers(30));
    assert_eq!(lookups.get(), 5, "one at the start, one after each refusal, and one more when there was no leader");
}

#[test]
fn a_batch_over_the_topics_limit_is_split_but_a_record_over_it_is_refused() {
    let rig = Rig::new();
    let topic = rig.topic_with("t", 1, &[("max.message.bytes", "1000"), ("retention.ms", "-1")]);
    let partition = first_partition(&topic);
    produce(&rig.client, &partition, numbers(3000).chunks(1000).map(|words| batch(&words.join(" ")))).unwrap();
    assert_eq!(values(&rig, &topic), numbers(3000));

    let error = produce(&rig.client, &partition, [batch(&"x".repeat(1000))]).unwrap_err();
    assert_says(error, &[&partition.to_string(), "max.message.bytes"]);
}

#[test]
fn records_without_keys_are_spread_even_when_they_are_sent_one_by_one() {
    let rig = Rig::new();
    let topic = rig.topic::<(), Text>("t", 2);
    (0..40).for_each(|_| rig.send(&topic, [((), "", 0)]));
    assert!(rig.ends(&topic).iter().all(|&end| end > 0));
}
