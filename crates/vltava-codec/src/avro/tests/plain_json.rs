//! Values without a Rust type.

use super::*;

/// `input` is accepted, and then printed as `printed`.
#[track_caller]
fn prints(of: Value, input: Value, printed: &str) {
    let bytes = from_json(&of, &input).unwrap();
    assert_eq!(to_json(&of, &bytes).unwrap(), printed);
}

#[test]
fn records_keep_the_order_of_the_schema_and_take_defaults() {
    let fields = json!([
        {"name": "z", "type": array(json!("int"))}, {"name": "m", "type": map(symbols("E", &["A"]))},
        {"name": "a", "type": ["string", "null"], "default": "\u{1b}"},
    ]);
    let of = record("a.R", fields);
    prints(
        of.clone(),
        json!({"m": {"k": "A", "l": "A"}, "z": [1, 2]}),
        r#"{"z":[1,2],"m":{"k":"A","l":"A"},"a":"\u001b"}"#,
    );
    refused(from_json(&of, &json!({"m": {}, "z": [], "q": 1})), "field `q`: the schema has no such field");
    refused(from_json(&of, &json!({"m": {}})), "field `z`: it is missing, and has no default");
    refused(from_json(&of, &json!({"m": {}, "z": [0, 1_i64 << 31]})), "field `z[1]`: 2147483648 is out of range");
    refused(
        from_json(&of, &json!({"m": {"k": true}, "z": []})),
        "field `m[\"k\"]`: a boolean cannot be written as `enum a.E`",
    );
    assert_eq!(Avro.transcoder(&schema(&of), None).unwrap().name(), Some("a.R"));
}

#[test]
fn scalars_have_their_plain_forms() {
    prints(json!("long"), json!("9223372036854775807"), "9223372036854775807");
    prints(json!("float"), json!(0.1), "0.1");
    prints(array(json!("double")), json!(["NaN", "Infinity", "-Infinity", 2]), r#"["NaN","Infinity","-Infinity",2.0]"#);
    prints(fixed(2), json!("//8="), "\"//8=\"");
    prints(decimal(5, 2), json!(12.3), "\"12.30\"");
    prints(logical("int", "date"), json!("1970-01-03"), "2");
    prints(logical("long", "timestamp-millis"), json!("1970-01-01T00:00:01Z"), "1000");
    let id = "01234567-89ab-cdef-0123-456789abcdef";
    prints(with(fixed(16), "logicalType", "uuid"), json!(id), &format!("\"{id}\""));
    refused(from_json(&fixed(2), &json!("no!")), "Base64");
    refused(from_json(&decimal(30, 20), &json!(0.123_456_789_012_345_67)), "as a string");
    refused(from_json(&json!("string"), &json!(1)), "an integer cannot be written as `string`");
}

#[test]
fn a_union_takes_the_most_natural_branch_or_the_one_that_is_named() {
    let (a, b) = (record("n.A", json!({"x": "int"})), record("n.B", json!({"x": "string"})));
    let of =
        json!(["float", "bytes", "double", "int", "long", "string", symbols("E", &["S"]), map(json!("boolean")), a, b]);
    for (value, branch) in [
        (json!(1), 3),
        (json!(1_i64 << 40), 4),
        (json!(0.1), 2),
        (json!("1234"), 5),
        (json!("S"), 6),
        (json!({"x": true}), 7),
        (json!({"x": 1}), 8),
        (json!({"x": "y"}), 9),
        (json!({"float": 1}), 0),
        (json!({"string": "S"}), 5),
        (json!({"n.B": {"x": "1"}}), 9),
        (json!({"A": {"x": 1}}), 8),
    ] {
        assert_eq!(from_json(&of, &value).unwrap()[0], 2 * branch, "{value}");
    }
    refused(from_json(&json!(["null", a]), &json!({"x": []})), "field `x`: an array cannot be written as `int`");
    refused(from_json(&json!(["null", "int"]), &json!(true)), "a boolean cannot be written as `[null, int]`");
}
