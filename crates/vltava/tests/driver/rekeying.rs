//! Seeing repartitions, avoiding them, and sending less through them.

use std::collections::BTreeMap;

use vltava::Result;
use vltava::prelude::*;
use vltava::testing::TestDriver;

use crate::support::{Idle, disturb, latest, spread, topic, with_seeds};

/// What the description says of repartitions.
fn repartitions(define: impl FnOnce(Stream<String, String>)) -> Vec<String> {
    let builder = Builder::new();
    define(builder.stream(&topic("in")));
    let text = builder.build().unwrap().describe().to_string();
    text.lines().skip_while(|line| !line.starts_with("Repartition")).map(|line| line.trim().into()).collect()
}

fn count(stream: Stream<String, String>, name: &str) {
    drop(stream.group_by_key().count(name));
}

#[allow(clippy::ptr_arg, reason = "it is given keys and values of this type")]
fn by_value(_: &String, value: &String) -> String {
    value.clone()
}

#[test]
fn each_repartition_names_the_last_operators_that_changed_keys() {
    let lines = repartitions(|stream| {
        let one = stream.clone().map(|key, value| (value, key)).select_key(by_value).named("one").filter(|_, _| true);
        count(one.merge(stream.flat_map(|key, value| [(value, key)]).named("other")), "counts");
    });
    let expected =
        "Repartition APP-counts-repartition: `counts` needs equal keys together; keys change at `one`, `other`";
    assert_eq!(lines, [expected]);

    let lines = repartitions(|stream| drop(stream.process((), |()| Idle).named("idle").group_by_key().count("n")));
    assert_eq!(lines, ["Repartition APP-n-repartition: `n` needs equal keys together; keys change at `idle`"]);
}

#[test]
fn a_stream_that_is_repartitioned_twice_by_one_key_is_pointed_out_until_it_shares() {
    let twice = |stream: Stream<String, String>| ["a", "b"].into_iter().for_each(|name| count(stream.clone(), name));
    let advice = "The same keys already pass through APP-a-repartition. To share one topic, call `repartition` once \
                  after `rekey` and clone the result.";
    assert_eq!(repartitions(|stream| twice(stream.select_key(by_value).named("rekey")))[2], advice);
    assert_eq!(
        repartitions(|stream| twice(stream.select_key(by_value).named("rekey").repartition("shared"))),
        ["Repartition APP-shared-repartition: `repartition` asks for it; keys change at `rekey`"]
    );

    let by_one_function = repartitions(|stream| {
        count(stream.clone().select_key(by_value), "a");
        count(stream.clone().select_key(|key, _| key.to_uppercase()), "other");
        count(stream.select_key(by_value).named("rekey"), "b");
    });
    assert_eq!(by_one_function[3..], [advice]);
}

#[cfg(feature = "json")]
#[test]
fn causes_are_in_the_json_and_the_chart() {
    let builder = Builder::new();
    count(builder.stream(&topic("in")).select_key(by_value), "a");
    let description = builder.build().unwrap().describe();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&description.to_json()).unwrap()["repartitions"],
        serde_json::json!([{"topic": "APP-a-repartition", "needed_by": "a", "keys_changed_by": ["select_key-1"], "repeats": null}])
    );
    assert!(description.to_mermaid().contains("op1 -. causes .-> data1"));
}

#[test]
fn a_key_that_keeps_its_partition_gives_the_same_totals_with_no_topic() -> Result<()> {
    let (input, out) = (Topic::<i32, i32>::new("in"), Topic::<(i32, i32), i64>::new("out"));
    let mut outcomes = Vec::new();
    for keeps in [false, true] {
        let mut driver = spread([("in", 3)], |builder| {
            let by_day = builder.stream(&input).select_key(|&customer, &day| (customer, day));
            (if keeps { by_day.keeps_partition() } else { by_day }).group_by_key().count("counts").to(&out);
        })?;
        for round in 0..2 {
            (0..30).try_for_each(|n| driver.pipe(&input, n % 10, n % 3 + round).map(drop))?;
            driver.restart()?;
        }
        let moved = driver.read(&Topic::<(), ()>::new("test-counts-repartition"))?.len();
        outcomes.push((moved, latest(&mut driver, &out)));
    }
    assert_eq!((outcomes[0].0, outcomes[1].0), (60, 0));
    assert_eq!(outcomes[0].1, outcomes[1].1);
    assert_eq!(outcomes[1].1.values().sum::<i64>(), 60);
    Ok(())
}

