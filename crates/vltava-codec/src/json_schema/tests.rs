use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::schema::Language;
use crate::{Codec, CodecError, Format, HasSchema, Headers, Input, Json, Part, Schema};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    lines: Vec<Line>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    count: u8,
}

impl HasSchema for Order {
    fn schema() -> Schema {
        let line = schema(json!({"properties": {"count": {"type": "integer", "minimum": 1}}, "required": ["count"]}));
        let lines = json!({"type": "array", "items": {"$ref": "line.json"}});
        schema(json!({"$id": "https://example.com/order.json", "title": "Order", "properties": {"lines": lines}}))
            .with_reference("line.json", line)
    }
}

fn schema(document: Value) -> Schema {
    Schema::json(&document.to_string())
}

fn validate(schema: &Schema, value: &Value) -> Result<Vec<u8>, CodecError> {
    let mut out = Vec::new();
    Json.transcoder(schema, None)?.write_body(value, &mut out).map(|()| out)
}

#[track_caller]
fn refused<T>(result: Result<T, CodecError>, expected: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no error, but expected {expected:?}")).to_string();
    assert!(error.contains(expected), "{error:?} lacks {expected:?}");
}

#[test]
fn a_typed_value_is_named_by_its_title_and_not_validated() {
    assert_eq!(<Json as Format<Order>>::own().unwrap().1.unwrap(), "Order");
    let (order, mut out, headers) = (Order { lines: vec![Line { count: 0 }] }, Vec::new(), Headers::new());
    <Json as Format<Order>>::write(&(), &order, &mut out).unwrap();
    assert_eq!(out, br#"{"lines":[{"count":0}]}"#);
    assert_eq!(
        <Json as Format<Order>>::read(&(), &Input::new(&out.into(), "t", Part::Value, &headers)).unwrap(),
        order
    );
}

#[test]
fn plain_json_names_the_field() {
    for (text, expected) in [
        (&br#"{"lines":[{"count":1},{"count":256}]}"#[..], "field `lines[1].count`: invalid value"),
        (br#"{"lines":[{}]}"#, "field `lines[0]`: missing field `count`"),
        (br#"{"lines":[{"cou"#, "field `lines[0]`: EOF"),
        (b"{\"lines\":\"\xff\"}", "field `lines`: invalid unicode"),
        (br#"{"lines":[]} x"#, "trailing characters"),
    ] {
        let (buffer, headers) = (Bytes::from(text), Headers::new());
        refused(Codec::<Order>::decode(&Json, &Input::new(&buffer, "t", Part::Value, &headers)), expected);
    }
}

#[test]
fn a_record_keeps_its_order_and_its_numbers() {
    let (transcoder, mut out) = (Json.transcoder(&Order::schema(), None).unwrap(), Vec::new());
    transcoder
        .write_json(b"{ \"z\" : [1.10,\n 123456789012345678901234567890],\t\"a \\\" \": \"\\\\\" }", &mut out)
        .unwrap();
    assert_eq!(out, br#"{"z":[1.10,123456789012345678901234567890],"a \" ":"\\"}"#);
    refused(transcoder.write_json(br#"{"a":{"b":tru"#, &mut out), "field `a.b`: EOF");
    refused(transcoder.write_json(("[".repeat(50_000) + &"]".repeat(50_000)).as_bytes(), &mut out), "recursion limit");
}

#[test]
fn a_dynamic_value_is_validated() {
    assert_eq!(validate(&Order::schema(), &json!({"lines": [{"count": 1}]})).unwrap(), br#"{"lines":[{"count":1}]}"#);
    refused(
        validate(&Order::schema(), &json!({"lines": [{"count": 1}, {"count": 0}]})),
        "field `lines[1].count`: must be >=1",
    );
    refused(validate(&Order::schema(), &json!({"lines": [{}]})), "field `lines[0]`: missing properties 'count'");
}

#[test]
fn a_schema_is_checked_and_sorted() {
    assert_eq!(
        Schema::json(r#"{ "type": "string", "title": "T" }"#).normalized().unwrap(),
        r#"{"title":"T","type":"string"}"#
    );
    refused(Schema::json("{").normalized(), "the schema is not JSON");
    refused(schema(json!({"properties": {"a": {"type": "text"}}})).normalized(), "field `properties.a.type`");
}

#[test]
fn a_reference_is_never_read_from_a_file() {
    let path = std::env::temp_dir().join(format!("vltava-schema-{}.json", std::process::id()));
    std::fs::write(&path, "{}").unwrap();
    let result = schema(json!({"$ref": url::Url::from_file_path(&path).unwrap().as_str()})).normalized();
    std::fs::remove_file(path).unwrap();
    refused(result, "has no reference of that name");
    refused(schema(json!({"$ref": "other.json"})).normalized(), "it refers to `other.json`");
}

#[test]
fn a_hostile_schema_or_value_is_refused() {
    let chain = |length: usize, link: &dyn Fn(Value) -> Value| {
        let links = (0..length).map(|n| (n.to_string(), link(json!({"$ref": format!("#/definitions/{}", n + 1)}))));
        let definitions: Value = links.chain([(length.to_string(), json!({}))]).collect();
        schema(json!({"$ref": "#/definitions/0", "definitions": definitions}))
    };
    let nested = |depth, wrap: &dyn Fn(Value) -> Value| (0..depth).fold(json!({}), |inner, _| wrap(inner));
    refused(schema(json!({"$ref": "#"})).normalized(), "form a cycle");
    refused(schema(json!({"allOf": [{"$id": "#a", "not": {"$ref": "#a"}}]})).normalized(), "form a cycle");
    refused(chain(300, &|next| next).normalized(), "more than 128 deep");
    refused(chain(40, &|next| json!({"allOf": [next, next]})).normalized(), "more than 1000000 steps");
    refused(schema(nested(41, &|inner| json!({"not": inner}))).normalized(), "more than 40 levels");
    let mut deep = nested(40, &|inner| json!({"not": inner}));
    deep["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema(deep).normalized().unwrap();

    let list = schema(json!({"properties": {"next": {"$ref": "#"}}}));
    validate(&list, &nested(64, &|inner| json!({"next": inner}))).unwrap();
    refused(validate(&list, &nested(65, &|inner| json!({"next": inner}))), "field `next.next.");
}

#[test]
fn a_reader_must_accept_what_the_writer_allows() {
    let closed = |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let field = |schema: Value| closed(json!({"a": schema}));
    let nullable = |schema: Value| field(json!({"oneOf": [{"type": "null"}, schema]}));
    let tree = |kind: &str| json!({"$ref": "#/$defs/a%20b", "$defs": {"a b": closed(json!({"a": {"type": kind}, "b": {"$ref": "#"}}))}});
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    for (written, reader, expected) in [
        (field(integer.clone()), field(json!({"type": ["number", "null"]})), ""),
        (closed(json!({})), field(text.clone()), ""),
        (json!({"properties": {"a": text}}), json!({}), ""),
        (field(text.clone()), nullable(text.clone()), ""),
        (nullable(text.clone()), field(json!({"type": ["string", "null"]})), ""),
        (json!({"enum": [1]}), json!({"enum": [2, 1]}), ""),
        (json!({"exclusiveMinimum": 1, "multipleOf": 4}), json!({"minimum": 1, "multipleOf": 2}), ""),
        (field(json!({})), json!({"required": ["a"], "properties": {"a": {"default": 1}}}), ""),
        (field(text.clone()), field(integer.clone()), "field `a`: it can be written as string, but is read as integer"),
        (json!({}), json!({"properties": {"a": text}}), "field `a`: the writer allows additional properties"),
        (field(text.clone()), closed(json!({})), "field `a`: the writer allows it, and the reader does not"),
        (json!({"type": "object"}), closed(json!({})), "field `*`"),
        (json!({}), json!({"required": ["a"]}), "field `a`: the reader requires it"),
        (
            field(json!({"enum": ["x", "y"]})),
            field(json!({"const": "x"})),
            "field `a`: the reader does not allow \"y\"",
        ),
        (field(json!({"maximum": 5})), field(json!({"exclusiveMaximum": 5})), "field `a`: the reader's `maximum`"),
        (field(text.clone()), field(json!({"minLength": 1})), "`minLength`"),
        (field(text.clone()), field(json!({"pattern": "x"})), "`pattern`"),
        (field(json!({"items": text})), field(json!({"items": integer})), "field `a[]`"),
        (field(json!({"items": text})), field(json!({"items": [text, integer]})), "field `a[1]`"),
        (nullable(text.clone()), field(text.clone()), "field `a`: it can be written as null"),
        (nullable(field(text.clone())), nullable(field(integer.clone())), "field `a.a`"),
        (tree("string"), tree("integer"), "field `a`"),
    ] {
        let (written, reader) = (schema(written), schema(reader));
        let reasons = reader.obstacles_to_reading(&written).unwrap();
        assert!(
            reasons.len() == usize::from(!expected.is_empty()) && reasons.concat().contains(expected),
            "{reasons:?} for {reader:?}"
        );
        assert_eq!(reader.obstacles_to_reading(&reader).unwrap(), [""; 0]);
    }
}

#[test]
fn no_mutation_of_a_schema_panics() {
    let keywords =
        ["$ref", "$id", "$anchor", "type", "items", "properties", "anyOf", "not", "enum", "required", "minimum"];
    fn random(rng: &mut fastrand::Rng, keywords: &[&str], depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 2 } else { 8 }) {
            0 => ["#", "#/items", "#a", "a", "string", "object"][rng.usize(..6)].into(),
            1 => [json!(true), json!(1), json!({})][rng.usize(..3)].clone(),
            2 => json!([random(rng, keywords, depth - 1)]),
            _ => (0..rng.u8(1..3))
                .map(|_| (keywords[rng.usize(..keywords.len())], random(rng, keywords, depth - 1)))
                .collect(),
        }
    }
    let (mut rng, mut last, mut valid) = (fastrand::Rng::with_seed(1), schema(json!({})), 0);
    for _ in 0..600 {
        let next = schema(random(&mut rng, &keywords, 2));
        if next.normalized().is_ok() {
            valid += 1;
            drop(validate(&next, &random(&mut rng, &keywords, 3)));
            drop(next.obstacles_to_reading(&last));
            last = next;
        }
    }
    assert!(valid > 20, "{valid}");
}
