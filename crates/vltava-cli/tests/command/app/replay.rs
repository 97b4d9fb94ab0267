//! `vltava app replay`.

use super::rig::*;
use crate::terminal::Terminal;

/// Runs an application whose failures go to `@-dead`.
fn drain(rig: &Rig, define: impl FnOnce(&Rig, &Builder)) {
    rig.app(forgiving(rig), define).run_until_drained().unwrap();
}

fn forgiving(rig: &Rig) -> Config {
    let config = rig.config("@").set("processing.exception.handler", "dead_letter");
    config.set("errors.dead.letter.queue.topic.name", rig.name("@-dead"))
}

/// Copies `@-in` to `@-out`, and fails on the words that start with `bad`.
fn refusing(bad: &'static str) -> impl FnOnce(&Rig, &Builder) {
    move |rig, builder| {
        let check = move |word: Text| if word.starts_with(bad) { Err("a bad word") } else { Ok(word) };
        builder.stream(&rig.topic::<Text, Text>("@-in")).try_map_values(check).to(&rig.topic("@-out"));
    }
}

/// Writes a letter to `@-dead` with these of the error headers.
fn post(rig: &Rig, word: &str, about: &[(&str, &str)]) {
    let mut letter = Record::<Text, Text>::new(word.into(), word.into(), 0);
    about.iter().for_each(|(name, text)| letter.headers.push(&format!("__streams.errors.{name}"), rig.name(text)));
    rig.cluster().send_records(&rig.topic("@-dead"), [letter]).unwrap();
}

/// The words of a topic that a transaction has written to, once there are so many.
fn words(rig: &Rig, topic: &str, count: usize) -> String {
    wait_until(|| rig.read::<Text>(topic).len() >= count);
    Vec::from_iter(rig.read::<Text>(topic).iter().map(|it| it.value.as_str())).join(" ")
}

#[test]
fn letters_go_back_once_to_their_own_partitions_as_they_were() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-out", "@-dead"], 3);
    let headers = Headers::from_iter([("traceparent", Some(&b"00-\xff"[..])), ("none", None)]);
    let producer = Producer::connect(&rig.client_config()).wait().unwrap();
    for (partition, word) in [(0, "fine"), (1, "x1"), (2, "x2"), (2, "x3")] {
        let mut record = Record::<Text, Text>::new("key".into(), word.into(), 7);
        record.headers = headers.clone();
        producer.send(&rig.topic("@-in"), Outgoing::from(record).partition(partition)).wait().unwrap();
    }
    producer.flush().wait().unwrap();
    drain(&rig, refusing("x"));

    let before = rig.topics();
    let mut plan = json!({
        "topic": "@-dead", "executed": false, "replayed": 3, "left": 0,
        "partitions": [{ "topic": "@-in", "partition": 1, "letters": 1 }, { "topic": "@-in", "partition": 2, "letters": 2 }],
    });
    assert_eq!(rig.run("app replay @-dead --dry-run --json").json(), plan);
    assert_eq!((rig.topics(), words(&rig, "@-in", 4).as_str()), (before, "fine x1 x2 x3"));
    plan["executed"] = true.into();
    assert_eq!(rig.run("app replay @-dead --json").json(), plan);
    assert_eq!(rig.run("app replay @-dead").ok(), "replayed 0 letters from `@-dead`, and left 0 there\n");

    assert_eq!(words(&rig, "@-in", 7), "fine x1 x1 x2 x3 x2 x3");
    assert!(rig.read::<Text>("@-in").iter().all(|it| it.key == "key" && it.timestamp == 7 && it.headers == headers));
    drain(&rig, refusing("y"));
    assert_eq!(words(&rig, "@-out", 4).len(), "fine x1 x2 x3".len());
}

#[test]
fn it_ends_though_every_letter_fails_again_meanwhile() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-out", "@-dead"], 1);
    rig.write("@-in", 0, &vec!["x"; 3000].join(" "));
    let running = rig.app(forgiving(&rig), refusing("x")).start().unwrap();
    for round in 1..=2 {
        wait_until(|| rig.read::<Text>("@-dead").len() == round * 3000);
        assert_eq!(rig.run("app replay @-dead --json").json()["replayed"], 3000);
    }
    running.close().unwrap();
}

