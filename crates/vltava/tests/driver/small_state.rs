//! A time to live, deduplication, lists and maps.

use std::collections::{BTreeMap, VecDeque};

use vltava::Result;
use vltava::prelude::*;
use vltava::testing::TestDriver;

use crate::support::*;

/// The rows that a restore or a standby would be left with.
fn logged(driver: &mut TestDriver, store: &str) -> usize {
    latest(driver, &Topic::<Bytes, Bytes>::new(format!("test-{store}-changelog"))).len()
}

#[test]
fn a_table_grows_for_ever_unless_it_has_a_time_to_live() -> Result<()> {
    let rows_left = |store: Store<String, String>| -> Result<_> {
        let mut driver = TestDriver::of(|builder| builder.table(&topic("in"), store).to(&topic("out")))?;
        for time in 0..1000 {
            driver.pipe_at(&topic("in"), format!("key {time}"), "", time)?;
        }
        Ok([logged(&mut driver, "rows"), latest(&mut driver, &topic("out")).len()])
    };
    assert_eq!(rows_left(Store::new("rows"))?, [1000; 2]);
    // The last sweep was at 975.
    assert_eq!(rows_left(Store::new("rows").ttl(ms(100)))?, [124; 2]);
    Ok(())
}

#[test]
fn a_sweep_of_many_slices_deletes_every_row() -> Result<()> {
    let mut driver = TestDriver::of(|builder| drop(builder.table(&topic("in"), Store::new("rows").ttl(ms(100)))))?;
    driver.commit_by_hand();
    for number in 0..9000 {
        driver.enqueue(&topic("in"), record(&number.to_string(), "", 0))?;
    }
    driver.commit()?.pipe_at(&topic("in"), "last", "", 100)?.commit()?;
    assert_eq!(logged(&mut driver, "rows"), 1);
    Ok(())
}

#[test]
fn a_look_up_moves_the_clock_and_a_restart_does_not_turn_it_back() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let table = builder.table(&topic("table"), Store::new("rows").ttl(ms(100)));
        builder.stream(&topic("in")).left_join("join", &table, |own, row| pair(Some(own), row)).to(&topic("out"));
    })?;
    driver.pipe_at(&topic("table"), "k", "row", 10)?.pipe_at(&topic("in"), "k", "a", 109)?;
    driver.pipe_at(&topic("in"), "k", "b", 110)?.restart()?.pipe_at(&topic("in"), "k", "c", 20)?;
    assert_eq!(driver.read_values(&topic("out"))?, ["a+row", "b+-", "c+-"]);
    Ok(())
}

#[test]
fn the_clock_goes_by_the_times_that_records_have_at_the_store() -> Result<()> {
    /// Gives each record the time in its value.
    struct Backdate;
    impl Processor<String, String> for Backdate {
        type Key = String;
        type Value = String;

        fn process(&mut self, record: Record<String, String>, context: &mut Context<String, String>) -> Result<()> {
            let time = record.value.parse().unwrap();
            context.forward(Record::new(record.key, record.value, time))
        }
    }
    let counts = Topic::<String, i64>::new("counts");
    let mut driver = TestDriver::of(|builder| {
        let [input, rows] =
            ["in", "rows"].map(|name| builder.stream(&topic(name)).process((), |()| Backdate).keeps_partition());
        input.clone().group_by_key().count(Store::new("counts").ttl(ms(100))).to(&counts);
        input.clone().deduplicate("seen", ms(100)).to(&topic("firsts"));
        input.join("join", &rows.to_table(Store::new("rows").ttl(ms(100))), |it, _| it.clone()).to(&topic("joined"));
    })?;
    driver.pipe_at(&topic("rows"), "k", "10", 5000)?;
    for time in ["10", "50", "200"] {
        driver.pipe_at(&topic("in"), "k", time, 5000)?;
    }
    assert_eq!(Vec::from_iter(driver.read_values(&counts.with_deletes())?.into_iter().flatten()), [1, 2, 1]);
    assert_eq!(driver.read_values(&topic("firsts"))?, ["10", "200"]);
    assert_eq!(driver.read_values(&topic("joined"))?, ["10", "50"]);
    Ok(())
}

