//! Reading what was written in another schema.

use super::*;

/// There is no obstacle, and `value` reads as `expected`.
#[track_caller]
fn reads(written: Value, value: Value, reader: Value, expected: Value) {
    let (written, reader) = (record("R", json!({"f": written})), record("R", json!({"f": reader})));
    assert_eq!(obstacles(&written, &reader), [""; 0]);
    let bytes = translate(&written, &reader, &from_json(&written, &json!({"f": value})).unwrap()).unwrap();
    assert_eq!(bytes, from_json(&reader, &json!({"f": expected})).unwrap());
}

/// There is one obstacle, and `value` fails on it.
#[track_caller]
fn blocked(written: Value, value: Value, reader: Value, reason: &str) {
    let (written, reader) = (record("R", json!({"f": written})), record("R", json!({"f": reader})));
    assert_eq!(obstacles(&written, &reader), [reason]);
    refused(
        translate(&written, &reader, &from_json(&written, &json!({"f": value})).unwrap()),
        &reason.replace("[]", "[0]"),
    );
}

#[test]
fn numbers_and_strings_are_promoted() {
    let numbers = ["int", "long", "float", "double"];
    for (index, narrow) in numbers.iter().enumerate() {
        for wide in &numbers[index + 1..] {
            reads(json!(narrow), json!(-300), json!(wide), json!(-300));
            blocked(json!(wide), json!(1), json!(narrow), &format!("field `f`: `{wide}` cannot be read as `{narrow}`"));
        }
    }
    reads(json!("string"), json!("ab"), json!("bytes"), json!("YWI="));
    reads(json!("bytes"), json!("YWI="), json!("string"), json!("ab"));
    reads(map(array(json!("int"))), json!({"k": [1, 2]}), map(array(json!("double"))), json!({"k": [1, 2]}));
    refused(translate(&json!("bytes"), &json!("string"), &[2, 0xff]), "not UTF-8");
}

#[test]
fn fields_are_added_removed_reordered_and_renamed() {
    let old = record("P", json!({"a": "int", "b": map(array(json!("string"))), "c": "string", "d": "long"}));
    let new = json!([
        {"name": "z", "type": "long", "aliases": ["x", "d"]}, {"name": "n", "type": "int", "default": 4},
        {"name": "a", "type": "int"}, {"name": "e", "type": "string", "aliases": ["c"], "default": "unused"},
        {"name": "o", "type": "int", "aliases": ["a"], "default": 5},
    ]);
    let value = json!({"a": 1, "b": {"k": ["v"]}, "c": "two", "d": 3});
    reads(old.clone(), value.clone(), record("P", new), json!({"z": 3, "n": 4, "a": 1, "e": "two", "o": 5}));
    let reason = "field `f[].q`: the writer's schema lacks it, and the reader's gives it no default";
    blocked(array(old), json!([value]), array(record("P", json!({"q": ["null", "int"]}))), reason);
}

#[test]
fn every_type_has_defaults() {
    let inner = record("Inner", json!([{"name": "x", "type": "int"}, {"name": "y", "type": "int", "default": 2}]));
    for (of, default, expected) in [
        (json!("null"), json!(null), json!(null)),
        (json!("boolean"), json!(true), json!(true)),
        (json!("long"), json!(i64::MIN), json!(i64::MIN)),
        (json!("float"), json!(1), json!(1.0)),
        (json!("double"), json!("NaN"), json!("NaN")),
        (json!("string"), json!("ÿ"), json!("ÿ")),
        (json!("bytes"), json!("ÿ"), json!("/w==")),
        (fixed(1), json!("ÿ"), json!("/w==")),
        (decimal(4, 2), json!("ÿ"), json!("-0.01")),
        (symbols("E", &["A", "B"]), json!("B"), json!("B")),
        (array(json!("int")), json!([1]), json!([1])),
        (map(json!("int")), json!({"k": 1}), json!({"k": 1})),
        (inner, json!({"x": 1}), json!({"x": 1, "y": 2})),
        (json!(["int", "long"]), json!(1), json!({"int": 1})),
        (json!(["string", "null"]), json!(null), json!(null)),
    ] {
        let reader = record("P", json!([{"name": "new", "type": of, "default": default}]));
        reads(record("P", json!({})), json!({}), reader, json!({"new": expected}));
    }
}

