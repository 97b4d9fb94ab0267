//! The Processor API.

use std::time::Duration;

use vltava::prelude::*;
use vltava::testing::{ProcessorTest, TestDriver};
use vltava::{FixedKey, Result};

use crate::support::{ms, record, topic};

/// Forwards a record at each tick, and cancels its schedule on the value `stop`.
struct Ticker<F> {
    start: F,
    schedule: Option<Schedule>,
}

impl<F: Fn(&mut Context<(), ()>) -> Schedule + 'static> Processor<(), &'static str> for Ticker<F> {
    type Key = ();
    type Value = ();

    fn init(&mut self, context: &mut Context<(), ()>) -> Result<()> {
        self.schedule = Some((self.start)(context));
        Ok(())
    }

    fn process(&mut self, record: Record<(), &'static str>, _: &mut Context<(), ()>) -> Result<()> {
        self.schedule.iter().filter(|_| record.value == "stop").for_each(Schedule::cancel);
        Ok(())
    }

    fn punctuate(&mut self, schedule: &Schedule, now: i64, context: &mut Context<(), ()>) -> Result<()> {
        assert_eq!((Some(schedule), context.origin()), (self.schedule.as_ref(), None));
        context.forward(Record::new((), (), now))
    }
}

type Start = fn(&mut Context<(), ()>) -> Schedule;

fn ticker(start: Start) -> ProcessorTest<(), &'static str, (), ()> {
    ProcessorTest::new((), move |()| Ticker { start, schedule: None }).unwrap()
}

/// The ticks that follow records with these timestamps.
fn stream_ticks(start: Start, times: &[i64]) -> Vec<i64> {
    let mut test = ticker(start);
    times.iter().flat_map(|&time| test.process(Record::new((), "", time)).unwrap()).map(|tick| tick.timestamp).collect()
}

/// The ticks that follow these steps of the wall clock.
fn wall_ticks(start: Start, steps: &[i64]) -> Vec<i64> {
    let mut test = ticker(start);
    steps.iter().flat_map(|&step| test.advance_wall_clock(ms(step)).unwrap()).map(|tick| tick.timestamp).collect()
}

#[test]
fn stream_time_ticks_after_the_first_record_and_each_multiple() {
    assert_eq!(stream_ticks(|c| c.schedule(ms(10), Clock::Stream), &[3, 9, 10, 2, 45, 49, 50]), [3, 10, 45, 50]);
    assert_eq!(stream_ticks(|c| c.schedule_from(25, ms(10), Clock::Stream), &[3, 24, 26, 34, 35]), [26, 35]);
}

#[test]
fn the_wall_clock_ticks_an_interval_from_now() {
    assert_eq!(wall_ticks(|c| c.schedule(ms(10), Clock::Wall), &[9, 1, 35, 4, 1]), [10, 45, 50]);
    assert_eq!(wall_ticks(|c| c.schedule_from(3, ms(10), Clock::Wall), &[2, 1, 9, 1]), [3, 13]);
}

#[test]
fn schedules_end_at_the_end_of_time() {
    const MAX: i64 = i64::MAX;
    assert_eq!(stream_ticks(|c| c.schedule(Duration::ZERO, Clock::Stream), &[0, 0, MAX, MAX]), [0, MAX]);
    assert_eq!(stream_ticks(|c| c.schedule(Duration::MAX, Clock::Stream), &[0, MAX - 1, MAX, MAX]), [0, MAX]);
    assert_eq!(stream_ticks(|c| c.schedule_from(i64::MIN, SECOND, Clock::Stream), &[MAX, MAX]), [MAX]);
    assert_eq!(wall_ticks(|c| c.schedule(Duration::MAX, Clock::Wall), &[1, MAX, MAX]), [MAX]);
}

#[test]
fn a_cancelled_schedule_ticks_no_more() -> Result<()> {
    let mut test = ticker(|context| context.schedule(SECOND, Clock::Wall));
    assert_eq!(test.advance_wall_clock(SECOND)?.len(), 1);
    test.process(Record::new((), "stop", 0))?;
    assert_eq!(test.advance_wall_clock(DAY)?, []);
    Ok(())
}

/// Sends each record to the operator that its key names.
struct Router;

impl Processor<String, String> for Router {
    type Key = String;
    type Value = String;

    fn process(&mut self, record: Record<String, String>, context: &mut Context<String, String>) -> Result<()> {
        context.forward_to(&record.key.clone(), record)
    }
}

