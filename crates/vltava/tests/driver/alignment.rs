//! Joins whose sides have unequal numbers of partitions.

use std::collections::BTreeMap;

use vltava::codec::{Codec, CodecError, Destination, Input};
use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{ErrorKind, NoticeKind, Result};

use crate::support::{disturb, latest, noticed, spread, with_seeds};

const KEYS: i32 = 24;

fn numbers(name: &str) -> Topic<i32, i32> {
    Topic::new(name)
}

fn add(a: &i32, b: &i32) -> i32 {
    a + b
}

/// Gives every key the value in each topic in turn, and says for how many keys `out` then has the values' sum.
fn matches(driver: &mut TestDriver, values: &[(&str, i32)]) -> Result<i32> {
    for &(topic, value) in values {
        (0..KEYS).try_for_each(|key| driver.pipe(&numbers(topic), key, value).map(drop))?;
    }
    let sum: i32 = values.iter().map(|(_, value)| value).sum();
    Ok(latest(driver, &numbers("out")).values().filter(|&&value| value == sum).count() as i32)
}

fn look_up(builder: &Builder) {
    // The join may have the name of its table.
    builder.stream(&numbers("a")).join("b", &builder.table(&numbers("b"), "b"), add).to(&numbers("out"));
}

fn pair_streams(builder: &Builder) {
    let other = builder.stream(&numbers("b")).within(JoinWindow::of(SECOND));
    builder.stream(&numbers("a")).join("pairs", other, add).to(&numbers("out"));
}

fn pair_tables(builder: &Builder) {
    builder.table(&numbers("a"), "a").join(builder.table(&numbers("b"), "b"), add).to(&numbers("out"));
}

#[test]
fn tasks_alone_miss_most_rows_of_a_wider_table() -> Result<()> {
    /// A join made by hand, which nothing lines up.
    struct ByHand(KeyValueStore<i32, i32>, bool);
    impl Processor<i32, i32> for ByHand {
        type Key = i32;
        type Value = i32;

        fn process(&mut self, record: Record<i32, i32>, context: &mut Context<i32, i32>) -> Result<()> {
            match self.0.get(&record.key)? {
                _ if self.1 => self.0.put(&record.key, record.value),
                row => row.map_or(Ok(()), |row| context.forward(record.map_value(|value| value + row))),
            }
        }
    }
    let mut driver = spread([("a", 2), ("b", 3)], |builder| {
        let rows = Store::new("rows");
        drop(builder.stream(&numbers("b")).process(&rows, |rows| ByHand(rows, true)));
        builder.stream(&numbers("a")).process(&rows, |rows| ByHand(rows, false)).to(&numbers("out"));
    })?;
    assert!(matches(&mut driver, &[("b", 1), ("a", 2)])? < KEYS / 2);
    assert_eq!(matches(&mut spread([("a", 2), ("b", 3)], look_up)?, &[("b", 1), ("a", 2)])?, KEYS);
    Ok(())
}

#[test]
fn a_stream_goes_to_a_table_and_otherwise_the_narrower_side_to_the_wider() -> Result<()> {
    for (define, a, b, moved) in [
        (look_up as fn(&Builder), 2, 3, Some("b-left")),
        (look_up, 5, 1, Some("b-left")),
        (look_up, 3, 3, None),
        (pair_streams, 2, 3, Some("pairs-left")),
        (pair_streams, 3, 2, Some("pairs-right")),
        (pair_tables, 2, 3, Some("a")),
        (pair_tables, 3, 2, Some("b")),
    ] {
        let mut driver = spread([("a", a), ("b", b)], define)?;
        assert_eq!(matches(&mut driver, &[("b", 1), ("a", 2)])?, KEYS, "{moved:?}");
        assert_eq!(noticed(&driver), Vec::from_iter(moved.map(|name| format!("test-{name}-aligned-repartition"))));
    }
    Ok(())
}

