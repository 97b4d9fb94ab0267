//! What `produce` makes of its input.

use std::io::Write;

use crate::support::*;

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    let dev = Dev::start();
    dev.write_file("windows.txt", "\u{feff}a=1=2\r\n\r\n  \r\nb= x ");
    assert_eq!(dev.run("produce t --file windows.txt -K = --json").json(), json!({ "topic": "t", "records": 2 }));
    assert_eq!([dev.column("t", "key"), dev.column("t", "value")], [json!(["a", "b"]), json!(["1=2", " x "])]);
    assert_eq!(dev.feed("produce t", "").ok(), "wrote 0 records to `t`\n");
    dev.run("produce t --file missing.txt").fails(2, &["cannot read missing.txt"]);
}

#[test]
fn a_key_can_come_from_a_field() {
    let dev = Dev::start();
    dev.feed("produce t --key-field id -H from=test", "{\"id\": \"a\"}\n{\"id\": 12345678901234567890123}").ok();
    assert_eq!(dev.column("t", "key"), json!(["a", "12345678901234567890123"]));
    assert_eq!(dev.column("t", "headers")[1], json!([{ "key": "from", "value": "test" }]));
    dev.feed("produce t --key-field id", "{}").fails(6, &["line 1", "`id`"]);
}

#[test]
fn a_line_that_does_not_fit_is_named_after_those_before_it_are_written() {
    let dev = Dev::start();
    dev.register("t-value", "person.avsc", PERSON);
    let good = "{\"name\":\"Ada\",\"age\":36}\n";
    let lines = format!("{good}\n{good}{{\"name\":\"Bob\",\"age\":\"old\"}}\n{good}");
    dev.feed("produce t --registry URL", lines).fails(6, &["line 4", "`age`", "2 records before it were written"]);
    assert_eq!(dev.read("t --registry URL").ok(), good.repeat(2));

    dev.feed("produce t --registry URL", "{\"name\"").fails(6, &["line 1", "not JSON"]);
    dev.feed("produce u", b"a\n\xff\n").fails(6, &["line 2", "not UTF-8", "1 record before it was written"]);
    dev.feed("produce u -K :", "a").fails(6, &["line 1", "separator"]);
}

#[test]
fn a_record_that_the_broker_refuses_fails_the_command() {
    let dev = Dev::start();
    dev.run("topics create t --set cleanup.policy=compact").ok();
    dev.feed("produce t", "\nno key").fails(5, &["line 2", "0 records in all"]);
    dev.feed("produce t -K :", format!("a:b\nc:{}", "x".repeat(2 << 20)))
        .fails(5, &["line 2", "max.request.size", "1 record"]);
}

#[test]
fn a_subject_without_a_schema_is_an_error() {
    let dev = Dev::start();
    dev.feed("produce t --registry URL", "{}").fails(4, &["no schema for subject `t-value`", "--schema FILE"]);
    assert_eq!(dev.run("topics").ok(), "");
    dev.write_file("person.avsc", PERSON);
    dev.feed("produce t --schema person.avsc", "{}").fails(2, &["--registry"]);
}

#[test]
fn records_pipe_from_one_format_into_another() {
    let dev = Dev::start();
    dev.register("avro-value", "person.avsc", PERSON);
    dev.register(
        "proto-value",
        "person.proto",
        "syntax = 'proto3'; message Person { string name = 1; int32 age = 2; }",
    );
    dev.run("topics create avro -p 3").ok();
    dev.run("topics create proto -p 3").ok();
    dev.feed("produce avro --registry URL -K : -p 2 -H a=b", "a:{\"name\":\"Ada\",\"age\":36}\na:null").ok();
    let records = dev.read("avro --registry URL --json").ok();
    dev.feed("produce proto --registry URL --keep-partitions", &records).ok();
    assert_eq!(dev.read("proto --registry URL --json").ok(), records);

    dev.feed("produce archive --input values", &records).ok();
    assert_eq!(dev.read("archive").ok(), records);
}

