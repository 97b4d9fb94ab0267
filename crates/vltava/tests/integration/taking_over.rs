//! Starting on state that has no manifest, as Java's has none; and tables that reuse their topics, as Java's can.

use vltava::codec::Builtin;
use vltava_client::{Committed, Group};
use vltava_wire::messages::OffsetFetchRequest;

use crate::support::upheavals::*;
use crate::support::*;

/// A stream's records, each with the row that it finds.
struct Lookups {
    table: Topic<Text, Text>,
    input: Topic<Text, Text>,
    output: Topic<Text, Text>,
}

impl Lookups {
    fn new(rig: &Rig) -> Self {
        let [table, input, output] = ["table", "in", "out"].map(|name| rig.topic(name, 1));
        Self { table, input, output }
    }

    fn app(&self, config: Config, store: Store<Text, Text>) -> App {
        app(config, |builder| {
            let rows = builder.table(&self.table, store);
            let found = |_: &Text, row: Option<&Text>| row.cloned().unwrap_or("none".into());
            builder.stream(&self.input).left_join("join", &rows, found).to(&self.output);
        })
    }

    fn found(&self, rig: &Rig) -> Vec<Text> {
        rig.records(&self.output).into_iter().map(|record| record.value).collect()
    }

    /// Sets the group's offset in the table's topic.
    fn seek(&self, rig: &Rig, offset: i64) {
        let offsets = [(first_partition(&self.table), Committed { offset, leader_epoch: -1, metadata: String::new() })];
        block_on(Group::new(&rig.client, &rig.id).commit(None, &offsets.into())).unwrap();
    }
}

fn reusing() -> Store<Text, Text> {
    Store::new("rows").reuses_source()
}

#[test]
fn a_table_without_a_changelog_is_refused_unless_it_reuses_its_topic_up_to_the_committed_offset() {
    let rig = Rig::new();
    let lookups = Lookups::new(&rig);
    rig.send(&lookups.table, [("k", "first", 10), ("k", "second", 20), ("k", "third", 30)]);
    lookups.seek(&rig, 1);
    assert_fails(
        lookups.app(rig.config(), Store::new("rows")).start(),
        ErrorKind::DataLoss,
        &["`Store::reuses_source`"],
    );

    let look_up = |times: &[i64]| {
        rig.send(&lookups.input, times.iter().map(|&time| ("k", "", time)));
        lookups.app(rig.config(), reusing()).run_until_drained().unwrap();
    };
    look_up(&[15, 35]);
    // The checkpoint is now ahead of the offset.
    lookups.seek(&rig, 2);
    look_up(&[25, 35]);
    assert_eq!(lookups.found(&rig), ["first", "third", "second", "third"]);
    assert!(!rig.has_topic("rows-changelog"));
}

#[test]
fn a_restart_reads_nothing_of_the_topic_that_the_checkpoint_has() {
    let rig = Rig::new();
    let lookups = Lookups::new(&rig);
    rig.send(&lookups.table, [("k", "row", 0)]);
    lookups.app(exactly_once(&rig), reusing()).run_until_drained().unwrap();
    rig.trim(&lookups.table, 1);
    rig.send(&lookups.input, [("k", "", 1)]);
    lookups.app(rig.config(), reusing()).run_until_drained().unwrap();
    assert_eq!(lookups.found(&rig), ["row"]);
}

