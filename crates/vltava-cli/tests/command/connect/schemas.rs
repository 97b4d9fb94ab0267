//! Rows and lines under a schema.

use crate::support::*;

const AVRO: &str = r#"{"type": "record", "name": "Order", "fields": [
    {"name": "order_id", "type": "long"}, {"name": "price", "type": "double"}, {"name": "paid", "type": "boolean"},
    {"name": "zip", "type": "string"}, {"name": "items", "type": ["null", "int"]}]}"#;

const PROTOBUF: &str = r#"syntax = "proto3";
    message Order { int64 order_id = 1; double price = 2; bool paid = 3; string zip = 4; optional int32 items = 5; }"#;

const JSON_SCHEMA: &str = r#"{"type": "object", "required": ["order_id", "zip"], "properties": {
    "order_id": {"type": "integer"}, "price": {"type": "number"}, "paid": {"type": "boolean"},
    "zip": {"type": "string"}, "items": {"type": "integer"}}}"#;

const HEADER: &str = "Order ID,price,paid,zip,items\n";

#[test]
fn cells_take_the_types_of_a_schema_in_any_language() {
    let dev = Dev::start();
    dev.write_file("orders.csv", &format!("{HEADER}007,1.50,TRUE,01234,3\n8,2.5,false,,\n"));
    for (file, schema) in [("order.avsc", AVRO), ("order.proto", PROTOBUF), ("order.json", JSON_SCHEMA)] {
        dev.write_file(file, schema);
        dev.run(&format!("connect orders.csv topic:{file} --key order_id --schema {file} --registry URL --exit")).ok();
        let values = dev.column(&format!("{file} --registry URL"), "value");
        assert_eq!(values[0], json!({ "order_id": 7, "price": 1.5, "paid": true, "zip": "01234", "items": 3 }));
        assert_eq!([&values[1]["zip"], &values[1]["items"]], [&json!(""), &Value::Null], "{file}");
        assert_eq!(dev.column(&format!("{file} --registry URL"), "key"), json!(["7", "8"]));
    }
}

#[test]
fn a_row_that_does_not_fit_is_reported_with_its_file_and_line() {
    let dev = Dev::start();
    dev.register("orders-value", "order.proto", PROTOBUF);
    for (row, cause) in [
        ("1.5,1,true,x,1", r#"column `order_id`: "1.5" is not an integer"#),
        ("1,\"1,5\",true,x,1", r#"column `price`: "1,5" is not a number"#),
        ("1,0.10000000000000000001,true,x,1", "would be rounded"),
        ("1,,true,x,1", "column `price`: it is empty"),
        ("1,1,maybe,x,1", "is not true or false"),
        ("1,1,true,x,3000000000", "`items`"),
    ] {
        dev.write_file("orders.csv", &format!("{HEADER}{row}\n"));
        dev.run("connect orders.csv topic:orders --registry URL --exit").fails(6, &["orders.csv line 2: ", cause]);
    }
}

#[test]
fn the_subjects_latest_schema_is_used_if_there_is_one() {
    let dev = Dev::start();
    dev.register("people-value", "person.avsc", PERSON);
    dev.write_file("people.jsonl", "{\"age\": 36, \"name\": \"Ada\"}\n{\"age\": 1, \"name\": \"Bo\", \"pet\": 1}\n");
    let outcome = dev.run("connect people.jsonl topic:people --registry URL --skip-bad-records --exit");
    assert!(outcome.stderr.contains("people.jsonl line 2: field `pet`"), "{}", outcome.stderr);
    assert_eq!(dev.read("people --registry URL --value-format registry").ok(), "{\"name\":\"Ada\",\"age\":36}\n");
    dev.run("connect people.jsonl topic:plain --registry URL --exit").ok();
    assert_eq!(dev.read("plain --value-format json").ok().lines().count(), 2);
}
