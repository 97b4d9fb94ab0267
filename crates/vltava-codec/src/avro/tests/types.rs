//! How Rust types map to Avro's.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::*;
use crate::{Codec, Destination, Text};

#[test]
fn primitives_have_the_bytes_of_the_specification() {
    for (number, bytes) in [(0, &[0][..]), (-1, &[1]), (1, &[2]), (-64, &[0x7f]), (64, &[0x80, 1])] {
        check(&json!("int"), number, bytes);
        check(&json!("long"), i64::from(number), bytes);
    }
    check(&json!("long"), i64::MIN, &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1]);
    check(&json!("null"), (), &[]);
    check(&json!("boolean"), true, &[1]);
    check(&json!("float"), 1.0_f32, &[0, 0, 0x80, 0x3f]);
    check(&json!("double"), -2.0, &[0, 0, 0, 0, 0, 0, 0, 0xc0]);
    check(&json!("string"), Text::from("foo"), b"\x06foo");
    check(&json!("string"), 'ř', "\x04ř".as_bytes());
    check(&json!("bytes"), vec![0_u8, 255], &[4, 0, 255]);
    check(&json!("bytes"), Bytes::from_static(&[9]), &[2, 9]);
    check(&fixed(2), [1_u8, 2], &[1, 2]);
    check(&fixed(2), vec![1_u8, 2], &[1, 2]);
}

#[test]
fn values_that_do_not_fit_are_refused() {
    refused(encode(&json!("int"), &(1_i64 << 31)), "2147483648 is out of range for `int`");
    refused(encode(&json!("long"), &u64::MAX), "out of range for `long`");
    refused(encode(&json!("float"), &1e300), "out of range for `float`");
    refused(encode(&json!("long"), &1.5), "a floating-point number cannot be written as `long`");
    refused(encode(&fixed(2), &[1_u8; 3]), "3 bytes cannot be written");
    refused(encode(&json!("bytes"), &[1, 256]), "field `[1]`: 256 is out of range");
    refused(encode(&map(json!("int")), &json!({"k": null})), "field `[\"k\"]`: null cannot be written as `int`");
    refused(encode(&json!(["null", "int"]), &"x"), "a string cannot be written as `[null, int]`");
    refused(decode::<u8>(&json!("int"), &[1]), "invalid value: integer `-1`, expected u8");
    refused(decode::<[i32; 1]>(&array(json!("int")), &[4, 2, 2, 0]), "more than the 1 items");
    refused(
        decode::<(i32,)>(&record("R", json!({"a": "int", "b": "int"})), &[2, 2]),
        "field `b`: the type has no place",
    );
}

#[test]
fn collections_are_written_in_one_block_and_read_in_any() {
    check(&array(json!("long")), vec![3, 27], &[4, 6, 0x36, 0]);
    check(&array(json!("long")), Vec::<i64>::new(), &[0]);
    check(&map(json!("int")), BTreeMap::from([("a".to_owned(), 1)]), b"\x02\x02a\x02\x00");
    check(&map(json!("int")), BTreeMap::from([(-7, 1)]), b"\x02\x04-7\x02\x00");
    assert_eq!(decode(&array(json!("long")), &[2, 2, 3, 4, 4, 6, 0]), Ok(vec![1, 2, 3]));

    struct Unsized;
    impl Serialize for Unsized {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq((0..200).filter(|number| number % 2 == 0))
        }
    }
    assert_eq!(
        encode(&array(json!("int")), &Unsized),
        encode(&array(json!("int")), &Vec::from_iter((0..200).step_by(2)))
    );
}

#[test]
fn fields_go_by_name_whatever_their_order() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Id(i64);
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        a: Id,
        #[serde(rename = "d")]
        fourth: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        e: Option<i32>,
        b: bool,
    }
    let fields = json!([
        {"name": "a", "type": "long"}, {"name": "b", "type": "boolean"}, {"name": "c", "type": "int", "default": 5},
        {"name": "d", "type": "string"}, {"name": "e", "type": ["int", "null"]},
    ]);
    let row = |e| Row { a: Id(1), fourth: "x".into(), e, b: true };
    check(&record("Row", fields.clone()), row(None), b"\x02\x01\x0a\x02x\x02");
    check(&record("Row", fields.clone()), row(Some(2)), b"\x02\x01\x0a\x02x\x00\x04");
    refused(encode(&record("Row", json!({"a": "long"})), &row(None)), "field `d`: the schema has no such field");
    refused(encode(&record("Row", fields), &json!({"a": 1})), "field `b`: the type does not write it");
    check(&record("Pair", json!({"a": "long", "b": "string"})), (27, "foo".to_owned()), b"\x36\x06foo");
}

