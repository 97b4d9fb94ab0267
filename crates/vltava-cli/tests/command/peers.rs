//! Other people's programs against `vltava dev`. `cargo xtask interop` provides them, and runs these.

use std::fs;
use std::process::Command;

use crate::support::*;

/// Runs Connect's standalone worker until the file `out` is `expected`, and then stops it.
fn run_connect(dev: &Dev, expected: &str) {
    let mut java = Command::new("java");
    java.current_dir(&dev.dir).arg("-cp").arg(provided("TEST_CONNECT_CLASSPATH"));
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
    java.args(["-Dorg.slf4j.simpleLogger.logFile=log", "org.apache.kafka.connect.cli.ConnectStandalone"]);
    let mut worker = Running::start(java.args(["worker.properties", "source.properties", "sink.properties"]));
    let read = |name| fs::read_to_string(dev.dir.path().join(name)).unwrap_or_default();
    wait_until(|| {
        assert!(worker.child.try_wait().unwrap().is_none() && !read("log").contains(" ERROR "), "{}", read("log"));
        read("out").len() >= expected.len()
    });
    worker.signal(Signal::TERM);
    worker.finish();
    assert_eq!(read("out"), expected);
    assert!(!read("log").contains(" ERROR "), "{}", read("log"));
}

#[test]
#[ignore = "needs Kafka Connect's jars"]
fn connect_copies_a_file_through_a_topic_and_resumes() {
    let dev = Dev::start();
    let worker = format!(
        "bootstrap.servers={}
        listeners=http://127.0.0.1:0
        plugin.discovery=service_load
        offset.storage.file.filename=offsets
        key.converter=org.apache.kafka.connect.json.JsonConverter
        value.converter=org.apache.kafka.connect.json.JsonConverter",
        dev.brokers
    );
    dev.write_file("worker.properties", &worker);
    dev.write_file("source.properties", "name=source\nconnector.class=FileStreamSource\nfile=in\ntopic=lines");
    dev.write_file("sink.properties", "name=sink\nconnector.class=FileStreamSink\nfile=out\ntopics=lines");

    dev.write_file("in", "one\ntwo\n");
    run_connect(&dev, "one\ntwo\n");
    let mut value = dev.column("lines", "value")[1].take();
    assert_eq!(value["payload"], "two");

    value["payload"] = "ours".into();
    dev.feed("produce lines", value.to_string()).ok();
    dev.write_file("in", "one\ntwo\nthree\n");
    run_connect(&dev, "one\ntwo\nours\nthree\n");
    let offsets = &dev.run("groups describe connect-sink --json").json()["partitions"][0];
    assert_eq!([&offsets["committed"], &offsets["lag"]], [4, 0]);
}

#[test]
#[ignore = "needs the program in tools/xtask/go"]
fn franz_go_produces_consumes_in_transactions_and_uses_the_registry() {
    let dev = Dev::start();
    dev.register("greetings-value", "greeting.avsc", r#""string""#);
    dev.feed("produce greetings --registry URL", "ahoj").ok();

    let outcome = run(Command::new(provided("TEST_FRANZ_GO")).args([&dev.brokers, &dev.registry]), "");
    assert_eq!(outcome.stderr, "");
    let expected = [
        "committed: false",
        "committed: true",
        "topics: [copies greetings people words]",
        "offset: 5 lag: 0",
        "subjects: [greetings-value people-value] version: 1",
        "compatible: false status: 409",
        r#"greeting: AVRO "string" "\bahoj""#,
    ];
    assert_eq!(Vec::from_iter(outcome.ok().lines()), expected);

    let words = "gzip\nlz4\nnone\nsnappy\nzstd\n";
    let written = dev.read("words -K :").ok();
    assert!(words.lines().all(|word| written.contains(&format!("{word}:{}\n", word.repeat(100)))));
    assert_eq!([dev.read("copies").ok(), dev.read("copies --uncommitted").ok()], [words.into(), words.repeat(2)]);
    assert_eq!(dev.read("people --registry URL").ok(), "{\"name\":\"Ada\"}\n");
}
