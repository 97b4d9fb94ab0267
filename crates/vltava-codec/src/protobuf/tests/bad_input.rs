//! Records and schemas that are broken or too large.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::encoding::WireType;
use serde_json::{Value, json};

use super::super::wire::{self, Raw};
use super::{LEGACY, SHOP, order, proto3, refused, to_json};
use crate::schema::Language;
use crate::{Protobuf, Schema};

fn wrapped(number: u32, body: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    wire::write(number, WireType::LengthDelimited, Raw::Bytes(body), &mut out);
    out
}

#[test]
fn a_broken_record_names_the_field() {
    for (body, expected) in [
        (&b"\x12\x05ab"[..], "field `order_id`: it takes 5 bytes, but only 2 are left"),
        (b"\x12\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "field `order_id`: it takes 9223372036854775807 bytes"),
        (b"\x1a\0\x1a\x03\x0a\x01\xff", "field `lines[1].sku`: invalid utf-8"),
        (b"\x08\x80", "field `cents`"),
        (b"\x0a\0", "field `cents`: the wire type LengthDelimited does not fit `int64`"),
        (b"\x52\x03abc", "field `weights`: it takes 4 bytes"),
        (b"\xf3\x01", "field `30`: the group never ends"),
        (&[0x0b; 100_000], "field `cents`: it is nested more than 100 deep"),
    ] {
        refused(to_json(&Schema::protobuf(SHOP), body), expected);
    }
}

#[test]
fn nesting_stops_at_a_hundred_messages() {
    let schema = proto3("message M { M m = 1; }");
    let transcoder = Protobuf.transcoder(&schema, None).unwrap();
    let body = |depth| (0..depth).fold(Vec::new(), |inner, _| wrapped(1, &inner));
    let value = |depth| (0..depth).fold(json!({}), |inner, _| json!({ "m": inner }));
    assert_eq!(to_json(&schema, &body(100)).unwrap(), value(100).to_string());
    transcoder.write_body(&value(100), &mut Vec::new()).unwrap();
    refused(to_json(&schema, &body(101)), ".m.m`: it is nested more than 100 deep");
    refused(transcoder.write_body(&value(101), &mut Vec::new()), ".m.m`: it is nested more than 100 deep");
}

#[test]
fn defaults_cannot_swell_a_record_without_end() {
    let schema = proto3(&format!("message M {{ repeated M list = 1; int32 {} = 2; }}", "n".repeat(900)));
    refused(to_json(&schema, &b"\x0a\0".repeat(30_000)), "its JSON would have more than");
}

#[test]
fn a_hostile_schema_is_refused() {
    let nested = |open: &str, close: &str| open.repeat(50_000) + &close.repeat(50_000);
    let importing = |name: &str| proto3(&format!("import \"{name}\";"));
    let chain = (0..40)
        .fold(importing("0"), |schema, n| schema.with_reference(&n.to_string(), importing(&(n + 1).to_string())));
    let descriptor = |bytes: &[u8]| Schema::protobuf(&BASE64_STANDARD.encode(bytes));
    let message = |rest: &[u8]| [&wrapped(1, b"M"), rest].concat();
    for (schema, expected) in [
        (proto3(&nested("message M {", "}")), "line 1: it is nested more than 32 deep"),
        (
            proto3(&format!("option (a) = {{ # \"\n {} }};", nested("a <", ">"))),
            "line 2: it is nested more than 32 deep",
        ),
        (proto3(&format!("option (a){} = 1;", " .a".repeat(50))), "32 dots"),
        (proto3(&format!("message {} {{}}", "M".repeat(2000))), "more than 1024 bytes"),
        (proto3(&format!("message M {{ extensions {}1 [a = 1]; }}", "1,".repeat(200))), "ranges share options"),
        (proto3(&" ".repeat(5 << 20)), "more than 4194304 bytes"),
        (proto3("message M { int32 a = 1; int32 b = 1; }"), "`M.b`: field number '1' is already used"),
        (proto3("\nmessage M { int32 = 1; }"), "line 2: expected"),
        (proto3("message M { repeated E e = 1; message E { option map_entry = true; } }"), "`M.E` is a map's entry"),
        (importing("Cargo.toml"), "import \"Cargo.toml\": the schema has no reference of that name"),
        (importing("a").with_reference("a", importing("b").with_reference("b", importing("a"))), "form a cycle"),
        (chain, "the imports go more than 32 deep"),
        (descriptor(&wrapped(4, &wrapped(1, b"M {} message N"))), "is not a valid name"),
        (
            descriptor(&wrapped(4, &(0..40).fold(message(&[]), |inner, _| message(&wrapped(3, &inner))))),
            "nested more than 32",
        ),
        (descriptor(&wrapped(8, &wrapped(999, &wrapped(8, b"a {")))), "uninterpreted options"),
        (descriptor(&wrapped(12, b"editions")), "only proto2 and proto3"),
        (Schema::protobuf("nonsense"), "neither `.proto` source nor a descriptor"),
    ] {
        refused(schema.normalized(), expected);
    }
    proto3(&("message M {".repeat(31) + &"}".repeat(31))).normalized().unwrap();
}

#[test]
fn a_descriptors_options_cannot_nest_without_end() {
    let schema = proto3(
        r#"import "google/protobuf/descriptor.proto";
        message R { R r = 1; } extend google.protobuf.FileOptions { R r = 5000; }"#,
    );
    let descriptor = BASE64_STANDARD.decode(schema.to_descriptor_base64().unwrap()).unwrap();
    for (depth, expected) in [(97, "nested more than 32 deep"), (500, "failed to decode")] {
        let options = wrapped(8, &wrapped(5000, &(0..depth).fold(Vec::new(), |inner, _| wrapped(1, &inner))));
        refused(Schema::protobuf(&BASE64_STANDARD.encode([&descriptor[..], &options].concat())).normalized(), expected);
    }
}

fn mutated(rng: &mut fastrand::Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..3) {
        let (at, from) = (rng.usize(..bytes.len()), rng.usize(..original.len()));
        match rng.u8(..6) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, original[from]),
            2 => bytes[at] = original[from],
            3 => bytes[at] = rng.u8(..),
            _ => bytes[at] ^= 1 << rng.u8(..5),
        }
    }
    bytes
}

