//! Which topic and which partition a result goes to.

use vltava::Repartition;
use vltava::codec::TimeWindowed;

use crate::support::*;

/// Each record goes to the topic `ID-KEY`.
fn route_by_key(rig: &Rig, input: &Topic<Text, i32>) -> App {
    let id = rig.id.clone();
    let sink = Sink::by_record(move |record: &Record<Text, i32>| format!("{id}-{}", record.key));
    app(rig.config().set("task.timeout.ms", 1000), |builder| builder.stream(input).to(sink))
}

fn values<K: 'static, V: 'static>(rig: &Rig, topic: &Topic<K, V>) -> Vec<V> {
    rig.records(topic).into_iter().map(|record| record.value).collect()
}

#[test]
fn records_keep_their_order_in_topics_chosen_one_by_one() {
    let rig = Rig::new();
    let input = rig.topic("in", 1);
    // The second topic is first chosen in the middle of a long run of records.
    let choice = |number: &i32| if *number > 300 && number % 2 == 0 { "second" } else { "first" };
    let outputs =
        [("first", 1), ("second", 3)].map(|(name, partitions)| (name, rig.topic::<Text, i32>(name, partitions)));
    rig.send(&input, (0..2000).map(|number| (choice(&number), number, 0)));
    route_by_key(&rig, &input).run_until_drained().unwrap();
    for (name, output) in outputs {
        assert_eq!(values(&rig, &output), Vec::from_iter((0..2000).filter(|number| choice(number) == name)));
    }
}

#[test]
fn a_chosen_topic_that_is_missing_is_named_and_its_record_is_not_lost() {
    let rig = Rig::new();
    let (input, _) = (rig.topic("in", 1), rig.topic::<Text, i32>("there", 1));
    rig.send(&input, [("there", 0, 0), ("absent", 1, 0), ("there", 2, 0)]);
    let phrases = [&format!("`{}-absent` does not exist", rig.id), "a sink chose it"];
    assert_fails(route_by_key(&rig, &input).run_until_drained(), ErrorKind::MissingTopic, &phrases);
    assert!(rig.committed(&input)[0] <= 1);

    let created = rig.topic::<Text, i32>("absent", 1);
    route_by_key(&rig, &input).run_until_drained().unwrap();
    assert_eq!(values(&rig, &created), [1]);
}

/// The partitions that a value lists.
fn listed(_: &Text, value: &Text, _: u32) -> Vec<u32> {
    value.chars().filter_map(|digit| digit.to_digit(10)).collect()
}

#[test]
fn a_partitioner_picks_one_partition_or_several_or_none_but_not_one_that_is_absent() {
    let rig = Rig::new();
    let (input, output) = (rig.topic("in", 1), rig.topic("out", 3));
    let copy = || app(rig.config(), |builder| builder.stream(&input).to(Sink::new(&output).partitioner(listed)));
    rig.send(&input, ["2", "02", "none", "012"].map(|partitions| ("key", partitions, 0)));
    copy().run_until_drained().unwrap();
    assert_eq!(rig.ends(&output), [2, 1, 3]);
    assert_eq!(values(&rig, &output), ["02", "012", "012", "2", "02", "012"]);

    rig.send(&input, [("key", "3", 0)]);
    let phrases = ["chose partition 3", &format!("`{}` has 3", output.name()), "offset 4"];
    assert_fails(copy().run_until_drained(), ErrorKind::Processor, &phrases);
    assert_eq!(rig.committed(&input), [4]);
}

#[test]
fn a_repartition_has_the_size_and_the_partitioner_that_it_is_given() {
    let rig = Rig::new();
    let (input, output) = (rig.topic::<Text, Text>("in", 1), rig.topic::<Text, i64>("out", 1));
    rig.send(&input, ["3", "13", "none"].map(|partitions| ("key", partitions, 0)));
    drain(rig.config(), |builder| {
        let spread = builder.stream(&input).repartition(Repartition::named("spread").partitions(4).partitioner(listed));
        spread.group_by_key().count("counts").to(&output);
    });
    assert_eq!(rig.ends(&rig.named::<(), ()>("spread-repartition")), [0, 1, 0, 2]);
    let changelog = rig.named::<Text, i64>("counts-changelog");
    assert_eq!((rig.ends(&changelog).len(), values(&rig, &changelog).last()), (4, Some(&2)));
}

#[test]
fn all_windows_of_a_key_go_where_the_key_alone_would() {
    let rig = Rig::new();
    let (input, sessions) = (rig.topic::<Text, Text>("in", 5), rig.topic::<Windowed<Text>, i64>("sessions", 5));
    let name = rig.topic::<(), ()>("times", 5).name().to_owned();
    let key = TimeWindowed::new(<Text as Codable>::Codec::default(), SECOND);
    let times = Topic::<Windowed<Text>, i64>::with_codecs(name, key, <i64 as Codable>::Codec::default());
    rig.send(&input, (0..60).map(|second| (format!("key-{}", second % 7), "", second * 1000)));
    drain(rig.config().set("topic.retention.ms", -1), |builder| {
        let counts = builder.stream(&input).group_by_key().windowed_by(Tumbling::of(SECOND)).count("counts");
        counts.clone().to(&sessions);
        counts.to(&times);
    });
    assert_eq!([rig.ends(&sessions), rig.ends(&times)], [rig.ends(&input), rig.ends(&input)]);
}
