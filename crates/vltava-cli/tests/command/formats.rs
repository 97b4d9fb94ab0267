//! Keys and values, to bytes and back.

use crate::support::*;

const ADA: &str = r#"{"name":"Ada","age":36}"#;

#[test]
fn a_value_looks_the_same_whichever_format_it_had() {
    let dev = Dev::start();
    dev.register("avro-value", "person.avsc", PERSON);
    dev.register(
        "proto-value",
        "person.proto",
        "syntax = 'proto3'; message Person { string name = 1; int32 age = 2; }",
    );
    dev.register("json-value", "person.json", r#"{"properties":{"name":{"type":"string"},"age":{"type":"integer"}}}"#);
    for (topic, framed) in [("avro", "AAAAAAEGQWRhSA=="), ("proto", "AAAAAAIACgNBZGEQJA=="), ("json", "AAAAAAN7")] {
        dev.feed(&format!("produce {topic} --registry URL"), r#"{"age": 36, "name": "Ada"}"#).ok();
        assert_eq!(dev.column(&format!("{topic} --registry URL"), "value"), json!([{ "name": "Ada", "age": 36 }]));
        let undecoded = dev.read(topic);
        assert!(undecoded.stderr.contains("--registry would decode it"));
        assert!(undecoded.ok().starts_with(&format!(r#"{{"$base64":"{framed}"#)), "{topic}");
        dev.feed(&format!("produce {topic} --registry URL"), r#"{"name": 1, "age": 2}"#).fails(6, &["line 1", "name"]);
    }
    assert_eq!(
        [dev.read("avro --registry URL").ok(), dev.read("proto --registry URL").ok()],
        [ADA; 2].map(|it| format!("{it}\n"))
    );
}

#[test]
fn a_schema_file_is_registered_with_its_references() {
    let dev = Dev::start();
    dev.write_file("unit.proto", "syntax = 'proto3'; enum Unit { EUR = 0; CZK = 1; }");
    dev.write_file("money.proto", "syntax = 'proto3'; import 'shop/unit.proto'; message Money { Unit unit = 1; }");
    dev.write_file(
        "order.proto",
        "syntax = 'proto3'; import 'money.proto'; message A {} message Order { Money sum = 1; }",
    );
    let schema = "--schema order.proto --reference shop/unit.proto=unit.proto --reference money.proto=money.proto";
    let order = "{\"sum\":{\"unit\":\"CZK\"}}\n";
    dev.feed(&format!("produce t --registry URL --message Order {schema}"), order).ok();
    dev.feed("produce t --registry URL --message Order", order).ok();
    assert_eq!(dev.read("t --registry URL").ok(), order.repeat(2));
    assert_eq!(dev.run("schemas --registry URL").ok(), "money.proto\nshop/unit.proto\nt-value\n");
    assert_eq!(dev.run("schemas show t-value --registry URL --json").json()["references"], json!(["money.proto"]));
}

#[test]
fn unframed_bytes_are_json_text_or_base64_and_pipe_back_unchanged() {
    let dev = Dev::start();
    let lookalike = r#"{"$base64":"AA=="}"#;
    let texts = ["[1]", "{oops", "12", "null", "\"q\"", "", "řeka\n", lookalike];
    let values = texts.map(bytes).into_iter().chain([None, bytes(b"\xff"), bytes(1_i32.to_be_bytes())]);
    dev.send(
        "t",
        values.map(|value| {
            let headers = Headers::from_iter([("h", value.as_deref())]);
            Outgoing::from(Record::new(value.clone(), value, 5)).headers(headers)
        }),
    );
    let expected = json!([[1], "{oops", "12", "null", "\"q\"", "", "řeka\n", lookalike, null, { "$base64": "/w==" }, { "$base64": "AAAAAQ==" }]);
    assert_eq!([dev.column("t --registry URL", "key"), dev.column("t", "value")], [expected.clone(), expected]);

    dev.feed("produce copy", dev.read("t --json").ok()).ok();
    let exactly = |topic| dev.read(&format!("{topic} --json --key-format bytes --value-format bytes")).ok();
    assert_eq!(exactly("copy"), exactly("t"));
}

#[test]
fn a_format_can_be_forced_in_both_directions() {
    let dev = Dev::start();
    for (format, lines, first) in [
        ("long", "-2\n9223372036854775807\n", &(-2_i64).to_be_bytes()[..]),
        ("int", "7\n", &7_i32.to_be_bytes()),
        ("double", "0.1\n\"NaN\"\n\"-Infinity\"\n", &0.1_f64.to_be_bytes()),
        ("json", "\"a\"\n1.10\nnull\n", b"\"a\""),
        ("bytes", "{\"$base64\":\"YQ==\"}\n", b"a"),
        ("text", "{ \"a\": 1 }\n", b"{ \"a\": 1 }"),
    ] {
        let arguments = format!("{format} --value-format {format}");
        dev.feed(
            &format!("produce {arguments}"),
            if format == "double" { lines.replace('"', "") } else { lines.into() },
        )
        .ok();
        assert_eq!(dev.read(&arguments).ok(), lines);
        dev.send_values("expected", &[first]);
        let last_expected = dev.run("consume expected -o -1 -e --value-format bytes").ok();
        assert_eq!(dev.read(&format!("{format} -n 1 --value-format bytes")).ok(), last_expected);

        dev.feed(&format!("produce copy-{arguments}"), dev.read(&format!("{arguments} --json")).ok()).ok();
        assert_eq!(dev.read(&format!("copy-{arguments}")).ok(), lines);
    }
    dev.read("int --value-format long").fails(6, &["a long has 8 bytes, and this has 4"]);
    dev.read("long --value-format text").fails(6, &["not text"]);
    dev.read("bytes --value-format json").fails(6, &["not JSON"]);
    dev.feed("produce t --value-format int", "2147483648").fails(6, &["line 1", "not an int"]);
    dev.feed("produce t --value-format double", "9007199254740993").fails(6, &["line 1", "round"]);
}

#[test]
fn a_long_key_is_not_taken_for_a_frame() {
    let dev = Dev::start();
    dev.register("framed-key", "text.avsc", r#""string""#);
    // It has the bytes of "ab" in schema 1.
    let (twin, small) = (0x0104_6162_i64, 5_i64);
    dev.send("longs", [twin, small].map(|key| (bytes(key.to_be_bytes()), bytes(1_700_000_000_000_i64.to_be_bytes()))));
    let as_bytes = json!([{ "$base64": "AAAAAAEEYWI=" }, { "$base64": "AAAAAAAAAAU=" }]);
    assert_eq!(dev.column("longs --registry URL --value-format long", "key"), as_bytes);
    dev.read("longs --registry URL").fails(6, &["--value-format long"]);

    dev.feed("produce framed --registry URL -K : --value-format text", "ab:x\n12:y").ok();
    assert_eq!(dev.column("framed --registry URL", "key"), json!(["ab", "12"]));
    assert_eq!(dev.column("framed --key-format long", "key")[0], twin);
}

#[test]
fn numbers_are_exact_or_refused() {
    let dev = Dev::start();
    let sum = json!({ "type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2 });
    let fields = json!([{ "name": "id", "type": "long" }, { "name": "sum", "type": sum }]);
    dev.register("t-value", "t.avsc", &json!({ "type": "record", "name": "T", "fields": fields }).to_string());
    let produce = |line| dev.feed("produce t --registry URL", line);
    let exact = "{\"id\":9007199254740993,\"sum\":\"100000000000000000000.01\"}\n";
    produce(exact).ok();
    produce(r#"{"id": 1, "sum": 100000000000000000000.01}"#).fails(6, &["`sum`", "rounded"]);
    produce(r#"{"id": 9223372036854775808, "sum": 1}"#).fails(6, &["`id`"]);
    assert_eq!(dev.read("t --registry URL").ok(), exact);
}
