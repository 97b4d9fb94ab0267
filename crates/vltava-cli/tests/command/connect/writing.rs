//! From a topic to a folder.

use super::written;
use crate::support::*;

#[test]
fn rows_come_back_from_each_format_as_they_were() {
    let dev = Dev::start();
    dev.write_file("orders.csv", "zone,id\nB,007\n\"a,\"\"ž\"\"\",8\n");
    dev.run("connect orders.csv topic:orders --key id --exit").ok();
    for format in ["jsonl", "csv", "avro", "parquet"] {
        let summary = dev.run(&format!("connect topic:orders {format}/ --format {format} --by-time %Y/%m --exit")).ok();
        assert_eq!(summary, format!("copied 2 records from topic:orders to {format}/\n"));
        dev.run(&format!("connect {format} topic:{format} --key id --exit")).ok();
        assert_eq!(dev.read(&format!("{format} -K =")).ok(), dev.read("orders -K =").ok(), "{format}");
    }
    dev.run("connect parquet topic:ids --columns id --exit").ok();
    assert_eq!(dev.column("ids", "value"), json!([{ "id": "007" }, { "id": "8" }]));
}

#[test]
fn json_text_and_values_with_schemas_become_json_lines() {
    let dev = Dev::start();
    dev.send_values("t", &[br#"{"z":1.10,"a":123456789012345678901234}"#, b"plain text"]);
    dev.register("t-value", "person.avsc", PERSON);
    dev.write_file("p.proto", r#"syntax = "proto3"; package x; message P { string name = 1; }"#);
    dev.write_file("p.json", r#"{"type": "object"}"#);
    dev.feed("produce t --registry URL", r#"{"age": 36, "name": "Ada"}"#).ok();
    dev.run("schemas compatibility t-value --set NONE --registry URL").ok();
    for schema in ["p.proto", "p.json"] {
        dev.feed(&format!("produce t --registry URL --schema {schema}"), r#"{"name": "Bo"}"#).ok();
    }
    dev.run("connect topic:t blind/ --exit").fails(6, &["offset 2", "--registry"]);
    dev.run("connect topic:t out/ --registry URL --exit").ok();
    let expected = r#"{"z":1.10,"a":123456789012345678901234}
"plain text"
{"name":"Ada","age":36}
{"name":"Bo"}
{"name":"Bo"}
"#;
    assert_eq!(written(&dev, "out/*.jsonl").concat(), expected);
}

#[test]
fn text_is_written_as_it_is() {
    let dev = Dev::start();
    dev.send_values("t", &[b" 12 ", b"", b"\"quoted\""]);
    dev.run("connect topic:t out/ --format text --exit").ok();
    assert_eq!(written(&dev, "out/*.txt"), [" 12 \n\n\"quoted\"\n"]);
}

#[test]
fn a_name_like_a_files_gives_the_format_of_a_folder() {
    let dev = Dev::start();
    dev.send_values("t", &[br#"{"id":1,"note":"=1+1"}"#]);
    let outcome = dev.run("connect topic:t out.csv --delimiter ; --for-spreadsheets --exit");
    assert!(outcome.stderr.contains("out.csv will be a folder"), "{}", outcome.stderr);
    assert_eq!(written(&dev, "out.csv/*.csv"), ["\u{feff}\"id\";\"note\"\r\n1;\"'=1+1\"\r\n"]);
    dev.write_file("mine.csv", "precious");
    dev.run("connect topic:t mine.csv --exit").fails(2, &["mine.csv is no folder"]);
}

#[test]
fn a_schema_gives_the_columns_and_files_roll_by_size() {
    let dev = Dev::start();
    dev.write_file("person.avsc", PERSON);
    dev.send_values("t", &[br#"{"age":36,"name":"Ada"}"#, br#"{"age":1,"name":"Bo"}"#]);
    dev.run("connect topic:t rows/ --format csv --schema person.avsc --exit").ok();
    assert_eq!(written(&dev, "rows/*.csv"), ["name,age\r\nAda,36\r\nBo,1\r\n"]);
    dev.run("connect topic:t lines/ --roll-size 10 --exit").ok();
    assert_eq!(written(&dev, "lines/*.jsonl").len(), 2);
}

#[test]
fn a_tombstone_is_a_bad_record() {
    let dev = Dev::start();
    dev.send("t", [(bytes("a"), bytes("1")), (bytes("a"), None), (bytes([0xff]), bytes("2"))]);
    dev.run("connect topic:t out/ --exit").fails(6, &["offset 1", "tombstone"]);
    let summary = dev.run("connect topic:t out/ --dead-letters bad --exit").ok();
    assert_eq!(summary, "copied 2 records from topic:t to out/; made 1 dead letter\n");
    assert_eq!(written(&dev, "out/*.jsonl").concat(), "1\n2\n");
    assert_eq!(dev.read("bad -K =").ok(), "a=null\n");
}
