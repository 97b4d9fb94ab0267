//! Others read our files, and we read theirs.

use std::process::Command;

use serde_json::{Value, json};
use vltava_connect::folder::Compression;
use vltava_connect::testing::read_all;

use crate::columns::{TYPED, orders, typed_schema};
use crate::support::*;

fn peer(command: &str, dir: &std::path::Path) -> Value {
    let mut python = Command::new(std::env::var_os("TEST_PYTHON").expect("TEST_PYTHON names no program"));
    let output =
        python.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lake/peer.py"), command]).arg(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "it needs Python"]
fn pyarrow_duckdb_and_fastavro_read_our_files() {
    let rig = Rig::new();
    let nested = rig.lake().join("nested");
    for compression in [Compression::None, Compression::Snappy, Compression::Gzip, Compression::Lz4, Compression::Zstd]
    {
        let options = Parquet::default().compression(compression);
        rig.export(orders(), Folder::at(&nested).by_time("era=%C").parquet(options, Columns::of_type()));
    }
    let (at, lines) =
        ("2026-03-01T10:00:00.5Z", json!([{"item": "ř\"\n", "cents": i64::MIN}, {"item": "", "cents": 7}]));
    let rows = json!([
        {"id": u64::MAX, "status": "Open", "at": at, "lines": lines, "tags": {"a": [1, null], "b": []}, "seal": "00ff", "rate": f64::from(0.1_f32), "era": 20},
        {"id": 0, "status": "Paid", "at": at, "lines": [], "tags": {}, "seal": "", "rate": null, "era": 20},
    ]);
    let five_times = Value::from_iter(rows.as_array().unwrap().iter().cycle().take(10).cloned());
    assert_eq!(peer("read-parquet", &nested), json!({"pyarrow": five_times, "duckdb": five_times}));

    let (typed, columns) = (rig.lake().join("typed"), || Columns::of_schema(typed_schema()));
    rig.export(raw(&[TYPED]), Folder::at(&typed).parquet(Parquet::default(), columns()));
    let row = json!([{
        "n": 1, "price": "Decimal -123456789012345678.50", "at": "datetime 2026-03-01 10:00:00.250000+00:00",
        "local": "datetime 1969-12-31 23:59:59.000001", "day": "date 2026-03-01", "time": "time 23:59:59.999000",
        "real": "float nan", "either": "5",
    }]);
    assert_eq!(peer("read-parquet", &typed), json!({"pyarrow": row, "duckdb": row}));

    let (avro, all) = (rig.lake().join("avro"), payments(10_000, 10));
    rig.export(all.clone(), Folder::at(avro.join("1")).avro());
    rig.export(
        raw(&[r#"{"a": [{"b": 1.5}], "c": null}"#]),
        Folder::at(avro.join("2")).avro_from_json(Columns::inferred()),
    );
    assert!(peer("read-avro", &avro) == json!([all, [{"a": [{"b": 1.5}], "c": null}]]));
}

#[test]
#[ignore = "it needs Python"]
fn we_read_their_files() {
    let dir = tempfile::tempdir().unwrap();
    let expected = peer("write", dir.path());
    assert_eq!(visible(dir.path()).len(), 15);
    for (name, rows) in expected.as_object().unwrap() {
        let files = Files::at(dir.path().join(name));
        let reading = match name.ends_with(".avro") {
            true => read_all(&files.avro_as_json::<Raw>()),
            false => read_all(&files.parquet(Selection::default())),
        };
        let found = reading.map(|it| json!(Vec::from_iter(it.records.into_iter().map(|(_, row)| row))));
        match rows.as_str() {
            Some(error) => assert_ends(&[found.unwrap_err().to_string()], &[error]),
            None => assert_eq!(found.unwrap(), *rows, "{name}"),
        }
    }
    let rejects =
        read_all(&Files::at(dir.path().join("end.parquet")).parquet::<Raw>(Selection::default())).unwrap().rejects;
    assert!(rejects[0].contains("record 1: column `day` has a time that is out of range"), "{rejects:?}");
    let range =
        Selection::default().columns(["n"]).rows_where("at", "2026-03-01T10:00:00Z"..).rows_where("price", .."0");
    let rows = read_all(&Files::at(dir.path().join("zstd.parquet")).parquet(range)).unwrap().records;
    assert_eq!(texts(rows.into_iter().map(|it| it.1).collect()), [r#"{"n":1}"#]);
}
