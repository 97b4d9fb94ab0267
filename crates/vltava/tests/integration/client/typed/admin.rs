//! What an admin changes, it can see.

use super::*;

fn admin(rig: &Rig) -> Admin {
    Admin::connect(&config(rig)).wait().unwrap()
}

#[test]
fn a_topic_is_created_described_grown_and_deleted() {
    let rig = Rig::new();
    let (admin, name) = (admin(&rig), &rig.id);
    admin.create_topic(&NewTopic::new(name, 2)).wait().unwrap();
    assert!(admin.topics().wait().unwrap().contains(name));
    (0..2).for_each(|_| admin.add_partitions(name, 3).wait().unwrap());
    assert_fails(admin.add_partitions(name, 2).wait(), ErrorKind::Kafka, &[name, "INVALID_PARTITIONS"]);
    let (partitions, brokers) = (admin.describe_topic(name).wait().unwrap(), admin.brokers().wait().unwrap());
    assert_eq!(Vec::from_iter(partitions.iter().map(|it| it.partition.partition)), [0, 1, 2]);
    assert!(partitions.iter().all(|it| brokers.contains_key(&it.leader.unwrap()) && it.in_sync == it.all));
    admin.delete_topic(name).wait().unwrap();
    assert!(!admin.topics().wait().unwrap().contains(name));
}

#[test]
fn settings_are_changed_and_put_back() {
    let rig = Rig::new();
    let (admin, topic) = (admin(&rig), rig.topic_with::<(), ()>("t", 1, &[("cleanup.policy", "compact")]));
    let topic = Resource::Topic(topic.name());
    admin.change_settings(topic, &[("retention.ms", Some("1234")), ("cleanup.policy", None)]).wait().unwrap();
    let setting = |key| admin.settings(topic).wait().unwrap().remove(key).map(|it| (it.value.unwrap(), it.is_override));
    eventually(|| {
        setting("retention.ms") == Some(("1234".into(), true))
            && setting("cleanup.policy") == Some(("delete".into(), false))
    });
    assert_fails(
        admin.change_settings(topic, &[("retention.ms", Some("soon"))]).wait(),
        ErrorKind::Kafka,
        &["retention.ms"],
    );

    let broker = Resource::Broker(*admin.brokers().wait().unwrap().keys().next().unwrap());
    assert!(admin.settings(broker).wait().unwrap().contains_key("num.partitions"));
    assert_fails(admin.settings(Resource::Broker(999)).wait(), ErrorKind::Kafka, &["broker 999", "no live broker"]);
}

#[test]
fn a_group_is_described_moved_and_deleted_but_not_under_its_members() {
    let rig = Rig::new();
    let (admin, topic, group) = (admin(&rig), rig.topic("t", 1), &rig.id);
    let partition = first_partition(&topic);
    assert_eq!(admin.describe_group(group).wait().unwrap(), None);
    write(&rig, &topic, 0, "a b c");
    let mut consumer = subscribed(&in_group(&rig).set("client.id", "reader").set("max.poll.records", 1), &topic);
    take(&mut consumer, 1);
    assert!(admin.groups().wait().unwrap().contains(group));
    let GroupDescription { state, assignor, members, .. } = admin.describe_group(group).wait().unwrap().unwrap();
    assert_eq!([&state, &assignor, &members[0].client_id], ["Stable", "range", "reader"]);
    assert_eq!(members[0].partitions, consumer.assignment());

    let start = [(partition.clone(), 0)].into();
    assert_fails(admin.set_group_offsets(group, &start).wait(), ErrorKind::Kafka, &["still has members"]);
    assert_fails(admin.delete_group(group).wait(), ErrorKind::Kafka, &["still has members"]);
    consumer.close().wait().unwrap();
    let lag = || admin.group_offsets(group).wait().unwrap().get(&partition).map(|offset| offset.lag());
    assert_eq!(lag(), Some(2));
    admin.set_group_offsets(group, &start).wait().unwrap();
    assert_eq!(lag(), Some(3));
    admin.delete_group(group).wait().unwrap();
    assert_eq!((lag(), admin.describe_group(group).wait().unwrap()), (None, None));
}

#[test]
fn records_are_found_by_time_and_deleted() {
    let rig = Rig::new();
    let (admin, topic) = (admin(&rig), rig.topic::<Text, Text>("t", 1));
    rig.send(&topic, [("", "a", 1000), ("", "b", 2000), ("", "c", 3000)]);
    admin.delete_records(&admin.offsets(topic.name(), Place::Time(1500)).wait().unwrap()).wait().unwrap();
    let offset = |place| admin.offsets(topic.name(), place).wait().unwrap()[&first_partition(&topic)];
    assert_eq!([Place::Start, Place::Time(3000), Place::Time(3001), Place::End].map(offset), [1, 2, 3, 3]);
    assert_fails(admin.delete_records(&[(first_partition(&topic), -1)].into()).wait(), ErrorKind::Kafka, &["negative"]);
}
