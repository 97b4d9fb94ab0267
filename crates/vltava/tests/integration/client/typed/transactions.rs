//! A transaction is whole or absent.

use super::*;

fn transactional(rig: &Rig) -> Producer {
    producer(&config(rig).set("transactional.id", &rig.id))
}

/// Commits one more record, and gives all that a reader of committed records finds before it.
fn committed_values(rig: &Rig, producer: &Producer, topic: &Words) -> Vec<Text> {
    send(producer, topic, "end");
    producer.commit().wait().unwrap();
    let mut consumer =
        assigned(&config(rig).set("isolation.level", "read_committed").set("auto.offset.reset", "earliest"), topic);
    let mut values = Vec::new();
    eventually(|| {
        values.extend(poll(&mut consumer));
        values.pop_if(|last| *last == "end").is_some()
    });
    values
}

#[test]
fn only_committed_records_are_read() {
    let rig = Rig::new();
    let (topic, producer) = (rig.topic("t", 1), transactional(&rig));
    send(&producer, &topic, "a");
    producer.commit().wait().unwrap();
    send(&producer, &topic, "written").wait().unwrap();
    send(&producer, &topic, "lingering");
    producer.abort().wait().unwrap();
    send(&producer, &topic, "b");
    assert_eq!(committed_values(&rig, &producer, &topic), ["a", "b"]);
}

#[test]
fn a_record_that_the_client_or_the_topic_refuses_fails_the_commit() {
    let rig = Rig::new();
    let (topic, producer) = (rig.topic_with("t", 1, &[("max.message.bytes", "1000")]), transactional(&rig));
    for (size, limit) in [(1000, "max.message.bytes"), (1 << 20, "max.request.size")] {
        send(&producer, &topic, "small").wait().unwrap();
        drop(producer.send(&topic, word(&"x".repeat(size))).wait());
        assert_fails(producer.commit().wait(), ErrorKind::Kafka, &[limit]);
        assert_fails(producer.send(&topic, word("more")).wait(), ErrorKind::Kafka, &[limit]);
        producer.abort().wait().unwrap();
    }
    assert!(committed_values(&rig, &producer, &topic).is_empty());
}

#[test]
fn a_successor_shuts_out_the_earlier_producer() {
    let rig = Rig::new();
    let (topic, zombie) = (rig.topic("t", 1), transactional(&rig));
    send(&zombie, &topic, "zombie").wait().unwrap();
    let successor = transactional(&rig);
    assert_fails(zombie.commit().wait(), ErrorKind::Fenced, &[&rig.id]);
    assert!(committed_values(&rig, &successor, &topic).is_empty());
}

#[test]
fn offsets_are_committed_with_the_transaction_unless_the_group_has_moved_on() {
    let rig = Rig::new();
    let (input, output, producer) = (rig.topic("in", 1), rig.topic("out", 1), transactional(&rig));
    let config = in_group(&rig).set("enable.auto.commit", false).set("max.poll.records", 1);
    write(&rig, &input, 0, "a b");
    let mut consumer = subscribed(&config, &input);
    send(&producer, &output, &take(&mut consumer, 1)[0]);
    producer.commit_with(consumer.progress().wait().unwrap()).wait().unwrap();
    assert_eq!(rig.committed(&input), [1]);

    send(&producer, &output, &take(&mut consumer, 1)[0]);
    producer.abort().wait().unwrap();
    consumer.rewind();
    assert_eq!(take(&mut consumer, 1), ["b"]);

    send(&producer, &output, "stale");
    let stale = consumer.progress().wait().unwrap();
    consumer.close().wait().unwrap();
    let mut successor = subscribed(&config, &input);
    assert_eq!(take(&mut successor, 1), ["b"]);
    assert_fails(producer.commit_with(stale).wait(), ErrorKind::Fenced, &[&rig.id]);
    producer.abort().wait().unwrap();
    assert_eq!((committed_values(&rig, &producer, &output), rig.committed(&input)), (vec!["a".into()], vec![1]));
}
