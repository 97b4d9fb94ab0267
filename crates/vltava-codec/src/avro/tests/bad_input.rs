//! Bytes that are not what their schema says.

use serde::de::IgnoredAny;

use super::*;

/// Every way of reading says the same: with a type, skipping, as JSON, and into another schema.
#[track_caller]
fn fails(of: Value, bytes: &[u8], reason: &str) {
    let of = record("R", json!({"f": of}));
    refused(decode::<Value>(&of, bytes), reason);
    refused(decode::<IgnoredAny>(&of, bytes), reason);
    refused(to_json(&of, bytes), reason);
    refused(translate(&of, &with(of.clone(), "namespace", "other"), bytes), reason);
}

#[test]
fn each_fault_names_its_field() {
    fails(json!("long"), &[0x80], "field `f`: the data ends too soon");
    fails(json!("double"), &[0; 3], "field `f`: the data ends too soon, with 3 of 8 bytes");
    fails(json!("long"), &[2, 0], "the value ends after 1 of its 2 bytes");
    fails(json!("long"), &[0x80; 11], "field `f`: a number has more than 64 bits");
    fails(json!("long"), &[&[0x80; 9][..], &[2]].concat(), "field `f`: a number has more than 64 bits");
    fails(json!("int"), &long(1 << 31), "field `f`: 2147483648 is out of range for an `int`");
    fails(array(json!("boolean")), &[2, 1, 2, 2, 0], "field `f[1]`: a boolean is 0 or 1, not 2");
    fails(json!("string"), &[1], "field `f`: a length cannot be -1");
    fails(json!("string"), &long(1 << 30), "field `f`: the data ends too soon");
    fails(json!(["null", "int"]), &[4], "field `f`: there is no branch 2");
    fails(map(symbols("E", &["A"])), b"\x02\x02\x1b\x01\x00", "field `f[\"\\u{1b}\"]`: there is no symbol -1");
    refused(to_json(&array(decimal(4, 2)), &[2, 0, 0]), "field `[0]`: a decimal has from 1 to 500 bytes");
}

#[test]
fn a_fault_deep_in_a_type_has_its_whole_path() {
    let value = person("a", ["b", "c", "~"].map(|name| person(name, vec![])).into());
    let mut bytes = write_framed(&Person::schema(), &value).unwrap();
    for length in 0..bytes.len() {
        refused(read_framed::<Person>(&Person::schema(), &bytes[..length]), "ends too soon");
    }
    *bytes.iter_mut().find(|byte| **byte == b'~').unwrap() = 0xff;
    refused(read_framed::<Person>(&Person::schema(), &bytes), "field `friends[2].name`: the text is not UTF-8");
}

#[test]
fn items_without_bytes_are_counted() {
    for item in [json!("null"), record("Empty", json!({})), json!("int")] {
        fails(array(item.clone()), &long(i64::MAX), "field `f`: ");
        fails(array(item), &[long(i64::MIN), long(0)].concat(), "past the limit");
    }
    fails(array(json!("null")), &long(30_000).repeat(1000), "past the limit");
    check(&array(json!("null")), vec![(); 60_000], &[long(60_000), long(0)].concat());
    refused(encode(&array(json!("null")), &vec![(); 70_000]), "past the limit");
}

#[test]
fn a_schema_cannot_blow_a_few_bytes_up() {
    let big = record("E", json!([{"name": "s", "type": "string", "default": "x".repeat(100_000)}]));
    let many = [long(60_000), long(0)].concat();
    refused(translate(&array(record("E", json!({}))), &array(big), &many), "defaults would add more than the limit");
}

#[test]
fn what_is_too_deep_to_read_is_not_written() {
    let nested = |depth| (1..depth).fold(person("", vec![]), |inner, _| person("", vec![inner]));
    let bytes = write_framed(&Person::schema(), &nested(50)).unwrap();
    assert_eq!(read_framed::<Person>(&Person::schema(), &bytes).unwrap(), nested(50));
    refused(write_framed(&Person::schema(), &nested(51)), "nested more than 100 deep");
    fails(json!(["null", "R"]), &[2; 100_000], "f.f.f`: it is nested more than 100 deep");
}

#[test]
fn a_search_for_branches_is_bounded() {
    let alike = |name, next| record(name, json!({"next": next}));
    let of = alike("A", json!(["A", alike("B", json!(["A", "B"]))]));
    let value = (0..60).fold(json!(null), |inner, _| json!({"next": inner}));
    refused(from_json(&of, &value), "more than the limit");
    refused(encode(&of, &value), "more than the limit");
}
