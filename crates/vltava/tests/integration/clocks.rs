//! Work that follows a clock, and commits that do not.

use std::time::SystemTime;

use crate::support::*;

/// Counts its ticks in a store, and forwards the count. It stops after three in a run.
struct Ticker {
    store: KeyValueStore<Text, i64>,
    ticks: u32,
}

impl Processor<Text, Text> for Ticker {
    type Key = Text;
    type Value = i64;

    fn init(&mut self, context: &mut Context<Text, i64>) -> vltava::Result<()> {
        // Longer than the commit interval, so that nothing else wakes the thread in time.
        context.schedule(120 * MILLISECOND, Clock::Wall);
        Ok(())
    }

    fn process(&mut self, _: Record<Text, Text>, _: &mut Context<Text, i64>) -> vltava::Result<()> {
        Ok(())
    }

    fn punctuate(&mut self, schedule: &Schedule, now: i64, context: &mut Context<Text, i64>) -> vltava::Result<()> {
        self.ticks += 1;
        if self.ticks == 3 {
            schedule.cancel();
        }
        let key = Text::from(format!("task-{}", context.partition()));
        let count = self.store.get(&key)?.unwrap_or(0) + 1;
        self.store.put(&key, count)?;
        context.forward(Record::new(key, count, now))
    }
}

#[test]
fn what_a_wall_clock_schedule_writes_is_committed_with_no_input_at_all() {
    let rig = Rig::new();
    let KeyCount { input, output, changelog, store } = KeyCount::new(&rig, 2);
    for ticks in [3, 6] {
        let ticking = app(rig.config(), |builder| {
            builder.stream(&input).process(&store, |store| Ticker { store, ticks: 0 }).map_values(Some).to(&output);
        });
        let running = ticking.start().unwrap();
        let expected = tally(&"task-0 task-1 ".repeat(ticks));
        eventually(|| rig.table(&changelog) == expected);
        assert_eq!((rig.table(&output), rig.ends(&output).iter().sum()), (expected, 2 * ticks as i64));
        running.close().unwrap();
        rig.wipe_state();
    }
}

/// Asks for a commit at the value `commit`.
struct OnRequest;

impl Processor<Text, Text> for OnRequest {
    type Key = Text;
    type Value = Text;

    fn process(&mut self, record: Record<Text, Text>, context: &mut Context<Text, Text>) -> vltava::Result<()> {
        if record.value == "commit" {
            context.commit();
        }
        context.forward(record)
    }
}

#[test]
fn a_processor_can_ask_for_a_commit() {
    let rig = Rig::new();
    let (input, output) = (rig.topic::<Text, Text>("in", 1), rig.topic("out", 1));
    let config = rig.config().set("commit.interval.ms", NEVER);
    let _running =
        app(config, |builder| builder.stream(&input).process((), |()| OnRequest).to(&output)).start().unwrap();
    rig.send(&input, [("", "pass", 0)]);
    eventually(|| rig.ends(&output) == [1]);
    assert_eq!(rig.committed(&input), [0]);
    rig.send(&input, [("", "commit", 0)]);
    rig.await_committed(&input);
    assert_eq!(rig.ends(&output), [2]);
}

#[test]
fn a_topic_that_stamps_its_records_gives_them_the_time_of_ingestion() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let rig = Rig::new();
    let input = rig.topic_with::<Text, Text>("in", 1, &[("message.timestamp.type", "LogAppendTime")]);
    let (output, before) = (rig.topic("out", 1), now());
    rig.send(&input, [("a", "", 1), ("b", "", 2)]);
    let ingestion = before..=now();
    drain(rig.config(), |builder| builder.stream(&input).to(&output));
    let times = Vec::from_iter(rig.records(&output).iter().map(|record| record.timestamp));
    assert!(times.len() == 2 && times.iter().all(|time| ingestion.contains(time)), "{times:?} for {ingestion:?}");
}
