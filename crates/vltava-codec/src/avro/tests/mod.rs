//! These go through `Codec`, `Format` and `Language`, as the rest of the crate does.

mod bad_input;
mod evolution;
mod plain_json;
mod random;
mod schemas;
mod types;

use std::fmt::Debug;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::resolve::Plan;
use super::schema::{Model, Rigor};
use super::{de, ser};
use crate::schema::Language;
use crate::{Avro, Format, HasSchema, Headers, Input, Part, Schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Person {
    name: String,
    born: Option<i32>,
    friends: Vec<Person>,
}

impl HasSchema for Person {
    fn schema() -> Schema {
        schema(&record("Person", json!({"name": "string", "born": ["null", "int"], "friends": array(json!("Person"))})))
    }
}

fn person(name: &str, friends: Vec<Person>) -> Person {
    Person { name: name.into(), born: None, friends }
}

fn schema(json: &Value) -> Schema {
    Schema::avro(&json.to_string())
}

fn model(json: &Value) -> Model {
    Model::parse(&schema(json), Rigor::Strict).unwrap()
}

/// `fields` is a list of fields, or else types by name, which are put in alphabetical order.
fn record(name: &str, mut fields: Value) -> Value {
    fields.sort_all_objects();
    if let Value::Object(types) = fields {
        fields = types.into_iter().map(|(name, of)| json!({"name": name, "type": of})).collect();
    }
    json!({"type": "record", "name": name, "fields": fields})
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn map(values: Value) -> Value {
    json!({"type": "map", "values": values})
}

fn symbols(name: &str, symbols: &[&str]) -> Value {
    json!({"type": "enum", "name": name, "symbols": symbols})
}

fn fixed(size: usize) -> Value {
    json!({"type": "fixed", "name": "Fixed", "size": size})
}

fn logical(of: &str, name: &str) -> Value {
    json!({"type": of, "logicalType": name})
}

fn decimal(precision: usize, scale: usize) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

fn long(number: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    vltava_wire::varint::write(&mut bytes, number);
    bytes
}

fn encode(schema: &Value, value: &impl Serialize) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    ser::write(&model(schema), value, &mut out).map(|()| out).map_err(|fault| fault.to_string())
}

fn decode<T: DeserializeOwned>(schema: &Value, bytes: &[u8]) -> Result<T, String> {
    de::read(&model(schema), bytes).map_err(|fault| fault.to_string())
}

/// The value has these bytes, and they have this value.
#[track_caller]
fn check<T: Serialize + DeserializeOwned + PartialEq + Debug>(schema: &Value, value: T, bytes: &[u8]) {
    assert_eq!(encode(schema, &value).as_deref(), Ok(bytes));
    assert_eq!(decode(schema, bytes), Ok(value));
}

#[track_caller]
fn refused<T: Debug>(outcome: Result<T, impl ToString>, reason: &str) {
    let message = outcome.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(reason), "{message}");
}

fn with_input<T>(bytes: &[u8], read: impl FnOnce(&Input<'_>) -> T) -> T {
    read(&Input::new(&Bytes::copy_from_slice(bytes), "t", Part::Value, &Headers::new()))
}

fn read_framed<T>(written: &Schema, bytes: &[u8]) -> Result<T, crate::CodecError>
where
    Avro: Format<T>,
{
    with_input(bytes, |input| Avro::read(&<Avro as Format<T>>::reader(written)?, input))
}

fn write_framed<T>(registered: &Schema, value: &T) -> Result<Vec<u8>, crate::CodecError>
where
    Avro: Format<T>,
{
    let mut out = vec![7];
    let outcome = <Avro as Format<T>>::write(&<Avro as Format<T>>::writer(registered)?, value, &mut out);
    assert!(out[0] == 7 && (outcome.is_ok() || out.len() == 1));
    outcome.map(|()| out.split_off(1))
}

fn from_json(of: &Value, value: &Value) -> Result<Vec<u8>, crate::CodecError> {
    let mut out = Vec::new();
    Avro.transcoder(&schema(of), None)?.write_body(value, &mut out).map(|()| out)
}

fn to_json(of: &Value, bytes: &[u8]) -> Result<String, crate::CodecError> {
    let mut out = Vec::new();
    Avro.transcoder(&schema(of), None)?.write_json(bytes, &mut out)?;
    Ok(String::from_utf8(out)?)
}

fn translate(written: &Value, reader: &Value, bytes: &[u8]) -> super::Result<Vec<u8>> {
    let (written, mut out) = (model(written), Vec::new());
    let Some(plan) = Plan::between(&written, &model(reader))? else { return Ok(bytes.into()) };
    plan.translate(&written, bytes, &mut out).map(|()| out)
}

fn obstacles(written: &Value, reader: &Value) -> Vec<String> {
    schema(reader).obstacles_to_reading(&schema(written)).unwrap()
}
