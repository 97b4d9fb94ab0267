//! Records in Confluent's framing, as dynamic values and as a type whose schema has moved on.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use vltava_codec::registry::{Policy, Schemas};
use vltava_codec::{
    AnyFormat, Avro, Codec, Destination, DynamicType, HasSchema, Headers, Input, Part, Registered, Schema,
};

use crate::schemas;

#[derive(Serialize, Deserialize)]
struct Order {
    tags: BTreeMap<String, Vec<f64>>,
    id: i64,
    city: String,
    next: Option<Box<Order>>,
}

impl HasSchema for Order {
    fn schema() -> Schema {
        Schema::avro(
            r#"{"type":"record","name":"shop.Order","fields":[
                {"name":"tags","type":{"type":"map","values":{"type":"array","items":"double"}}},
                {"name":"id","type":"long"},
                {"name":"city","type":"string","default":""},
                {"name":"next","type":["null","Order"]}]}"#,
        )
    }
}

/// A registry with the sample schemas, and a record in each.
static REGISTERED: LazyLock<(Schemas, Vec<Vec<u8>>)> = LazyLock::new(|| {
    let inner = json!({ "id": 2, "state": "OPEN", "price": "0.10", "at": 0, "tags": {} });
    let values = [
        json!({ "id": 1, "note": "n", "state": "PAID", "price": "12.30", "at": 5, "tags": { "a": [1.5] }, "next": inner }),
        json!({
            "id": -1, "text": "n", "state": "PAID", "price": "12.30", "at": "2026-03-01T12:00:00.5Z",
            "tags": { "a": { "sizes": [1, -2], "code": "AA==" } }, "next": { "score": 0.5 }, "extra": { "a": [null, 1] },
            "any": { "@type": "x/shop.Refund", "order": 7 },
        }),
        json!({ "id": 1, "tags": ["a"], "next": { "id": 2 } }),
    ];
    let registry = Schemas::in_memory(Policy::default());
    let frame = |(schema, json)| {
        let (value, mut record) = (DynamicType::new(&schema).unwrap().value(&json).unwrap(), Vec::new());
        let mut headers = Headers::new();
        let mut to = Destination::new("orders", Part::Value, &mut headers).with_schemas(&registry);
        Registered(AnyFormat).encode(&value, &mut record, &mut to).unwrap();
        record
    };
    let records = schemas::samples().into_iter().zip(values).map(frame).collect();
    (registry, records)
});

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    REGISTERED.1.clone()
}

pub(crate) fn accepts(input: &[u8]) -> bool {
    let (bytes, headers) = (Bytes::copy_from_slice(input), Headers::new());
    let input = Input::new(&bytes, "orders", Part::Value, &headers).with_schemas(&REGISTERED.0);
    let _: Result<Order, _> = Registered(Avro).decode(&input);
    let Ok(value) = Registered(AnyFormat).decode(&input) else { return false };
    // What is shown of a value can be written back, and then shows the same.
    if let Ok(again) = value.dynamic_type().value(value.json()) {
        assert_eq!(again.json(), value.json());
    }
    true
}
