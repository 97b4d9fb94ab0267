//! Parsing and normalizing.

use super::*;

fn field_with_default(of: Value, default: Value) -> Value {
    record("R", json!({"outer": record("S", json!([{"name": "f", "type": of, "default": default}]))}))
}

#[test]
fn layout_does_not_count_and_attributes_do() {
    let loose = r#"{"fields": [
        {"type": {"type": "string"}, "default": "", "name": "a", "aliases": ["b"]},
        {"name": "next", "type": ["null", "R"]},
        {"name": "e", "type": {"symbols": ["A"], "name": "E", "namespace": "", "type": "enum"}},
        {"name": "f", "type": {"items": "E", "type": "array"}}
    ], "doc": "Hi", "name": "n.R", "type": "record"}"#;
    let tidy = concat!(
        r#"{"type":"record","name":"R","namespace":"n","fields":[{"name":"a","type":"string","aliases":["b"],"default":""},"#,
        r#"{"name":"next","type":["null","n.R"]},{"name":"e","type":{"type":"enum","name":"E","namespace":"","symbols":["A"]}},"#,
        r#"{"name":"f","type":{"type":"array","items":"E"}}],"doc":"Hi"}"#,
    );
    assert_eq!(Schema::avro(loose).normalized().unwrap(), tidy);
    assert_eq!(Schema::avro(tidy).normalized().unwrap(), tidy);
    let expected = r#"{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}"#;
    assert_eq!(schema(&decimal(4, 2)).normalized().unwrap(), expected);
}

#[test]
fn the_fingerprint_changes_only_with_the_meaning_of_bytes() {
    let print = |field: Value| model(&record("R", json!([field]))).fingerprint();
    let field = json!({"name": "a", "type": logical("long", "timestamp-millis")});
    assert_eq!(print(field.clone()), print(with(with(field.clone(), "doc", "When"), "default", 0)));
    assert_ne!(print(field.clone()), print(with(field.clone(), "type", logical("long", "timestamp-micros"))));
    assert_ne!(print(field.clone()), print(with(field, "name", "b")));
}

#[test]
fn broken_schemas_are_refused() {
    for (of, reason) in [
        (record("R", json!({"a": record("S", json!({"b": "strng"}))})), "field `a.b`: the type `strng` is not defined"),
        (json!(["int", logical("int", "date")]), "the union has `int` twice"),
        (json!([["int"]]), "a union cannot be a branch"),
        (json!({"type": "array"}), "`items` is missing"),
        (json!([fixed(1), array(fixed(1))]), "`Fixed` is defined twice"),
        (
            record("R", json!([{"name": "a", "type": "int"}, {"name": "a", "type": "int"}])),
            "the field `a` is declared twice",
        ),
        (with(fixed(1), "size", -1), "`size`"),
        (record(&"n".repeat(2000), json!({})), "longer than the limit"),
        (json!(1), "`1` is not a type"),
    ] {
        refused(schema(&of).normalized(), reason);
        refused(to_json(&of, &[]), reason);
    }
    refused(Schema::avro("{").normalized(), "cannot be read as JSON");
}

#[test]
fn flawed_schemas_cannot_be_registered_but_their_data_can_be_read() {
    for (of, reason) in [
        (field_with_default(json!("int"), json!(null)), "field `outer.f`: its default is not valid"),
        (field_with_default(json!("int"), json!("1")), "its default is not valid"),
        (field_with_default(json!("bytes"), json!("ř")), "past U+00FF"),
        (record("R", json!({"a-b": "int"})), "`a-b` is not a name"),
        (with(symbols("E", &["A"]), "default", "B"), "not one of its symbols"),
        (decimal(2, 3), "`scale` must be from 0 to its precision"),
        (
            json!({"type": "fixed", "name": "F", "size": 1, "logicalType": "decimal", "precision": 3}),
            "cannot have a `size` of 1",
        ),
    ] {
        refused(schema(&of).normalized(), reason);
        to_json(&of, &[0]).unwrap();
    }
}

#[test]
fn references_supply_named_types() {
    let city = schema(&symbols("geo.City", &["BRNO", "PRAHA"]));
    let place = |name| schema(&record(name, json!({"city": "City"}))).with_reference("geo.City", city.clone());
    let trip = schema(&record("Trip", json!({"from": "geo.Home", "to": "geo.Work"})));
    refused(trip.normalized(), "field `from`: the type `geo.Home` is not defined");
    let trip = trip.with_reference("geo.Home", place("geo.Home")).with_reference("geo.Work", place("geo.Work"));
    let mut out = Vec::new();
    Avro.transcoder(&trip, None).unwrap().write_json(&[0, 2], &mut out).unwrap();
    assert_eq!(out, br#"{"from":{"city":"BRNO"},"to":{"city":"PRAHA"}}"#);
    refused(trip.with_reference("x", Schema::avro("\"y\"")).normalized(), "in the reference `x`: the type `y`");
}

/// Fields of the types `T0` to `T{last}`, each made from the name of the one before.
fn chain(last: usize, fields: impl Fn(&str) -> Value) -> Vec<Value> {
    let link = |index: usize| {
        record(&format!("T{index}"), index.checked_sub(1).map_or(json!([]), |before| fields(&format!("T{before}"))))
    };
    (0..=last).map(link).collect()
}

/// The last type of a chain, with the others as a reference.
fn end_of(chain: &[Value]) -> Schema {
    schema(&json!(format!("T{}", chain.len() - 1))).with_reference("chain", schema(&json!(chain)))
}

#[test]
fn hostile_schemas_take_bounded_work() {
    let print = |of: &Schema| Avro.transcoder(of, None)?.write_json(&[], &mut Vec::new());
    refused(Schema::avro(&"[".repeat(100_000)).normalized(), "recursion limit");
    refused(Schema::avro(&" ".repeat(5 << 20)).normalized(), "longer than the limit");

    let itself = schema(&record("R", json!({"r": "R"})));
    refused(itself.normalized(), "field `r`: `R` always contains itself");
    refused(print(&itself), "r.r.r`: it is nested more than 100 deep");
    let endless = record("R", json!([{"name": "r", "type": array(json!("R")), "default": [{}]}]));
    refused(schema(&endless).normalized(), "field `r`: its default is not valid");

    refused(print(&end_of(&chain(60, |half| json!({"a": half, "b": half})))), "past the limit");
    let doubling =
        |half: &str| json!([{"name": "a", "type": half, "default": {}}, {"name": "b", "type": half, "default": {}}]);
    let mut doubling = chain(60, doubling);
    doubling[0] = record("T0", json!([{"name": "s", "type": "string", "default": "x".repeat(1000)}]));
    refused(end_of(&doubling).normalized(), "more than the limit");

    let (old, new) = (chain(5000, |next| json!({"a": next})), chain(5000, |next| json!({"a": ["null", next]})));
    assert_eq!(end_of(&new).obstacles_to_reading(&end_of(&old)).unwrap(), [""; 0]);
    let references = (0..200).fold(schema(&json!("int")), |inner, index| {
        schema(&with(fixed(1), "name", format!("F{index}")))
            .with_reference("a", inner.clone())
            .with_reference("b", inner)
    });
    refused(references.normalized(), "nested more than 100 deep");
}