#[test]
fn a_standby_follows_the_committed_offset_and_not_the_topic() {
    let rig = Rig::new();
    let (proxy, lookups) = (Proxy::new(&rig), Lookups::new(&rig));
    let start = |config: Config| {
        let running = lookups.app(config.set("num.standby.replicas", 1), reusing().in_memory()).start().unwrap();
        running.wait_ready(MINUTE).map(|()| running).unwrap()
    };
    let (active, standby) =
        (start(rig.config()), start(proxy.config(&rig).set("state.dir", rig.path("other").display())));
    let has_reached =
        |offset| standby.restore_progress().iter().any(|store| store.is_standby && store.offset == offset);
    eventually(|| has_reached(0));
    rig.send(&lookups.table, [("k", "first", 10)]);
    eventually(|| has_reached(1));

    // The next two rows come in one batch, and the standby is told that the first is committed, though it is not.
    active.pause();
    eventually(|| active.state() == vltava::State::Paused);
    rig.send(&lookups.table, [("k", "second", 20), ("k", "third", 30)]);
    rig.send(&lookups.input, [("k", "", 15)]);
    proxy.intercept(|request: OffsetFetchRequest, forward| {
        let is_for_a_task = request.require_stable;
        let mut response = forward(request)?;
        let offsets = response.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
        offsets.filter(|_| !is_for_a_task).for_each(|committed| committed.offset = 2);
        Some(response)
    });
    eventually(|| has_reached(2));

    active.close().unwrap();
    eventually(|| lookups.found(&rig) == ["first"]);
}

#[test]
fn a_regrouped_table_that_reuses_its_topic_is_exact_through_upheavals() {
    let rig = Rig::new();
    let (table, out) = (rig.topic::<i32, i32>("table", 3), rig.topic::<i32, Option<i64>>("out", 1));
    let describe = |builder: &Builder| {
        let rows = builder.table(&table, Store::new("rows").reuses_source());
        rows.group_by(|_, round| (round, ())).count("counts").to_stream().to(&out);
    };
    let check = |last| {
        rig.table(&out) == (1..=last).map(|round| (round, if round == last { KEYS.into() } else { 0 })).collect()
    };
    through_upheavals(&rig, describe, |round| rig.send(&table, each_key(round)), check);
}

#[test]
fn a_topic_that_expires_or_has_grown_cannot_be_reused_and_one_that_was_is_never_deleted() {
    let rig = Rig::new();
    let keeping = |topic: &Topic<Text, Text>| app(rig.config(), |builder| drop(builder.table(topic, reusing())));
    let expiring = rig.topic_with("expiring", 1, &[("retention.ms", "3600000")]);
    assert_fails(keeping(&expiring).start(), ErrorKind::Topology, &[expiring.name(), "cleanup.policy=compact"]);

    let [compacted, other] =
        ["compacted", "other"].map(|name| rig.topic_with(name, 1, &[("cleanup.policy", "compact")]));
    keeping(&compacted).run_until_drained().unwrap();
    rig.grow(&compacted, 2);
    assert_fails(keeping(&compacted).start(), ErrorKind::Incompatible, &["has gone from 1 to 2 partitions"]);
    keeping(&other).run_until_drained().unwrap();
    assert!(rig.has_topic("compacted") && !rig.cluster.manifest().unwrap().unwrap().to_string().contains("compacted"));
}

#[test]
fn keys_that_a_codec_would_write_otherwise_are_refused_where_their_rows_would_be_missed() {
    let rig = Rig::new();
    let changelog = rig.topic_with::<Text, i64>("counts-changelog", 2, &[("cleanup.policy", "compact")]);
    let (input, output) = (rig.topic::<Text, Text>("in", 2), rig.topic::<Text, Option<i64>>("out", 1));
    rig.send(&changelog, [("[1, 2]", 5, 0)]);
    rig.send(&input, [("[1, 2]", "", 0)]);
    let counting = app(rig.config(), |builder| {
        let pairs = Topic::<[i32; 2], Text>::with_codecs(input.name(), Json, Builtin);
        builder.table(&pairs, Store::with_codecs("counts", Json, Builtin));
    });
    let complaint = ["store `counts`", "has the key `[1, 2]`", "writes it as `[1,2]`"];
    assert_fails(counting.start(), ErrorKind::Incompatible, &complaint);

    drain(rig.config(), |builder| builder.stream(&input).group_by_key().count("counts").to_stream().to(&output));
    assert_eq!(rig.table(&output), [("[1, 2]".into(), 6)].into());
}