#[test]
fn named_types_match_without_their_namespaces_or_by_alias() {
    let empty = |name| record(name, json!({}));
    reads(empty("a.P"), json!({}), empty("b.P"), json!({}));
    reads(empty("a.P"), json!({}), with(empty("a.Q"), "aliases", ["P"]), json!({}));
    reads(empty("a.P"), json!({}), with(empty("b.Q"), "aliases", ["a.P"]), json!({}));
    blocked(
        empty("a.P"),
        json!({}),
        with(empty("b.Q"), "aliases", ["P"]),
        "field `f`: `record a.P` cannot be read as `record b.Q`",
    );
    blocked(
        fixed(1),
        json!("AA=="),
        fixed(2),
        "field `f`: `fixed Fixed of 1 bytes` cannot be read as `fixed Fixed of 2 bytes`",
    );
}

#[test]
fn unions_resolve_both_ways() {
    reads(json!("int"), json!(1), json!(["null", "double", "int"]), json!({"int": 1}));
    reads(json!("int"), json!(1), json!(["null", "double", "long"]), json!({"double": 1}));
    reads(json!(["int", "long"]), json!(1), json!("double"), json!(1));
    reads(json!(["null", "string"]), json!(null), json!(["bytes", "null"]), json!(null));
    let (a, b) = (record("a.P", json!({})), record("b.P", json!({})));
    reads(json!([a, b]), json!({"b.P": {}}), json!(["null", a, b]), json!({"b.P": {}}));
    blocked(json!(["null", "int"]), json!(null), json!("int"), "field `f`: `null` cannot be read as `int`");
    blocked(
        json!(["long", "int"]),
        json!(1),
        json!(["null", "int"]),
        "field `f`: `long` cannot be read as `[null, int]`",
    );
    assert_eq!(translate(&json!(["null", "int"]), &json!("int"), &[2, 6]).unwrap(), [6]);
}

#[test]
fn symbols_go_by_name_and_then_to_the_default() {
    let (old, new) = (symbols("E", &["A", "B", "C"]), symbols("E", &["X", "C", "A"]));
    reads(array(old.clone()), json!(["A", "B", "C"]), array(with(new.clone(), "default", "X")), json!(["A", "X", "C"]));
    blocked(old, json!("B"), new, "field `f`: the reader's enum has no symbol `B`, and no default");
}

#[test]
fn a_change_of_unit_or_scale_is_converted_or_refused() {
    let (millis, micros) = (logical("long", "timestamp-millis"), logical("long", "timestamp-micros"));
    reads(millis.clone(), json!(-5), json!(["null", micros]), json!(-5000));
    reads(logical("int", "time-millis"), json!(5), logical("long", "time-micros"), json!(5000));
    reads(json!("long"), json!(5), micros.clone(), json!(5));
    reads(decimal(4, 2), json!("1.50"), decimal(9, 2), json!("1.50"));
    refused(translate(&millis, &micros, &long(i64::MAX / 999)), "out of range");
    for (written, reader) in [
        (micros, millis.clone()),
        (millis.clone(), logical("long", "local-timestamp-millis")),
        (logical("int", "date"), millis),
        (decimal(4, 2), decimal(9, 3)),
        (decimal(4, 2), decimal(3, 2)),
        (decimal(4, 2), json!("string")),
        (json!("string"), decimal(4, 2)),
    ] {
        let reason = format!("field `f`: `{}` cannot be read as `{}`", model(&written).root(), model(&reader).root());
        blocked(written, json!("1"), reader, &reason);
    }
}

#[test]
fn a_type_reads_and_writes_other_versions_of_its_schema() {
    let newer = record(
        "Person",
        json!([
            {"name": "livesIn", "type": "string", "default": "?"}, {"name": "name", "type": "string"},
            {"name": "friends", "type": array(json!("Person"))}, {"name": "born", "type": ["int", "null"]},
        ]),
    );
    let value = person("a", vec![person("b", vec![])]);
    let bytes = write_framed(&schema(&newer), &value).unwrap();
    assert_eq!(bytes, b"\x02?\x02a\x02\x02?\x02b\x00\x02\x00\x02");
    assert_eq!(read_framed::<Person>(&schema(&newer), &bytes).unwrap(), value);
    refused(write_framed(&schema(&record("Person", json!({"born": "int"}))), &value), "field `born`: `null` cannot");
    assert_eq!(<Avro as Format<Person>>::own().unwrap(), (Person::schema(), Some("Person".into())));
}