#[test]
fn a_processor_forwards_to_one_child_by_name() -> Result<()> {
    let (input, a, b) = (topic("in"), topic("a"), topic("b"));
    let mut driver = TestDriver::of(|builder| {
        let routed = builder.stream(&input).process((), |()| Router).named("router");
        routed.clone().to(Sink::new(&a).named("to-a"));
        routed.filter(|_, _| true).named("to-b").to(&b);
    })?;
    driver.pipe(&input, "to-a", "1")?.pipe(&input, "to-b", "2")?;
    assert_eq!([driver.read_values(&a)?, driver.read_values(&b)?], [["1"], ["2"]]);
    assert_eq!(
        driver.pipe(&input, "to-c", "").map(drop).unwrap_err().to_string(),
        r#"topic `in` partition 0 offset 2: in `router`: cannot forward to `to-c`: what follows is ["to-a", "to-b"]"#
    );
    Ok(())
}

/// Replaces each value with how often it has been seen.
struct Tally(KeyValueStore<String, i64>);

impl<K: 'static> Processor<K, String> for Tally {
    type Key = K;
    type Value = i64;

    fn process(&mut self, record: Record<K, String>, context: &mut Context<K, i64>) -> Result<()> {
        let count = self.0.update(&record.value, |count| *count.insert(count.unwrap_or(0) + 1))?;
        context.forward(record.map_value(|_| count))
    }
}

#[test]
fn processors_share_a_store() -> Result<()> {
    let (inputs, out, store) = ([topic("a"), topic("b")], Topic::new("out"), Store::new("tally"));
    let mut driver = TestDriver::of(|builder| {
        inputs.iter().for_each(|input| builder.stream(input).process(&store, Tally).to(&out))
    })?;
    driver
        .commit_by_hand()
        .pipe(&inputs[0], "", "v")?
        .pipe(&inputs[1], "", "v")?
        .restart()?
        .pipe(&inputs[0], "", "v")?;
    assert_eq!(driver.read_values(&out)?, [1, 2, 3]);
    Ok(())
}

#[test]
fn process_values_needs_no_repartition() -> Result<()> {
    fn tally(
        store: KeyValueStore<String, i64>,
    ) -> impl Processor<FixedKey<String>, String, Key = FixedKey<String>, Value = i64> {
        Tally(store)
    }
    let (builder, input, out) = (Builder::new(), topic("in"), Topic::new("out"));
    let tallies = builder.stream(&input).process_values(Store::new("tally"), tally);
    tallies.group_by_key().reduce("sums", |sum, count| *sum += count).to(&out);
    let topology = builder.build()?;
    assert!(!topology.describe().to_string().contains("repartition"));
    assert_eq!(TestDriver::new(topology)?.pipe(&input, "k", "v")?.pipe(&input, "k", "v")?.read_values(&out)?, [1, 3]);
    Ok(())
}

#[test]
fn a_processor_alone_has_real_stores() -> Result<()> {
    let store = Store::new("tally");
    let mut test = ProcessorTest::new(&store, Tally)?;
    test.store(&store)?.put(&"v".into(), 41)?;
    assert_eq!(test.process(record("k", "v", 7))?, [Record::new("k".into(), 42, 7)]);
    assert_eq!(test.store(&store)?.get_timestamped(&"v".into())?, Some((42, 7)));
    Ok(())
}

/// Forwards each record to the child that its value names.
struct ByValue;

impl<K: 'static> Processor<K, Text> for ByValue {
    type Key = K;
    type Value = Text;

    fn process(&mut self, record: Record<K, Text>, context: &mut Context<K, Text>) -> Result<()> {
        context.forward_to(&record.value.clone(), record)
    }
}

#[test]
fn a_processor_of_values_can_choose_its_child() -> Result<()> {
    let [input, left, right] = ["in", "left", "right"].map(Topic::<Text, Text>::new);
    let mut driver = TestDriver::of(|builder| {
        let routed = builder.stream(&input).process_values((), |()| ByValue).named("router");
        routed.clone().to(Sink::new(&left).named("l"));
        routed.to(Sink::new(&right).named("r"));
    })?;
    driver.pipe(&input, "a", "l")?.pipe(&input, "b", "r")?;
    assert_eq!(driver.read_values(&left)?, ["l"]);
    assert_eq!(driver.read_values(&right)?, ["r"]);
    let error = driver.pipe(&input, "c", "x").err().unwrap().to_string();
    assert!(error.contains("in `router`: cannot forward to `x`"), "{error}");
    Ok(())
}

#[test]
fn a_processor_under_test_can_forward_to_any_name() -> Result<()> {
    let mut test = ProcessorTest::new((), |()| ByValue)?;
    assert_eq!(test.process(Record::new((), Text::from("audit"), 0))?.len(), 1);
    assert_eq!(test.addressees(), [Some("audit")]);
    Ok(())
}
