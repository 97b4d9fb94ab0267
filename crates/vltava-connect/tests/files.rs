//! Files as people save them. The kit reads each, and crashes the source at every step as it does.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use vltava::codec::Json;
use vltava::{Codable, Text};
use vltava_connect::SourceConnector;
use vltava_connect::files::{Csv, Files};
use vltava_connect::testing::check_source;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    order_id: Text,
    cents: i64,
    note: Option<Text>,
}

impl Codable for Order {
    type Codec = Json;
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct Cells(BTreeMap<String, String>);

impl Codable for Cells {
    type Codec = Json;
}

/// The records, and then the errors of what was rejected; or the error that stopped it.
fn read<S: SourceConnector<Key = (), Value: std::fmt::Debug + PartialEq>>(
    bytes: impl AsRef<[u8]>,
    source: impl Fn(Files) -> S,
) -> Result<(Vec<S::Value>, Vec<String>), String> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("file"), bytes).unwrap();
    let short = |text: &str| text.replace(&format!("{}/", dir.path().display()), "");
    let outcome = check_source(|| source(Files::at(dir.path().join("file")).settles_after(Duration::ZERO)))
        .map_err(|it| short(&it.to_string()))?;
    Ok((outcome.records.into_iter().map(|it| it.1).collect(), outcome.rejects.iter().map(|it| short(it)).collect()))
}

const CLEAN: &str = "order_id,cents,note\n007,120,\"a, \"\"b\"\";\nc\"\nř,-5,\n";

fn orders() -> Vec<Order> {
    let order = |id: &str, cents, note: Option<&str>| Order { order_id: id.into(), cents, note: note.map(Text::from) };
    vec![order("007", 120, Some("a, \"b\";\nc")), order("ř", -5, None)]
}

#[test]
fn csv_gives_the_same_rows_however_it_was_saved() {
    let with = |delimiter: &str| CLEAN.replace("a, ", "a\0").replace(',', delimiter).replace("a\0", "a, ");
    let outside_quotes = |line_break: &str| CLEAN.replace(";\n", "\0").replace('\n', line_break).replace('\0', ";\n");
    let variants = [
        with(";"),
        with("\t"),
        with("|"),
        format!("sep=;\r\n{}", with(";")),
        format!("\u{feff}{CLEAN}"),
        outside_quotes("\r\n"),
        outside_quotes("\r"),
        outside_quotes("\n\n,,\n  \n"),
        outside_quotes(",,\n"),
        outside_quotes(",\n").replacen(",\n", "\n", 1),
        CLEAN.trim_end().into(),
        format!("Orders of March\n\n{CLEAN}"),
        format!("Orders, March\nExported on Monday\n{CLEAN}"),
        format!("Orders of March;;\n;;\n{}", with(";")),
        CLEAN.replace("order_id,cents", " order_id , cents"),
    ];
    let clean = read(CLEAN, |files| files.csv::<Cells>(Csv::default())).unwrap();
    assert_eq!((clean.0[0].0["order_id"].as_str(), clean.0.len()), ("007", 2));
    for text in &variants {
        assert_eq!(read(text, |files| files.csv(Csv::default())), Ok((orders(), vec![])), "{text:?}");
        assert_eq!(read(text, |files| files.csv::<Cells>(Csv::default())).as_ref(), Ok(&clean), "{text:?}");
    }
    let spaced = read("order_id, cents, note\nř, -5, \n", |files| files.csv(Csv::default()));
    assert_eq!(spaced, Ok((orders().split_off(1), vec![])));
    let retitled = format!("Orders,of,March\n{}", CLEAN.replace("order_id,cents", "Order ID,CENTS"));
    assert_eq!(read(&retitled, |files| files.csv(Csv::default())), Ok((orders(), vec![])));
    assert_eq!(
        read(&retitled, |files| files.csv::<Cells>(Csv::default().header_row(2))).unwrap().0[1].0["CENTS"],
        "-5"
    );
}

