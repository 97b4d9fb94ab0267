//! Global tables: whole before the first record, followed afterwards, and checkpointed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::support::*;

/// Looks each input's value up in a global table that has more partitions than the input.
struct Lookup {
    rows: Topic<Text, Text>,
    input: Topic<Text, Text>,
    output: Topic<Text, Option<Text>>,
}

impl Lookup {
    fn new(rig: &Rig) -> Self {
        Self { rows: rig.topic("rows", 3), input: rig.topic("in", 2), output: rig.topic("out", 1) }
    }

    fn joined(&self, builder: &Builder) -> Stream<Text, Option<Text>> {
        let by_value = builder.global_table(&self.rows, "rows").by(|_, wanted: &Text| Some(wanted.clone()));
        builder.stream(&self.input).left_join("lookup", by_value, |_, row| row.cloned())
    }

    fn app(&self, config: Config) -> App {
        app(config, |builder| self.joined(builder).to(&self.output))
    }

    /// Writes a row for each word.
    fn put(&self, rig: &Rig, keys: &str, value: &str) {
        rig.send(&self.rows, keys.split(' ').map(|key| (key, value, 0)));
    }

    fn ask(&self, rig: &Rig, keys: &str) {
        rig.send(&self.input, keys.split(' ').map(|key| (key, key, 0)));
    }

    /// The latest answer for each key that was found, as `key=value`.
    fn found(&self, rig: &Rig) -> String {
        Vec::from_iter(rig.table(&self.output).iter().map(|(key, value)| format!("{key}={value}"))).join(" ")
    }
}

#[test]
fn every_partition_is_loaded_before_the_first_record_is_processed() {
    let rig = Rig::new();
    let (proxy, lookup) = (Proxy::new(&rig), Lookup::new(&rig));
    (0..10).for_each(|version| lookup.put(&rig, "a b c d e f", &version.to_string()));
    assert!(!rig.ends(&lookup.rows).contains(&0));
    lookup.ask(&rig, "a b c d e f");
    // One batch at a time from a slow broker, so that the input could overtake.
    proxy.alter_fetched(&rig, &lookup.rows, |_| std::thread::sleep(Duration::from_millis(10)));
    lookup.app(proxy.config(&rig).set("max.partition.fetch.bytes", 1)).run_until_drained().unwrap();
    assert_eq!(lookup.found(&rig), "a=9 b=9 c=9 d=9 e=9 f=9");
}

#[test]
fn all_threads_see_later_updates_and_deletions() {
    let rig = Rig::new();
    let (lookup, threads) = (Lookup::new(&rig), Arc::new(Mutex::new(BTreeSet::new())));
    lookup.put(&rig, "a b c d", "old");
    let seen = threads.clone();
    let note_thread = move |_: &Text, _: &Option<Text>| {
        seen.lock().unwrap().insert(std::thread::current().name().unwrap().to_owned());
    };
    let config = rig.config().set("num.stream.threads", 2);
    let _running = app(config, |builder| lookup.joined(builder).peek(note_thread).to(&lookup.output)).start().unwrap();
    let answers = || {
        lookup.ask(&rig, "a b c d e");
        rig.await_committed(&lookup.input);
        lookup.found(&rig)
    };
    assert_eq!(answers(), "a=old b=old c=old d=old");
    lookup.put(&rig, "a d e", "new");
    rig.send(&lookup.rows.with_deletes(), [("b", None, 0)]);
    eventually(|| answers() == "a=new c=old d=new e=new");
    assert_eq!(threads.lock().unwrap().len(), 2);
}

#[test]
fn a_restart_reads_only_what_is_new_unless_the_state_directory_is_gone() {
    let rig = Rig::new();
    let (lookup, read) = (Lookup::new(&rig), Counter::default());
    let run = |keys| {
        lookup.ask(&rig, keys);
        let (before, counted) = (read.get(), read.clone());
        drain(rig.config(), |builder| {
            let rows = builder.global_store(&lookup.rows, "rows", move |record, rows| {
                counted.add(1);
                rows.put(&record.key, &record.value)
            });
            let by_key = rows.by(|key: &Text, _: &Text| Some(key.clone()));
            builder.stream(&lookup.input).left_join("lookup", by_key, |_, row| row.cloned()).to(&lookup.output);
        });
        (read.get() - before, lookup.found(&rig))
    };
    lookup.put(&rig, "a b c d", "1");
    assert_eq!(run("a"), (4, "a=1".into()));
    lookup.put(&rig, "a", "2");
    assert_eq!(run("a b"), (1, "a=2 b=1".into()));
    rig.wipe_state();
    assert_eq!(run("c"), (5, "a=2 b=1 c=1".into()));
}

#[test]
fn a_recreated_topic_stops_the_application_and_the_next_start_rebuilds_the_table() {
    let rig = Rig::new();
    let lookup = Lookup::new(&rig);
    lookup.put(&rig, "a gone", "old");
    lookup.ask(&rig, "a gone");
    lookup.app(rig.config()).run_until_drained().unwrap();
    assert_eq!(lookup.found(&rig), "a=old gone=old");

    let running = lookup.app(rig.config()).start().unwrap();
    lookup.ask(&rig, "a");
    rig.await_committed(&lookup.input);
    rig.delete(&lookup.rows);
    rig.topic::<(), ()>("rows", 3);
    // Every partition grows past the checkpoint, so only the topic's id gives the change away.
    lookup.put(&rig, "a b c d e f a b c d e f", "new");
    assert_fails(running.wait(), ErrorKind::DataLoss, &[lookup.rows.name()]);

    lookup.ask(&rig, "a gone");
    lookup.app(rig.config()).run_until_drained().unwrap();
    assert_eq!(lookup.found(&rig), "a=new");
}

#[test]
fn a_bad_row_is_named_and_no_input_is_processed() {
    let rig = Rig::new();
    let lookup = Lookup::new(&rig);
    lookup.put(&rig, "a a", "good");
    rig.send(&rig.named::<Text, Bytes>("rows"), [("a", &b"\xff"[..], 0)]);
    let partition = rig.ends(&lookup.rows).iter().position(|&end| end > 0).unwrap();
    let place = format!("{} offset 2", TopicPartition::new(lookup.rows.name(), partition as i32));
    lookup.ask(&rig, "a");
    let outcome = lookup.app(rig.config()).run_until_drained();
    assert_fails(outcome, ErrorKind::BadRecord, &[&place, "`rows`", "cannot decode the value"]);
    assert_eq!((rig.committed(&lookup.input), rig.ends(&lookup.output)), (vec![0, 0], vec![0]));
}

#[test]
fn a_topic_that_is_truncated_while_it_is_loaded_is_read_to_its_new_end() {
    let rig = Rig::new();
    let (proxy, lookup) = (Proxy::new(&rig), Lookup::new(&rig));
    lookup.put(&rig, "a", "1");
    lookup.ask(&rig, "a");
    proxy.overstate_end_once(&lookup.rows);
    let _running = lookup.app(proxy.config(&rig)).start().unwrap();
    rig.await_committed(&lookup.input);
    assert_eq!(lookup.found(&rig), "a=1");
}
