//! Positions, commits and failures of a consumer that names its own partitions.

use super::*;
use crate::client::elections::Elections;

#[test]
fn a_consumer_seeks_by_offset_by_time_and_to_either_end() {
    let rig = Rig::new();
    let topic = rig.topic("t", 1);
    rig.send(&topic, [("", "a", 1000), ("", "b", 2000), ("", "c", 3000)]);
    let (mut consumer, partition) = (assigned(&config(&rig), &topic), first_partition(&topic));
    assert_eq!(consumer.position(&partition).wait().unwrap(), 3);
    for (place, expected) in
        [(Place::Start, &["a", "b", "c"][..]), (Place::Offset(2), &["c"]), (Place::Time(1001), &["b", "c"])]
    {
        consumer.seek(&partition, place).unwrap();
        assert_eq!(take(&mut consumer, expected.len()), expected);
    }
    for place in [Place::End, Place::Time(3001)] {
        consumer.seek(&partition, Place::Start).and(consumer.seek(&partition, place)).unwrap();
        assert_eq!(consumer.position(&partition).wait().unwrap(), 3);
    }
}

#[test]
fn only_what_was_returned_is_committed_and_a_successor_goes_on_from_there() {
    let rig = Rig::new();
    let (topic, config) =
        (rig.topic("t", 1), in_group(&rig).set("max.poll.records", 2).set("enable.auto.commit", false));
    write(&rig, &topic, 0, "a b c d e f");
    let mut consumer = assigned(&config, &topic);
    assert_eq!(take(&mut consumer, 1), ["a", "b"]);
    consumer.commit().wait().unwrap();
    assert_eq!((rig.committed(&topic), take(&mut consumer, 1)), (vec![2], vec!["c".into(), "d".into()]));
    consumer.commit_in_background().unwrap();
    consumer.commit_offsets(&[(first_partition(&topic), 3)].into()).wait().unwrap();
    consumer.close().wait().unwrap();
    assert_eq!(take(&mut assigned(&config, &topic), 3), ["d", "e", "f"]);
}

#[test]
fn an_automatic_commit_covers_earlier_polls_and_closing_covers_the_last() {
    let rig = Rig::new();
    let (topic, config) =
        (rig.topic("t", 1), in_group(&rig).set("max.poll.records", 1).set("auto.commit.interval.ms", 0));
    write(&rig, &topic, 0, &"a ".repeat(5000));
    let (mut consumer, mut returned) = (assigned(&config, &topic), 0);
    eventually(|| {
        returned += take(&mut consumer, 1).len() as i64;
        let committed = rig.committed(&topic)[0];
        assert!(committed < returned);
        committed > 2
    });
    consumer.close().wait().unwrap();
    assert_eq!(rig.committed(&topic), [returned]);
}

#[test]
fn partitions_take_turns_and_a_paused_one_waits() {
    let rig = Rig::new();
    let topic = rig.topic("t", 2);
    write(&rig, &topic, 0, "a a a a");
    write(&rig, &topic, 1, "b b b b");
    let mut consumer = assigned(&in_group(&rig).set("max.poll.records", 1), &topic);
    assert_eq!(take(&mut consumer, 3), ["a", "b", "a"]);
    consumer.pause(&first_partition(&topic)).unwrap();
    assert_eq!((take(&mut consumer, 3), poll(&mut consumer)), (vec!["b".into(); 3], vec![]));
    consumer.resume(&first_partition(&topic)).unwrap();
    assert_eq!(take(&mut consumer, 2), ["a", "a"]);
}

#[test]
fn a_record_that_will_not_decode_holds_its_partition_until_it_is_passed() {
    let rig = Rig::new();
    let (topic, partition) = (rig.topic("t", 1), first_partition(&rig.named::<(), ()>("t")));
    let raw = [&b"a"[..], b"\xff", b"b"].map(|value| (Bytes::new(), Bytes::from(value), 0));
    rig.send(&rig.named::<Bytes, Bytes>("t"), raw);
    let mut consumer = assigned(&in_group(&rig), &topic);
    assert_eq!(take(&mut consumer, 1), ["a"]);
    for _ in 0..2 {
        let error = consumer.poll(MINUTE).wait().unwrap_err();
        assert_eq!((error.kind(), error.origin().unwrap().offset()), (ErrorKind::BadRecord, 1));
    }
    consumer.seek(&partition, Place::Offset(2)).unwrap();
    assert_eq!(take(&mut consumer, 1), ["b"]);
}

