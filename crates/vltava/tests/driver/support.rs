//! What the tests share.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::time::Duration;

use fastrand::Rng;
use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{Result, Scan, Stores};

pub(crate) fn topic(name: &str) -> Topic<String, String> {
    Topic::new(name)
}

pub(crate) fn ms(millis: i64) -> Duration {
    Duration::from_millis(millis.try_into().unwrap())
}

pub(crate) fn record(key: &str, value: &str, timestamp: i64) -> Record<String, String> {
    Record::new(key.into(), value.into(), timestamp)
}

/// Two values side by side, with `-` for one that is missing.
pub(crate) fn pair<T: Display>(left: Option<&T>, right: Option<&T>) -> String {
    let [left, right] = [left, right].map(|side| side.map_or("-".into(), T::to_string));
    format!("{left}+{right}")
}

/// A topic's new records, each as `key=value at timestamp`, with `-` for a null.
pub(crate) fn shown<K: Display + 'static, V: Display + 'static>(
    driver: &mut TestDriver,
    topic: &Topic<K, V>,
) -> Vec<String> {
    let show = |record: Record<K, Option<V>>| {
        format!("{}={} at {}", record.key, record.value.map_or("-".into(), |value| value.to_string()), record.timestamp)
    };
    driver.read(&topic.with_deletes()).unwrap().into_iter().map(show).collect()
}

/// A driver whose topics have these numbers of partitions.
pub(crate) fn spread<const N: usize>(sizes: [(&str, u32); N], define: impl FnOnce(&Builder)) -> Result<TestDriver> {
    let mut driver = TestDriver::of(define)?;
    driver.set_partitions(sizes)?;
    Ok(driver)
}

/// Each key's last value among a topic's new records.
pub(crate) fn latest<K: Ord + 'static, V: 'static>(driver: &mut TestDriver, topic: &Topic<K, V>) -> BTreeMap<K, V> {
    let all: BTreeMap<_, _> = driver.read_pairs(&topic.with_deletes()).unwrap().into_iter().collect();
    all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// The topics of its notices.
pub(crate) fn noticed(driver: &TestDriver) -> Vec<String> {
    driver.notices().iter().map(|notice| notice.topic().into()).collect()
}

/// A processor that does nothing.
pub(crate) struct Idle;

impl<K, V> Processor<K, V> for Idle {
    type Key = ();
    type Value = ();

    fn process(&mut self, _: Record<K, V>, _: &mut Context<(), ()>) -> Result<()> {
        Ok(())
    }
}

/// A driver whose only task has these stores.
pub(crate) fn holding(stores: impl Stores) -> TestDriver {
    TestDriver::of(|builder| drop(builder.stream(&topic("in")).process(stores, |_| Idle))).unwrap()
}

/// Runs `test` with a few seeds, and names each in the output of a failure.
pub(crate) fn with_seeds(test: impl Fn(&mut Rng) -> Result<()>) {
    for seed in 0..4 {
        println!("seed {seed}");
        test(&mut Rng::with_seed(seed)).unwrap();
    }
}

/// Sometimes commits, and more rarely restarts.
pub(crate) fn disturb(driver: &mut TestDriver, rng: &mut Rng) -> Result<()> {
    match rng.u8(..60) {
        0 => driver.restart().map(drop),
        1..5 => driver.commit().map(drop),
        _ => Ok(()),
    }
}

/// Up to `longest` of the bytes that a layout could mistake for its own.
pub(crate) fn awkward_key(rng: &mut Rng, longest: usize) -> Vec<u8> {
    (0..rng.usize(..=longest)).map(|_| [0x00, 0x01, 0xfe, 0xff][rng.usize(..4)]).collect()
}

/// Any two bounds, even inverted ones.
pub(crate) fn bounds<T>(rng: &mut Rng, pick: impl Fn(&mut Rng) -> T) -> (Bound<T>, Bound<T>) {
    let mut bound = || match rng.u8(..3) {
        0 => Included(pick(rng)),
        1 => Excluded(pick(rng)),
        _ => Unbounded,
    };
    (bound(), bound())
}

/// Reads a scan from the front, from the back, or from both at random, and gives its items in their order.
pub(crate) fn drain<T: Debug>(mut scan: Scan<T>, rng: &mut Rng) -> Result<Vec<T>> {
    let (mut front, mut back, backwards) = (Vec::new(), Vec::new(), rng.u8(..=2));
    loop {
        let (item, end) =
            if rng.u8(..2) < backwards { (scan.next_back(), &mut back) } else { (scan.next(), &mut front) };
        let Some(item) = item else { break };
        end.push(item?);
    }
    Ok(front.into_iter().chain(back.into_iter().rev()).collect())
}
