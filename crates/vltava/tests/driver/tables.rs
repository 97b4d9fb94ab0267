//! Tables, their caches, and looking into their stores.

use std::collections::BTreeMap;

use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{ErrorKind, Result};

use crate::support::{disturb, ms, pair, shown, topic, with_seeds};

#[test]
fn a_cache_passes_on_each_keys_last_update() -> Result<()> {
    let (input, out) = (topic("in"), topic("out"));
    let mut driver = TestDriver::of(|builder| builder.table(&input, "rows").to(&out))?;
    driver.commit_by_hand().pipe_at(&input, "a", "1", 1)?.pipe_at(&input, "a", "2", 2)?;
    driver.pipe_at(&input, "brief", "", 3)?.pipe_delete(&input, "brief", 4)?;
    assert_eq!(driver.read(&out)?, []);
    assert_eq!(shown(driver.commit()?, &out), ["a=2 at 2"]);
    Ok(())
}

#[test]
fn a_join_of_cached_tables_ends_up_right_and_so_do_its_totals() {
    with_seeds(|rng| {
        let (inputs, out) = (["a", "b", "c"].map(Topic::<u32, i64>::new), Topic::new("out"));
        let mut driver = TestDriver::of(|builder| {
            let [a, b, c] = inputs.each_ref().map(|input| builder.table(input, input.name()));
            let products = a.join(b, |a, b| a * b).left_join(c, |ab, c| ab * c.unwrap_or(&1));
            products.clone().to(&out);
            products.group_by(|_, product| ((), product)).aggregate(
                "sum",
                || 0,
                |sum, n| *sum += n,
                |sum, n| *sum -= n,
            );
        })?;
        let (mut tables, mut found) = ([(); 3].map(|()| BTreeMap::new()), BTreeMap::new());
        driver.commit_by_hand();
        for _ in 0..60 {
            for _ in 0..6 {
                let (side, key, value) = (rng.usize(..3), rng.u32(..2), (rng.u8(..3) > 0).then(|| rng.i64(1..100)));
                tables[side].insert(key, value);
                disturb(driver.pipe(&inputs[side].with_deletes(), key, value)?, rng)?;
            }
            // A scan writes the cache's rows down without forwarding them.
            driver.store(&Store::<u32, i64>::new("b"))?.all().next().transpose()?;

            let product = |key| {
                let [a, b, c] = tables.each_ref().map(|table| table.get(&key).copied().flatten());
                Some(a? * b? * c.unwrap_or(1))
            };
            found.extend(driver.commit()?.read_pairs(&out.with_deletes())?);
            assert_eq!([0, 1].map(|key| found.get(&key).copied().flatten()), [0, 1].map(product));
            let sum = driver.store(&Store::<(), i64>::new("sum"))?.get(&())?;
            assert_eq!(sum.unwrap_or(0), (0..2).filter_map(product).sum::<i64>());
        }
        Ok(())
    });
}

#[test]
fn a_table_joins_its_own_clone() -> Result<()> {
    let (input, out) = (topic("in"), topic("out"));
    let mut driver = TestDriver::of(|builder| {
        let table = builder.table(&input, "rows");
        table.clone().join(table.map_values(|value| value.to_uppercase()), |a, b| format!("{a}{b}")).to(&out);
    })?;
    assert_eq!(driver.pipe(&input, "k", "a")?.read_values(&out)?, ["aA", "aA"]);
    assert_eq!(shown(driver.pipe_delete(&input, "k", 1)?, &out).last().unwrap(), "k=- at 1");
    Ok(())
}