#[test]
fn an_offset_that_is_missing_or_gone_follows_the_reset_policy() {
    let rig = Rig::new();
    let (topic, strict) = (rig.topic("t", 1), in_group(&rig).set("auto.offset.reset", "none"));
    write(&rig, &topic, 0, "a b c");
    rig.trim(&topic, 2);
    let mut consumer = assigned(&strict, &topic);
    assert_fails(consumer.poll(MINUTE).wait(), ErrorKind::DataLoss, &["no offset", "auto.offset.reset"]);
    consumer.commit_offsets(&[(first_partition(&topic), 1)].into()).wait().unwrap();
    assert_fails(consumer.poll(MINUTE).wait(), ErrorKind::DataLoss, &["has no offset 1"]);
    assert_eq!(take(&mut assigned(&in_group(&rig), &topic), 1), ["c"]);
}

#[test]
fn a_truncation_is_found_from_a_committed_offset_too() {
    let rig = Rig::new();
    let (proxy, topic) = (Proxy::new(&rig), rig.topic("t", 1));
    let (elections, config) = (Elections::stage(&proxy), through(&proxy, in_group(&rig)));
    write(&rig, &topic, 0, "a b c");
    let mut consumer = assigned(&config, &topic);
    take(&mut consumer, 3);
    consumer.close().wait().unwrap();
    elections.elect_leader_with(1);

    let mut strict = assigned(&config.clone().set("auto.offset.reset", "none"), &topic);
    for _ in 0..2 {
        let error = strict.poll(30 * SECOND).wait().unwrap_err();
        assert_eq!((error.kind(), error.origin().unwrap().offset()), (ErrorKind::DataLoss, 1), "{error}");
    }
    assert_eq!(take(&mut assigned(&config, &topic), 2), ["b", "c"]);
}

#[test]
fn an_outage_is_reported_and_then_outlasted() {
    let rig = Rig::new();
    let (proxy, topic, is_up) = (Proxy::new(&rig), rig.topic("t", 1), Counter::default());
    let up = is_up.clone();
    proxy.intercept(move |request: vltava_wire::messages::FetchRequest, forward| {
        forward(request).filter(|_| up.get() > 0)
    });
    write(&rig, &topic, 0, "a");
    let mut consumer = assigned(&through(&proxy, config(&rig)).set("default.api.timeout.ms", 1000), &topic);
    consumer.seek(&first_partition(&topic), Place::Offset(0)).unwrap();
    assert_fails(consumer.poll(MINUTE).wait(), ErrorKind::Kafka, &["gave up", &proxy.address]);
    is_up.add(1);
    assert_eq!(take(&mut consumer, 1), ["a"]);
}

#[test]
fn misuse_is_refused_by_name() {
    let rig = Rig::new();
    let (topic, mut consumer) = (rig.topic::<Text, Text>("t", 2), Consumer::connect(&config(&rig)).wait().unwrap());
    assert_fails(consumer.poll(SECOND).wait(), ErrorKind::Config, &["subscribe or assign"]);
    assert_fails(consumer.subscribe(&[&topic]).wait(), ErrorKind::Config, &["group.id"]);
    assert_fails(consumer.assign(&topic, &[2]).wait(), ErrorKind::MissingTopic, &["has 2 partitions"]);
    assert_fails(consumer.seek(&first_partition(&topic), Place::End), ErrorKind::Config, &["not assigned"]);
    consumer.assign(&topic, &[0]).wait().unwrap();
    assert_fails(consumer.seek(&first_partition(&topic), Place::Offset(-1)), ErrorKind::Kafka, &["negative"]);
    assert_fails(consumer.commit().wait(), ErrorKind::Config, &["group.id"]);
    let mut member = subscribed(&in_group(&rig), &topic);
    assert_fails(member.assign(&topic, &[0]).wait(), ErrorKind::Config, &["from its group"]);
    assert_fails(member.subscribe_matching(&Topic::new("a)(")), ErrorKind::Config, &["no regular expression"]);
}
