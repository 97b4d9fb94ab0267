//! Sources, sinks and the operators that keep no state.

use std::sync::mpsc::channel;

use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{ErrorKind, Headers, Result};

use crate::support::{ms, record, shown, topic};

fn header(value: &str) -> Headers {
    let mut headers = Headers::new();
    headers.push("trace", value);
    headers
}

#[test]
fn a_record_takes_the_first_branch_that_wants_it() -> Result<()> {
    let (input, out, (seen, peeked)) = (Topic::<(), i64>::new("in"), Topic::<(), String>::new("out"), channel());
    let mut driver = TestDriver::of(|builder| {
        let mut numbers = builder.stream(&input).peek(move |(), number| seen.send(*number).unwrap()).split();
        let even = numbers.branch("even", |(), number| number % 2 == 0).map_values(|_| "even".to_string());
        let large = numbers.branch("large", |(), number| *number > 9).map_values(|_| "large".to_string());
        even.merge(large).merge(numbers.otherwise("rest").map_values(|_| "rest".into())).to(&out);
    })?;
    driver.pipe(&input, (), 10)?.pipe(&input, (), 11)?.pipe(&input, (), 1)?;
    assert_eq!(driver.read_values(&out)?, ["even", "large", "rest"]);
    assert_eq!(Vec::from_iter(peeked.try_iter()), [10, 11, 1]);
    Ok(())
}

#[test]
fn a_stream_merged_with_its_clone_has_each_record_twice() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let stream = builder.stream(&topic("in"));
        stream.clone().merge(stream).to(&topic("out"));
    })?;
    assert_eq!(driver.pipe(&topic("in"), "k", "v")?.read_values(&topic("out"))?, ["v", "v"]);
    Ok(())
}

#[test]
fn several_topics_are_read_in_the_order_of_their_times() -> Result<()> {
    let (a, b, out) = (topic("a"), topic("b"), topic("out"));
    let mut driver = TestDriver::of(|builder| {
        let records = builder.stream(Source::new(&a).and(&b)).with_metadata();
        records
            .map_values(|(_, metadata)| metadata.origin.map(|at| format!("{}{}", at.topic(), at.offset())).unwrap())
            .to(&out);
    })?;
    driver.enqueue(&a, record("k", "", 1))?.enqueue(&a, record("k", "", 3))?.enqueue(&b, record("k", "", 2))?;
    assert_eq!(shown(driver.commit()?, &out), ["k=a0 at 1", "k=b0 at 2", "k=a1 at 3"]);
    Ok(())
}

#[test]
fn a_pattern_reads_the_topics_whose_whole_names_match() -> Result<()> {
    let out = Topic::new("out");
    let mut driver = TestDriver::of(|builder| {
        builder.stream(Source::matching(&topic("eu|us-.*"))).group_by(|_, value| value.clone()).count("n").to(&out);
    })?;
    assert_eq!(driver.pipe(&topic("eu"), "", "v")?.pipe(&topic("us-east"), "", "v")?.read_values(&out)?, [1, 2]);
    assert_eq!(driver.pipe(&topic("europe"), "", "v").map(drop).unwrap_err().kind(), ErrorKind::MissingTopic);
    Ok(())
}

#[test]
fn each_record_can_choose_its_topic() -> Result<()> {
    let (input, sink) = (topic("in"), Sink::by_record(|record: &Record<String, String>| record.key.clone()));
    let mut driver = TestDriver::of(|builder| builder.stream(&input).to(sink))?;
    driver.pipe(&input, "a", "1")?.pipe(&input, "b", "2")?.pipe(&input, "a", "3")?;
    assert_eq!([driver.read_values(&topic("a"))?, driver.read_values(&topic("b"))?], [&["1", "3"][..], &["2"]]);
    assert!(driver.pipe(&input, "a b", "").map(drop).unwrap_err().to_string().contains("cannot name a topic"));
    Ok(())
}

#[test]
fn processing_time_is_the_wall_clocks() -> Result<()> {
    let (input, out) = (topic("in"), topic("out"));
    let mut driver = TestDriver::of(|builder| builder.stream(Source::new(&input).processing_time()).to(&out))?;
    assert_eq!(shown(driver.advance_wall_clock(ms(42))?.pipe_at(&input, "k", "v", 7)?, &out), ["k=v at 42"]);
    Ok(())
}

#[test]
fn headers_pass_through_repartitions_caches_and_buffers() -> Result<()> {
    let (input, out) = (topic("in"), Topic::<String, i64>::new("out"));
    let mut driver = TestDriver::of(|builder| {
        let traced = builder.stream(&input).edit_headers(|key, _, headers| *headers = header(key));
        let counts = traced.group_by(|_, value| value.clone()).count("n");
        counts.suppress("held", Suppress::until_time_limit(ms(10))).to(&out);
    })?;
    driver.commit_by_hand().pipe_at(&input, "first", "v", 0)?.pipe_at(&input, "last", "v", 1)?.restart()?;
    let results = driver.pipe_at(&input, "closer", "w", 20)?.commit()?.read(&out)?;
    assert_eq!(Vec::from_iter(results.into_iter().map(|result| (result.value, result.headers))), [(2, header("last"))]);
    Ok(())
}