#[test]
fn no_mutation_of_a_record_panics() {
    let (mut rng, order, mut readable) = (fastrand::Rng::with_seed(1), order(), 0);
    let transcoder = Protobuf.transcoder(&Schema::protobuf(SHOP), None).unwrap();
    for _ in 0..3000 {
        let (body, mut text) = (mutated(&mut rng, &order), Vec::new());
        drop(Protobuf.split(&body));
        if transcoder.write_json(&body, &mut text).is_ok() {
            readable += 1;
            serde_json::from_slice::<Value>(&text).unwrap();
            if let Ok(value) = serde_json::from_slice(&mutated(&mut rng, &text)) {
                drop(transcoder.write_body(&value, &mut Vec::new()));
            }
        }
    }
    assert!((100..2900).contains(&readable), "{readable}");
}

#[test]
fn no_mutation_of_a_schema_panics() {
    let (mut rng, order, mut valid) = (fastrand::Rng::with_seed(2), order(), 0);
    let descriptors = [include_str!("shop.base64"), include_str!("legacy.base64")]
        .map(|text| BASE64_STANDARD.decode(text.trim()).unwrap());
    for round in 0..400 {
        let original = [SHOP, LEGACY][round % 2];
        let schema = Schema::protobuf(&match rng.bool() {
            true => BASE64_STANDARD.encode(mutated(&mut rng, &descriptors[round % 2])),
            false => String::from_utf8_lossy(&mutated(&mut rng, original.as_bytes())).into_owned(),
        });
        drop(to_json(&schema, &order));
        match schema.normalized() {
            Ok(text) => {
                valid += 1;
                assert_eq!(Schema::protobuf(&text).normalized().unwrap(), text);
                schema.obstacles_to_reading(&Schema::protobuf(original)).unwrap();
            }
            Err(error) => assert!(!error.to_string().contains("compiler failed"), "{}", schema.text()),
        }
    }
    assert!(valid > 10, "{valid}");
}
