//! An application that runs exactly once, through a restart without its state and two rebalances.

use super::*;

pub(crate) const KEYS: i32 = 30;

pub(crate) fn exactly_once(rig: &Rig) -> Config {
    rig.config().set("processing.guarantee", "exactly_once_v2").set("topic.retention.ms", -1)
}

pub(crate) fn second_instance(rig: &Rig) -> Config {
    exactly_once(rig).set("state.dir", rig.path("other").display())
}

pub(crate) fn each_key(value: i32) -> impl Iterator<Item = (i32, i32, i64)> {
    (0..KEYS).map(move |key| (key, value, 0))
}

/// Runs four rounds: alone, after losing the state, while a second instance joins, and after the first has left.
pub(crate) fn through_upheavals(
    rig: &Rig,
    describe: impl Fn(&Builder),
    send: impl Fn(i32),
    check: impl Fn(i32) -> bool,
) {
    through_upheavals_with(rig, |config| config, describe, send, check);
}

/// The same, with further settings.
pub(crate) fn through_upheavals_with(
    rig: &Rig,
    set: impl Fn(Config) -> Config,
    describe: impl Fn(&Builder),
    send: impl Fn(i32),
    check: impl Fn(i32) -> bool,
) {
    send(1);
    let alone = app(set(exactly_once(rig)), &describe).start().unwrap();
    eventually(|| check(1));
    alone.close().unwrap();
    rig.wipe_state();
    send(2);
    let first = app(set(exactly_once(rig)), &describe).start().unwrap();
    eventually(|| check(2));
    let second = app(set(second_instance(rig)), &describe).start().unwrap();
    send(3);
    second.wait_ready(40 * SECOND).unwrap();
    send(4);
    first.close().unwrap();
    eventually(|| check(4));
    second.close().unwrap();
    eventually(|| check(4));
}