#[test]
fn counts_start_afresh_whenever_the_sweeps_commits_and_restarts_come() {
    for is_cached in [false, true] {
        with_seeds(|rng| {
            let store = Store::<String, i64>::new("counts").ttl(ms(40));
            let store = if is_cached { store } else { store.uncached() };
            let mut driver = TestDriver::of(|builder| drop(builder.stream(&topic("in")).group_by_key().count(&store)))?;
            driver.commit_by_hand();
            let (mut model, mut clock) = (BTreeMap::<String, (i64, i64)>::new(), 0);
            for step in 0..300 {
                let (key, time) = (rng.u8(..8).to_string(), 3 * step + rng.i64(0..50));
                clock = time.max(clock);
                model.retain(|_, (_, written)| *written + 40 > clock);
                let (count, written) = model.entry(key.clone()).or_default();
                (*count, *written) = (*count + 1, time.max(*written));
                disturb(driver.pipe_at(&topic("in"), key, "", time)?, rng)?;
                let alive = model.iter().filter(|(_, (_, written))| written + 40 > clock);
                let alive = Vec::from_iter(alive.map(|(key, (count, _))| (key.clone(), *count)));
                assert_eq!(drain(driver.store(&store)?.all(), rng)?, alive, "step {step}");
            }
            Ok(())
        });
    }
}

#[test]
fn the_result_of_two_rows_that_expire_together_is_deleted() -> Result<()> {
    for store in [|name| Store::new(name), |name| Store::new(name).uncached()] as [fn(&'static str) -> Store<_, _>; 2] {
        let mut driver = TestDriver::of(|builder| {
            let input = builder.stream(&topic("in"));
            let [left, right] = ["left", "right"].map(|name| input.clone().to_table(store(name).ttl(ms(100))));
            left.join(right, |left, right| pair(Some(left), Some(right))).to(&topic("out"));
        })?;
        driver.pipe_at(&topic("in"), "old", "a", 0)?.pipe_at(&topic("in"), "new", "b", 100)?;
        assert_eq!(latest(&mut driver, &topic("out")), [("new".into(), "b+b".into())].into());
    }
    Ok(())
}

#[test]
fn a_time_to_live_is_refused_where_it_cannot_work() {
    let refusal = |define: &dyn Fn(&Builder)| TestDriver::of(define).err().unwrap().to_string();
    let store = |ttl| Store::<String, String>::new("rows").ttl(ms(ttl));
    assert!(refusal(&|it| drop(it.table(&topic("in"), store(0)))).contains("a millisecond at least"));
    assert!(refusal(&|it| drop(it.table(&topic("in"), store(1).versioned(HOUR)))).contains("without `ttl`"));
    assert!(refusal(&|it| drop(it.global_table(&topic("in"), store(1)))).contains("time to live"));
}

#[test]
fn duplicates_are_dropped_for_a_period_and_then_forgotten() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let input = builder.stream(&topic("in"));
        input.clone().to(&topic("all"));
        input.clone().deduplicate("keys", ms(100)).to(&topic("by-key"));
        input.deduplicate_by("ids", ms(100), |_, value| (value != "-").then(|| value.clone())).to(&topic("by-id"));
    })?;
    let early = [("a", "1", 0), ("a", "1", 50), ("a", "2", 60), ("b", "-", 70), ("b", "-", 71), ("a", "1", 99)];
    for (key, value, time) in early.into_iter().chain([("a", "1", 100), ("c", "1", 0), ("c", "1", 0), ("d", "1", 900)])
    {
        driver.pipe_at(&topic("in"), key, value, time)?.restart()?;
    }
    assert_eq!(driver.read_values(&topic("all"))?.len(), 10);
    assert_eq!(shown(&mut driver, &topic("by-key")), ["a=1 at 0", "b=- at 70", "a=1 at 100", "c=1 at 0", "d=1 at 900"]);
    assert_eq!(
        shown(&mut driver, &topic("by-id")),
        ["a=1 at 0", "a=2 at 60", "b=- at 70", "b=- at 71", "a=1 at 100", "c=1 at 0", "d=1 at 900"]
    );
    assert_eq!(driver.dropped(DropReason::Duplicate), 8);
    assert_eq!([logged(&mut driver, "keys"), logged(&mut driver, "ids")], [1, 1]);
    Ok(())
}

