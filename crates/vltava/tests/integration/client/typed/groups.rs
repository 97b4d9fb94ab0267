//! Consumers that share topics.

use std::sync::{Arc, Mutex};

use super::*;

/// Writes down what it hears, and commits the positions of what it must give up.
#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn of(consumer: &mut Consumer<Text, Text>) -> Self {
        let diary = Self::default();
        consumer.set_listener(diary.clone());
        diary
    }

    fn note(&self, sign: char, partitions: &[TopicPartition]) {
        self.0.lock().unwrap().extend((!partitions.is_empty()).then(|| format!("{sign}{}", partitions.len())));
    }

    fn read(&self) -> String {
        self.0.lock().unwrap().join(" ")
    }
}

impl Listener for Diary {
    fn assigned(&mut self, partitions: &[TopicPartition]) -> vltava::Result<Offsets> {
        self.note('+', partitions);
        Ok(Offsets::new())
    }

    fn revoked(&mut self, partitions: &[TopicPartition], positions: Offsets) -> vltava::Result<Offsets> {
        self.note('-', partitions);
        Ok(positions)
    }

    fn lost(&mut self, partitions: &[TopicPartition]) -> vltava::Result<()> {
        self.note('!', partitions);
        Ok(())
    }
}

#[test]
fn a_member_comes_and_goes_and_no_record_is_lost_or_repeated() {
    let eager = "+4 -4 +2 -2 +4";
    for (assignor, story) in [("range", eager), ("roundrobin", eager), ("cooperative-sticky", "+4 -2 +2")] {
        let rig = Rig::new();
        let config = in_group(&rig).set("partition.assignment.strategy", assignor).set("enable.auto.commit", false);
        let topic = rig.topic("t", 4);
        let write_all = |word| (0..4).for_each(|partition| write(&rig, &topic, partition, word));
        let (mut first, mut second) = (subscribed(&config, &topic), subscribed(&config, &topic));
        let (diary, _) = (Diary::of(&mut first), Diary::of(&mut second));
        write_all("alone");
        assert_eq!(take(&mut first, 4), ["alone"; 4]);

        eventually(|| {
            assert_eq!((poll(&mut first), poll(&mut second)), (vec![], vec![]));
            (first.assignment().len(), second.assignment().len()) == (2, 2)
        });
        write_all("shared");
        assert_eq!([take(&mut first, 2), take(&mut second, 2)].concat(), ["shared"; 4]);

        second.close().wait().unwrap();
        eventually(|| poll(&mut first).is_empty() && first.assignment().len() == 4);
        write_all("again");
        assert_eq!(take(&mut first, 4), ["again"; 4]);
        assert_eq!(diary.read(), story, "{assignor}");
    }
}

#[test]
fn a_pattern_finds_new_topics_and_new_partitions() {
    let rig = Rig::new();
    let mut consumer = Consumer::connect(&in_group(&rig).set("metadata.max.age.ms", 200)).wait().unwrap();
    consumer.subscribe_matching(&rig.named("log-.")).unwrap();
    let [first, other] = ["log-1", "log-10"].map(|name| rig.topic(name, 1));
    write(&rig, &other, 0, "other");
    write(&rig, &first, 0, "first");
    assert_eq!(take(&mut consumer, 1), ["first"]);
    write(&rig, &rig.topic("log-2", 1), 0, "second");
    assert_eq!(take(&mut consumer, 1), ["second"]);
    rig.client.create_partitions(first.name(), 2).wait().unwrap();
    write(&rig, &first, 1, "grown");
    assert_eq!(take(&mut consumer, 1), ["grown"]);
    consumer.subscribe(&[&other]).wait().unwrap();
    assert_eq!((take(&mut consumer, 1), consumer.assignment()), (vec!["other".into()], vec![first_partition(&other)]));
}

#[test]
fn a_member_that_stops_polling_is_replaced_and_cannot_commit() {
    let rig = Rig::new();
    let (topic, config) = (rig.topic("t", 1), in_group(&rig).set("enable.auto.commit", false));
    write(&rig, &topic, 0, "a");
    let mut stuck = subscribed(&config.clone().set("max.poll.interval.ms", 2000), &topic);
    let diary = Diary::of(&mut stuck);
    assert_eq!(take(&mut stuck, 1), ["a"]);
    let mut successor = subscribed(&config, &topic);
    assert_eq!(take(&mut successor, 1), ["a"]);

    assert_fails(stuck.commit().wait(), ErrorKind::Fenced, &["another member"]);
    assert_eq!(rig.committed(&topic), [0]);
    successor.close().wait().unwrap();
    assert_eq!(take(&mut stuck, 1), ["a"]);
    assert_eq!(diary.read(), "+1 !1 +1");
}

#[test]
fn a_listener_says_where_to_start() {
    struct Skip;
    impl Listener for Skip {
        fn assigned(&mut self, partitions: &[TopicPartition]) -> vltava::Result<Offsets> {
            Ok(partitions.iter().map(|partition| (partition.clone(), 2)).collect())
        }
    }
    let rig = Rig::new();
    let topic = rig.topic("t", 1);
    write(&rig, &topic, 0, "a b c");
    let mut consumer = subscribed(&in_group(&rig), &topic);
    consumer.set_listener(Skip);
    assert_eq!(take(&mut consumer, 1), ["c"]);
}

#[test]
fn a_static_member_takes_over_from_its_namesake_for_good() {
    let rig = Rig::new();
    let (topic, config) =
        (rig.topic("t", 1), in_group(&rig).set("group.instance.id", "one").set("enable.auto.commit", false));
    write(&rig, &topic, 0, "a");
    let [mut old, mut new] = [(); 2].map(|()| subscribed(&config, &topic));
    assert_eq!([take(&mut old, 1), take(&mut new, 1)], [["a"], ["a"]]);
    assert_fails(old.poll(MINUTE).wait(), ErrorKind::Fenced, &["group.instance.id"]);
    assert_fails(old.poll(MINUTE).wait(), ErrorKind::Config, &["subscribe"]);
}