#[test]
fn it_says_so() -> Result<()> {
    let notices = spread([("a", 2), ("b", 3)], pair_tables)?.notices();
    assert_eq!(notices[0].kind(), NoticeKind::Repartitioned);
    assert_eq!(
        notices[0].to_string(),
        "the input of `a` is repartitioned to line up with the other side of a join: \
         `a` has 2 partitions, and `test-a-aligned-repartition` has 3 partitions"
    );
    Ok(())
}

#[test]
fn a_chain_of_joins_repartitions_only_where_the_width_changes() -> Result<()> {
    let mut driver = spread([("a", 2), ("b", 3), ("c", 3), ("d", 4)], |builder| {
        let join = |stream: Stream<i32, i32>, name| stream.join(name, &builder.table(&numbers(name), name), add);
        ["b", "c", "d"].into_iter().fold(builder.stream(&numbers("a")), join).to(&numbers("out"));
    })?;
    assert_eq!(matches(&mut driver, &[("d", 1), ("c", 2), ("b", 4), ("a", 8)])?, KEYS);
    assert_eq!(noticed(&driver), ["test-b-left-aligned-repartition", "test-d-left-aligned-repartition"]);
    Ok(())
}

#[test]
fn aggregates_and_cogroups_line_up_before_their_stores() -> Result<()> {
    let mut driver = spread([("a", 2), ("b", 3), ("c", 5)], |builder| {
        let [a, b, c] = ["a", "b", "c"].map(|name| builder.stream(&numbers(name)).group_by_key());
        let sum = |total: &mut i32, value: &i32| *total += value;
        let both = a.cogroup(sum).cogroup(b, sum).aggregate("both", || 0);
        both.join(c.reduce("c", |total, value| *total += value), add).to(&numbers("out"));
    })?;
    assert_eq!(matches(&mut driver, &[("a", 1), ("b", 2), ("c", 4)])?, KEYS);
    Ok(())
}

#[test]
fn tables_of_any_widths_agree_with_a_recomputation_through_deletions_and_restarts() {
    with_seeds(|rng| {
        let mut driver = spread(["a", "b", "c"].map(|name| (name, rng.u32(1..6))), |builder| {
            let [a, b, c] = ["a", "b", "c"].map(|name| builder.table(&numbers(name), name));
            a.join(b, add).left_join(c, |ab, c| ab + c.unwrap_or(&0)).to(&numbers("out"));
        })?;
        let mut rows = BTreeMap::new();
        for time in 0..300 {
            let (name, key, value) = (["a", "b", "c"][rng.usize(..3)], rng.i32(0..KEYS), rng.i32(0..100));
            let value = (value >= 20).then_some(value);
            driver.commit_by_hand().pipe_at(&numbers(name).with_deletes(), key, value, time)?;
            rows.insert((name, key), value);
            disturb(&mut driver, rng)?;
        }
        let row = |name, key| rows.get(&(name, key)).copied().flatten();
        let joined = |key| Some((key, row("a", key)? + row("b", key)? + row("c", key).unwrap_or(0)));
        assert_eq!(latest(driver.commit()?, &numbers("out")), (0..KEYS).filter_map(joined).collect());
        Ok(())
    });
}

#[test]
fn streams_that_share_tables_of_any_widths_and_hashes_find_every_row() {
    with_seeds(|rng| {
        for _ in 0..5 {
            let names = ["a", "b", "c", "d"];
            let topics = names.map(|name| numbers(name).partitioned_by(Partitioner::ALL[rng.usize(..2)]));
            let paths: [[usize; 2]; 3] = std::array::from_fn(|_| [rng.usize(1..4), rng.usize(1..4)]);
            let mut driver = spread(names.map(|name| (name, rng.u32(1..4))), |builder| {
                let stream = builder.stream(&topics[0]);
                let tables = [1, 2, 3].map(|index| builder.table(&topics[index], names[index]));
                for (number, [first, second]) in paths.into_iter().enumerate() {
                    let once = stream.clone().join(format!("first-{number}"), &tables[first - 1], add);
                    once.join(format!("second-{number}"), &tables[second - 1], add).to(&numbers("out"));
                }
            })?;
            for topic in topics.iter().rev() {
                (0..8).try_for_each(|key| driver.pipe(topic, key, 1).map(drop))?;
            }
            assert_eq!(driver.read_values(&numbers("out"))?, [3; 24], "{paths:?}");
        }
        Ok(())
    });
}

