//! Stores that are laid out by time: on disk, through restarts, and in their changelogs.

use vltava::DropReason;

use crate::support::*;

type Words = Stream<Text, Text>;

/// Changelogs expire by their records' timestamps, and these are from 1970.
fn config(rig: &Rig) -> Config {
    rig.config().set("topic.retention.ms", -1)
}

/// Runs once for each step, whose records are `left` or `right`, a value and a time, all of one key. The results must
/// be the same whether or not the state directory outlasts each run.
#[track_caller]
fn assert_across_restarts(
    describe: impl Fn(&Builder, Words, &Topic<Text, Text>) -> Words,
    steps: &[&[(&str, &str, i64)]],
    expected: &[&str],
) {
    for wipe in [false, true] {
        let rig = Rig::new();
        let (left, right, output) = (rig.topic("left", 2), rig.topic("right", 2), rig.topic("out", 1));
        for step in steps {
            for &(side, value, time) in *step {
                rig.send(&rig.named::<Text, Text>(side), [("key", value, time)]);
            }
            drain(config(&rig), |builder| describe(builder, builder.stream(&left), &right).to(&output));
            assert!(rig.path("state").join(&rig.id).join("stores").exists());
            if wipe {
                rig.wipe_state();
            }
        }
        let results = Vec::from_iter(rig.records(&output).into_iter().map(|record| record.value));
        assert_eq!(results, expected, "wiped: {wipe}");
    }
}

/// Each update as `start-end count`.
fn shown(counts: Table<Windowed<Text>, i64>) -> Words {
    counts.to_stream().map(|Windowed { key, window }, count| {
        let count = count.map_or("gone".into(), |count| count.to_string());
        (key, format!("{}-{} {count}", window.start, window.end).into())
    })
}

fn pair(left: Option<&Text>, right: Option<&Text>) -> Text {
    let [left, right] = [left, right].map(|side| side.map_or("_", Text::as_str));
    format!("{left}+{right}").into()
}

#[test]
fn an_open_window_goes_on_and_a_closed_one_stays_closed() {
    assert_across_restarts(
        |_, left, _| shown(left.group_by_key().windowed_by(Tumbling::of(SECOND)).count("counts")),
        &[&[("left", "", 100)], &[("left", "", 200), ("left", "", 1100)], &[("left", "late", 300), ("left", "", 1200)]],
        &["0-1000 1", "0-1000 2", "1000-2000 1", "1000-2000 2"],
    );
}

#[test]
fn a_final_result_comes_once_whether_it_is_emitted_on_close_or_suppressed() {
    let windows = |left: Words| left.group_by_key().windowed_by(Tumbling::of(MINUTE));
    let steps: &[&[_]] = &[
        &[("left", "", 1), ("left", "", 2)],
        &[("left", "", 3), ("left", "", 60_000)],
        &[("left", "late", 4), ("left", "", 600_000)],
    ];
    let finals = ["0-60000 3", "60000-120000 1"];
    assert_across_restarts(|_, left, _| shown(windows(left).emit_on_close().count("counts")), steps, &finals);
    let suppressed = |left| windows(left).count("counts").suppress("finals", Suppress::until_window_closes());
    assert_across_restarts(|_, left, _| shown(suppressed(left)), steps, &finals);
}

#[test]
fn sessions_from_earlier_runs_merge() {
    let sessions = || Sessions::with_gap(SECOND).grace(5 * SECOND);
    assert_across_restarts(
        |_, left, _| shown(left.group_by_key().windowed_by(sessions()).count(Store::new("counts").uncached())),
        &[&[("left", "", 1000), ("left", "", 3000)], &[("left", "", 2000)], &[("left", "", 3500)]],
        &[
            "1000-1000 1",
            "3000-3000 1",
            "1000-1000 gone",
            "3000-3000 gone",
            "1000-3000 3",
            "1000-3000 gone",
            "1000-3500 4",
        ],
    );
}

#[test]
fn a_stream_join_remembers_duplicates_and_which_records_are_unmatched() {
    assert_across_restarts(
        |builder, left, right| left.outer_join("pairs", builder.stream(right).within(JoinWindow::of(SECOND)), pair),
        &[
            &[("left", "a", 100)],
            &[("left", "b", 100)],
            &[("right", "x", 200), ("left", "alone", 5000)],
            &[("right", "y", 9000)],
        ],
        &["a+x", "b+x", "alone+_"],
    );
}

#[test]
fn a_record_in_a_grace_buffer_is_joined_with_the_version_of_its_time() {
    assert_across_restarts(
        |builder, left, right| {
            let versions = builder.table(right, Store::new("versions").versioned(HOUR));
            left.left_join("pairs", versions.with_grace(SECOND), |own, row| pair(Some(own), row))
        },
        &[
            &[("right", "first", 100), ("left", "a", 150), ("left", "b", 250), ("right", "third", 300)],
            &[("right", "second", 200), ("left", "c", 1200)],
            &[("left", "d", 5000)],
        ],
        &["a+first", "b+second", "c+third"],
    );
}

