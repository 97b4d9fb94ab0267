//! Topics, their settings, and what those settings do to a log.

use vltava_client::NewTopic;

use crate::support::*;

#[test]
fn a_topic_is_created_configured_and_deleted() {
    let rig = Rig::new();
    let (client, name) = (&rig.client, rig.id.as_str());
    let created = block_on(client.create_topic(&NewTopic::new(name, 3).set("retention.ms", 1234))).unwrap();
    assert_eq!(created.partitions.get(), 3);
    assert_eq!(block_on(client.create_topic(&NewTopic::new(name, 5))).unwrap(), created);
    assert_eq!(block_on(client.topics(&[name, "absent"])).unwrap(), [(name.into(), created)].into());

    let setting = |key| block_on(client.topic_settings(name)).unwrap().remove(key).unwrap();
    assert_eq!([setting("retention.ms"), setting("cleanup.policy")], ["1234", "delete"]);
    block_on(client.set_topic_setting(name, "retention.ms", "5678")).unwrap();
    eventually(|| setting("retention.ms") == "5678");

    block_on(client.delete_topic(name)).unwrap();
    assert_eq!(block_on(client.topics(&[name])).unwrap(), BTreeMap::new());
    assert_ne!(block_on(client.create_topic(&NewTopic::new(name, 1))).unwrap().id, created.id);
}

#[test]
fn a_refused_topic_says_why() {
    let rig = Rig::new();
    let refusal = |topic| block_on(rig.client.create_topic(&topic)).unwrap_err();
    assert_says(refusal(NewTopic::new(&rig.id, 1).set("retention.millis", 1)), &[&rig.id, "retention.millis"]);
    assert_says(refusal(NewTopic::new(&rig.id, 1).replication_factor(99)), &[&rig.id, "replication factor"]);
}

#[test]
fn log_append_time_replaces_the_senders_timestamps() {
    let rig = Rig::new();
    let topic = rig.topic_with::<Text, Text>("t", 1, &[("message.timestamp.type", "LogAppendTime")]);
    let before = rig.client.host().unix_millis();
    rig.send(&topic, [("a", "", 1), ("b", "", 2)]);
    let span = before..=rig.client.host().unix_millis();
    assert_eq!(rig.records(&topic).iter().filter(|record| span.contains(&record.timestamp)).count(), 2);
}

#[test]
fn retention_drops_old_records_and_keeps_new_ones() {
    let rig = Rig::new();
    let topic = rig.topic_with::<Text, Text>("t", 1, &[("retention.ms", "3600000"), ("segment.ms", "1000")]);
    let now = rig.client.host().unix_millis();
    produce(&rig.client, &first_partition(&topic), [batch_at(now - 7_200_000, "old old"), batch_at(now, "new")])
        .unwrap();
    eventually(|| rig.starts(&topic) == [2]);
    assert_eq!(rig.read(&topic), [format!("new=new@{now}")]);
}

#[test]
fn deleted_records_are_gone_even_from_the_middle_of_a_batch() {
    let rig = Rig::new();
    let topic = rig.topic::<Text, Text>("t", 1);
    produce(&rig.client, &first_partition(&topic), [batch("a b c")]).unwrap();
    rig.trim(&topic, 2);
    assert_eq!((rig.starts(&topic), rig.ends(&topic)), (vec![2], vec![3]));
    assert_eq!(rig.read(&topic), ["c=c@0"]);
}
