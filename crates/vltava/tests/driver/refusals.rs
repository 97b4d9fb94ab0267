//! Topologies that cannot work. `build` names the operator and the remedy.

use vltava::prelude::*;
use vltava::{ErrorKind, Repartition, Windows};

use crate::support::{Idle, ms, pair, topic};

#[track_caller]
fn refused<T>(culprit: &str, remedy: &str, define: impl FnOnce(&Builder) -> T) {
    let builder = Builder::new();
    define(&builder);
    let error = builder.build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Topology);
    assert!(error.to_string().lines().any(|line| line.contains(culprit) && line.contains(remedy)), "{error}");
}

fn input(builder: &Builder) -> Stream<String, String> {
    builder.stream(&topic("in"))
}

fn store(name: &str) -> Store<String, String> {
    Store::new(name)
}

#[test]
fn names_that_are_used_twice() {
    refused("`twin`", "rename", |b| input(b).named("twin").filter(|_, _| true).named("twin"));
    refused("`rows`", "rename", |b| (b.table(&topic("a"), "rows"), b.table(&topic("b"), "rows")));
    refused("`A_b`", "rename", |b| (b.table(&topic("a"), "a.b"), b.table(&topic("b"), "A_b")));
    refused("`hop-repartition`", "rename", |b| input(b).repartition("hop").repartition("hop"));
    let rows = store("rows");
    refused("`rows`", "its own", |b| (b.table(&topic("a"), &rows), b.table(&topic("b"), &rows)));
    refused("`rows`", "`GlobalTable`", |b| (b.global_table(&topic("a"), &rows), input(b).process(&rows, |_| Idle)));
}

#[test]
fn topics_that_are_read_twice() {
    refused("`in`", "clone", |b| (input(b), b.table(&topic("in"), "rows")));
    refused("`in`", "clone", |b| (input(b), b.global_table(&topic("in"), "rows")));
    refused("in-.*", "clone", |b| [(); 2].map(|()| b.stream(Source::matching(&topic("in-.*")))));
}

#[test]
fn illegal_names() {
    refused("`exit`", "cannot name a topic", |b| input(b).to(Sink::new(&topic("no spaces")).named("exit")));
    refused("../up", "cannot name a store", |b| b.table(&topic("in"), "../up"));
    refused("\"(\"", "no regular expression", |b| b.stream(Source::matching(&topic("("))));
}

#[test]
fn windows_that_cannot_work() {
    fn count<W: Windows>(windows: W, store: Store<String, i64>) -> impl FnOnce(&Builder) {
        |builder| drop(input(builder).group_by_key().windowed_by(windows).count(store))
    }
    let counts = || Store::new("counts");
    refused("`counts`", "a millisecond at least", count(Tumbling::of(ms(0)), counts()));
    refused("`counts`", "a millisecond at least", count(Hopping::of(SECOND, ms(0)), counts()));
    refused("`counts`", "shorten the hop", count(Hopping::of(SECOND, MINUTE), counts()));
    refused("`counts`", "lengthen the hop", count(Hopping::of(DAY, MILLISECOND), counts()));
    refused("`counts`", "15 ms at least", count(Tumbling::of(ms(10)).grace(ms(5)), counts().retention(ms(14))));
    refused("`counts`", "20 ms at least", count(Sliding::of(ms(10)), counts().retention(ms(19))));
    refused("`counts`", "use a plain", count(Sessions::with_gap(SECOND), counts().lru(1)));
}

#[test]
fn stores_that_cannot_work() {
    refused("`rows`", "10 ms at least", |b| input(b).process(store("rows").windows(ms(10), ms(9)), |_| Idle));
    refused("`rows`", "without `lru`", |b| input(b).process(store("rows").lru(1).sessions(DAY), |_| Idle));
    refused("`rows`", "without `lru`", |b| b.table(&topic("in"), store("rows").lru(1).versioned(DAY)));
    refused("`rows`", "use a plain", |b| b.global_table(&topic("in"), store("rows").versioned(DAY)));
    refused("`rows`", "without `retention`", |b| b.table(&topic("in"), store("rows").retention(DAY)));
}

#[test]
fn waits_that_cannot_work() {
    let join = |store: Store<String, String>| {
        |b: &Builder| input(b).join("late", b.table(&topic("t"), store).with_grace(HOUR), |a, b| pair(Some(a), Some(b)))
    };
    refused("`late`", "`Store::versioned`", join(store("rows")));
    refused("`late`", "lengthen the history", join(store("rows").versioned(MINUTE).into()));
    let (closing, limited) = (Suppress::until_window_closes(), Suppress::until_time_limit(SECOND));
    refused("`held`", "until_time_limit", |b| b.table(&topic("in"), "rows").suppress("held", closing));
    refused("`held`", "plain store", |b| b.table(&topic("in"), store("rows").versioned(DAY)).suppress("held", limited));
}

#[test]
fn other_mistakes() {
    refused("empty", "builder.stream", |_| ());
    refused("`wide`", "from 1 to", |b| input(b).repartition(Repartition::named("wide").partitions(0)));
    refused("two builders", "use one builder", |b| input(b).merge(input(&Builder::new())));
}