#[test]
fn csv_that_is_ambiguous_or_damaged_gets_a_message_with_the_line() {
    let stopped = |bytes: &[u8]| read(bytes, |files| files.csv::<Cells>(Csv::default())).unwrap_err();
    assert_eq!(stopped(b"a,b;c\n1,2;3\n"), "file line 1: both ',' and ';' could be its delimiter; name one");
    assert_eq!(
        read("a,b;c\n1,2;3\n", |files| files.csv::<Cells>(Csv::default().delimiter(b';'))).unwrap().0[0].0["a,b"],
        "1,2"
    );
    assert!(stopped(b"Who,,What\na,b,c\n1,2,3\n").starts_with("file line 1: a column has no name"));
    assert!(stopped(b"amount\n1,50\n2,75\n").starts_with("file line 2: it has a number, and more cells than the row"));
    assert_eq!(
        stopped(b"a,b\n1,\"Ann\n2,\"Bo\"\n"),
        "file line 2: a quote is left open, and takes in the lines after it"
    );
    assert_eq!(stopped(b"a,a\n1,2\n"), "file line 1: its header has the column \"a\" twice");
    assert_eq!(stopped(b"a,b\n1,2\n3,\"open\n5,6\n"), "file line 3: a quote is never closed");
    assert_eq!(
        stopped(&[b"a,b\n3,\"open\n".to_vec(), b"5,6\n".repeat(400_000)].concat()),
        "file line 2: a quote is not closed within 1048576 bytes"
    );
    assert_eq!(stopped(b"\xff\xfea\0,\0b\0"), "file: it is in UTF-16; save it as UTF-8");
    assert!(
        read("1,2,3\n", |files| files.csv::<Order>(Csv::default()))
            .unwrap_err()
            .contains(r#"["order_id", "cents", "note"]"#)
    );

    let (rows, rejects) =
        read([CLEAN.as_bytes(), b"x,1.5,\ny,1\nz,1,\xe8\n"].concat(), |files| files.csv(Csv::default())).unwrap();
    assert_eq!(
        (rows, &rejects[1..]),
        (
            orders(),
            &[
                "file line 6: it has 2 cells, but the header has 3".into(),
                "file line 7: it is not UTF-8; save the file as UTF-8".into()
            ][..]
        )
    );
    assert!(rejects[0].starts_with("file line 5: column `cents` cannot be \"1.5\""), "{rejects:?}");
}

#[test]
fn records_that_straddle_chunks_are_whole_and_lines_are_counted_across_them() {
    let mut rng = fastrand::Rng::with_seed(1);
    let notes = Vec::from_iter(
        (0..3000).map(|_| String::from_iter((0..rng.usize(1..200)).map(|_| ['x', ',', '"', '\n'][rng.usize(..4)]))),
    );
    let rows = String::from_iter(notes.iter().map(|note| format!("k,1,\"{}\"\r\n", note.replace('"', "\"\""))));
    let (read, rejects) =
        read(format!("order_id,cents,note\r\n{rows}bad\r\n"), |files| files.csv::<Order>(Csv::default())).unwrap();
    assert!(read.iter().map(|order| order.note.as_deref().unwrap()).eq(&notes));
    assert_eq!(
        rejects,
        [format!("file line {}: it has 1 cells, but the header has 3", rows.matches('\n').count() + 2)]
    );
}

#[test]
fn lines_and_json_take_any_line_break_and_a_byte_order_mark() {
    for text in ["1\n\n2\n", "\u{feff}1\r\n\r\n2", "1\r\r2\r"] {
        assert_eq!(read(text, Files::lines), Ok((vec!["1".into(), "".into(), "2".into()], vec![])), "{text:?}");
        assert_eq!(read(text, Files::json_lines::<i64>), Ok((vec![1, 2], vec![])), "{text:?}");
    }
    let (lines, rejects) = read(format!("{}\ra\r", "x".repeat(1 << 21)), Files::lines).unwrap();
    assert_eq!((lines, rejects.len()), (vec!["a".into()], 1));
    assert_eq!(read("", |files| files.csv::<Order>(Csv::default())), Ok((vec![], vec![])));
    for (path, complaint) in
        [("no-such-file", "cannot read no-such-file"), ("no-such-*", "no file matches"), ("[", "Pattern")]
    {
        let error = check_source(|| Files::at(Path::new(path)).lines()).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_pattern_enters_only_the_hidden_directories_that_it_names() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["day", "_temporary", ".checkpoints"] {
        std::fs::create_dir(dir.path().join(name)).unwrap();
        std::fs::write(dir.path().join(name).join("a.csv"), "").unwrap();
    }
    let paths = |pattern| Files::at(dir.path().join(pattern)).paths().unwrap();
    assert_eq!(paths("**/*.csv"), [dir.path().join("day/a.csv")]);
    assert_eq!(paths("_*/*.csv"), [dir.path().join("_temporary/a.csv")]);
}
