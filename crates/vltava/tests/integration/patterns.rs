//! A source that reads whichever topics match a pattern.

use crate::support::*;

/// Counts the keys of every topic `ID-in-NUMBER`, through a repartition or not.
fn start(rig: &Rig, output: &Topic<Text, Option<i64>>, rekey: bool) -> Running {
    let counting = app(rig.config().set("metadata.max.age.ms", 1000), |builder| {
        let matched = builder.stream(Source::<Text, Text>::matching(&rig.named(r"in-\d+")));
        let keyed = if rekey { matched.select_key(|key, _| key.clone()) } else { matched };
        keyed.group_by_key().count("counts").to_stream().to(output);
    });
    counting.start().unwrap()
}

fn topic_of(rig: &Rig, suffix: &str, partitions: u32, keys: &str) -> Topic<Text, Text> {
    let topic = rig.topic(suffix, partitions);
    rig.send(&topic, keys.split(' ').map(|key| (key, "", 0)));
    topic
}

#[test]
fn topics_that_appear_later_are_read_from_their_starts_even_if_none_matched_at_first() {
    let rig = Rig::new();
    let output = rig.topic("out", 1);
    let running = start(&rig, &output, false);
    topic_of(&rig, "in-1", 2, "a b c d");
    eventually(|| rig.table(&output) == tally("a b c d"));
    let other = topic_of(&rig, "in-2-other", 2, "a");
    topic_of(&rig, "in-2", 2, "a d e");
    eventually(|| rig.table(&output) == tally("a b c d a d e"));
    running.close().unwrap();
    assert_eq!(rig.committed(&other), [0, 0]);
}

#[test]
fn the_other_topics_are_still_read_once_one_is_deleted() {
    let rig = Rig::new();
    let (output, kept, doomed) =
        (rig.topic("out", 1), topic_of(&rig, "in-1", 2, "a"), topic_of(&rig, "in-2", 2, "a b"));
    let running = start(&rig, &output, false);
    rig.await_committed(&kept);
    rig.await_committed(&doomed);
    rig.delete(&doomed);
    rig.send(&kept, [("a", "", 0)]);
    rig.await_committed(&kept);
    running.close().unwrap();
    assert_eq!(rig.table(&output), tally("a a b a"));
}

#[test]
fn a_wider_topic_joins_in_if_the_state_lies_beyond_a_repartition() {
    let rig = Rig::new();
    let output = rig.topic("out", 1);
    let running = start(&rig, &output, true);
    topic_of(&rig, "in-1", 2, "a b c d");
    eventually(|| rig.table(&output) == tally("a b c d"));
    topic_of(&rig, "in-2", 3, "a b c d");
    eventually(|| !running.is_running() || rig.table(&output) == tally("a b c d a b c d"));
    running.close().unwrap();
    assert_eq!(rig.ends(&rig.named::<(), ()>("counts-repartition")).len(), 2);
}