#[test]
fn flattened_structs_are_one_record() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Inner {
        a: i32,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Outer {
        b: Option<String>,
        #[serde(flatten)]
        inner: Inner,
    }
    #[derive(Serialize)]
    struct Twice {
        a: i32,
        #[serde(flatten)]
        inner: Inner,
    }
    let both = record("Outer", json!({"a": "int", "b": ["null", "string"]}));
    check(&both, Outer { b: Some("x".into()), inner: Inner { a: 1 } }, b"\x02\x02\x02x");
    refused(encode(&both, &Twice { a: 1, inner: Inner { a: 2 } }), "a field is written twice");
}

#[test]
fn unit_variants_are_symbols_or_strings() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "UPPERCASE")]
    enum Suit {
        Hearts,
        Clubs,
    }
    let suit = symbols("Suit", &["CLUBS", "HEARTS", "SPADES"]);
    check(&suit, Suit::Hearts, &[2]);
    check(&suit, "SPADES".to_owned(), &[4]);
    check(&json!(["null", suit]), Some(Suit::Clubs), &[2, 0]);
    check(&json!(["null", suit]), Suit::Clubs, &[2, 0]);
    check(&json!(["string", "null"]), Some(Suit::Clubs), b"\x00\x0aCLUBS");
    refused(decode::<Suit>(&suit, &[4]), "unknown variant `SPADES`");
    refused(encode(&symbols("Suit", &["CLUBS"]), &Suit::Hearts), "`HEARTS` is not a symbol of `enum Suit`");
}

#[test]
fn variants_are_branches_by_name_or_else_by_position() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Named {
        Card { number: String },
        Long(i64),
        Cash,
        Null,
    }
    let named = json!(["null", "long", record("pay.Cash", json!({})), record("pay.Card", json!({"number": "string"}))]);
    check(&named, Named::Null, &[0]);
    check(&named, Named::Long(1), &[2, 2]);
    check(&named, Named::Cash, &[4]);
    check(&named, Named::Card { number: "4".into() }, b"\x06\x024");

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Placed {
        Count(i64),
        Label(String),
    }
    check(&json!(["long", "string"]), Placed::Label("x".into()), b"\x02\x02x");
    check(&json!(["null", "long", "string"]), Some(Placed::Count(1)), &[2, 2]);
    check(&json!(["long", "null", "string"]), Some(Placed::Label("x".into())), b"\x04\x02x");
    refused(encode(&json!(["long"]), &Placed::Label("x".into())), "no branch for the variant `Label`");

    #[derive(Debug, Deserialize)]
    enum Mixed {
        Small(#[allow(dead_code)] i32),
        Long(#[allow(dead_code)] i64),
    }
    refused(decode::<Mixed>(&json!(["long", "int"]), &[0, 2]), "`Long` by name, or `Small` by position");
}

#[test]
fn untagged_variants_are_branches_by_shape() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Shape {
        Nothing,
        Number(i64),
        Word(String),
        Circle { radius: i32 },
        Square { side: i32 },
    }
    let (circle, square) = (record("A", json!({"radius": "int"})), record("B", json!({"side": "int"})));
    let shapes = array(json!(["string", "int", "long", circle, square, "null"]));
    let all = vec![
        Shape::Square { side: 1 },
        Shape::Circle { radius: 2 },
        Shape::Number(3),
        Shape::Word("x".into()),
        Shape::Nothing,
    ];
    check(&shapes, all, b"\x0a\x08\x02\x06\x04\x04\x06\x00\x02x\x0a\x00");
}

#[test]
fn times_are_their_numbers_or_iso_8601() {
    let millis = logical("long", "timestamp-millis");
    check(&millis, 1500, &long(1500));
    check(&json!(["null", millis]), "1969-12-31T23:59:59.999Z".parse::<jiff::Timestamp>().ok(), &[2, 1]);
    check(&logical("int", "date"), jiff::civil::date(2000, 1, 1), &long(10_957));
    check(&logical("long", "time-micros"), jiff::civil::time(0, 0, 1, 5000), &long(1_000_005));
    check(&logical("long", "local-timestamp-nanos"), "1970-01-01T00:00:01".to_owned(), &long(1_000_000_000));
    assert_eq!(encode(&millis, &"1970-01-01T01:00:00.0019+01:00"), Ok(long(1)));
    refused(encode(&millis, &"1970-01-01T00:00:00"), "is not a timestamp-millis");
    refused(encode(&logical("long", "timestamp-nanos"), &"2300-01-01T00:00:00Z"), "out of range");
    refused(decode::<String>(&millis, &long(i64::MAX)), "out of range");
    refused(decode::<String>(&logical("int", "time-millis"), &long(86_400_000)), "out of range");
    check(&with(fixed(12), "logicalType", "duration"), (1_u32, 2_u32, 256_u32), &[1, 0, 0, 0, 2, 0, 0, 0, 0, 1, 0, 0]);
}

