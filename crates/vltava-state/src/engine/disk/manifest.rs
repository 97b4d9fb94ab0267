//! A store's directory.
//!
//! ```text
//! manifest   the position; each run's number, height, root and counts, from the oldest; a checksum of all that
//! N.run      a run. One that the manifest does not list is left over from a crash
//! damaged    empty, and there only if a read has found damage
//! ```

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut};

use super::entry::{Handle, hash};
use crate::{Error, Position, Result};

const MANIFEST: &str = "manifest";
const DAMAGED: &str = "damaged";

/// What the manifest says of a run.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    pub(super) number: u64,
    /// How many levels of index it has.
    pub(super) height: u8,
    pub(super) root: Handle,
    pub(super) entries: u64,
    /// How many of those are deletions.
    pub(super) deletions: u64,
}

pub(super) fn run_path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("{number}.run"))
}

/// The last checkpoint, if there is one. Whatever else is in the directory is removed.
pub(super) fn load(dir: &Path) -> Result<Option<(Position, Vec<Listing>)>> {
    let bytes = match fs::read(dir.join(MANIFEST)) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return if dir.exists() { Err(Error::corrupt(dir, "it has no manifest")) } else { Ok(None) };
        }
        read => read.map_err(Error::io(dir))?,
    };
    let (position, runs) =
        decode(&bytes).ok_or_else(|| Error::corrupt(dir, "its manifest is not as it was written"))?;
    let list = || fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<BTreeSet<_>>>();
    let mut files = list().map_err(Error::io(dir))?;
    if files.contains(&dir.join(DAMAGED)) {
        return Err(Error::corrupt(dir, "an earlier read found damage"));
    }
    for run in &runs {
        let found = files.take(&run_path(dir, run.number)).map(fs::metadata).transpose().map_err(Error::io(dir))?;
        if found.is_none_or(|file| !file.is_file() || file.len() != run.root.end()) {
            return Err(Error::corrupt(dir, "one of its files is missing or cut short"));
        }
    }
    files.remove(&dir.join(MANIFEST));
    // One that stays only takes space.
    files.iter().for_each(|file| _ = fs::remove_file(file));
    Ok(Some((position, runs)))
}

/// Replaces the manifest in one step. A loss of power can bring the last one back, until [`settle`] has succeeded.
pub(super) fn save(dir: &Path, position: Position, runs: impl Iterator<Item = Listing>) -> Result<()> {
    let mut bytes = position.encode();
    for run in runs {
        bytes.put_u64_le(run.number);
        bytes.put_u8(run.height);
        run.root.put(&mut bytes);
        bytes.put_u64_le(run.entries);
        bytes.put_u64_le(run.deletions);
    }
    bytes.put_u64_le(hash(&bytes));
    let draft = dir.join("manifest.new");
    let written = File::create(&draft).and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_data()));
    written.and_then(|()| fs::rename(&draft, dir.join(MANIFEST))).map_err(Error::io(dir))
}

/// Makes the directory's list of files durable. Windows cannot open a directory, and needs no such step.
pub(super) fn settle(dir: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { File::open(dir)?.sync_all() }
}

/// Makes [`load`] fail from now on. If the mark cannot be written, the damage has to be found again.
pub(super) fn condemn(dir: &Path) {
    if let Err(error) = File::create(dir.join(DAMAGED)) {
        tracing::warn!("cannot mark the store at {} as damaged: {error}", dir.display());
    }
}

/// Turns the store into debris in one step.
pub(super) fn invalidate(dir: &Path) -> Result<()> {
    unless_absent(fs::remove_file(dir.join(MANIFEST))).map_err(Error::io(dir))
}

/// Removes the debris, once the loss of the manifest is durable.
pub(super) fn remove(dir: &Path) -> Result<()> {
    unless_absent(settle(dir).and_then(|()| fs::remove_dir_all(dir))).map_err(Error::io(dir))
}

fn unless_absent(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn decode(bytes: &[u8]) -> Option<(Position, Vec<Listing>)> {
    let (mut rest, _) = bytes.split_last_chunk().filter(|(rest, sum)| hash(rest) == u64::from_le_bytes(**sum))?;
    let (position, mut runs) = (Position::take(&mut rest)?, Vec::new());
    while !rest.is_empty() {
        let (number, height) = (rest.try_get_u64_le().ok()?, rest.try_get_u8().ok()?);
        let (root, entries) = (Handle::take(&mut rest)?, rest.try_get_u64_le().ok()?);
        runs.push(Listing { number, height, root, entries, deletions: rest.try_get_u64_le().ok()? });
    }
    Some((position, runs))
}
