//! Every record gets one outcome, in time, and that outcome is true.

use std::sync::mpsc;

use vltava::Headers;
use vltava_wire::messages::ProduceRequest;

use super::*;

#[test]
fn records_are_forgotten_awaited_or_called_back_with_every_acks() {
    let rig = Rig::new();
    for (acks, offsets) in [("all", [1, 2]), ("1", [1, 2]), ("0", [-1, -1])] {
        let (topic, producer) =
            (rig.topic(acks, 1), producer(&config(&rig).set("acks", acks).set("compression.type", "lz4")));
        let (tell, told) = mpsc::channel();
        send(&producer, &topic, "forgotten");
        let awaited = send(&producer, &topic, "awaited");
        producer.send_then(&topic, word("told"), move |outcome| tell.send(outcome.unwrap()).unwrap()).wait().unwrap();
        producer.flush().wait().unwrap();
        assert_eq!([awaited.wait().unwrap().offset(), told.try_recv().unwrap().offset()], offsets);
        eventually(|| values(&rig, &topic) == ["forgotten", "awaited", "told"]);
    }
}

#[test]
fn a_record_has_its_partition_time_and_headers() {
    let rig = Rig::new();
    let (topic, producer) = (rig.topic::<Text, Text>("t", 12), producer(&config(&rig)));
    assert_eq!(send(&producer, &topic, "a").wait().unwrap().partition(), 4);
    let headers = Headers::from_iter([("trace", Some(&b"7"[..]))]);
    let chosen = Outgoing::from(Record::new("a".into(), "b".into(), 1234)).partition(0).headers(headers.clone());
    assert_eq!(producer.send(&topic, chosen).wait().unwrap().wait().unwrap().partition(), 0);
    let records = rig.records(&topic);
    assert_eq!((records[0].timestamp, &records[0].headers), (1234, &headers));
    assert!(records[1].timestamp > 1_700_000_000_000);

    for partition in [12, -1] {
        assert_fails(
            producer.send(&topic, word("a").partition(partition)).wait(),
            ErrorKind::Kafka,
            &["has 12 partitions"],
        );
    }
    assert_fails(producer.send(&topic, word(&"x".repeat(1 << 20))).wait(), ErrorKind::Kafka, &["max.request.size"]);
    assert_fails(producer.commit().wait(), ErrorKind::Config, &["transactional.id"]);
}

#[test]
fn records_linger_until_their_batch_is_full_or_flushed() {
    let rig = Rig::new();
    let config = config(&rig).set("linger.ms", 100_000).set("batch.size", 300);
    let (topic, producer) = (rig.topic("t", 1), producer(&config));
    let [first, ..] = [(); 3].map(|()| send(&producer, &topic, &"x".repeat(45)));
    first.wait().unwrap();
    assert_eq!(rig.ends(&topic), [2]);
    producer.flush().wait().unwrap();
    assert_eq!(rig.ends(&topic), [3]);
}

#[test]
fn a_full_buffer_holds_the_sender_for_max_block_and_no_longer() {
    let rig = Rig::new();
    let (proxy, topic, large) = (Proxy::new(&rig), rig.topic("t", 1), "x".repeat(300));
    let gate = proxy.hold::<ProduceRequest>();
    let producer = producer(&through(&proxy, config(&rig)).set("buffer.memory", 1000).set("max.block.ms", 200));
    eventually(|| producer.send(&topic, word(&large)).wait().is_ok());
    assert_fails(producer.send(&topic, word(&large)).wait(), ErrorKind::Kafka, &["buffer.memory", "max.block.ms"]);
    assert_fails(producer.send(&topic, word(&large.repeat(2))).wait(), ErrorKind::Kafka, &["exceeds buffer.memory"]);
    assert_fails(producer.send(&rig.named("absent"), word("a")).wait(), ErrorKind::Kafka, &["-absent", "max.block.ms"]);
    gate.open();
    producer.flush().wait().unwrap();
    send(&producer, &topic, &large).wait().unwrap();
    assert_eq!(rig.ends(&topic), [2]);
}