#[test]
fn a_replay_that_was_killed_goes_on_where_it_stopped() {
    let (rig, terminal) = (Rig::new(), Terminal::open());
    rig.create(&["@-in", "@-out", "@-dead"], 1);
    let all = Vec::from_iter((0..1200).map(|number| format!("x{number}"))).join(" ");
    rig.write("@-in", 0, &all);
    drain(&rig, refusing("x"));
    let mut replay = terminal.start_frozen(rig.command("app replay @-dead"));
    wait_until(|| rig.read::<Text>("@-in").len() > 1200);
    replay.kill().and_then(|()| replay.wait()).unwrap();
    assert!(rig.read::<Text>("@-in").len() < 2400);

    let drawn = Terminal::open().watch(rig.command("app replay @-dead"));
    assert!(drawn.starts_with("replaying offsets ["), "{drawn:?}");
    assert!(words(&rig, "@-in", 2400) == format!("{all} {all}"));
}

#[test]
fn a_letter_with_no_origin_stays_and_one_with_a_wrong_origin_stops_it() {
    let rig = Rig::new();
    rig.run("app replay @-dead").fails(4, &["topic `@-dead` does not exist"]);
    rig.create(&["@-in", "@-dead"], 1);
    let from = |topic, partition| [("topic", topic), ("partition", partition)];
    post(&rig, "tick", &[("exception", "Panic")]);
    post(&rig, "first", &from("@-in", "0"));
    post(&rig, "early", &from("@-later", "0"));
    for (topic, partition) in [("@-in", "1"), ("@-in", "one"), ("@-dead", "0"), ("no topic!", "0")] {
        post(&rig, "lost", &from(topic, partition));
    }
    post(&rig, "last", &from("@-in", "0"));

    let stopped = rig.run("app replay @-dead");
    assert!(stopped.stderr.contains("offset 0 stays where it is: it names no origin"), "{}", stopped.stderr);
    stopped.fails(4, &["offset 2: topic `@-later` does not exist", "1 letter went back"]);
    rig.create(&["@-later"], 1);
    rig.run("app replay @-dead").fails(4, &["offset 3", "partition 1 does not exist", "--skip-bad-records"]);
    let rest = rig.run("app replay @-dead --skip-bad-records");
    assert!(["partition has no number", "its own topic"].iter().all(|it| rest.stderr.contains(it)), "{}", rest.stderr);
    assert!(rest.ok().starts_with("replayed 1 letter from `@-dead`, and left 4 there\n"));
    assert_eq!([words(&rig, "@-in", 2), words(&rig, "@-later", 1)], ["first last", "early"]);
    assert_eq!(rig.read::<Text>("@-dead").len(), 8);
}

#[test]
fn a_result_that_failed_is_not_sent_to_the_input() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-dead"], 1);
    rig.write("@-in", 0, "a");
    drain(&rig, |rig, builder| {
        let words = builder.stream(&rig.topic::<Text, Text>("@-in")).group_by_key();
        words
            .aggregate("loud", Text::default, |all, word| *all = word.to_uppercase())
            .to_stream()
            .try_for_each(|_, _| Err("no"));
    });
    rig.run("app replay @-dead").fails(6, &["differs from the record at", "offset 0", "--edited"]);
    assert_eq!(words(&rig, "@-in", 1), "a");
    rig.run("app replay @-dead --edited").ok();
    assert_eq!(words(&rig, "@-in", 2), "a A");
}

#[test]
fn a_new_topic_of_the_same_name_is_replayed_from_its_start() {
    let rig = Rig::new();
    rig.create(&["@-in"], 1);
    for word in ["old", "new"] {
        rig.create(&["@-dead"], 1);
        post(&rig, word, &[("topic", "@-in"), ("partition", "0")]);
        assert_eq!(rig.run("app replay @-dead --json").json()["replayed"], 1);
        rig.run("topics delete @-dead").ok();
    }
    assert_eq!(words(&rig, "@-in", 2), "old new");
}
