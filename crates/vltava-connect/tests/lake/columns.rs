//! Where columns come from, and what does not fit them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use vltava::codec::{Dynamic, DynamicType, Json, Schema};

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    id: u64,
    status: Status,
    at: jiff::Timestamp,
    lines: Vec<Line>,
    tags: BTreeMap<String, Vec<Option<i32>>>,
    seal: Bytes,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Status {
    Open,
    Paid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    item: Text,
    cents: i64,
}

impl Codable for Order {
    type Codec = Json;
}

pub(crate) fn orders() -> Vec<Order> {
    let at = "2026-03-01T10:00:00.5Z".parse().unwrap();
    let lines = vec![Line { item: "ř\"\n".into(), cents: i64::MIN }, Line { item: "".into(), cents: 7 }];
    let tags = BTreeMap::from([("a".into(), vec![Some(1), None]), ("b".into(), vec![])]);
    vec![
        Order { id: u64::MAX, status: Status::Open, at, lines, tags, seal: vec![0, 255].into(), rate: Some(0.1) },
        Order { id: 0, status: Status::Paid, at, lines: vec![], tags: [].into(), seal: Bytes::new(), rate: None },
    ]
}

pub(crate) fn typed_schema() -> Schema {
    let logical = |underlying: &str, name: &str| json!({"type": underlying, "logicalType": name});
    let fields = [
        ("n", json!("int")),
        ("price", json!(["null", {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}])),
        ("at", json!(["null", logical("long", "timestamp-millis")])),
        ("local", json!(["null", logical("long", "local-timestamp-micros")])),
        ("day", json!(["null", logical("int", "date")])),
        ("time", json!(["null", logical("int", "time-millis")])),
        ("real", json!(["null", "double"])),
        ("either", json!(["null", "string", "long"])),
    ];
    let fields = fields.map(|(name, of)| json!({"name": name, "type": of}));
    Schema::avro(&json!({"type": "record", "name": "Typed", "fields": fields}).to_string())
}

pub(crate) const TYPED: &str = r#"{"n": 1.0, "price": -123456789012345678.5, "at": "2026-03-01T11:00:00.25+01:00",
    "local": "1969-12-31T23:59:59.000001", "day": "2026-03-01", "time": "23:59:59.999", "real": "NaN", "either": 5}"#;

#[test]
fn a_rust_type_gives_nested_and_repeated_columns_that_read_back_the_same() {
    let rig = Rig::new();
    assert_ends(&rig.export(orders(), Folder::at(rig.lake()).parquet(Parquet::default(), Columns::of_type())), &[]);
    assert_eq!(rig.import(Files::at(rig.lake()).parquet::<Order>(Selection::default())).unwrap().0, orders());
}

