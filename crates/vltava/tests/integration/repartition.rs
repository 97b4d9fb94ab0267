//! Internal topics: when they are made, with what settings, which are accepted, and when they are emptied.

use crate::support::*;

fn settings<const N: usize>(rig: &Rig, topic: &str, keys: [&str; N]) -> [String; N] {
    let all = block_on(rig.client.topic_settings(rig.named::<(), ()>(topic).name())).unwrap();
    keys.map(|key| all[key].clone())
}

#[test]
fn a_changed_key_meets_its_equals_in_topics_with_javas_names_and_settings() {
    let (rig, text) = (Rig::new(), prose(1, 200));
    let words = WordCount::new(&rig, 3);
    words.send(&rig, &text);
    words.app(rig.config()).run_until_drained().unwrap();
    assert_eq!(rig.table(&words.counts), tally(&text));
    assert_eq!(rig.table(&rig.named("counts-changelog")), tally(&text));

    let moved = rig.ends(&rig.named::<(), ()>("counts-repartition"));
    assert_eq!((moved.len(), moved.iter().sum()), (3, 1000));
    let keys = ["cleanup.policy", "message.timestamp.type", "retention.ms", "segment.bytes"];
    assert_eq!(settings(&rig, "counts-repartition", keys), ["delete", "CreateTime", "-1", "52428800"]);
    assert_eq!(settings(&rig, "counts-changelog", keys)[..2], ["compact", "CreateTime"]);
}

#[test]
fn an_unchanged_key_is_not_repartitioned() {
    let rig = Rig::new();
    KeyCount::new(&rig, 2).count(&rig, "a");
    let [changelog, repartition] = ["changelog", "repartition"].map(|kind| format!("{}-counts-{kind}", rig.id));
    let found = block_on(rig.client.topics(&[&changelog, &repartition])).unwrap();
    assert_eq!(Vec::from_iter(found.into_keys()), [changelog]);
}

#[test]
fn a_run_is_drained_only_after_the_last_of_several_repartitions() {
    let rig = Rig::new();
    let (input, output) = (rig.topic::<Text, Text>("in", 2), rig.topic("out", 1));
    rig.send(&input, ["a", "b", "a", "c", "a", "b"].map(|word| ("", word, 0)));
    // Slow stages keep the later topics empty at the time when the earlier ones are drained.
    fn slowly<T>(value: T) -> T {
        std::thread::sleep(Duration::from_millis(30));
        value
    }
    drain(rig.config().set("linger.ms", NEVER), |builder| {
        let counts = builder.stream(&input).group_by(|_, word| word.clone()).count(Store::new("counts").uncached());
        let by_count = counts.to_stream().map_values(slowly).group_by(|_, count| count.unwrap());
        let reached = by_count.count(Store::new("reached").uncached()).to_stream().map_values(slowly);
        reached.group_by(|_, _| Text::from("all")).count("all").to_stream().to(&output);
    });
    assert_eq!(rig.table(&output), [("all".into(), 6)].into());
}

#[test]
fn the_users_settings_reach_both_kinds_of_topic() {
    let rig = Rig::new();
    let config = rig.config().set("topic.segment.bytes", 2_000_000).set("topic.max.message.bytes", 54_321);
    WordCount::new(&rig, 1).app(config).run_until_drained().unwrap();
    for topic in ["counts-repartition", "counts-changelog"] {
        assert_eq!(settings(&rig, topic, ["segment.bytes", "max.message.bytes"]), ["2000000", "54321"]);
    }
}

#[test]
fn a_setting_that_the_broker_does_not_know_is_named() {
    let rig = Rig::new();
    let outcome = WordCount::new(&rig, 1).app(rig.config().set("topic.segment.byte", 1)).start();
    assert_fails(outcome, ErrorKind::Kafka, &["cannot create topic", "segment.byte"]);
}

#[test]
fn topics_that_an_administrator_made_are_used_as_they_are() {
    let rig = Rig::new();
    let words = WordCount::new(&rig, 2);
    rig.topic::<(), ()>("counts-repartition", 2);
    rig.topic_with::<(), ()>("counts-changelog", 2, &[("cleanup.policy", "compact"), ("segment.ms", "777777")]);
    words.send(&rig, "a b a");
    words.app(rig.config().set("topic.segment.ms", 1_000_000)).run_until_drained().unwrap();
    assert_eq!(rig.table(&words.counts), tally("a b a"));
    assert_eq!(settings(&rig, "counts-changelog", ["segment.ms"]), ["777777"]);
}

#[test]
fn topics_that_would_misplace_lose_or_retime_records_are_refused() {
    for (topic, partitions, setting, complaint) in [
        ("counts-changelog", 1, ("cleanup.policy", "compact"), "has 1 partitions, but needs 2"),
        ("counts-repartition", 2, ("cleanup.policy", "compact"), "cleanup.policy=compact; set it to delete"),
        ("counts-changelog", 2, ("cleanup.policy", "delete"), "cleanup.policy=delete; set it to compact"),
        ("counts-repartition", 2, ("message.timestamp.type", "LogAppendTime"), "set it to CreateTime"),
    ] {
        let rig = Rig::new();
        let unfit = rig.topic_with::<(), ()>(topic, partitions, &[setting]);
        let outcome = WordCount::new(&rig, 2).app(rig.config()).start();
        assert_fails(outcome, ErrorKind::InternalTopic, &[unfit.name(), complaint]);
    }
}

#[test]
fn committed_records_are_purged_as_the_application_runs_and_when_it_ends() {
    let rig = Rig::new();
    let (words, repartition) = (WordCount::new(&rig, 1), rig.named::<(), ()>("counts-repartition"));
    words.send(&rig, "a b c");
    words.app(rig.config()).run_until_drained().unwrap();
    assert_eq!(rig.starts(&repartition), [3]);

    let _running = words.app(rig.config().set("repartition.purge.interval.ms", 50)).start().unwrap();
    words.send(&rig, "d e");
    eventually(|| rig.starts(&repartition) == [5]);
    assert_eq!(rig.starts(&words.lines), [0]);
}