#[test]
fn a_changed_retention_rebuilds_the_store_with_nothing_lost() {
    let rig = Rig::new();
    let (proxy, restored) = (Proxy::new(&rig), Counter::default());
    let (input, output) = (rig.topic::<Text, Text>("in", 1), rig.topic("out", 1));
    let run = |retention| {
        let before = restored.get();
        rig.send(&input, [("key", "", 86_400_000)]);
        drain(config(&rig).set("bootstrap.servers", &proxy.address), |builder| {
            let windows = builder.stream(&input).group_by_key().windowed_by(Tumbling::of(MINUTE));
            windows.count(Store::new("counts").retention(retention)).to(&output);
        });
        (rig.records(&output).pop().unwrap().value, restored.get() > before)
    };
    assert_eq!(run(HOUR), (1, false));
    let counted = restored.clone();
    proxy.alter_fetched(&rig, &rig.named::<(), ()>("counts-changelog"), move |part| {
        _ = counted.add(part.records.size())
    });
    assert_eq!([run(HOUR), run(3 * HOUR), run(3 * HOUR)], [(2, false), (3, true), (4, false)]);
}

#[test]
fn late_and_keyless_records_are_counted_over_all_threads() {
    let rig = Rig::new();
    let (input, rows) = (rig.topic::<Text, Text>("in", 2), rig.topic::<Text, Text>("rows", 1));
    let keys = ["a", "b", "c", "d", "e"];
    rig.send(&input, [5000, 0].into_iter().flat_map(|time| keys.map(|key| (key, "", time))));
    rig.send(&rig.named::<Option<Text>, Text>("rows"), [(None, "", 0), (None, "", 0)]);
    let counting = app(config(&rig).set("num.stream.threads", 2), |builder| {
        builder
            .stream(&input)
            .group_by_key()
            .windowed_by(Tumbling::of(SECOND))
            .count("counts")
            .to_stream()
            .for_each(|_, _| {});
        builder.table(&rows, "rows").to_stream().for_each(|_, _| {});
    });
    let running = counting.start().unwrap();
    rig.await_committed(&input);
    rig.await_committed(&rows);
    let reasons = [DropReason::Late, DropReason::NullKey, DropReason::NullValue];
    assert_eq!(reasons.map(|reason| running.dropped(reason)), [5, 2, 0]);
}

#[test]
fn each_kind_of_changelog_has_javas_settings() {
    let rig = Rig::new();
    let [left, right, rows] = ["left", "right", "rows"].map(|name| rig.topic::<Text, Text>(name, 2));
    drain(rig.config(), |builder| {
        let (left, right) = (builder.stream(&left), builder.stream(&right));
        let grouped = left.clone().group_by_key();
        let windows = grouped.clone().windowed_by(Tumbling::of(MINUTE).grace(SECOND)).count("windows");
        let _ = windows.suppress("finals", Suppress::until_window_closes());
        let _ = grouped.clone().windowed_by(Sessions::with_gap(HOUR).grace(SECOND)).count("sessions");
        let _ = grouped.count(Store::new("plain").changelog_setting("min.compaction.lag.ms", 7));
        let versions = builder.table(&rows, Store::new("versions").versioned(HOUR));
        let _ = left.clone().join("waiting", versions.with_grace(SECOND), |_, _| ());
        let _ = left.left_join("pairs", right.within(JoinWindow::of(MINUTE).grace(SECOND)), |_, _| ());
    });
    let a_day_over = |time: Duration| (time + DAY).as_millis().to_string();
    for (store, policy, key, value) in [
        ("plain", "compact", "min.compaction.lag.ms", "7".into()),
        ("windows", "compact,delete", "retention.ms", a_day_over(MINUTE + SECOND)),
        ("sessions", "compact,delete", "retention.ms", a_day_over(HOUR + SECOND)),
        ("versions", "compact", "min.compaction.lag.ms", a_day_over(HOUR)),
        ("pairs-this-join-store", "delete", "retention.ms", a_day_over(2 * MINUTE + SECOND)),
        ("pairs-outer-other-join-store", "delete", "retention.ms", a_day_over(2 * MINUTE + SECOND)),
        ("pairs-left-shared-join-store", "compact", "message.timestamp.type", "CreateTime".into()),
        ("finals-store", "compact", "message.timestamp.type", "CreateTime".into()),
        ("waiting-Buffer", "compact", "message.timestamp.type", "CreateTime".into()),
    ] {
        let changelog = rig.named::<(), ()>(&format!("{store}-changelog"));
        let settings = block_on(rig.client.topic_settings(changelog.name())).unwrap();
        let found = (&*settings["cleanup.policy"], &settings[key], rig.ends(&changelog).len());
        assert_eq!(found, (policy, &value, 2), "{store}");
    }
}
