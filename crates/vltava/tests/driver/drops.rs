//! Records that are dropped as Java drops them, and counted.

use vltava::DropReason::{self, InvalidTimestamp, Late, NullKey, NullValue, OutOfOrder};
use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{ErrorKind, InvalidTime, Result};

use crate::support::{ms, shown, topic};

type Nullable = Option<String>;

/// Of a record without a key and one without a value: how many results there are, and which drops are counted.
fn nulls<K: 'static, V: 'static>(
    define: impl FnOnce(&Builder, Stream<Nullable, Nullable>) -> Stream<K, V>,
) -> (usize, Vec<DropReason>) {
    let (input, out) = (Topic::new("in"), Topic::<(), ()>::new("out"));
    let mut driver = TestDriver::of(|b| define(b, b.stream(&input)).map(|_, _| ((), ())).to(&out)).unwrap();
    driver.pipe(&input, None, "v".to_string()).unwrap().pipe(&input, "k".to_string(), None).unwrap();
    let reasons = [NullKey, NullValue].into_iter().flat_map(|reason| vec![reason; driver.dropped(reason) as usize]);
    let reasons = reasons.collect();
    (driver.read(&out).unwrap().len(), reasons)
}

#[test]
fn nulls_in_aggregations() {
    let (both, keyless) = ((0, vec![NullKey, NullValue]), (1, vec![NullKey]));
    assert_eq!(nulls(|_, s| s.filter(|_, _| true)), (2, vec![]));
    assert_eq!(nulls(|_, s| s.repartition("hop")), keyless);
    assert_eq!(nulls(|_, s| s.to_table(Store::new("rows").uncached()).to_stream()), keyless);
    assert_eq!(nulls(|_, s| s.group_by_key().count("n").to_stream()), both);
    assert_eq!(nulls(|_, s| s.group_by(|key, _| key.clone()).count("n").to_stream()), both);
    assert_eq!(nulls(|_, s| s.group_by_key().windowed_by(Sliding::of(DAY)).count("n").to_stream()), both);
    assert_eq!(nulls(|_, s| s.group_by_key().windowed_by(Tumbling::of(DAY)).count("n").to_stream()), keyless);
    assert_eq!(nulls(|_, s| s.group_by_key().windowed_by(Sessions::with_gap(DAY)).count("n").to_stream()), keyless);
}

#[test]
fn nulls_in_joins() {
    let (inner, left) = ((0, vec![NullKey, NullValue]), (1, vec![NullValue]));
    let other = Topic::<Nullable, String>::new("other");
    let within = |builder: &Builder| builder.stream(&other).within(JoinWindow::of(DAY));
    let global = |builder: &Builder| builder.global_table(&topic("other"), "all").by(|key: &Nullable, _| key.clone());
    assert_eq!(nulls(|b, s| s.join("j", within(b), |_, _| ())), inner);
    assert_eq!(nulls(|b, s| s.left_join("j", within(b), |_, _| ())), left);
    assert_eq!(nulls(|b, s| s.join("j", &b.table(&other, "rows"), |_, _| ())), inner);
    assert_eq!(nulls(|b, s| s.left_join("j", &b.table(&other, "rows"), |_, _| ())), left);
    assert_eq!(nulls(|b, s| s.join("j", global(b), |_, _| ())), inner);
    assert_eq!(nulls(|b, s| s.left_join("j", global(b), |_, _| ())), left);
}

#[test]
fn a_late_record_counts_once_for_each_closed_window() -> Result<()> {
    let (input, out) = (topic("in"), Topic::new("out"));
    let hops = Hopping::of(ms(30), ms(10));
    let mut driver = TestDriver::of(|b| b.stream(&input).group_by_key().windowed_by(hops).count("n").to(&out))?;
    driver.pipe_at(&input, "other", "", 40)?.read(&out)?;
    assert_eq!(shown(driver.pipe_at(&input, "k", "", 25)?, &out), ["k@20/50=1 at 25"]);
    assert_eq!(driver.dropped(Late), 2);
    Ok(())
}

#[test]
fn a_versioned_tables_past_is_not_regrouped() -> Result<()> {
    let (input, out) = (topic("in"), Topic::<String, i64>::new("out"));
    let mut driver = TestDriver::of(|builder| {
        let table = builder.table(&input, Store::new("rows").versioned(ms(10)));
        table.group_by(|_, value| (value, ())).count("n").to(&out);
    })?;
    driver.pipe_at(&input, "k", "now", 100)?.pipe_at(&input, "k", "past", 90)?.pipe_at(&input, "k", "gone", 89)?;
    assert_eq!(shown(&mut driver, &out), ["now=1 at 100"]);
    assert_eq!([OutOfOrder, Late].map(|reason| driver.dropped(reason)), [1, 1]);
    Ok(())
}

#[test]
fn a_negative_time_follows_the_sources_policy() -> Result<()> {
    let (input, out) = (Topic::<String, i64>::new("in"), Topic::new("out"));
    let with = |policy| {
        let source = Source::new(&input).event_time(|record| *record.value).on_invalid_time(policy);
        TestDriver::of(|builder| builder.stream(source).to(&out))
    };
    for policy in [InvalidTime::Fail, InvalidTime::UsePartitionTime] {
        let error = with(policy)?.pipe(&input, "k", -1).map(drop).unwrap_err();
        assert_eq!((error.kind(), error.origin().map(|origin| origin.offset())), (ErrorKind::BadRecord, Some(0)));
    }

    let mut driver = with(InvalidTime::Skip)?;
    assert_eq!(shown(driver.pipe(&input, "k", i64::MIN)?.pipe(&input, "k", 7)?, &out), ["k=7 at 7"]);
    assert_eq!(driver.dropped(InvalidTimestamp), 1);

    let mut driver = with(InvalidTime::UsePartitionTime)?;
    driver.pipe(&input, "k", 7)?.pipe(&input, "k", 3)?.restart()?.pipe(&input, "k", -1)?;
    assert_eq!(shown(&mut driver, &out), ["k=7 at 7", "k=3 at 3", "k=-1 at 7"]);
    Ok(())
}
