//! Threads and instances share the tasks, and hand them over without loss.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use vltava_wire::messages::{HeartbeatRequest, JoinGroupRequest, ProduceRequest, SyncGroupRequest};

use crate::support::*;

/// An instance with a state directory of its own, and the number of lines that it has seen.
fn instance(rig: &Rig, words: &WordCount, name: &str, config: Config) -> (Running, Counter) {
    let lines = Counter::default();
    let seen = lines.clone();
    let app = words.app_calling(config.set("state.dir", rig.path(name).display()), move || _ = seen.add(1));
    (app.start().unwrap(), lines)
}

#[test]
fn every_thread_gets_work() {
    let (rig, text, threads) = (Rig::new(), prose(1, 500), Arc::new(Mutex::new(HashSet::new())));
    let (words, seen) = (WordCount::new(&rig, 6), threads.clone());
    words.send(&rig, &text);
    let note_thread = move || _ = seen.lock().unwrap().insert(thread::current().id());
    words.app_calling(rig.config().set("num.stream.threads", 3), note_thread).run_until_drained().unwrap();
    assert_eq!(rig.table(&words.counts), tally(&text));
    assert_eq!(threads.lock().unwrap().len(), 3);
}

#[test]
fn instances_that_come_and_go_while_input_flows_count_exactly() {
    let rig = Rig::new();
    let (words, mut text) = (WordCount::new(&rig, 4), String::new());
    let mut feed_until_busy = |instances: &[&Counter]| {
        let before = Vec::from_iter(instances.iter().map(|lines| lines.get()));
        eventually(|| {
            let more = prose(text.len() as u64, 20);
            words.send(&rig, &more);
            text += &more;
            instances.iter().zip(&before).all(|(lines, before)| lines.get() > before + 50)
        });
    };
    let (first, first_lines) = instance(&rig, &words, "first", rig.config());
    feed_until_busy(&[&first_lines]);
    let (second, second_lines) = instance(&rig, &words, "second", rig.config().set("num.stream.threads", 2));
    feed_until_busy(&[&second_lines]);
    feed_until_busy(&[&first_lines, &second_lines]);
    first.close().unwrap();
    feed_until_busy(&[&second_lines]);
    // Its checkpoints are behind by now.
    let (again, again_lines) = instance(&rig, &words, "first", rig.config());
    feed_until_busy(&[&again_lines]);
    second.close().unwrap();
    rig.await_committed(&words.lines);
    rig.await_committed(&rig.named::<(), ()>("counts-repartition"));
    again.close().unwrap();

    assert_eq!(rig.table(&words.counts), tally(&text));
    assert_eq!(first_lines.get() + second_lines.get() + again_lines.get(), text.lines().count());
}

#[test]
fn an_instance_that_is_closed_during_a_rebalance_still_commits() {
    let rig = Rig::new();
    let (proxy, words) = (Proxy::new(&rig), WordCount::new(&rig, 1));
    let repartition = rig.named::<(), ()>("counts-repartition");
    words.send(&rig, "before");
    let (leaving, _) = instance(&rig, &words, "leaving", proxy.config(&rig));
    rig.await_committed(&words.lines);
    let rebalance = proxy.hold::<SyncGroupRequest>();
    let (_staying, _) = instance(&rig, &words, "staying", rig.config());
    rebalance.await_arrival();
    words.send(&rig, "during");
    eventually(|| rig.ends(&repartition) == [2]);
    thread::scope(|scope| {
        let closing = scope.spawn(|| leaving.close().unwrap());
        // The rebalance is slow, and a close that did not wait for it would be over by then.
        let slow_until = Instant::now() + Duration::from_millis(500);
        eventually(|| closing.is_finished() || Instant::now() > slow_until);
        rebalance.open();
    });
    rig.await_committed(&words.lines);
    rig.await_committed(&repartition);
    assert_eq!(rig.table(&words.counts), tally("before during"));
}

#[test]
fn heartbeats_go_on_while_an_operator_blocks() {
    let rig = Rig::new();
    let (proxy, words, operator) = (Proxy::new(&rig), WordCount::new(&rig, 1), Gate::default());
    let (heartbeats, blocked) = (Counter::default(), operator.clone());
    words.send(&rig, "a");
    let config = proxy.config(&rig).set("session.timeout.ms", 2000);
    let _running = words.app_calling(config, move || blocked.pass()).start().unwrap();
    operator.await_arrival();
    let accepted = heartbeats.clone();
    proxy.intercept(move |request: HeartbeatRequest, forward| {
        forward(request).inspect(|response| _ = accepted.add((response.error_code == ErrorCode::NONE).into()))
    });
    proxy.intercept(|_: JoinGroupRequest, _| None);
    // They take longer than the session.
    eventually(|| heartbeats.get() > 22);
    operator.open();
    eventually(|| rig.table(&words.counts) == tally("a"));
}

#[test]
fn an_instance_that_was_replaced_does_not_write_its_old_state_over_its_successors() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    keys.send(&rig, "a");
    let zombie = keys.app(proxy.config(&rig).set("session.timeout.ms", 1500)).start().unwrap();
    rig.await_committed(&keys.input);
    let (heartbeats, writes) = (proxy.hold::<HeartbeatRequest>(), proxy.hold::<ProduceRequest>());
    keys.send(&rig, "a");
    writes.await_arrival();

    keys.send(&rig, "a a");
    keys.app(rig.config().set("state.dir", rig.path("successor").display())).run_until_drained().unwrap();
    writes.open();
    heartbeats.open();
    keys.send(&rig, "a");
    rig.await_committed(&keys.input);
    zombie.close().unwrap();
    let logged = Vec::from_iter(rig.records(&keys.changelog).into_iter().filter_map(|record| record.value));
    assert!(logged.is_sorted() && logged.last() == Some(&5), "{logged:?}");
}
