//! Opens what earlier builds have stored: a broker's and a registry's directories, a state directory, changelogs, offsets, a
//! manifest, a source's positions and a sink's ledger.
//!
//! A fixture is never changed or removed. When a format's version rises, add one with
//! `cargo test -p vltava-formats -- --ignored`.

#![allow(clippy::unwrap_used)]

mod application;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tempfile::TempDir;

use self::application::{Site, payments};

fn fixtures() -> impl Iterator<Item = PathBuf> {
    (1..).map(|number| Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{number}.tar.gz")))
}

/// A source knows a file by its path, which must be the same wherever the fixture is unpacked.
fn enter_new_dir() -> TempDir {
    let dir = TempDir::new().unwrap();
    std::env::set_current_dir(&dir).unwrap();
    dir
}

#[test]
fn each_fixture_opens_whole_with_and_without_its_state_directory() {
    let fixtures = Vec::from_iter(fixtures().take_while(|path| path.exists()));
    assert!(!fixtures.is_empty());
    for (fixture, has_state) in fixtures.iter().flat_map(|path| [(path, true), (path, false)]) {
        let _dir = enter_new_dir();
        tar::Archive::new(GzDecoder::new(File::open(fixture).unwrap())).unpack(".").unwrap();
        if !has_state {
            fs::remove_dir_all("state").unwrap();
        }
        let site = Site::open();
        let stored = site.cluster.read(&payments()).unwrap().map(|record| record.unwrap().value.cents);
        assert_eq!(Vec::from_iter(stored), [100, 20]);
        assert!(site.cluster.manifest().unwrap().unwrap().to_string().contains("logged-sessions"));

        site.pay(&[(3, 3)]);
        File::options().append(true).open("inbox.csv").unwrap().write_all(b"cy;3\n").unwrap();
        let results = site.drain();
        let of = |place| Vec::from_iter(results.iter().filter_map(|result| result.strip_prefix(place)));
        let continued = ["hour Some(123)", "session None", "session Some(123)", "total Some(123)"];
        assert_eq!(of("logged "), continued, "{fixture:?}");
        assert_eq!(of("local ") == continued, has_state, "{fixture:?}: {results:?}");
        assert_eq!(of("inbox "), ["\"cy\""]);

        let mut files = Vec::from_iter(fs::read_dir("lake").unwrap().map(|file| file.unwrap().path()));
        files.sort();
        assert_eq!(String::from_iter(files.iter().flat_map(fs::read_to_string)), "ada\nbo\ncy\n");
    }
}

#[test]
#[ignore = "it adds a fixture"]
fn add_a_fixture() {
    let _dir = enter_new_dir();
    fs::write("inbox.csv", "payer;cents\nada;1\nbo;2\n").unwrap();
    let site = Site::open();
    site.cluster.create_table_topic(&payments(), 1).unwrap();
    site.pay(&[(1, 100), (2, 20)]);
    assert!(site.drain().contains(&"logged total Some(120)".into()));
    drop(site);

    let file = File::create(fixtures().find(|path| !path.exists()).unwrap()).unwrap();
    let mut archive = tar::Builder::new(GzEncoder::new(file, flate2::Compression::best()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all(".", ".").unwrap();
    archive.into_inner().unwrap().finish().unwrap();
}
