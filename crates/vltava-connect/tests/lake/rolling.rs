//! When files appear, where, and how Parquet's are laid out.

use std::fs::{self, File};
use std::time::Duration;

use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::reader::{FileReader, SerializedFileReader};
use vltava_connect::folder::{Compression, Statistics};
use vltava_connect::testing::write_all;

use crate::support::*;

fn records<V>(values: Vec<V>, step: i64) -> Vec<Record<(), V>> {
    values.into_iter().zip(0..).map(|(value, at)| Record::new((), value, at * step)).collect()
}

#[test]
fn a_file_appears_once_it_is_old_enough() {
    let (rig, values) = (Rig::new(), payments(3, 1));
    let topic = rig.filled(1, values.clone());
    let sink = Folder::at(rig.lake()).roll_after(Duration::from_millis(50)).json_lines();
    let _running = app(rig.config("one"), |builder| builder.export("lake", &topic, sink)).start().unwrap();
    eventually(|| rig.text_files().concat().lines().count() == 3);
    rig.cluster.send_records(&topic, [Record::new((), values[0].clone(), now())]).unwrap();
    eventually(|| rig.text_files().last().is_some_and(|text| text.lines().count() == 1));
}

#[test]
fn files_are_rolled_at_about_their_size() {
    let (rig, values) = (Rig::new(), payments(12_000, 200));
    let folder = |name: &str| Folder::at(rig.lake().join(name)).roll_at(700_000);
    rig.export(values.clone(), folder("avro").avro());
    rig.export(values.clone(), folder("csv").csv(CsvStyle::default(), Columns::of_type()));
    rig.export(values.clone(), folder("jsonl").json_lines());
    rig.export(values, folder("parquet").parquet(Parquet::default(), Columns::inferred()));
    for name in ["avro", "csv", "jsonl", "parquet"] {
        let files = visible(&rig.lake().join(name));
        let sizes = Vec::from_iter(files.iter().map(|path| path.metadata().unwrap().len()));
        assert!(
            sizes.len() > 2 && sizes.iter().rev().skip(1).all(|size| (600_000..1_000_000).contains(size)),
            "{name}: {sizes:?}"
        );
        assert!(files.iter().all(|path| path.extension().unwrap() == name));
    }
}

#[test]
fn records_go_to_the_folders_of_their_times_however_many_there_are() {
    let rig = Rig::new();
    let mut hours = records(Vec::from_iter(0..200_i64), 3_600_000);
    hours.push(Record::new((), -1, 3_599_999));
    hours.push(Record::new((), -2, i64::MAX));
    let errors = write_all(&hours, &Folder::at(rig.lake()).by_time("day=%F/hour=%H/").json_lines()).unwrap();
    assert_ends(&errors, &["the timestamp 9223372036854775807 belongs in no folder"]);
    let text =
        |dir| Vec::from_iter(visible(&rig.lake().join(dir)).iter().map(|path| fs::read_to_string(path).unwrap()));
    assert_eq!(text("day=1970-01-01/hour=00"), ["0\n", "-1\n"]);
    assert_eq!(text("day=1970-01-09/hour=07"), ["199\n"]);
    assert_eq!(visible(&rig.lake()).len(), 201);
}

#[test]
fn a_folder_that_cannot_be_used_is_refused_with_the_cause() {
    let (rig, one) = (Rig::new(), records(vec![1_i64], 0));
    let error = |folder: Folder| write_all(&one, &folder.json_lines()).unwrap_err().to_string();
    for pattern in ["../%Y", "/%Y", "_vltava", "%Y//%m", "%Y%n", "%"] {
        assert!(error(Folder::at(rig.lake()).by_time(pattern)).contains("cannot name a folder"), "{pattern}");
    }
    fs::write(rig.dir.path().join("file"), "").unwrap();
    assert!(error(Folder::at(rig.dir.path().join("file"))).starts_with("cannot write to"));
    for url in ["s3://key:hunter2@bucket/x", "s3://bucket/a/../b", "s3://bucket?secret=hunter2", "bucket"] {
        let said = format!("{} {:?}", error(Folder::s3(url)), Folder::s3(url));
        assert!(said.contains("s3://BUCKET/PREFIX") && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_ledger_that_is_newer_or_names_other_files_is_refused_and_left_alone() {
    let (rig, one) = (Rig::new(), records(vec![1_i64], 0));
    let write = || write_all(&one, &Folder::at(rig.lake()).json_lines());
    write().unwrap();
    let entry = glob::glob(&format!("{}/_vltava/*/ledger/*", rig.lake().display())).unwrap().next().unwrap().unwrap();
    let text = fs::read_to_string(&entry).unwrap();
    for (changed, why) in [
        (r#"{"version":2}"#.into(), "has format version 2, and this release of Vltava reads 1"),
        (text.replace(",\"00000-", ",\"../00000-"), "it names a file that is not the sink's"),
    ] {
        fs::write(&entry, &changed).unwrap();
        assert_ends(&[write().unwrap_err().to_string()], &[why]);
        assert_eq!(fs::read_to_string(&entry).unwrap(), changed);
    }
}

#[test]
fn parquet_is_laid_out_as_it_is_told() {
    let (rig, values) = (Rig::new(), payments(5000, 100));
    let small = Parquet::default().row_group_bytes(200_000).page_bytes(10_000);
    let write = |name: &str, options| {
        rig.export(values.clone(), Folder::at(rig.lake().join(name)).parquet(options, Columns::of_type()));
        File::open(&visible(&rig.lake().join(name))[0]).unwrap()
    };
    let layout = |file: File| {
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
        let (column, reader) = (metadata.row_group(0).column(1), SerializedFileReader::new(file).unwrap());
        let pages = reader.get_row_group(0).unwrap().get_column_page_reader(0).unwrap().count();
        let statistics = (column.statistics().is_some(), column.column_index_offset().is_some());
        (metadata.num_row_groups(), pages, format!("{:?}", column.compression())[..4].to_owned(), statistics)
    };
    assert_eq!(layout(write("a", Parquet::default())), (1, 2, "SNAP".into(), (true, true)));
    let options = small.compression(Compression::Zstd).statistics(Statistics::RowGroups);
    assert_eq!(layout(write("b", options)), (3, 2, "ZSTD".into(), (true, false)));
    let options = Parquet::default().page_bytes(1000).compression(Compression::None).statistics(Statistics::None);
    assert_eq!(layout(write("c", options)), (1, 6, "UNCO".into(), (false, false)));
}
