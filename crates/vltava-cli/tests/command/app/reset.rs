//! `vltava app reset`, and the application that starts after it.

use vltava::ErrorKind;
use vltava::client::Resource;

use super::rig::*;
use crate::terminal::Terminal;

/// An application that has counted four words, and has its state on disk.
fn counted() -> Rig {
    let rig = Rig::new();
    rig.create(&["@-in", "@-out"], 1);
    rig.write("@-in", 1, "a b a a");
    assert_eq!(recount(&rig), "a=3 b=1");
    rig
}

fn recount(rig: &Rig) -> String {
    rig.drain("@", counting("counts")).unwrap();
    rig.take_counts("@-out")
}

#[test]
fn a_dry_run_changes_nothing_and_shows_what_a_real_one_does() {
    let rig = counted();
    let before = (rig.topics(), rig.committed("@"));
    let mut plan = json!({
        "application": "@", "executed": false, "emptied": [], "kept": {},
        "partitions": [{ "topic": "@-in", "partition": 0, "committed": 4, "new": 0 }],
        "deleted": ["@-counts-changelog", "@-counts-repartition", "@-vltava-manifest"],
    });
    assert_eq!(rig.run("app reset @ --json").json(), plan);
    let text = rig.run("app reset @ --dry-run").ok();
    assert!(text.contains("@-counts-repartition  delete\n") && text.contains("--execute resets"), "{text}");
    assert_eq!((rig.topics(), rig.committed("@")), before);

    plan["executed"] = true.into();
    assert_eq!(rig.run("app reset @ --execute --json").json(), plan);
    assert_eq!(Vec::from_iter(rig.topics().into_keys()), ["@-in", "@-out"]);
    assert_eq!(rig.run("app reset @ --execute --json").json()["deleted"], json!([]));
    assert_eq!(recount(&rig), "a=3 b=1");
}

#[test]
fn after_a_reset_to_a_time_or_an_offset_only_later_records_count() {
    let rig = counted();
    let changelog = rig.name("@-counts-changelog");
    let settings = || rig.admin.settings(Resource::Topic(&changelog)).wait().unwrap();
    let before = settings();
    for (target, offset, counts) in [
        ("--to-time 1970-01-01T00:00:01.5Z", 1, "a=2 b=1"),
        ("--to-offset 2", 2, "a=2"),
        ("--to-offset -1", 3, "a=1"),
        ("--to-offset 99", 4, ""),
        ("--to-offset -99", 0, "a=3 b=1"),
    ] {
        let done = rig.run(&format!("app reset @ {target} --execute --json")).json();
        assert_eq!(column(&done["partitions"], "new"), json!([offset]), "{target}");
        assert_eq!(done["emptied"], if offset > 0 { json!(["@-counts-changelog"]) } else { json!([]) });
        assert_eq!((recount(&rig).as_str(), settings()), (counts, before.clone()), "{target}");
    }
    rig.run("app reset @ --to-start --to-offset 1").fails(2, &["cannot be used with"]);
}

#[test]
fn the_start_of_a_trimmed_input_is_its_oldest_record() {
    let rig = counted();
    rig.admin.delete_records(&rig.admin.offsets(&rig.name("@-in"), Place::Offset(2)).wait().unwrap()).wait().unwrap();
    rig.run("app reset @ --to-start --execute").ok();
    assert_eq!(recount(&rig), "a=2");
}

#[test]
fn it_is_refused_while_the_application_runs() {
    let rig = counted();
    rig.run("app reset @-nobody --execute").fails(4, &["does not exist"]);
    let running = rig.app(rig.config("@"), counting("counts")).start().unwrap();
    running.wait_ready(MINUTE).unwrap();
    let before = rig.topics();
    rig.run("app reset @ --execute").fails(5, &["`@` is running, with 1 instance"]);
    running.close().unwrap();
    assert_eq!(rig.topics(), before);
    rig.write("@-in", 5, "a");
    assert_eq!(recount(&rig), "a=4");
}

#[test]
fn no_instance_starts_on_a_reset_that_was_killed_and_another_run_finishes_it() {
    let (rig, terminal) = (counted(), Terminal::open());
    let mut reset = terminal.start_frozen(rig.command("app reset @ --execute"));
    // The input is rewound and the counts are still there, so a start would double them.
    wait_until(|| rig.committed("@").values().any(|&offset| offset == 0));
    reset.kill().and_then(|()| reset.wait()).unwrap();
    assert!(rig.topics().contains_key("@-counts-changelog"));

    let refusal = rig.drain("@", counting("counts")).unwrap_err();
    assert!(refusal.kind() == ErrorKind::Incompatible && refusal.to_string().contains("app reset"), "{refusal}");
    assert!(rig.run("app lag @").stderr.contains("a reset has begun"));
    // As if it had got a step further.
    rig.run("topics delete @-counts-changelog").ok();
    rig.run("app reset @ --to-offset 1 --execute").ok();
    assert_eq!(Vec::from_iter(rig.topics().into_keys()), ["@-counts-changelog", "@-in", "@-out"]);
    assert_eq!(recount(&rig), "a=2 b=1");
}