#[test]
fn a_record_may_leave_out_all_but_its_value() {
    let dev = Dev::start();
    let line = r#"{"key":"a","value":null}"#;
    dev.feed("produce t --input records", line).ok();
    dev.feed("produce t", line).ok();
    assert_eq!(dev.column("t", "value"), json!([null, { "key": "a", "value": null }]));
    dev.feed("produce t --input records", r#"{"key":"a"}"#).fails(6, &["`value` is missing"]);
    dev.feed("produce t --input records", r#"{"value":1,"kye":2}"#).fails(6, &["no field `kye`"]);
    dev.feed("produce t --input records", r#"{"value":1,"timestamp":"x"}"#).fails(6, &["field `timestamp`"]);
}

#[test]
fn a_line_is_sent_at_once_and_a_signal_ends_the_wait_for_more() {
    let dev = Dev::start();
    dev.run("topics create t").ok();
    let mut produce = Running::start(&mut dev.command("produce t"));
    produce.child.stdin.as_ref().unwrap().write_all(b"a\nunfinished").unwrap();
    assert_eq!(dev.run("consume t --from-beginning --count 1").ok(), "a\n");
    produce.signal(Signal::TERM);
    produce.finish().fails(130, &["1 record"]);
}

#[test]
fn a_topic_is_created_only_where_the_broker_would_do_so() {
    let dir = tempfile::tempdir().unwrap();
    run(vltava("produce t -b embedded:data").current_dir(&dir), "a").fails(4, &["`vltava topics create`"]);
}

#[test]
fn it_never_shuts_out_a_transactional_producer() {
    let dev = Dev::start();
    run(dev.command("produce t").env("VLTAVA_TRANSACTIONAL_ID", "shop"), "a").fails(2, &["transactional.id"]);
}

#[test]
fn json_may_be_spread_over_lines() {
    let dev = Dev::start();
    dev.register("t-value", "person.avsc", PERSON);
    let pretty = "{\r\n  \"name\": \"A}\\\"\",\r\n\r\n  \"age\": 36\r\n}\r\n";
    dev.feed("produce t --registry URL", pretty.repeat(2)).ok();
    assert_eq!(dev.column("t --registry URL", "value"), json!(vec![json!({ "name": "A}\"", "age": 36 }); 2]));
    dev.feed("produce t --registry URL", format!("{pretty}{{\n")).fails(6, &["line 6", "not JSON", "1 record"]);
    dev.feed("produce u", pretty).fails(6, &["line 1", "--value-format json", "0 records"]);
    assert_eq!(dev.feed("produce u --value-format text", pretty).ok(), "wrote 4 records to `u`\n");
}

#[test]
fn a_missing_partition_and_bytes_under_a_schema_are_refused() {
    let dev = Dev::start();
    dev.feed("produce t --partition 9", "a").fails(4, &["no partition 9"]);
    dev.register("t-value", "person.avsc", PERSON);
    dev.feed("produce t --registry URL", r#"{"$base64":"AAAAAAcA"}"#).fails(6, &["bytes, and not JSON"]);
}

#[test]
fn records_that_the_topic_will_not_keep_are_warned_of_once() {
    let dev = Dev::start();
    let old = "{\"value\":1,\"timestamp\":5}\n".repeat(2);
    assert_eq!(dev.feed("produce t --input records", &old).stderr.matches("`retention.ms`").count(), 1);
    dev.run("topics create kept --set retention.ms=-1").ok();
    assert_eq!(dev.feed("produce kept --input records", &old).stderr, "");
}

#[test]
fn a_key_and_a_value_may_have_schemas_in_different_languages() {
    let dev = Dev::start();
    dev.write_file("key.avsc", r#""string""#);
    dev.write_file("a.proto", "syntax = 'proto3'; message A { int32 n = 1; }");
    dev.write_file("b.proto", "syntax = 'proto3'; import 'a.proto'; message B { A a = 1; }");
    let schemas = "--key-schema key.avsc --schema b.proto --reference a.proto=a.proto";
    dev.feed(&format!("produce t --registry URL -K = {schemas}"), r#"k={"a":{"n":1}}"#).ok();
    assert_eq!(dev.column("t --registry URL", "key"), json!(["k"]));
}