#[test]
fn combining_sends_one_record_for_each_key_task_and_commit() -> Result<()> {
    let (input, out) = (Topic::<i32, i32>::new("in"), Topic::<i32, i64>::new("out"));
    for (combines, name, expected) in [(false, "counts", 600), (true, "counts-combined", 3 * 4)] {
        let mut driver = spread([("in", 3)], |builder| {
            let groups = builder.stream(&input).group_by(|_, value| value % 4);
            (if combines { groups.combine_first().count("counts") } else { groups.count("counts") }).to(&out);
        })?;
        (0..600).try_for_each(|n| driver.commit_by_hand().pipe(&input, n, n).map(drop))?;
        assert_eq!(driver.commit()?.read(&Topic::<(), ()>::new(format!("test-{name}-repartition")))?.len(), expected);
        assert_eq!(latest(&mut driver, &out), (0..4).map(|key| (key, 150)).collect());
    }
    Ok(())
}

#[test]
fn combined_totals_and_their_times_agree_with_a_recomputation_through_restarts() {
    let (input, texts, sums) = (Topic::<i32, i32>::new("in"), Topic::new("texts"), Topic::new("sums"));
    with_seeds(|rng| {
        let mut driver = spread([("in", 3)], |builder| {
            let numbers = builder.stream(&input);
            // Each group comes from one partition, so its order is known, and joining texts does not commute.
            let digits = numbers.clone().map(|key, value| (-key, value.to_string())).group_by_key();
            digits.combine_first().reduce("texts", |text, more| *text += &more).to(&texts);
            let groups = numbers.group_by(|_, value| value % 3).combine_first();
            groups.aggregate("sums", || 0, |sum, n| *sum += i64::from(n), |sum, more| *sum += more).to(&sums);
        })?;
        let (mut all_texts, mut all_sums) = (BTreeMap::<i32, String>::new(), BTreeMap::<i32, (i64, i64)>::new());
        for _ in 0..300 {
            let (key, value, time) = (rng.i32(0..8), rng.i32(0..10), rng.i64(0..1000));
            driver.commit_by_hand().pipe_at(&input, key, value, time)?;
            *all_texts.entry(-key).or_default() += &value.to_string();
            let (sum, highest) = all_sums.entry(value % 3).or_default();
            (*sum, *highest) = (*sum + i64::from(value), time.max(*highest));
            disturb(&mut driver, rng)?;
        }
        assert_eq!(latest(driver.commit()?, &texts), all_texts);
        let found = driver.read(&sums)?.into_iter().map(|record| (record.key, (record.value, record.timestamp)));
        assert_eq!(found.collect::<BTreeMap<_, _>>(), all_sums);
        Ok(())
    });
}

#[test]
fn combining_drops_what_an_aggregation_drops_and_needs_a_repartition_to_matter() -> Result<()> {
    let (input, out) = (Topic::<Option<i32>, Option<i32>>::new("in"), Topic::<Option<i32>, i64>::new("out"));
    for (is_rekeyed, sent) in [(true, 1), (false, 0)] {
        let mut driver = TestDriver::of(|builder| {
            let stream = if is_rekeyed { builder.stream(&input).map(|k, v| (k, v)) } else { builder.stream(&input) };
            stream.group_by_key().combine_first().count("counts").to(&out);
        })?;
        driver.pipe(&input, None, 1)?.pipe(&input, 1, None)?.pipe(&input, 1, 1)?;
        assert_eq!(driver.read_pairs(&out)?, [(Some(1), 1)]);
        assert_eq!([DropReason::NullKey, DropReason::NullValue].map(|reason| driver.dropped(reason)), [1, 1]);
        assert_eq!(driver.read(&Topic::<(), ()>::new("test-counts-combined-repartition"))?.len(), sent);
    }
    Ok(())
}