#[test]
fn a_type_that_contains_itself_or_is_no_struct_still_has_columns() {
    #[derive(Serialize, Deserialize)]
    enum Effect {
        Nothing,
        Charge(i64),
    }

    #[derive(Serialize, Deserialize)]
    struct Tree {
        effects: [Effect; 2],
        first: Effect,
        children: Vec<Tree>,
    }

    impl Codable for Tree {
        type Codec = Json;
    }

    let (rig, tree) = (Rig::new(), |children| Tree {
        effects: [Effect::Nothing, Effect::Charge(1)],
        first: Effect::Nothing,
        children,
    });
    rig.export(
        vec![tree(vec![tree(vec![])])],
        Folder::at(rig.lake().join("a")).parquet(Parquet::default(), Columns::of_type()),
    );
    rig.export(vec![7_i64], Folder::at(rig.lake().join("b")).parquet(Parquet::default(), Columns::of_type()));
    let (effects, child) = (r#"["Nothing",{"Charge":1}]"#, serde_json::to_string(&tree(vec![])).unwrap());
    let files = rig.parquet_files();
    let row: serde_json::Value = serde_json::from_str(&files[0][0]).unwrap();
    assert_eq!(row, json!({"effects": effects, "first": "\"Nothing\"", "children": [child]}));
    assert_eq!(files[1], [r#"{"value":7}"#]);
}

#[test]
fn a_schema_gives_times_and_decimals_and_nothing_is_rounded_or_dropped() {
    let rig = Rig::new();
    let misfits = [
        (r#"{"n": 1.5}"#, "field `n`: it is the number 1.5, but its column holds integers of 32 bits"),
        (r#"{"n": 2147483648}"#, "integers of 32 bits"),
        (r#"{"n": "1"}"#, "it is the text \"1\", but its column holds integers of 32 bits"),
        (r#"{}"#, "field `n`: it is null or missing, but its column holds integers of 32 bits"),
        (r#"{"n": 1, "m": 2}"#, "field `m`: there is no such column"),
        (r#"{"n": 1, "n": 2}"#, "field `n`: it is there twice"),
        (r#"{"n": 1, "price": "0.001"}"#, "decimals of 20 digits, 2 of them after the point"),
        (r#"{"n": 1, "price": 1e18}"#, "2 of them after the point"),
        (r#"{"n": 1, "at": "2026-03-01T11:00:00.0001Z"}"#, "instants with an offset, to 3 digits of a second"),
        (r#"{"n": 1, "at": "2026-03-01T11:00:00"}"#, "to 3 digits of a second"),
        (r#"{"n": 1, "day": "2026-03-01T11:00"}"#, "dates"),
        (r#"{"n": 1, "local": "2026-03-01T11:00+02:00"}"#, "dates with times, to 6 digits of a second"),
        (r#"{"n": 1, "real": 9007199254740993}"#, "floating-point numbers of 64 bits"),
        (r#"{"n": 1, "real": 1e999}"#, "floating-point numbers of 64 bits"),
        (r#"{"n": 1, "real": 1234567890.1234567891}"#, "floating-point numbers of 64 bits"),
        ("[1]", "it is a list, and not an object"),
        ("null", "it is null, which no row can stand for"),
    ];
    let values = [&[TYPED][..], &misfits.map(|it| it.0), &[r#"{"price": "5e-2", "n": -2, "at": 1}"#]].concat();
    let errors = rig
        .export(raw(&values), Folder::at(rig.lake()).parquet(Parquet::default(), Columns::of_schema(typed_schema())));
    assert_ends(&errors, &misfits.map(|it| it.1));
    let expected = [
        r#"{"n":1,"price":"-123456789012345678.50","at":"2026-03-01T10:00:00.250Z","local":"1969-12-31T23:59:59.000001","day":"2026-03-01","time":"23:59:59.999","real":"NaN","either":"5"}"#,
        r#"{"n":-2,"price":"0.05","at":"1970-01-01T00:00:00.001Z","local":null,"day":null,"time":null,"real":null,"either":null}"#,
    ];
    assert_eq!(rig.parquet_files(), [expected]);
}

#[test]
fn inferred_columns_take_every_field_that_any_record_has() {
    let rig = Rig::new();
    let values = raw(&[
        r#"{"z": 1, "big": 9007199254740993, "list": [], "never": null, "empty": {}}"#,
        r#"{"z": "one", "lost": true}"#,
        r#"{"list": [{"a": 1}, {"b": [true]}], "z": 2.5}"#,
        r#"{"big": 0.5}"#,
        r#"{"list": [1]}"#,
        r#"{"big": 18446744073709551616}"#,
    ]);
    let errors = rig.export(values, Folder::at(rig.lake()).parquet(Parquet::default(), Columns::inferred()));
    let endings = [
        "field `z`: it is the text \"one\", but its column holds integers of 64 bits",
        "field `big`: it is the number 0.5, but its column holds integers of 64 bits",
        "field `list[0]`: it is the number 1, but its column holds objects",
    ];
    assert_ends(&errors, &endings);
    let expected = [
        r#"{"z":1.0,"big":"9007199254740993","list":[],"never":null,"empty":"{}"}"#,
        r#"{"z":2.5,"big":null,"list":[{"a":1,"b":null},{"a":null,"b":[true]}],"never":null,"empty":null}"#,
        r#"{"z":null,"big":"18446744073709551616","list":null,"never":null,"empty":null}"#,
    ];
    assert_eq!(rig.parquet_files(), [expected]);
}

#[test]
fn a_field_that_comes_late_begins_a_wider_file_and_columns_are_not_endless() {
    let rig = Rig::new();
    let many = format!("{{{}}}", Vec::from_iter((0..1000).map(|at| format!("\"k{at}\":1"))).join(","));
    let values = [&[r#"{"a":1}"#; 30][..], &[r#"{"b":"x"}"#, &many, r#"{"a":2}"#]].concat();
    let errors =
        rig.export(raw(&values), Folder::at(rig.lake()).roll_at(500).csv(CsvStyle::default(), Columns::inferred()));
    assert_ends(&errors, &["field `k998`: at most 1000 columns are inferred"]);
    assert_eq!(rig.text_files(), [format!("a\r\n{}", "1\r\n".repeat(30)), "a,b\r\n,x\r\n2,\r\n".into()]);
}

#[test]
fn each_schema_of_the_registry_has_files_of_its_own_in_any_language() {
    let record =
        r#"{"type": "record", "name": "A", "fields": [{"name": "z", "type": "int"}, {"name": "a", "type": "bytes"}]}"#;
    let message = r#"syntax = "proto3"; import "google/protobuf/timestamp.proto";
        message P { map<int32, string> names = 1; google.protobuf.Timestamp at = 2; repeated uint64 big = 3; P parent = 4; }"#;
    let document = r#"{"type": "object", "required": ["n"], "properties": {"n": {"type": "number"}, "s": {"type": ["string", "null"]}}}"#;
    let values = [
        (Schema::avro(record), json!({"z": 1, "a": "AP8="})),
        (
            Schema::protobuf(message),
            json!({"names": {"1": "x"}, "at": "2026-03-01T10:00:00.000000001Z", "big": [u64::MAX], "parent": {}}),
        ),
        (Schema::json(document), json!({"n": 1})),
    ];
    let values = values.map(|(schema, json)| DynamicType::new(&schema).unwrap().value(&json).unwrap());
    let records = Vec::from_iter(values.iter().cycle().take(6).map(|value| Record::new((), value.clone(), 0)));
    let (rig, columns) = (Rig::new(), || Columns::<Dynamic>::of_each(|value| Some(value)));
    let [parquet, avro] = ["lake", "avro"].map(|name| rig.dir.path().join(name));
    vltava_connect::testing::write_all(&records, &Folder::at(parquet).parquet(Parquet::default(), columns())).unwrap();
    vltava_connect::testing::write_all(&records, &Folder::at(&avro).avro_from_json(columns())).unwrap();

    let parent = r#""parent":"{\"names\":{},\"big\":[]}""#;
    let message = |at, big| format!(r#"{{"names":{{"1":"x"}},"at":{at},"big":[{big}],{parent}}}"#);
    let rows = |message: String| {
        [r#"{"z":1,"a":"AP8="}"#.into(), message, r#"{"n":1.0,"s":null}"#.into()].map(|row: String| [row.clone(), row])
    };
    assert_eq!(rig.parquet_files(), rows(message("\"2026-03-01T10:00:00.000000001Z\"", "18446744073709551615")));
    let read = |path| texts(rig.import(Files::at(path).avro_as_json()).unwrap().0);
    let expected = rows(message("1772359200000000001", "\"18446744073709551615\""));
    assert_eq!(Vec::from_iter(visible(&avro).into_iter().map(read)), expected);
}

#[test]
fn avro_refuses_a_name_that_its_readers_would_and_inlines_what_a_schema_refers_to() {
    let rig = Rig::new();
    let errors = rig.export(raw(&[r#"{"Order ID": 1}"#]), Folder::at(rig.lake()).avro_from_json(Columns::inferred()));
    assert_ends(&errors, &["field `Order ID`: the format allows no such name"]);
    assert_eq!(visible(&rig.lake()).len(), 0);

    let outer = r#"{"type": "record", "name": "shop.Pair", "fields": [{"name": "a", "type": "Side"}, {"name": "b", "type": "Side"}]}"#;
    let schema = Schema::avro(outer)
        .with_reference("shop.Side", Schema::avro(r#"{"type": "enum", "name": "shop.Side", "symbols": ["L", "R"]}"#));
    let errors = rig.export(
        raw(&[r#"{"a":"L","b":"R"}"#, r#"{"a":"L"}"#]),
        Folder::at(rig.lake()).avro_from_json(Columns::of_schema(schema)),
    );
    assert_ends(&errors, &["field `b`: it is missing, and has no default"]);
    assert_eq!(texts(rig.import(Files::at(rig.lake()).avro_as_json()).unwrap().0), [r#"{"a":"L","b":"R"}"#]);
}

#[test]
fn csv_keeps_every_digit_and_for_spreadsheets_runs_no_formula() {
    let values = [
        r#"{"=a": "=1+1", "b": -1.50, "c": {"d": [1]}}"#,
        r#"{"=a": " @x", "b": "-2.5", "c": "-1+2"}"#,
        r#"{"b": 1, "b": 2}"#,
        r#"{"b": "x;\"y\""}"#,
    ];
    let write = |style| {
        let rig = Rig::new();
        assert_ends(
            &rig.export(raw(&values), Folder::at(rig.lake()).csv(style, Columns::inferred())),
            &["it is there twice"],
        );
        rig.text_files().concat()
    };
    let plain = "=a;b;c\r\n=1+1;-1.50;\"{\"\"d\"\": [1]}\"\r\n @x;-2.5;-1+2\r\n;\"x;\"\"y\"\"\";\r\n";
    assert_eq!(write(CsvStyle::default().delimiter(b';')), plain);
    let safe = "\u{feff}\"'=a\",\"b\",\"c\"\r\n\"'=1+1\",-1.50,\"{\"\"d\"\": [1]}\"\r\n\"' @x\",-2.5,\"'-1+2\"\r\n\"\",\"x;\"\"y\"\"\",\"\"\r\n";
    assert_eq!(write(CsvStyle::default().for_spreadsheets()), safe);
}

#[test]
fn a_value_is_one_line_or_is_refused() {
    let rig = Rig::new();
    let errors = rig.export(vec![Text::from("a"), "b\nc".into()], Folder::at(rig.lake().join("1")).lines());
    assert_ends(&errors, &["it has a line break, and so is not one line"]);
    rig.export(raw(&["{\r\n\"a\": \"\\n\"\n}", "1.10"]), Folder::at(rig.lake().join("2")).json_lines());
    assert_eq!(rig.text_files(), ["a\n", "{\"a\": \"\\n\"}\n1.10\n"]);
}
