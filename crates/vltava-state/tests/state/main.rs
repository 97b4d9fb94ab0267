//! Stores as their users see them: through the public API, and through the files on disk.
#![cfg(test)]

mod cache;
mod damage;
mod directory;
mod disk;
mod engine;
mod forgetting;
mod limits;
mod model;

use std::fs;
use std::ops::Bound::Unbounded;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::TempDir;
use vltava_state::{Position, Result, StateDir, Store};

/// A temporary state directory with one store of interest.
struct Fixture {
    dir: StateDir,
    root: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        Self { dir: StateDir::open(root.path(), 1 << 20).unwrap(), root }
    }

    fn open(&self) -> Store {
        self.dir.store("words", 0).unwrap()
    }

    fn store_path(&self) -> PathBuf {
        self.root.path().join("stores/words/0")
    }
}

fn at(offset: i64) -> Position {
    Position { log_id: u128::MAX - 1, offset, epoch: -1, time_ms: 1_700_000_000_000 + offset }
}

/// Checkpoints the keys below `keys`, each with `offset` as its value.
fn save(store: &mut Store, keys: u32, offset: i64) -> Result<()> {
    for key in 0..keys {
        store.put(&key.to_be_bytes(), Some(&offset.to_be_bytes()))?;
    }
    store.commit(at(offset));
    store.checkpoint()
}

/// What [`save`] leaves in a store.
fn saved(keys: u32, offset: i64) -> Vec<(Bytes, Bytes)> {
    (0..keys).map(|key| (key.to_be_bytes().to_vec().into(), offset.to_be_bytes().to_vec().into())).collect()
}

fn contents(store: &Store) -> Result<Vec<(Bytes, Bytes)>> {
    store.range((Unbounded, Unbounded)).collect()
}

/// Every file under `dir` with its bytes, by path.
fn files(dir: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |path: PathBuf| if path.is_dir() { files(&path) } else { vec![(path.clone(), fs::read(path).unwrap())] };
    paths.into_iter().flat_map(read).collect()
}
