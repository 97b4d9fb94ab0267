mod bad_input;
mod json;
mod schemas;
mod typed;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::schema::Language;
use crate::{CodecError, Protobuf, Schema};

const SHOP: &str = include_str!("shop.proto");
const LEGACY: &str = include_str!("legacy.proto");

fn proto3(declarations: &str) -> Schema {
    Schema::protobuf(&format!("syntax = \"proto3\"; {declarations}"))
}

fn order() -> Vec<u8> {
    BASE64_STANDARD.decode(include_str!("order.base64").trim()).unwrap()
}

fn to_json(schema: &Schema, body: &[u8]) -> Result<String, CodecError> {
    let mut out = Vec::new();
    Protobuf.transcoder(schema, None)?.write_json(body, &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

fn from_json(schema: &Schema, text: &str) -> Result<Vec<u8>, CodecError> {
    let mut out = Vec::new();
    Protobuf.transcoder(schema, None)?.write_body(&serde_json::from_str::<Value>(text).unwrap(), &mut out)?;
    Ok(out)
}

#[track_caller]
fn refused<T>(result: Result<T, CodecError>, expected: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no error, but expected {expected:?}")).to_string();
    assert!(error.contains(expected), "{error:?} lacks {expected:?}");
}