#[test]
fn a_terminal_sees_its_progress_and_a_pipe_does_not() {
    let rig = counted();
    let drawn = Terminal::open().watch(rig.command("app reset @ --execute"));
    assert!(
        drawn.starts_with("deleting topics [---") && drawn.contains("0 of 2\r") && drawn.ends_with(" \r"),
        "{drawn:?}"
    );
    recount(&rig);
    assert_eq!(rig.run("app reset @ --execute").stderr, "");
}

#[test]
fn windows_reopen_and_a_foreign_key_joins_topics_go_too() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-right", "@-out", "@-windows"], 2);
    let define = |rig: &Rig, builder: &Builder| {
        let words = builder.stream(&rig.topic::<Text, Text>("@-in"));
        let windows = words.clone().group_by_key().windowed_by(Tumbling::of(2 * SECOND)).emit_on_close().count("w");
        let windows = windows.to_stream().map(|it, count| (format!("{}{}", it.key, it.window.start).into(), count));
        windows.to(&rig.topic::<Text, Option<i64>>("@-windows"));
        let right = builder.table(&rig.topic::<Text, Text>("@-right"), "right");
        let counts = words.group_by_key().count("counts");
        counts
            .join_by_foreign_key("joined", right, |key, _| Some(key.clone()), |count, _| *count)
            .to(&rig.topic("@-out"));
    };
    rig.write("@-right", 0, "a");
    rig.write("@-in", 0, "a a a a a");
    for _ in 0..2 {
        rig.app(rig.config("@").set("processing.guarantee", "exactly_once_v2"), define).run_until_drained().unwrap();
        wait_until(|| rig.read::<i64>("@-out").last().is_some_and(|it| it.value >= 5));
        wait_until(|| rig.read::<i64>("@-windows").len() >= 2);
        assert_eq!([rig.take_counts("@-out"), rig.take_counts("@-windows")], ["a=5", "a0=2 a2000=2"]);
        assert!(rig.topics().contains_key("@-joined-subscription-response-topic"));
        rig.run("app reset @ --execute").ok();
        assert_eq!(Vec::from_iter(rig.topics().into_keys()), ["@-in", "@-out", "@-right", "@-windows"]);
    }
}

#[test]
fn a_table_that_reuses_its_topic_goes_back_with_it() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-known", "@-out"], 1);
    let is_known = |rig: &Rig, builder: &Builder| {
        let known = builder.table(&rig.topic::<Text, Text>("@-known"), Store::new("known").reuses_source());
        let words = builder.stream(&rig.topic::<Text, Text>("@-in"));
        words.left_join("look", &known, |_, row| i64::from(row.is_some())).to(&rig.topic("@-out"));
    };
    rig.write("@-known", 1, "a");
    rig.write("@-in", 3, "a b");
    rig.write("@-known", 9, "b");
    rig.drain("@", is_known).unwrap();
    for target in ["--to-start", "--to-time 2000"] {
        rig.take_counts("@-out");
        rig.run(&format!("app reset @ {target} --execute")).ok();
        rig.drain("@", is_known).unwrap();
        assert_eq!(rig.take_counts("@-out"), "a=1 b=0", "{target}");
    }
}

#[test]
fn an_unlogged_store_keeps_its_rows_until_the_state_directory_is_deleted() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-out"], 1);
    rig.write("@-in", 0, "a a");
    let recount = || {
        let unlogged = |rig: &Rig, builder: &Builder| {
            let words = builder.stream(&rig.topic::<Text, Text>("@-in"));
            words.group_by_key().count(Store::new("counts").unlogged()).to(&rig.topic("@-out"));
        };
        rig.drain("@", unlogged).unwrap();
        assert!(rig.run("app reset @ --execute").ok().contains("if it has unlogged stores, delete"));
        rig.take_counts("@-out")
    };
    assert_eq!([recount(), recount()], ["a=2", "a=4"]);
    std::fs::remove_dir_all(rig.dir.path().join("state")).unwrap();
    assert_eq!(recount(), "a=2");
}