#[test]
fn the_driver_looks_into_each_kind_of_store() -> Result<()> {
    let input = topic("in");
    let mut driver = TestDriver::of(|builder| {
        let stream = builder.stream(&input);
        stream.clone().to_table("rows").map_values(|value| value.len() as i64).store_in("lengths");
        stream.clone().group_by_key().windowed_by(Tumbling::of(ms(10))).count("windows");
        stream.group_by_key().windowed_by(Sessions::with_gap(ms(10))).count("sessions");
    })?;
    driver.commit_by_hand().pipe_at(&input, "k", "a", 1)?.pipe_at(&input, "k", "abc", 2)?;
    let named = Store::<String, i64>::new;
    let key = "k".to_string();
    assert_eq!(driver.store(&named("windows").windows(ms(10), DAY))?.get(&key, 0)?, Some(2));
    assert_eq!(driver.store(&named("sessions").sessions(DAY))?.get(&key, Window::new(1, 2))?, Some(2));
    assert_eq!(driver.commit()?.store(&named("lengths"))?.get_timestamped(&key)?, Some((3, 2)));

    let mistakes = [
        driver.store(&named("absent")).map(drop),
        driver.store(&named("rows")).map(drop),
        driver.store(&named("lengths").versioned(DAY)).map(drop),
        driver.store(&named("windows").sessions(DAY)).map(drop),
        driver.store(&Store::<Windowed<String>, i64>::new("windows")).map(drop),
    ];
    assert_eq!(mistakes.map(|outcome| outcome.map_err(|error| error.kind())), [Err(ErrorKind::Topology); 5]);
    Ok(())
}

#[test]
fn the_unit_is_a_key_like_any_other() -> Result<()> {
    let (input, out) = (topic("in"), Topic::<(), i64>::new("out"));
    let mut driver = TestDriver::of(|builder| builder.stream(&input).group_by(|_, _| ()).count("all").to(&out))?;
    assert_eq!(driver.pipe(&input, "a", "")?.restart()?.pipe(&input, "b", "")?.read_values(&out)?, [1, 2]);
    Ok(())
}

#[test]
fn the_unit_is_a_value_like_any_other() -> Result<()> {
    let (input, out) = (topic("in"), Topic::<(), i64>::new("out"));
    let mut driver = TestDriver::of(|builder| {
        let seen = builder.stream(&input).map(|_, value| (value, ())).to_table("seen");
        let seen = seen.suppress("held", Suppress::until_time_limit(ms(0)));
        seen.group_by(|_, ()| ((), ())).count("distinct").to(&out);
    })?;
    driver.pipe(&input, "", "a")?.pipe(&input, "", "b")?.restart()?.pipe(&input, "", "a")?;
    assert_eq!(driver.read_values(&out)?, [1, 2, 2]);
    Ok(())
}

#[test]
fn a_table_of_units_survives_a_topic() -> Result<()> {
    let (input, middle, out) = (Topic::<(), Option<()>>::new("in"), Topic::<(), ()>::new("middle"), Topic::new("out"));
    let mut driver = TestDriver::of(|builder| {
        builder.stream(&input).to_table_with_deletes("written").to(&middle);
        builder.table(&middle, "read").to(&out);
    })?;
    driver.pipe(&input, (), Some(()))?.pipe(&input, (), None)?;
    assert_eq!(driver.read_values(&out.with_deletes())?, [Some(()), None]);
    Ok(())
}

#[test]
fn an_lru_store_of_results_does_not_limit_a_joins_subscriptions() -> Result<()> {
    let (left, right, out) = (topic("left"), topic("right"), topic("out"));
    let mut driver = TestDriver::of(|builder| {
        let (left, right) = (builder.table(&left, "left"), builder.table(&right, "right"));
        let join = |a: &String, b: &String| pair(Some(a), Some(b));
        left.join_by_foreign_key(Store::new("joined").lru(1), right, |_, value| Some(value.clone()), join).to(&out);
    })?;
    driver.pipe(&left, "x", "A")?.pipe(&left, "y", "A")?.pipe(&right, "A", "a")?;
    assert_eq!(shown(&mut driver, &out), ["x=A+a at 0", "y=A+a at 0"]);
    Ok(())
}