#[test]
fn keys_are_hashed_as_their_topics_encode_them() -> Result<()> {
    struct Decimal;
    impl Codec<i32> for Decimal {
        fn encode(&self, key: &i32, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
            out.extend(key.to_string().bytes());
            Ok(())
        }

        fn decode(&self, input: &Input<'_>) -> Result<i32, CodecError> {
            Ok(str::from_utf8(input.bytes())?.parse()?)
        }
    }
    let [a, b] = ["a", "b"].map(|name| Topic::with_codecs(name, Decimal, <i32 as Codable>::Codec::default()));
    let mut driver = spread([("a", 2), ("b", 3)], |builder| {
        builder.stream(&a).join("sums", &builder.table(&b, "b"), add).to(&numbers("out"));
    })?;
    (0..KEYS).try_for_each(|key| driver.pipe(&b, key, 1)?.pipe(&a, key, 2).map(drop))?;
    assert_eq!(driver.read_values(&numbers("out"))?, [3; KEYS as usize]);
    Ok(())
}

#[test]
fn a_stream_that_grows_is_put_back_as_the_state_has_it() -> Result<()> {
    for define in [look_up, pair_streams] {
        let mut driver = spread([("a", 3), ("b", 3)], define)?;
        matches(&mut driver, &[("b", 0)])?;
        assert_eq!(matches(driver.set_partitions([("a", 7)])?, &[("a", 2)])?, KEYS);
    }
    Ok(())
}

#[test]
fn a_repartition_stays_when_its_input_grows_to_match() -> Result<()> {
    let mut driver = spread([("a", 2), ("b", 3)], look_up)?;
    matches(&mut driver, &[("b", 0)])?;
    assert_eq!(matches(driver.set_partitions([("a", 3)])?, &[("a", 2)])?, KEYS);
    assert_eq!(driver.read(&numbers("test-b-left-aligned-repartition"))?.len(), KEYS as usize);
    Ok(())
}

#[test]
fn a_table_that_has_rows_cannot_grow() -> Result<()> {
    for (define, complaint) in [
        (look_up as fn(&Builder), "topic `b` has gone from 3 to 4 partitions"),
        (pair_tables, "would part the rows that store `a` has from their keys"),
    ] {
        let mut driver = spread([("a", 3), ("b", 3)], define)?;
        matches(&mut driver, &[("b", 1)])?;
        let error = driver.set_partitions([("b", 4)]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Topology);
        assert!(error.to_string().contains(complaint), "{error}");
    }
    Ok(())
}

#[test]
fn keys_that_no_hash_has_placed_are_refused() {
    type Side = fn(Stream<i32, i32>) -> Stream<i32, i32>;
    let sides: [Side; 2] = [
        |stream| stream.select_key(|key, _| 2 * key).keeps_partition(),
        |stream| stream.repartition(Repartition::named("own").partitions(1).partitioner(|_, _, _| [0])),
    ];
    for side in sides {
        let outcome = spread([("a", 2), ("b", 3)], |builder| {
            side(builder.stream(&numbers("a"))).join("b", &builder.table(&numbers("b"), "b"), add).to(&numbers("out"));
        });
        let error = outcome.err().unwrap().to_string();
        assert!(error.contains("`b` has 3 partitions") && error.contains("not placed by their hashes"), "{error}");
    }
}
