//! Each operator's records, timestamps and headers.

use std::sync::mpsc;

use serde::{Deserialize, Serialize};

use crate::support::*;

/// What `operators` make of three records, with only one commit.
fn output<K, V>(operators: impl FnOnce(Stream<Text, Text>) -> Stream<K, V>) -> Vec<String>
where
    K: Codable + std::fmt::Debug,
    V: Codable + std::fmt::Debug,
{
    let rig = Rig::new();
    let (input, output) = (rig.topic("in", 1), rig.topic("out", 1));
    rig.send(&input, [("a", "x y", 30), ("b", "z", 10), ("a", "z", 20)]);
    drain(rig.config().set("commit.interval.ms", NEVER), |builder| operators(builder.stream(&input)).to(&output));
    rig.read(&output)
}

fn uncached<V: Codable>() -> Store<Text, V> {
    Store::new("totals").uncached()
}

#[test]
fn filter() {
    assert_eq!(output(|stream| stream.filter(|key, value| key == "b" || value.len() > 1)), ["a=x y@30", "b=z@10"]);
}

#[test]
fn map() {
    assert_eq!(output(|stream| stream.map(|key, value| (value, key))), ["x y=a@30", "z=b@10", "z=a@20"]);
}

#[test]
fn map_values() {
    assert_eq!(output(|stream| stream.map_values(|value| value.len() as i32)), ["a=3@30", "b=1@10", "a=1@20"]);
}

#[test]
fn flat_map() {
    let pairs = output(|stream| stream.flat_map(|key, value| value.split(' ').map(move |word| (word, key.clone()))));
    assert_eq!(pairs, ["x=a@30", "y=a@30", "z=b@10", "z=a@20"]);
}

#[test]
fn flat_map_values() {
    let words = output(|stream| stream.flat_map_values(|value| value.split(' ').filter(|word| word != "z")));
    assert_eq!(words, ["a=x@30", "a=y@30"]);
}

#[test]
fn select_key() {
    let rekeyed = output(|stream| stream.select_key(|key, value| format!("{key}{}", value.len())));
    assert_eq!(rekeyed, ["a3=x y@30", "b1=z@10", "a1=z@20"]);
}

#[test]
fn count_carries_the_highest_timestamp_of_its_key() {
    let counts = output(|stream| stream.group_by_key().count(uncached()).to_stream());
    assert_eq!(counts, ["a=Some(1)@30", "b=Some(1)@10", "a=Some(2)@30"]);
}

#[test]
fn group_by() {
    let counts = output(|stream| stream.group_by(|_, value| value.clone()).count(uncached()).to_stream());
    assert_eq!(counts, ["x y=Some(1)@30", "z=Some(1)@10", "z=Some(2)@20"]);
}

#[test]
fn reduce() {
    let join = |all: &mut Text, value| *all = format!("{all}+{value}").into();
    let joined = output(|stream| stream.group_by_key().reduce(uncached(), join).to_stream());
    assert_eq!(joined, ["a=Some(x y)@30", "b=Some(z)@10", "a=Some(x y+z)@30"]);
}

#[test]
fn aggregate() {
    let add = |total: &mut i32, value: Text| *total += value.len() as i32;
    let totals = output(|stream| stream.group_by_key().aggregate(uncached(), || 100, add).to_stream());
    assert_eq!(totals, ["a=Some(103)@30", "b=Some(101)@10", "a=Some(104)@30"]);
}

#[test]
fn a_clone_gets_every_record_in_the_order_of_the_topology() {
    let both =
        output(|stream| stream.clone().map_values(|_| Text::from("copy")).merge(stream.filter(|key, _| key == "b")));
    assert_eq!(both, ["a=copy@30", "b=copy@10", "b=z@10", "a=copy@20"]);
}

#[test]
fn for_each() {
    let (rig, (seen, all)) = (Rig::new(), mpsc::channel());
    let input = rig.topic::<Text, i32>("in", 1);
    rig.send(&input, [("a", 1, 0), ("b", 2, 0)]);
    drain(rig.config(), |builder| builder.stream(&input).for_each(move |key, value| seen.send((key, value)).unwrap()));
    assert_eq!(Vec::from_iter(all.try_iter()), [("a".into(), 1), ("b".into(), 2)]);
}

#[test]
fn aggregations_drop_null_keys_and_values() {
    let counts = output(|stream| {
        let nulls = stream.map(|key, value| ((key == "a").then_some(key), (value == "z").then_some(value)));
        nulls.group_by_key().count("totals").to_stream()
    });
    assert_eq!(counts, ["Some(a)=Some(1)@20"]);
}

#[test]
fn headers_follow_a_record_through_a_repartition_and_a_cache() {
    let rig = Rig::new();
    let (words, mut line) = (WordCount::new(&rig, 2), Record::new("".into(), "a b".into(), 0));
    line.headers.push("trace", "7");
    rig.cluster.send_records(&words.lines, [line.clone()]).unwrap();
    words.app(rig.config()).run_until_drained().unwrap();
    let headers = Vec::from_iter(rig.records(&words.counts).into_iter().map(|count| count.headers));
    assert_eq!(headers, vec![line.headers; 2]);
}

#[test]
fn a_tombstone_stays_null_through_the_json_codec() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Stock {
        left: i32,
    }
    impl Codable for Stock {
        type Codec = Json;
    }

    let rig = Rig::new();
    let (input, copied, stocks) =
        (rig.topic::<Text, Option<Stock>>("in", 1), rig.topic("copy", 1), rig.topic("out", 1));
    rig.send(&input, [("a", Some(Stock { left: 1 }), 1), ("a", None, 2)]);
    drain(rig.config(), |builder| {
        let stream = builder.stream(&input);
        stream.clone().to(&copied);
        let left = stream.map_values(|stock| stock.map_or(0, |stock| stock.left)).group_by_key();
        left.aggregate_rows(uncached(), |_, row, left| *row = (left > 0).then_some(Stock { left }))
            .to_stream()
            .to(&stocks);
    });
    for topic in ["in", "copy", "out", "totals-changelog"] {
        let raw = rig.records(&rig.named::<Text, Option<Text>>(topic)).into_iter().map(|record| record.value);
        assert_eq!(Vec::from_iter(raw), [Some(r#"{"left":1}"#.into()), None], "{topic}");
    }
}

#[test]
fn each_output_spreads_its_records_without_keys() {
    let rig = Rig::new();
    let (input, outputs) = (rig.topic::<(), Text>("in", 1), ["left", "right"].map(|name| rig.topic(name, 2)));
    let copies = app(rig.config(), |builder| {
        let stream = builder.stream(&input);
        outputs.iter().for_each(|output| stream.clone().to(output));
    });
    let _running = copies.start().unwrap();
    for _ in 0..4 {
        rig.send(&input, [((), "", 0)]);
        rig.await_committed(&input);
    }
    assert_eq!(outputs.map(|output| rig.ends(&output)), [[2, 2], [2, 2]]);
}