#[test]
fn a_list_logs_each_element_once_where_a_value_logs_them_all_again() -> Result<()> {
    let (whole, lists) = (Store::<String, String>::new("whole"), Store::<String, String>::new("lists").lists());
    let mut driver = holding((&whole, &lists));
    for _ in 0..100 {
        driver.store(&whole)?.update(&"k".into(), |list| list.get_or_insert_default().push_str("0123456789"))?;
        driver.store(&lists)?.push(&"k".into(), "0123456789".into())?;
        driver.commit()?;
    }
    let written = ["whole", "lists"].map(|store| {
        let values = driver.read_values(&Topic::<(), Bytes>::new(format!("test-{store}-changelog"))).unwrap();
        values.iter().map(Bytes::len).sum::<usize>()
    });
    assert_eq!(written, [50_500, 1000]);
    Ok(())
}

#[test]
fn lists_and_maps_agree_with_those_in_memory() {
    with_seeds(|rng| {
        let lists = Store::<Vec<u8>, i64>::new("lists").lists();
        let maps = Store::<Vec<u8>, i64>::new("maps").maps::<Vec<u8>>();
        let mut driver = holding((&lists, &maps));
        let mut models = BTreeMap::<_, (VecDeque<i64>, BTreeMap<_, i64>)>::new();
        for value in 0..500 {
            let ((mut lists, mut maps), key, field) =
                (driver.store((&lists, &maps))?, awkward_key(rng, 1), awkward_key(rng, 2));
            let (list, map) = models.entry(key.clone()).or_default();
            match rng.u8(..40) {
                0 => lists.clear(&key).map(|()| list.clear())?,
                1 => maps.clear(&key).map(|()| map.clear())?,
                2..5 => assert_eq!(lists.pop_front(&key)?, list.pop_front()),
                5..8 => assert_eq!(lists.pop_back(&key)?, list.pop_back()),
                8..12 => maps.delete(&key, &field).map(|()| _ = map.remove(&field))?,
                12..18 => maps.put(&key, &field, value).map(|()| _ = map.insert(field.clone(), value))?,
                18..24 => {
                    assert_eq!(maps.update(&key, &field, |it| it.replace(value))?, map.insert(field.clone(), value))
                }
                _ => lists.push(&key, value).map(|()| list.push_back(value))?,
            }
            assert_eq!(maps.get(&key, &field)?.as_ref(), map.get(&field));
            assert_eq!(*list, drain(lists.iter(&key)?, rng)?);
            assert_eq!(drain(maps.iter(&key)?, rng)?, Vec::from_iter(map.clone()));
            disturb(&mut driver, rng)?;
        }
        Ok(())
    });
}

#[test]
fn a_store_cannot_become_one_of_lists_or_maps() {
    let store = Store::<String, i64>::new("rows");
    fn topology(stores: impl vltava::Stores) -> vltava::Topology {
        let builder = Builder::new();
        drop(builder.stream(&topic("in")).process(stores, |_| Idle));
        builder.build().unwrap()
    }
    let deployed = topology(&store).manifest().to_string();
    assert!(topology(store.clone().ttl(DAY)).check_upgrade(&deployed).is_ok());
    assert!(topology(store.clone().lists()).check_upgrade(&deployed).is_err());
    assert!(topology(store.maps::<i64>()).check_upgrade(&deployed).is_err());
}
