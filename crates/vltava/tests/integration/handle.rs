//! What a program can see of its application, and tell it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread;

use vltava::{Remedy, State};
use vltava_wire::messages::{FetchRequest, JoinGroupRequest, ProduceRequest};

use crate::support::*;

#[test]
fn the_listener_hears_of_each_state_in_order() {
    let rig = Rig::new();
    let (keys, heard) = (KeyCount::new(&rig, 2), Arc::new(Mutex::new(vec![State::Starting])));
    let states = heard.clone();
    let listener = move |old, new| {
        assert_eq!(states.lock().unwrap().last(), Some(&old));
        states.lock().unwrap().push(new);
    };
    let running = keys.app(rig.config()).on_state_change(listener).start().unwrap();
    running.wait_ready(MINUTE).unwrap();
    running.close().unwrap();
    use State::*;
    assert_eq!(*heard.lock().unwrap(), [Starting, Restoring, Running, Closing, Closed]);
}

#[test]
fn an_application_is_not_ready_while_it_restores_however_long_that_takes() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    keys.count(&rig, "a b c");
    rig.wipe_state();
    let (fetches, joins) = (proxy.hold::<FetchRequest>(), Counter::default());
    let config = proxy.config(&rig).set("max.poll.interval.ms", 1000).set("session.timeout.ms", 2000);
    let running = keys.app(config).start().unwrap();
    fetches.await_arrival();
    let rejoined = joins.clone();
    proxy.intercept(move |request: JoinGroupRequest, forward| forward(request).inspect(|_| _ = rejoined.add(1)));
    assert_fails(running.wait_ready(3 * SECOND), ErrorKind::Timeout, &["Restoring"]);
    let [progress] = &running.restore_progress()[..] else { panic!("not one store") };
    assert_eq!((&*progress.store, progress.is_standby, progress.offset, progress.end_offset), ("counts", false, 0, 3));
    fetches.open();
    running.wait_ready(MINUTE).unwrap();
    assert_eq!((running.restore_progress(), joins.get()), (vec![], 0));
}

#[test]
fn a_paused_application_commits_what_it_has_done_and_does_no_more() {
    let rig = Rig::new();
    let (words, lines) = (WordCount::new(&rig, 1), Counter::default());
    let seen = lines.clone();
    let running =
        words.app_calling(rig.config().set("commit.interval.ms", 500), move || _ = seen.add(1)).start().unwrap();
    words.send(&rig, "a");
    eventually(|| lines.get() == 1);
    running.pause();
    eventually(|| running.state() == State::Paused);
    words.send(&rig, "b");
    eventually(|| rig.committed(&words.lines) == [1]);
    assert_eq!(lines.get(), 1);
    running.resume();
    eventually(|| rig.table(&words.counts) == tally("a b"));
    assert_eq!(running.state(), State::Running);
}

#[test]
fn threads_come_and_go_without_a_rebalance_or_a_wrong_count() {
    let rig = Rig::new();
    let (proxy, words, threads) = (Proxy::new(&rig), WordCount::new(&rig, 6), Arc::new(Mutex::new(HashSet::new())));
    let (seen, joins, mut text) = (threads.clone(), Counter::default(), String::new());
    let running =
        words.app_calling(proxy.config(&rig), move || _ = seen.lock().unwrap().insert(thread::current().id()));
    let running = running.start().unwrap();
    running.wait_ready(MINUTE).unwrap();
    let rejoined = joins.clone();
    proxy.intercept(move |request: JoinGroupRequest, forward| forward(request).inspect(|_| _ = rejoined.add(1)));
    let mut await_working = |count: usize| {
        eventually(|| {
            threads.lock().unwrap().clear();
            let more = prose(text.len() as u64, 100);
            words.send(&rig, &more);
            text += &more;
            rig.await_committed(&words.lines);
            threads.lock().unwrap().len() == count
        });
    };
    assert_eq!([running.add_thread(), running.add_thread()], [2, 3]);
    await_working(3);
    assert_eq!([running.remove_thread(), running.remove_thread(), running.remove_thread()], [2, 1, 1]);
    await_working(1);
    eventually(|| rig.table(&words.counts) == tally(&text));
    assert_eq!(joins.get(), 0);
    // A successor must fence all three.
    let note = std::fs::read_to_string(rig.path("state").join(&rig.id).join("process")).unwrap();
    assert_eq!(note.lines().nth(1), Some("3"));
}