#[test]
fn the_delivery_timeout_holds_while_a_request_is_unanswered() {
    let rig = Rig::new();
    let (proxy, topic) = (Proxy::new(&rig), rig.topic("t", 1));
    let gate = proxy.hold::<ProduceRequest>();
    let config = through(&proxy, config(&rig)).set("delivery.timeout.ms", 2000).set("request.timeout.ms", 600_000);
    let producer = producer(&config);
    assert_fails(send(&producer, &topic, "late").wait(), ErrorKind::Kafka, &["gave up after 2.0s"]);
    assert_fails(producer.flush().wait(), ErrorKind::Kafka, &["gave up"]);
    gate.open();
    let next = send(&producer, &topic, "next").wait().unwrap();
    producer.flush().wait().unwrap();
    assert_eq!(values(&rig, &topic)[next.offset() as usize..], ["next"]);
}

#[test]
fn a_record_that_the_topic_refuses_fails_alone_and_the_others_know_their_offsets() {
    let rig = Rig::new();
    let topic = rig.topic_with("t", 1, &[("max.message.bytes", "1000")]);
    let producer = producer(&config(&rig).set("linger.ms", 100_000));
    let deliveries = ["a", "b", &"x".repeat(1000), "c", "d"].map(|text| send(&producer, &topic, text));
    assert_fails(producer.flush().wait(), ErrorKind::Kafka, &["max.message.bytes"]);
    let offsets = deliveries.map(|delivery| delivery.wait().ok().map(|origin| origin.offset()));
    assert_eq!(offsets, [Some(0), Some(1), None, Some(2), Some(3)]);
    assert_eq!(values(&rig, &topic), ["a", "b", "c", "d"]);
}

#[test]
fn a_lost_answer_repeats_a_record_only_without_idempotence_and_with_retries() {
    let rig = Rig::new();
    for (key, value, arrives, copies) in [("acks", "all", true, 1), ("acks", "1", true, 2), ("retries", "0", false, 1)]
    {
        let (proxy, requests, topic) = (Proxy::new(&rig), Counter::default(), rig.topic(value, 1));
        proxy.intercept(move |request: ProduceRequest, forward| forward(request).filter(|_| requests.add(1) > 0));
        let producer = producer(&through(&proxy, config(&rig)).set(key, value));
        assert_eq!(
            (send(&producer, &topic, "a").wait().is_ok(), rig.ends(&topic)),
            (arrives, vec![copies]),
            "{key}={value}"
        );
    }
}

#[test]
fn threads_share_a_producer_and_each_keeps_its_order() {
    let rig = Rig::new();
    let config = config(&rig).set("batch.size", 500).set("buffer.memory", 5000).set("linger.ms", 100_000);
    let (topic, producer) = (rig.topic::<i32, i32>("t", 3), producer(&config));
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let (topic, producer) = (&topic, producer.clone());
            scope.spawn(move || {
                (0..500).for_each(|number| drop(producer.send(topic, (thread, number)).wait().unwrap()))
            });
        }
    });
    producer.flush().wait().unwrap();
    let records = rig.records(&topic);
    for thread in 0..4 {
        assert!(records.iter().filter(|record| record.key == thread).map(|record| record.value).eq(0..500));
    }
}

#[test]
fn a_callback_that_panics_stops_nothing_and_a_dropped_producer_says_so() {
    let rig = Rig::new();
    let (topic, producer) = (rig.topic("t", 1), producer(&config(&rig).set("linger.ms", 100_000)));
    producer.send_then(&topic, word("a"), |_| panic!("on purpose")).wait().unwrap();
    producer.flush().wait().unwrap();
    let abandoned = send(&producer, &topic, "b");
    drop(producer);
    assert_fails(abandoned.wait(), ErrorKind::Kafka, &["dropped"]);
}

#[test]
fn partitions_that_are_added_come_into_use() {
    let rig = Rig::new();
    let (topic, producer) = (rig.topic("t", 1), producer(&config(&rig).set("metadata.max.age.ms", 1000)));
    assert_eq!(send(&producer, &topic, "a").wait().unwrap().partition(), 0);
    rig.client.create_partitions(topic.name(), 12).wait().unwrap();
    eventually(|| send(&producer, &topic, "a").wait().unwrap().partition() == 4);
}
