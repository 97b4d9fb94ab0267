//! Where `consume` starts and stops.

use crate::support::*;

#[test]
fn json_has_one_object_a_line() {
    let dev = Dev::start();
    let mut record = Record::new(bytes("k"), bytes("{ \"b\": 1.10,\n \"a\": 123456789012345678901234567890 }"), 7);
    record.headers = Headers::from_iter([("h", Some(&b"one"[..])), ("h", None), ("raw", Some(b"\xff"))]);
    dev.send("t", [record, Record::new(None, None, 8)]);
    let expected = concat!(
        r#"{"key":"k","value":{"b":1.10,"a":123456789012345678901234567890},"timestamp":7,"partition":0,"offset":0,"#,
        r#""headers":[{"key":"h","value":"one"},{"key":"h","value":null},{"key":"raw","value":{"$base64":"/w=="}}]}"#,
        "\n",
        r#"{"key":null,"value":null,"timestamp":8,"partition":0,"offset":1,"headers":[]}"#,
        "\n",
    );
    assert_eq!(dev.read("t --registry URL --json").ok(), expected);
}

#[test]
fn it_starts_at_an_offset_or_a_time_and_stops_after_a_count() {
    let dev = Dev::start();
    dev.run("topics create t -p 2").ok();
    let now = jiff::Timestamp::now().as_millisecond();
    let records = [("a", 1000, 0), ("b", 2000, 0), ("c", now, 0), ("x", 3000, 1)];
    dev.send("t", records.map(|(value, time, at)| Outgoing::from(Record::new(None, bytes(value), time)).partition(at)));
    for (arguments, expected) in [
        ("--from-beginning", "abcx"),
        ("--from-offset 1", "bc"),
        ("--from-offset -1", "cx"),
        ("--from-offset -9 --partition 1", "x"),
        ("--from-offset 9", ""),
        ("--from-time 2000", "bcx"),
        ("--from-time 1970-01-01T01:00:03+01:00", "cx"),
        ("--from-time 1h", "c"),
        ("--from-beginning --partition 0 --count 2", "ab"),
        ("", ""),
    ] {
        let printed = dev.run(&format!("consume t --exit {arguments}")).ok();
        let mut values = Vec::from_iter(printed.lines());
        values.sort();
        assert_eq!(values.concat(), expected, "{arguments}");
    }
    dev.read("t --partition 2").fails(4, &["2 partitions"]);
}

#[test]
fn exit_ends_on_an_empty_topic_a_marker_and_an_open_transaction() {
    let dev = Dev::start();
    dev.run("topics create t").ok();
    assert_eq!(dev.read("t").ok(), "");
    let producer = Producer::connect(&dev.config().set("transactional.id", "x")).wait().unwrap();
    let send = |value| producer.send(&RawTopic::new("t"), (None, bytes(value))).wait().unwrap().wait().unwrap();
    send("kept");
    producer.commit().wait().unwrap();
    assert_eq!(dev.read("t").ok(), "kept\n");
    send("aborted");
    producer.abort().wait().unwrap();
    assert_eq!(dev.read("t").ok(), "kept\n");
    send("open");
    assert_eq!(dev.read("t").ok(), "kept\n");
    assert_eq!(dev.read("t --uncommitted").ok(), "kept\naborted\nopen\n");
}

#[test]
fn exit_ends_on_a_compacted_gap() {
    let dev = Dev::start();
    let eager = "--set segment.ms=1 --set max.compaction.lag.ms=1 --set delete.retention.ms=0";
    dev.run(&format!("topics create t --set cleanup.policy=compact {eager}")).ok();
    dev.send("t", [("a", bytes("1")), ("b", bytes("2")), ("b", None)].map(|(key, value)| (bytes(key), value)));
    wait_until(|| dev.read("t -K :").ok() == "a:1\n");
    assert_eq!(dev.run("consume t --from-offset 1 --exit").ok(), "");
}

#[test]
fn it_prints_promptly_until_a_signal() {
    let dev = Dev::start();
    dev.feed("produce t", "first").ok();
    for (arguments, signal, code) in [("", Signal::INT, 0), ("", Signal::TERM, 0), ("--count 99", Signal::INT, 130)] {
        let mut consume = Running::start(&mut dev.command(&format!("consume t --from-offset -1 {arguments}")));
        consume.line();
        dev.feed("produce t", "next").ok();
        assert_eq!(consume.line(), "next");
        consume.signal(signal);
        assert_eq!(consume.finish().code, Some(code));
    }
}

#[test]
fn it_never_moves_a_group() {
    let dev = Dev::start();
    dev.feed("produce t", "a").ok();
    dev.write_file("consumer.properties", "group.id=shop\nenable.auto.commit=true\nauto.commit.interval.ms=0");
    assert_eq!(dev.read("t --config consumer.properties").ok(), "a\n");
    assert_eq!(dev.run("groups").ok(), "");
}

#[test]
fn a_bad_record_is_named_and_can_be_skipped() {
    let dev = Dev::start();
    dev.register("t-value", "person.avsc", PERSON);
    dev.send_values("t", &[b"\0\0\0\0\x01\x06Ada\x02", b"\0\0\0\0\x01\x06Bob", b"\0\0\0\0\x63rest", b"last"]);
    let ada = "{\"name\":\"Ada\",\"age\":1}\n";
    assert_eq!(dev.read("t --registry URL").fails(6, &["partition 0 offset 1", "`age`", "--skip-bad-records"]), ada);
    assert_eq!(dev.read("t --registry URL --count 1").ok(), ada);
    dev.run("consume t --registry URL -o 2").fails(6, &["offset 2", "99"]);
    dev.run("consume t --registry URL -o 3 --value-format registry").fails(6, &["offset 3", "magic byte"]);

    let skipping = dev.read("t --registry URL --skip-bad-records");
    assert_eq!(skipping.stderr.matches("warning: topic `t` partition 0 offset").count(), 2);
    assert_eq!(skipping.ok(), format!("{ada}last\n"));
}

#[test]
fn a_registry_that_is_down_is_no_bad_record_and_no_empty_topic() {
    let dev = Dev::start();
    dev.send_values("t", &[b"plain", b"\0\0\0\0\x01\x06Ada\x02"]);
    let outcome = dev.read(&format!("t --skip-bad-records --registry http://{}", dead_end()));
    assert!(outcome.stderr.starts_with("warning: cannot fetch schema 1"), "{}", outcome.stderr);
    assert_eq!(outcome.fails(3, &["offset 1", "schema registry"]), "plain\n");
}

#[test]
fn it_ends_when_its_reader_has_gone_though_no_record_comes() {
    let dev = Dev::start();
    dev.send_values("t", &[b"only"]);
    let mut consume = Running::start(&mut dev.command("consume t --from-beginning"));
    assert_eq!(consume.line(), "only");
    consume.close_output();
    wait_until(|| consume.child.try_wait().unwrap().is_some());
    consume.finish().ok();
}

#[test]
fn a_damaged_frame_is_an_error_where_the_topic_has_a_subject() {
    let dev = Dev::start();
    dev.send_values("t", &[b"plain", &[1, 0, 0, 0, 1, 2], &[0, 0, 0]]);
    assert_eq!(dev.read("t --registry URL").ok().lines().count(), 3);
    dev.register("t-value", "person.avsc", PERSON);
    assert_eq!(dev.read("t --registry URL").fails(6, &["offset 1", "magic byte"]), "plain\n");
    dev.run("consume t --registry URL --exit -o 2").fails(6, &["offset 2", "ends before"]);
}
