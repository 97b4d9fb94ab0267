//! Async steps and failed records in a running application, exactly once.

use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;
use vltava_wire::messages::ProduceRequest;

use crate::support::*;

fn exact(config: Config) -> Config {
    config.set("processing.guarantee", "exactly_once_v2")
}

#[test]
fn commits_do_not_wait_for_a_call_and_another_instance_finishes_what_was_waiting() {
    let rig = Rig::new();
    let (input, table) = (rig.topic::<Text, Text>("in", 1), rig.topic::<Text, Text>("table", 1));
    let (output, begun) = (rig.topic::<Text, Text>("out", 1), Counter::default());
    let enrich = |answers: usize| {
        let (answers, begun) = (Arc::new(Semaphore::new(answers)), begun.clone());
        app(exact(rig.config()), |builder| {
            let answered = builder.stream(&input).map_values_async("ask", async move |_, value| {
                begun.add(1);
                answers.acquire().await?.forget();
                Ok(value)
            });
            let rows = builder.table(&table, "rows");
            answered.join("join", &rows, |value, row| Text::from(format!("{value} {row}"))).to(&output);
        })
    };
    rig.send(&table, [("k", "old", 1), ("k", "new", 4)]);
    rig.send(&input, [("k", "a", 2), ("k", "b", 3), ("k", "c", 5)]);
    let values = || Vec::from_iter(rig.records(&output).into_iter().map(|record| record.value));

    let first = enrich(1).start().unwrap();
    rig.await_committed(&input);
    rig.await_committed(&table);
    eventually(|| values() == ["a old"]);
    first.close().unwrap();

    rig.wipe_state();
    enrich(9).run_until_drained().unwrap();
    rig.await_settled(&output);
    assert_eq!((values(), begun.get()), (["a old", "b old", "c new"].map(Text::from).into(), 5));
}

#[test]
fn at_least_once_a_table_that_waits_in_line_is_logged_before_the_line_lets_go() {
    let rig = Rig::new();
    let (proxy, input, table) =
        (Proxy::new(&rig), rig.topic::<Text, Text>("in", 1), rig.topic::<Text, Text>("table", 1));
    let (written, answers) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Semaphore::new(0)));
    let (seen, awaited, id) = (written.clone(), answers.clone(), format!("{}-", rig.id));
    proxy.intercept(move |request: ProduceRequest, forward| {
        let names = request.topics.iter().filter(|topic| topic.name.ends_with("changelog"));
        seen.lock().unwrap().extend(names.map(|topic| topic.name.replace(&id, "")));
        forward(request)
    });
    rig.send(&input, [("k", "a", 1)]);
    rig.send(&table, [("k", "row", 2)]);
    let both = app(proxy.config(&rig), |builder| {
        let rows = builder.table(&table, "rows");
        let answered =
            builder.stream(&input).filter_async("ask", async move |_, _| Ok(awaited.acquire().await.is_ok()));
        answered.join("join", &rows, |_, _| ()).for_each(|_, ()| {});
    });
    let _running = both.start().unwrap();
    rig.await_committed(&table);
    written.lock().unwrap().clear();
    answers.add_permits(1);
    eventually(|| written.lock().unwrap().len() == 2);
    assert_eq!(*written.lock().unwrap(), ["rows-changelog", "ask-changelog"]);
}

#[test]
fn what_a_cache_releases_at_a_commit_is_called_at_once() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.send(&rig, "a a");
    let counting = app(rig.config(), |builder| {
        let counts = builder.stream(&keys.input).group_by_key().count("counts").to_stream();
        counts.map_values_async("ask", async |_, count| Ok(count)).to(&keys.output);
    });
    let _running = counting.start().unwrap();
    eventually(|| rig.table(&keys.output) == tally("a a"));
}

#[test]
fn a_call_that_hangs_stops_the_intake_and_not_the_other_tasks() {
    let rig = Rig::new();
    let (input, other) = (rig.topic::<i32, Text>("in", 1), rig.topic::<Text, Text>("other", 1));
    rig.send(&input, (0..2000).map(|key| (key, "", 0)));
    let both = app(rig.config(), |builder| {
        builder
            .stream(&input)
            .for_each_async(Calls::named("ask").concurrency(2), async |_, _| std::future::pending().await);
        builder.stream(&other).for_each(|_, _| {});
    });
    let _running = both.start().unwrap();
    eventually(|| rig.committed(&input)[0] > 0);
    rig.send(&other, [("", "", 0)]);
    rig.await_committed(&other);
    assert!(rig.committed(&input)[0] < 300);
}

#[test]
fn a_record_that_its_topic_would_refuse_becomes_a_dead_letter_in_the_same_transaction() {
    let rig = Rig::new();
    let (input, letters) = (rig.topic::<Text, i32>("in", 1), rig.named::<Text, i32>("letters"));
    let output = rig.topic_with::<Text, Text>("out", 1, &[("max.message.bytes", "1000"), ("retention.ms", "-1")]);
    let dots = |config| {
        app(exact(config), |builder| {
            builder.stream(&input).map_values(|count| Text::from(".".repeat(count as usize))).to(&output);
        })
    };
    rig.send(&input, [("a", 1, 0), ("b", 5000, 0), ("c", 2, 0)]);
    assert_fails(dots(rig.config()).run_until_drained(), ErrorKind::Kafka, &["MESSAGE_TOO_LARGE"]);

    let diverting = || {
        let config = rig.config().set("production.exception.handler", "dead_letter");
        dots(config.set("errors.dead.letter.queue.topic.name", letters.name()))
    };
    assert_fails(diverting().run_until_drained(), ErrorKind::MissingTopic, &["the one for dead letters"]);
    rig.topic::<(), ()>("letters", 1);
    diverting().run_until_drained().unwrap();
    rig.await_settled(&output);
    rig.await_settled(&letters);
    assert_eq!(Vec::from_iter(rig.records(&output).into_iter().map(|record| record.value)), [".", ".."]);
    assert_eq!(Vec::from_iter(rig.records(&letters).into_iter().map(|record| record.value)), [5000]);
}
