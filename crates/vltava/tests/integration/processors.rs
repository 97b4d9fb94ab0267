//! The Processor API, and the kinds of store.

use crate::support::*;

/// Forwards the value that each record's key had before. The value `-` deletes.
struct Previous(KeyValueStore<Text, Text>);

impl Processor<Text, Text> for Previous {
    type Key = Text;
    type Value = Option<Text>;

    fn process(&mut self, record: Record<Text, Text>, context: &mut Context<Text, Option<Text>>) -> vltava::Result<()> {
        let previous = self.0.get(&record.key)?;
        match &*record.value {
            "-" => self.0.delete(&record.key)?,
            _ => self.0.put(&record.key, record.value.clone())?,
        }
        context.forward(record.map_value(|_| previous))
    }
}

#[test]
fn every_kind_of_store_reads_its_own_writes_and_outlasts_a_restart() {
    let store = || Store::new("last");
    for (store, on_disk) in [(store(), true), (store().uncached(), true), (store().in_memory(), false)] {
        let rig = Rig::new();
        let (input, output) = (rig.topic("in", 1), rig.topic("out", 1));
        let run = || drain(rig.config(), |builder| builder.stream(&input).process(&store, Previous).to(&output));
        rig.send(&input, [("a", "1", 1), ("a", "2", 2), ("b", "3", 3)]);
        run();
        rig.send(&input, [("b", "-", 4)]);
        run();
        rig.send(&input, [("a", "4", 5), ("b", "5", 6)]);
        run();
        let expected = ["a=None@1", "a=Some(1)@2", "b=None@3", "b=Some(3)@4", "a=Some(2)@5", "b=None@6"];
        assert_eq!(rig.read(&output), expected, "{store:?}");
        assert_eq!(rig.path("state").join(&rig.id).join("stores/last").exists(), on_disk, "{store:?}");
    }
}

#[test]
fn a_cache_passes_on_only_each_keys_last_update_before_a_commit() {
    let every_update = &["a=Some(1)@0", "a=Some(2)@0", "b=Some(1)@0"][..];
    for (cached, cache_bytes, expected) in
        [(true, 1 << 20, &every_update[1..]), (false, 1 << 20, every_update), (true, 0, every_update)]
    {
        let rig = Rig::new();
        let mut keys = KeyCount::new(&rig, 1);
        keys.store = if cached { keys.store } else { keys.store.uncached() };
        keys.send(&rig, "a a b");
        let config = rig.config().set("commit.interval.ms", NEVER).set("statestore.cache.max.bytes", cache_bytes);
        keys.app(config).run_until_drained().unwrap();
        assert_eq!([rig.read(&keys.output), rig.read(&keys.changelog)], [expected; 2]);
    }
}

/// Holds a note of each call back until it is flushed.
struct Diary(Vec<String>);

impl Processor<Text, Text> for Diary {
    type Key = i32;
    type Value = String;

    fn init(&mut self, context: &mut Context<i32, String>) -> vltava::Result<()> {
        self.0.push(format!("init at time {}", context.stream_time()));
        Ok(())
    }

    fn process(&mut self, _: Record<Text, Text>, context: &mut Context<i32, String>) -> vltava::Result<()> {
        self.0.push(format!("offset {} at time {}", context.origin().unwrap().offset(), context.stream_time()));
        Ok(())
    }

    fn flush(&mut self, context: &mut Context<i32, String>) -> vltava::Result<()> {
        self.0.drain(..).try_for_each(|note| context.forward(Record::new(context.partition(), note, 0)))
    }
}

#[test]
fn a_processor_is_initialised_and_flushed_and_its_stream_time_survives_a_restart() {
    let rig = Rig::new();
    let (input, output) = (rig.topic("in", 1), rig.topic("out", 1));
    for timestamps in [[50, 40], [30, 60]] {
        rig.send(&input, timestamps.map(|timestamp| ("", "", timestamp)));
        drain(rig.config(), |builder| builder.stream(&input).process((), |()| Diary(Vec::new())).to(&output));
        rig.wipe_state();
    }
    let notes = Vec::from_iter(rig.records(&output).into_iter().map(|note| note.value));
    assert_eq!(notes[..3], ["init at time -1", "offset 0 at time 50", "offset 1 at time 50"]);
    assert_eq!(notes[3..], ["init at time 50", "offset 2 at time 50", "offset 3 at time 60"]);
}

#[test]
fn processors_on_two_inputs_share_a_store() {
    let (rig, store) = (Rig::new(), Store::new("last"));
    let (inputs, output) = (["left", "right"].map(|name| rig.topic(name, 1)), rig.topic("out", 1));
    rig.send(&inputs[0], [("a", "left", 1), ("a", "-", 3)]);
    rig.send(&inputs[1], [("a", "right", 2)]);
    drain(rig.config(), |builder| {
        inputs.iter().for_each(|input| builder.stream(input).process(&store, Previous).to(&output));
    });
    assert_eq!(rig.read(&output), ["a=None@1", "a=Some(left)@2", "a=Some(right)@3"]);
}