#[test]
fn uuids_are_strings_or_sixteen_bytes() {
    let id = Uuid::from_u128(0x0123_4567_89ab_cdef_0123_4567_89ab_cdef);
    check(&logical("string", "uuid"), id, b"\x4801234567-89ab-cdef-0123-456789abcdef");
    check(&with(fixed(16), "logicalType", "uuid"), id, id.as_bytes());
    refused(encode(&logical("string", "uuid"), &"nonsense"), "`nonsense` is not a UUID");
}

#[test]
fn decimals_are_exact() {
    for (text, bytes) in [
        ("0.00", &[2, 0][..]),
        ("1.27", &[2, 0x7f]),
        ("1.28", &[4, 0, 0x80]),
        ("-1.28", &[2, 0x80]),
        ("-0.01", &[2, 0xff]),
    ] {
        check(&decimal(4, 2), text.to_owned(), bytes);
    }
    let in_fixed =
        json!({"type": "fixed", "name": "F", "size": 3, "logicalType": "decimal", "precision": 6, "scale": 1});
    check(&in_fixed, "-0.2".to_owned(), &[0xff, 0xff, 0xfe]);
    check(&decimal(4, 2), 1.25, &[2, 125]);
    check(&decimal(4, 2), 1, &[2, 100]);
    check(&decimal(39, 0), i128::MIN.to_string(), &[&[32][..], &i128::MIN.to_be_bytes()].concat());
    let longest = format!("-{}.9", "9".repeat(999));
    assert_eq!(decode(&decimal(1000, 1), &encode(&decimal(1000, 1), &longest).unwrap()), Ok(longest));
    assert_eq!(encode(&decimal(4, 2), &"12.5000e-1"), Ok(vec![2, 125]));
    refused(encode(&decimal(4, 2), &"1.234"), "more decimal places than a decimal(4, 2)");
    refused(encode(&decimal(4, 2), &"100"), "more digits than a decimal(4, 2)");
    refused(encode(&decimal(4, 2), &"1e2000000000"), "more digits");
    refused(encode(&decimal(4, 2), &"1,5"), "not a decimal");
    refused(decode::<i64>(&decimal(4, 2), &[2, 125]), "expected i64");
}

#[test]
fn the_plain_codec_serves_each_type_under_its_own_format() {
    fn round_trip<T: PartialEq + Debug>(value: T, bytes: &[u8]) -> String
    where
        Avro: Codec<T>,
    {
        let mut out = Vec::new();
        Avro.encode(&value, &mut out, &mut Destination::new("t", Part::Key, &mut Headers::new())).unwrap();
        assert_eq!(out, bytes);
        assert_eq!(with_input::<Result<T, _>>(bytes, |input| Avro.decode(input)).unwrap(), value);
        Codec::<T>::format(&Avro)
    }
    // Stores remember these.
    assert_eq!(
        round_trip(person("a", vec![person("b", vec![])]), b"\x00\x02\x00\x00\x02b\x00\x02a"),
        "avro:b9a7912564757771"
    );
    assert_eq!(round_trip(Text::from("a"), b"\x02a"), round_trip("a".to_owned(), b"\x02a"));
    assert_ne!(round_trip(vec![b'a'], b"\x02a"), round_trip(1_i64, &[2]));
}

#[test]
fn in_the_framing_bytes_alone_have_no_length() {
    let raw = Bytes::from(vec![b'x'; 200]);
    assert_eq!(write_framed(&Bytes::schema(), &raw).unwrap(), raw);
    assert_eq!(read_framed::<Bytes>(&Bytes::schema(), &raw).unwrap(), raw);
    assert_eq!(read_framed::<String>(&Bytes::schema(), b"ab").unwrap(), "ab");
    assert_eq!(read_framed::<Vec<u8>>(&String::schema(), b"\x04ab").unwrap(), b"ab");
    assert_eq!(to_json(&json!("bytes"), b"ab").unwrap(), "\"YWI=\"");
    assert_eq!(from_json(&json!("bytes"), &json!("YWI=")).unwrap(), b"ab");
}
