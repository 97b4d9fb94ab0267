//! From files to a topic.

use std::fs;

use crate::support::*;

#[test]
fn a_row_becomes_an_object_of_text_in_the_order_of_its_columns() {
    let dev = Dev::start();
    dev.write_file("orders.csv", "zone,id,cents\r\nB,007,1.10\r\n\"a \"\"b\"\"\nc\",8,\r\n");
    let summary = dev.run("connect orders.csv topic:orders --key id --partitions 3 --exit").ok();
    assert_eq!(summary, "copied 2 records from orders.csv to topic:orders\n");
    let records = dev.read("orders --key-separator = --key-format text").ok();
    let mut records = Vec::from_iter(records.lines());
    records.sort();
    assert_eq!(
        records,
        [r#"007={"zone":"B","id":"007","cents":"1.10"}"#, r#"8={"zone":"a \"b\"\nc","id":"8","cents":""}"#]
    );
    assert!(dev.run("topics describe orders").ok().contains("3 partitions"));
}

#[test]
fn a_spreadsheets_file_gives_the_same_keys_and_cells() {
    let dev = Dev::start();
    dev.write_file("orders.CSV", "\u{feff}Orders;\r\n;\r\nID;name\r\n1;Ada\r\n\r\n2;Bo");
    dev.run("connect orders.CSV topic:orders --key id --exit").ok();
    assert_eq!(dev.read("orders -K =").ok(), "1={\"ID\":\"1\",\"name\":\"Ada\"}\n2={\"ID\":\"2\",\"name\":\"Bo\"}\n");
}

#[test]
fn the_delimiter_and_the_header_can_be_named() {
    let dev = Dev::start();
    dev.write_file("orders.csv", "made:today\nid:name\n1:a,b\n");
    dev.run("connect orders.csv topic:orders --delimiter : --header-row 2 --exit").ok();
    assert_eq!(dev.column("orders", "value"), json!([{ "id": "1", "name": "a,b" }]));
}

#[test]
fn json_passes_through_untouched() {
    let dev = Dev::start();
    let lines = [r#"{"z": 1.10, "id": 123456789012345678901234, "a": 1e400}"#, r#"{"in": {"id": 1}, "id": "\u017e"}"#];
    dev.write_file("orders.jsonl", &lines.join("\n\n"));
    dev.run("connect orders.jsonl topic:orders --key id --exit").ok();
    let expected = format!("123456789012345678901234={}\nž={}\n", lines[0], lines[1]);
    assert_eq!(dev.read("orders -K = --value-format text").ok(), expected);
}

#[test]
fn the_format_is_that_of_the_flag_or_of_the_extensions() {
    let dev = Dev::start();
    fs::create_dir(dev.dir.path().join("in")).unwrap();
    dev.write_file("in/a.csv", "id\n1\n");
    dev.run("connect in topic:rows --exit").ok();
    dev.run("connect in/*.csv topic:lines --format text --exit").ok();
    assert_eq!([dev.read("rows").ok(), dev.read("lines").ok()], ["{\"id\":\"1\"}\n", "id\n1\n"]);
    dev.write_file("in/README.md", "");
    dev.run("connect in topic:rows --exit").fails(2, &["in: ", "README.md", "--format"]);
}

#[test]
fn a_record_without_its_key_is_bad() {
    let dev = Dev::start();
    for (file, text, cause) in [
        ("a.csv", "name,no\nAda,1\n", r#"line 2: it lacks the key's field, `id`; its columns are ["name", "no"]"#),
        ("b.csv", "id,cents\n1,5\n,5\n", "line 3: the key's field, `id`, is empty"),
        ("c.jsonl", "{\"id\":1}\n\n{\"no\":2}\n", "line 3: it lacks the key's field, `id`"),
        ("d.jsonl", "{\"id\":null}\n", "line 1: the key's field, `id`, is empty"),
        ("e.jsonl", "[1]\n", "line 1: it lacks the key's field, `id`"),
    ] {
        dev.write_file(file, text);
        dev.run(&format!("connect {file} topic:t --key id --exit")).fails(6, &[file, cause, "--skip-bad-records"]);
    }
}

#[test]
fn each_bad_line_that_is_skipped_is_reported() {
    let dev = Dev::start();
    dev.write_file("a.jsonl", "1\nx\nx\nx\n2\n");
    let outcome = dev.run("connect a.jsonl topic:t --skip-bad-records --exit");
    assert!((2..=4).all(|line| outcome.stderr.contains(&format!("a.jsonl line {line}: "))), "{}", outcome.stderr);
    assert_eq!(outcome.ok(), "copied 2 records from a.jsonl to topic:t; skipped 3 bad records\n");
    assert_eq!(dev.read("t").ok(), "1\n2\n");
}

#[test]
fn bad_rows_can_become_dead_letters() {
    let dev = Dev::start();
    dev.write_file("a.csv", "id,name\n1,Ada\n2,Bo,surplus\n3,Cy\n");
    let summary = dev.run("connect a.csv topic:t --key id --dead-letters bad --exit --json").json();
    assert_eq!([&summary["records"], &summary["skipped"], &summary["dead_letters"]], [2, 0, 1]);
    assert_eq!(dev.column("t", "key"), json!(["1", "3"]));
    assert!(dev.read("bad").ok().starts_with("2,Bo,surplus"));
    assert!(dev.column("bad", "headers").to_string().contains("a.csv line 3"));
}
