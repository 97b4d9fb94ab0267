//! Two versions of a topology in one group, exactly once.

use crate::support::*;

fn instance(rig: &Rig, name: &str) -> Config {
    let config = rig.config().set("processing.guarantee", "exactly_once_v2");
    config.set("state.dir", rig.path(name).display()).set("num.standby.replicas", 1)
}

fn ready(app: App) -> Running {
    let running = app.start().unwrap();
    running.wait_ready(MINUTE).unwrap();
    running
}

/// Counts each key's records, and notes how many it has seen.
fn first(rig: &Rig, name: &str, seen: &Counter) -> App {
    let (keys, seen) = (KeyCount::of(&rig.config()), seen.clone());
    app(instance(rig, name), |builder| {
        let input = builder.stream(&keys.input).peek(move |_, _| _ = seen.add(1));
        input.group_by_key().count("counts").to_stream().to(&keys.output);
    })
}

/// Has a subtopology in front of that one, a repartition before the store, and the counts in hundredths.
fn second(rig: &Rig, name: &str) -> App {
    let (keys, extra) = (KeyCount::of(&rig.config()), rig.named::<Text, Text>("extra"));
    app(instance(rig, name), |builder| {
        builder.stream(&extra).group_by_key().count("extras");
        let store = keys.store.clone().migrate(|count| count * 100);
        let groups = builder.stream(&keys.input).repartition("spread").group_by_key();
        let sums = groups.aggregate(store, || 0, |sum, _| *sum += 100);
        sums.to_stream().map_values(|sum| sum.map(|sum| sum / 100)).to(&keys.output);
    })
}

/// Sends a round of input, and waits until the counts are those of all rounds so far.
#[track_caller]
fn count_more(rig: &Rig, text: &mut String) {
    let (keys, more) = (KeyCount::of(&rig.config()), prose(text.len() as u64, 20));
    keys.send(rig, &more);
    *text += &more;
    eventually(|| rig.table(&keys.output) == tally(text));
}

fn members(rig: &Rig) -> Vec<usize> {
    let group = block_on(rig.client.describe_group(&rig.id)).unwrap().filter(|group| group.state == "Stable");
    let mut loads = Vec::from_iter(group.into_iter().flat_map(|group| group.members).map(|it| it.partitions.len()));
    loads.sort();
    loads
}

#[test]
fn instances_are_replaced_one_by_one_and_every_record_counts_once() {
    let rig = Rig::new();
    let (_, extra) = (KeyCount::new(&rig, 4), rig.topic::<Text, Text>("extra", 1));
    let (mut text, seen) = (String::new(), Counter::default());
    let (a, b) = (ready(first(&rig, "a", &seen)), ready(first(&rig, "b", &seen)));
    eventually(|| members(&rig) == [2, 2]);
    count_more(&rig, &mut text);

    // What only the new version has runs at once, though an old one leads the group.
    let c = ready(second(&rig, "c"));
    rig.send(&extra, [("x", "", 0)]);
    eventually(|| rig.table(&rig.named("extras-changelog")) == tally("x"));
    count_more(&rig, &mut text);

    a.close().unwrap();
    let before = seen.get();
    count_more(&rig, &mut text);
    assert!((1..100).contains(&(seen.get() - before)), "both versions should have had a part");

    let a = ready(second(&rig, "a"));
    count_more(&rig, &mut text);
    b.close().unwrap();
    count_more(&rig, &mut text);
    a.close().and(c.close()).unwrap();
}

#[test]
fn a_task_that_the_new_version_has_run_waits_for_it_and_does_not_go_back() {
    let rig = Rig::new();
    let (keys, _) = (KeyCount::new(&rig, 2), rig.topic::<Text, Text>("extra", 1));
    let (mut text, seen) = (String::new(), Counter::default());
    let (a, b) = (ready(first(&rig, "a", &seen)), ready(first(&rig, "b", &seen)));
    eventually(|| members(&rig) == [1, 1]);
    let c = ready(second(&rig, "c"));
    eventually(|| members(&rig) == [1, 1, 1]);
    b.close().unwrap();
    count_more(&rig, &mut text);

    c.close().unwrap();
    eventually(|| members(&rig) == [1]);
    assert_fails(first(&rig, "b", &seen).start(), ErrorKind::Incompatible, &["i64, then i64"]);
    let more = prose(1, 20);
    keys.send(&rig, &more);
    text += &more;
    let is_done = |(committed, end): &(i64, i64)| committed == end;
    eventually(|| rig.committed(&keys.input).into_iter().zip(rig.ends(&keys.input)).filter(is_done).count() == 1);

    let c = ready(second(&rig, "c"));
    count_more(&rig, &mut text);
    a.close().and(c.close()).unwrap();
}

#[test]
fn an_instance_that_never_met_the_new_version_still_takes_none_of_its_tasks() {
    let rig = Rig::new();
    let (keys, seen) = (KeyCount::new(&rig, 1), Counter::default());
    let (gate, settings) = (Gate::default(), rig.topic::<Text, Text>("settings", 1));
    rig.send(&settings, [("slow", "", 0)]);
    let held = gate.clone();
    // It has recorded its manifest, and does not join until its global store is loaded.
    let old = app(instance(&rig, "old"), |builder| {
        builder.global_store(&settings, Store::<Text, Text>::new("settings"), move |_, _| {
            held.pass();
            Ok(())
        });
        let seen = seen.clone();
        builder.stream(&keys.input).peek(move |_, _| _ = seen.add(1)).group_by_key().count("counts");
    });
    let old = old.start().unwrap();
    gate.await_arrival();
    let new = || {
        app(instance(&rig, "new"), |builder| {
            keys.describe(builder);
            builder.stream(&settings).group_by_key().count("changes");
        })
    };
    new().run_until_drained().unwrap();

    keys.send(&rig, "a");
    gate.open();
    old.wait_ready(MINUTE).unwrap();
    eventually(|| members(&rig) == [0]);
    new().run_until_drained().unwrap();
    assert_eq!((seen.get(), rig.table(&keys.output)), (0, tally("a")));
}

#[test]
fn a_dropped_changelog_stays_until_the_last_old_instance_has_gone() {
    let rig = Rig::new();
    let (keys, mut text) = (KeyCount::new(&rig, 1), String::new());
    let old = ready(first(&rig, "old", &Counter::default()));
    let new = ready(app(instance(&rig, "new"), |builder| {
        builder.stream(&keys.input).for_each(|_, _| {});
        builder.drop_store("counts");
    }));
    count_more(&rig, &mut text);
    assert!(rig.has_topic("counts-changelog"));
    let again = first(&rig, "other", &Counter::default()).start();
    assert_fails(again, ErrorKind::Incompatible, &["has been dropped"]);

    old.close().unwrap();
    eventually(|| !rig.has_topic("counts-changelog"));
    new.close().unwrap();
}

#[test]
fn versions_without_state_share_a_group_though_they_read_other_topics() {
    let rig = Rig::new();
    let [left, right, output] = ["left", "right", "out"].map(|name| rig.topic::<Text, Text>(name, 2));
    let old = ready(app(instance(&rig, "old"), |builder| builder.stream(&left).to(&output)));
    let new = ready(app(instance(&rig, "new"), |builder| {
        builder.stream(&right).to(&output);
        builder.stream(&left).to(&output);
    }));
    eventually(|| members(&rig) == [1, 3]);
    [&left, &right].iter().for_each(|topic| rig.send(topic, ["a", "b", "c", "d"].map(|key| (key, "", 0))));
    eventually(|| rig.records(&output).len() == 8);
    old.close().and(new.close()).unwrap();
}