#[test]
fn an_outage_does_not_end_the_application_and_a_close_during_one_keeps_its_deadline() {
    let rig = Rig::new();
    let (proxy, keys, refusals) = (Proxy::new(&rig), KeyCount::new(&rig, 1), Counter::default());
    let refused = refusals.clone();
    proxy.intercept(move |request: ProduceRequest, forward| (refused.add(1) > 30).then(|| forward(request))?);
    let config = proxy.config(&rig).set("max.poll.interval.ms", 1000).set("retry.backoff.max.ms", 100);
    let running = keys.app(config).start().unwrap();
    keys.send(&rig, "a");
    rig.await_committed(&keys.input);

    let writes = proxy.hold::<ProduceRequest>();
    keys.send(&rig, "a");
    writes.await_arrival();
    assert_fails(running.close_within(SECOND), ErrorKind::Timeout, &["last commit"]);
    assert_eq!(rig.committed(&keys.input), [1]);
    writes.open();
}

/// Counts words, and panics at the first line.
fn failing_once(words: &WordCount, config: Config, remedy: Remedy) -> Running {
    let calls = Counter::default();
    let app = words.app_calling(config, move || assert!(calls.add(1) > 0, "a passing fault"));
    app.on_thread_failure(move |error| if error.kind() == ErrorKind::Panic { remedy } else { Remedy::StopInstance })
        .start()
        .unwrap()
}

#[test]
fn a_thread_that_fails_can_be_replaced() {
    let rig = Rig::new();
    let words = WordCount::new(&rig, 1);
    let running = failing_once(&words, rig.config(), Remedy::ReplaceThread);
    words.send(&rig, "a b\na");
    eventually(|| rig.table(&words.counts) == tally("a b a"));
    running.close().unwrap();
}

#[test]
fn a_thread_that_fails_stops_its_instance_or_all_of_them() {
    for remedy in [Remedy::StopInstance, Remedy::StopApplication] {
        let rig = Rig::new();
        let (words, text) = (WordCount::new(&rig, 3), prose(1, 50));
        let failing = failing_once(&words, rig.config(), remedy);
        failing.pause();
        eventually(|| failing.state() == State::Paused);
        let others = ["second", "third"].map(|name| {
            let idle = rig.config().set("state.dir", rig.path(name).display()).set("group.instance.id", name);
            let other = words.app(idle).start().unwrap();
            other.pause();
            eventually(|| other.state() == State::Paused);
            other
        });
        words.send(&rig, &text);
        failing.resume();
        assert_fails(failing.wait(), ErrorKind::Panic, &["a passing fault"]);
        if remedy == Remedy::StopApplication {
            others
                .into_iter()
                .for_each(|other| assert_fails(other.wait(), ErrorKind::StoppedByPeer, &["another instance"]));
        } else {
            others.iter().for_each(Running::resume);
            eventually(|| rig.table(&words.counts) == tally(&text));
        }
    }
}

#[test]
fn a_stuck_thread_is_noticed_and_fenced_so_that_another_instance_goes_on() {
    let rig = Rig::new();
    let (words, operator, lines) = (WordCount::new(&rig, 1), Gate::default(), Counter::default());
    let exact = rig.config().set("processing.guarantee", "exactly_once_v2").set("transaction.timeout.ms", 600_000);
    let config = exact.clone().set("max.poll.interval.ms", 2000).set("commit.interval.ms", 300_000);
    let blocked = operator.clone();
    let block_at_second = move || {
        if lines.add(1) > 0 {
            blocked.pass()
        }
    };
    let stuck = words.app_calling(config, block_at_second).start().unwrap();
    words.send(&rig, "a");
    eventually(|| rig.ends(&rig.named::<(), ()>("counts-repartition")) == [1]);
    words.send(&rig, "b");
    assert_fails(stuck.wait(), ErrorKind::Runtime, &["stuck"]);
    words.app(exact.set("state.dir", rig.path("other").display())).run_until_drained().unwrap();
    operator.open();
    eventually(|| rig.table(&words.counts) == tally("a b"));
}

#[test]
fn the_handle_works_from_async_code() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    let app = keys.app(rig.config());
    let task = async move {
        let running = app.start_async().await?;
        running.ready().await?;
        let state = running.state();
        running.request_close();
        running.stopped().await.map(|()| state)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(runtime.spawn(task)).unwrap().unwrap(), State::Running);
}
