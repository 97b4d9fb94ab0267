//! Windows that close when their input is idle.

use std::time::Instant;

use vltava::State;

use crate::support::*;

#[test]
fn a_backlog_that_builds_up_during_a_pause_is_not_taken_for_silence() {
    const TIMEOUT: Duration = Duration::from_secs(8);
    let rig = Rig::new();
    let (input, output) = (rig.topic::<Text, Text>("in", 2), rig.topic::<Windowed<Text>, i64>("out", 1));
    let config = rig.config().set("processing.guarantee", "exactly_once_v2").set("topic.retention.ms", -1);
    let counting = app(config, |builder| {
        let windows = Tumbling::of(10 * MILLISECOND).close_when_idle(TIMEOUT);
        builder.stream(&input).group_by_key().windowed_by(windows).emit_on_close().count("counts").to(&output);
    });
    let running = counting.start().unwrap();
    rig.send(&input, [("k", "", 0)]);
    eventually(|| rig.ends(&rig.named::<(), ()>("counts-changelog")).iter().any(|&end| end > 0));
    running.pause();
    eventually(|| running.state() == State::Paused);
    rig.send(&input, [("k", "", 1)]);
    let since = Instant::now();
    eventually(|| since.elapsed() > TIMEOUT + 100 * MILLISECOND);
    running.resume();

    eventually(|| !rig.records(&output).is_empty());
    assert_eq!(Vec::from_iter(rig.records(&output).iter().map(|record| record.value)), [2]);
    assert_eq!(running.dropped(DropReason::Late), 0);
}
