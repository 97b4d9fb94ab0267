//! Avro and Parquet as sources.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use parquet::file::metadata::ParquetMetaDataReader;
use serde::{Deserialize, Serialize};
use vltava::codec::{HasSchema, Json, Schema};
use vltava_connect::testing::{check_source, read_all};

use crate::support::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Later {
    #[serde(rename = "ID")]
    id: f64,
    currency: Option<Text>,
}

impl Codable for Later {
    type Codec = Json;
}

impl HasSchema for Later {
    fn schema() -> Schema {
        Schema::avro(
            r#"{"type": "record", "name": "Payment", "fields": [{"name": "ID", "aliases": ["id"], "type": "double"},
                {"name": "currency", "type": ["string", "null"], "default": "CZK"}]}"#,
        )
    }
}

fn avro_file(rig: &Rig, values: Vec<Payment>) -> PathBuf {
    rig.export(values, Folder::at(rig.lake().join("avro")).avro());
    visible(&rig.lake().join("avro")).remove(0)
}

/// Its row groups have 3,072 rows.
fn parquet_file(rig: &Rig, values: Vec<Payment>) -> PathBuf {
    let options = Parquet::default().row_group_bytes(50_000);
    rig.export(values, Folder::at(rig.lake().join("parquet")).parquet(options, Columns::of_type()));
    visible(&rig.lake().join("parquet")).remove(0)
}

fn values<S: SourceConnector>(source: S) -> Result<Vec<S::Value>, String> {
    Ok(read_all(&source).map_err(|why| why.to_string())?.records.into_iter().map(|it| it.1).collect())
}

#[test]
fn a_crash_within_a_block_or_a_row_group_loses_and_repeats_nothing() {
    let (rig, all) = (Rig::new(), payments(7000, 6));
    let (avro, parquet) = (avro_file(&rig, all.clone()), parquet_file(&rig, all.clone()));
    let expected = Vec::from_iter(all.into_iter().map(|payment| ((), payment)));
    assert!(check_source(|| Files::at(&avro).avro()).unwrap().records == expected);
    assert!(check_source(|| Files::at(&parquet).parquet(Selection::default())).unwrap().records == expected);
}

#[test]
fn avro_is_resolved_to_the_schema_of_the_type() {
    let rig = Rig::new();
    let file = avro_file(&rig, payments(1, 1));
    assert_eq!(values(Files::at(&file).avro()), Ok(vec![Later { id: 0.0, currency: Some("CZK".into()) }]));
    let errors = read_all(&Files::at(&file).avro_as_json::<i64>()).unwrap().rejects;
    assert!(errors[0].contains(".avro record 1: invalid type: map"), "{errors:?}");
}

#[test]
fn only_the_wanted_columns_and_row_groups_are_touched() {
    let (rig, all) = (Rig::new(), payments(10_000, 6));
    let file = parquet_file(&rig, all.clone());
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&fs::File::open(&file).unwrap()).unwrap();
    let mut bytes = fs::read(&file).unwrap();
    for (group, column) in [(0, 0), (0, 1), (1, 1), (3, 0)] {
        let (start, length) = metadata.row_group(group).column(column).byte_range();
        bytes[start as usize..][..length as usize].fill(0xff);
    }
    fs::write(&file, bytes).unwrap();
    assert!(values(Files::at(&file).parquet::<Payment>(Selection::default())).is_err());

    let later = values(Files::at(&file).parquet::<Later>(Selection::default().rows_where("id", 3072..7000))).unwrap();
    assert_eq!(later, Vec::from_iter((3072..7000).map(|id| Later { id: id.into(), currency: None })));
    let notes = values(Files::at(&file).parquet(Selection::default().columns(["note"]).rows_where("id", 7000..=7000)));
    assert_eq!(texts(notes.unwrap()), [format!(r#"{{"note":"{}"}}"#, all[7000].note)]);

    let error = |selection| values(Files::at(&file).parquet::<Raw>(selection)).unwrap_err();
    assert!(error(Selection::default().columns(["sum"])).ends_with("it has no column \"sum\""));
    assert!(error(Selection::default().rows_where("id", "x"..)).contains("its column \"id\" cannot hold \"x\""));
}

#[test]
fn a_file_that_is_still_being_written_is_waited_for() {
    let (rig, all) = (Rig::new(), payments(10_000, 10));
    let (avro, parquet) = (avro_file(&rig, all.clone()), parquet_file(&rig, all.clone()));
    let whole = [&avro, &parquet].map(|path| (path, fs::read(path).unwrap()));
    whole.iter().for_each(|(path, bytes)| fs::write(path, &bytes[..bytes.len() - 20]).unwrap());
    assert!(values(Files::at(&avro).avro::<Payment>()).unwrap_err().ends_with(".avro: it is cut short"));
    assert!(values(Files::at(&parquet).parquet::<Raw>(Selection::default())).unwrap_err().ends_with("it is cut short"));

    let outputs = ["avro", "parquet"].map(|name| rig.topic::<(), Payment>(name, 1));
    let describe = |builder: &Builder| {
        builder.read_from("avro", Files::at(&avro).settles_after(Duration::ZERO).avro()).to(&outputs[0]);
        builder.read_from("parquet", Files::at(&parquet).parquet(Selection::default())).to(&outputs[1]);
    };
    let _running = app(rig.config("one"), describe).start().unwrap();
    eventually(|| !rig.values(&outputs[0]).is_empty());
    for (path, bytes) in whole {
        std::io::Write::write_all(
            &mut fs::File::options().append(true).open(path).unwrap(),
            &bytes[bytes.len() - 20..],
        )
        .unwrap();
    }
    eventually(|| outputs.iter().all(|topic| rig.values(topic) == all));
}

#[test]
fn a_damaged_file_is_an_error_that_names_it() {
    let (rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(3));
    let (avro, parquet) = (avro_file(&rig, payments(20, 3)), parquet_file(&rig, payments(20, 3)));
    assert!(values(Files::at(&parquet).avro::<Payment>()).unwrap_err().ends_with("it is not an Avro container file"));
    assert!(
        values(Files::at(&avro).parquet::<Raw>(Selection::default()))
            .unwrap_err()
            .ends_with("it is not a Parquet file")
    );
    let read = |path: &PathBuf| match *path == avro {
        true => values(Files::at(path).settles_after(Duration::ZERO).avro_as_json::<Raw>()),
        false => {
            values(Files::at(path).settles_after(Duration::ZERO).parquet(Selection::default().rows_where("id", 0..)))
        }
    };
    for path in [&avro, &parquet] {
        let (whole, mut errors) = (fs::read(path).unwrap(), Vec::new());
        for _ in 0..500 {
            let mut bytes = whole.clone();
            bytes[random.usize(..whole.len())] = random.u8(..);
            fs::write(path, bytes).unwrap();
            errors.extend(read(path).err());
        }
        assert!(
            errors.len() > 100 && errors.iter().all(|error| error.starts_with(path.to_str().unwrap())),
            "{errors:#?}"
        );
    }
}
