//! Records as plain JSON.

use super::{LEGACY, SHOP, from_json, order, proto3, refused, to_json};
use crate::schema::Language;
use crate::{Protobuf, Schema};

#[test]
fn pythons_record_goes_to_json_and_back() {
    let expected = concat!(
        r#"{"order_id":"ř1","cents":-9007199254740993,"lines":[{"sku":"a","change":-2},{"sku":"","change":0}],"#,
        r#""state":"PAID","by_sku":{"a":{"sku":"","change":0},"b":{"sku":"b","change":0}},"flags":{"-1":false},"#,
        r#""rebate":0,"account":7,"weights":[0.1,"Infinity"],"loose":[-1,2],"token":"AP8=","#,
        r#""serial":18446744073709551615,"ratio":-0.5,"placed_at":"2024-05-01T12:00:00.250Z","wait":"-1.500s","#,
        r#""limit":0,"extra":{"k":[null,1.5,"x",true,{}]},"#,
        r#""detail":{"@type":"type.googleapis.com/shop.Refund","order_id":"r"},"mask":"orderId,lines.sku"}"#,
    );
    for schema in [SHOP, include_str!("shop.base64")].map(Schema::protobuf) {
        assert_eq!(to_json(&schema, &order()).unwrap(), expected);
        assert_eq!(from_json(&schema, expected).unwrap(), order());
    }
}

#[test]
fn a_selector_or_a_name_picks_the_message() {
    let (selector, body) = Protobuf.split(b"\x02\x02\x0a\0").unwrap();
    assert_eq!((selector, body), (&b"\x02\x02"[..], &b"\x0a\0"[..]));
    let line = Schema::protobuf(SHOP).with_message("Order.Line");
    for (selector, name, shortest) in
        [(Some(selector), "shop.Refund", selector), (None, "shop.Order.Line", b"\x04\0\0")]
    {
        let transcoder = Protobuf.transcoder(&line, selector).unwrap();
        assert_eq!((transcoder.name(), transcoder.selector()), (Some(name), shortest));
    }
}

#[test]
fn input_may_be_spelt_in_other_ways() {
    let schema = Schema::protobuf(SHOP);
    let plain = from_json(&schema, r#"{"order_id":"a","cents":5,"state":"PAID","placed_at":"1970-01-01T00:00:01Z"}"#);
    let other = r#"{"id":"a","cents":"5","state":1,"placedAt":"1970-01-01T01:00:01+01:00","rebate":null,"lines":[],"serial":0.0}"#;
    assert_eq!(from_json(&schema, other).unwrap(), plain.unwrap());
}

#[test]
fn fields_that_come_again_are_merged_and_unknown_ones_skipped() {
    let schema =
        proto3("message M { int32 n = 1; M m = 2; oneof o { int32 a = 3; int32 b = 4; } repeated int32 l = 5; }");
    let body = b"\x08\x01\x08\x02\x12\x02\x08\x07\x12\x02\x28\x01\x20\x01\x18\x00\x28\x01\x2a\x02\x02\x03\x78\x01";
    assert_eq!(to_json(&schema, body).unwrap(), r#"{"n":2,"m":{"n":7,"l":[1]},"a":0,"l":[1,2,3]}"#);
}

#[test]
fn proto2_has_groups_extensions_and_required_fields() {
    let schema = Schema::protobuf(LEGACY).with_message("Entry");
    let (text, body) = (
        r#"{"id":0,"part":[{"level":"LOW"}],"[old.style.extra]":1}"#,
        b"\x08\0\x13\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x14\xa0\x06\x01",
    );
    assert_eq!(from_json(&schema, text).unwrap(), body);
    assert_eq!(to_json(&schema, body).unwrap(), text);
    refused(from_json(&schema, "{}"), "field `id`: it is required");
}

#[test]
fn confluents_decimals_are_digits() {
    let schema = proto3(r#"import "confluent/type/decimal.proto"; message M { confluent.type.Decimal d = 1; }"#);
    assert_eq!(from_json(&schema, r#"{"d":1.28}"#).unwrap(), b"\x0a\x08\x0a\x02\0\x80\x10\x03\x18\x02");
    for digits in ["12.30", "-0.05", "0", "-128", "99999999999999999999999999999999999.999"] {
        let text = format!(r#"{{"d":"{digits}"}}"#);
        assert_eq!(to_json(&schema, &from_json(&schema, &text).unwrap()).unwrap(), text);
    }
    refused(from_json(&schema, r#"{"d":"1.-2"}"#), "field `d`: \"1.-2\" is not a decimal");
}

#[test]
fn json_that_does_not_fit_names_the_field() {
    for (text, expected) in [
        ("[]", "expected an object"),
        (r#"{"lines":[{},{"colour\u001b":1}]}"#, "field `lines[1].colour\\u{1b}`: the message has no such field"),
        (r#"{"by_sku":{"a":{"change":2147483648}}}"#, "field `by_sku[\"a\"].change`: 2147483648 is out of range"),
        (r#"{"flags":{"x":true}}"#, "field `flags[\"x\"]`: expected an integer"),
        (r#"{"cents":1.5}"#, "field `cents`: expected an integer"),
        (r#"{"serial":-1}"#, "field `serial`: -1 is out of range"),
        (r#"{"weights":[1e39]}"#, "field `weights[0]`"),
        (r#"{"state":"LOST"}"#, "field `state`: `shop.Order.State` has no value \"LOST\""),
        (r#"{"token":"!"}"#, "field `token`: expected Base64"),
        (r#"{"card":"a","account":1}"#, "shares a oneof"),
        (r#"{"id":"a","order_id":"b"}"#, "field `order_id`: it is given under both"),
        (r#"{"placed_at":"noon"}"#, "field `placed_at`: \"noon\" is not a time"),
        (r#"{"detail":{"@type":"x/Y","a":1}}"#, "field `detail`: the schema has no message"),
    ] {
        refused(from_json(&Schema::protobuf(SHOP), text), expected);
    }
}

#[test]
fn a_schema_without_messages_is_named_as_such() {
    refused(from_json(&proto3("enum E { A = 0; }"), "{}"), "the schema declares no message");
}

#[test]
fn an_any_with_nothing_in_it_is_empty_however_it_was_written() {
    let schema = proto3(r#"import "google/protobuf/any.proto"; message M { google.protobuf.Any a = 1; }"#);
    for body in [&b"\x0a\0"[..], b"\x0a\x02\x0a\0", b"\x0a\x02\x18\x01"] {
        assert_eq!(to_json(&schema, body).unwrap(), r#"{"a":{}}"#);
    }
}
