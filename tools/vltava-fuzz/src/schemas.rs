//! The text of schemas. The first byte picks the language.

use serde_json::json;
use vltava_codec::{DynamicType, Schema, SchemaKind};

const KINDS: [SchemaKind; 3] = [SchemaKind::Avro, SchemaKind::Protobuf, SchemaKind::Json];

const AVRO: &str = r#"{"type":"record","name":"shop.Order","aliases":["Old"],"fields":[
    {"name":"id","type":"int","default":1},
    {"name":"note","type":["null","string","double",{"type":"fixed","name":"Pin","size":2}],"default":null},
    {"name":"state","type":{"type":"enum","name":"State","symbols":["OPEN","PAID"],"default":"OPEN"}},
    {"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
    {"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
    {"name":"tags","type":{"type":"map","values":{"type":"array","items":"float"}}},
    {"name":"next","type":["null","Order"],"default":null}]}"#;

const PROTOBUF: &str = r#"syntax = "proto3"; package shop;
    import "google/protobuf/any.proto"; import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto";
    import "confluent/type/decimal.proto";
    message Order {
      enum State { OPEN = 0; PAID = 1; }
      message Line { repeated sint64 sizes = 1; optional bytes code = 2; }
      sint32 id = 1; oneof note { string text = 2; double score = 3; } State state = 4; confluent.type.Decimal price = 5;
      google.protobuf.Timestamp at = 6; map<string, Line> tags = 7; Order next = 8; reserved 20 to 30;
      google.protobuf.Value extra = 9; google.protobuf.Any any = 10;
    }
    message Refund { fixed64 order = 1; }"#;

const JSON: &str = r##"{"title":"Order","type":"object","required":["id"],"definitions":{"tag":{"enum":["a",1]}},
    "properties":{"id":{"type":"integer","minimum":0},"note":{"oneOf":[{"type":"null"},{"maxLength":9}]},
    "tags":{"items":{"$ref":"#/definitions/tag"}},"next":{"$ref":"#"}},"additionalProperties":false}"##;

/// An order in each language, with most kinds of field.
pub(crate) fn samples() -> [Schema; 3] {
    [Schema::avro(AVRO), Schema::protobuf(PROTOBUF), Schema::json(JSON)]
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    (0..).zip(samples()).map(|(kind, schema)| [&[kind], schema.text().as_bytes()].concat()).collect()
}

pub(crate) fn accepts(input: &[u8]) -> bool {
    let Some((&kind, Ok(text))) = input.split_first().map(|(kind, text)| (kind, str::from_utf8(text))) else {
        return false;
    };
    let kind = usize::from(kind) % KINDS.len();
    let schema = Schema::new(KINDS[kind], text);
    let Ok(normalized) = schema.normalized() else { return false };
    assert_eq!(Schema::new(KINDS[kind], &normalized).normalized().expect(&normalized), normalized);

    let sample = &samples()[kind];
    let _ = (schema.obstacles_to_reading(sample), sample.obstacles_to_reading(&schema));
    let _ = DynamicType::new(&schema).and_then(|of| of.value(&json!({ "id": 1 })));
    true
}
