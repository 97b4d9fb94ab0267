//! Starting and stopping.

use vltava_wire::messages::DescribeGroupsRequest;

use crate::support::*;

fn members(rig: &Rig) -> usize {
    let request = DescribeGroupsRequest { group_ids: vec![rig.id.clone()], ..Default::default() };
    block_on(rig.client.send(&rig.bootstrap.as_str().into(), request)).unwrap().groups[0].members.len()
}

/// Counts keys, forwarding every update at once, so that a test can see work that is not committed.
fn uncommitted_count(config: Config) -> App {
    let keys = KeyCount { store: Store::new("counts").uncached(), ..KeyCount::of(&config) };
    keys.app(config.set("commit.interval.ms", NEVER))
}

/// Checks that `stop` commits what `start` has processed, and leaves the group.
fn assert_stops_cleanly<T>(start: impl FnOnce(&Rig) -> T, stop: impl FnOnce(T)) {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.send(&rig, "a b");
    let running = start(&rig);
    eventually(|| rig.table(&keys.output) == tally("a b"));
    assert_eq!((rig.committed(&keys.input), members(&rig)), (vec![0], 1));
    stop(running);
    assert_eq!((rig.committed(&keys.input), members(&rig)), (vec![2], 0));
    assert_eq!(rig.table(&keys.changelog), tally("a b"));
}

#[test]
fn closing_commits_and_leaves_the_group() {
    assert_stops_cleanly(|rig| uncommitted_count(rig.config()).start().unwrap(), |running| running.close().unwrap());
}

#[test]
fn dropping_the_handle_closes() {
    assert_stops_cleanly(|rig| uncommitted_count(rig.config()).start().unwrap(), drop);
}

#[test]
fn run_closes_at_sigterm_and_at_ctrl_c() {
    in_child(|config| uncommitted_count(config).run());
    for signal in ["TERM", "INT"] {
        let stop = |child: Child| {
            child.signal(signal);
            assert_eq!(child.wait(), Ok(()));
        };
        assert_stops_cleanly(|rig| Child::spawn(rig, &[]), stop);
    }
}

#[test]
fn an_application_can_be_closed_as_soon_as_it_has_started() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 2);
    keys.send(&rig, "a b a");
    (0..5).for_each(|_| keys.app(rig.config()).start().unwrap().close().unwrap());
    keys.count(&rig, "b");
    assert_eq!(rig.table(&keys.output), tally("a b a b"));
}

#[test]
fn a_run_until_drained_ends_on_empty_input_and_repeats_nothing() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 2);
    for input in ["", "a", ""] {
        keys.count(&rig, input);
    }
    assert_eq!(rig.read(&keys.output), ["a=Some(1)@0"]);
}

#[test]
fn a_run_until_drained_ends_although_more_input_keeps_coming() {
    let rig = Rig::new();
    let (input, cluster) = (rig.topic::<Text, i32>("in", 1), rig.cluster.clone());
    rig.send(&input, [("a", 0, 0)]);
    let again = input.clone();
    drain(rig.config(), |builder| {
        builder.stream(&input).for_each(move |key, round| cluster.send(&again, [(key, round + 1)]).unwrap());
    });
    let (committed, end) = (rig.committed(&input)[0], rig.ends(&input)[0]);
    assert!(committed > 0 && end == committed + 1, "{committed} of {end}");
}

#[test]
fn everything_works_inside_a_tokio_task() {
    let (rig, text) = (Rig::new(), prose(1, 500));
    let (words, expected) = (WordCount::new(&rig, 2), tally(&text));
    let task = async move {
        // Many small batches mean many waits, which use up the share of work that Tokio allows a task.
        let cluster = Cluster::connect(&rig.config().set("batch.size", 0)).unwrap();
        cluster.send(&words.lines, text.lines().map(|line| (line.into(), line.into()))).unwrap();
        words.app(rig.config()).start().unwrap().close().unwrap();
        words.app(rig.config()).run_until_drained().unwrap();
        rig.table(&words.counts)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(runtime.spawn(task)).unwrap(), expected);
}
