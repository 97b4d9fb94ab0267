//! The disk as the broker uses it: errors name their paths, and small files are replaced whole and carry a checksum.

use std::io;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use vltava_host::{Disk, File, Host};

use crate::error::{At, Error, Result};

/// The extension of a file that is still being written. After a crash it is litter.
pub(crate) const DRAFT: &str = "tmp";

const SMALL_FILE_BYTES: u64 = 256 << 20;

/// A handle to the host's disk.
#[derive(Clone, Debug)]
pub(crate) struct Files {
    pub(crate) host: Host,
    /// Whether a write must reach the device before it is acknowledged.
    pub(crate) sync: bool,
}

impl Files {
    fn disk(&self) -> &dyn Disk {
        self.host.disk()
    }

    pub(crate) fn open(&self, path: &Path) -> Result<Box<dyn File>> {
        self.disk().open(path).at(path)
    }

    pub(crate) fn create(&self, path: &Path) -> Result<Box<dyn File>> {
        self.disk().create(path).at(path)
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.disk().rename(from, to).at(from)
    }

    /// Removes a file, if it exists.
    pub(crate) fn remove(&self, path: &Path) -> Result<()> {
        unless_missing(self.disk().remove(path)).map(drop).at(path)
    }

    pub(crate) fn create_dir(&self, path: &Path) -> Result<()> {
        self.disk().create_dir(path).at(path)
    }

    /// The names in a directory, sorted. A missing directory has none.
    pub(crate) fn list(&self, path: &Path) -> Result<Vec<String>> {
        unless_missing(self.disk().list(path)).map(Option::unwrap_or_default).at(path)
    }

    pub(crate) fn remove_dir(&self, path: &Path) -> Result<()> {
        unless_missing(self.disk().remove_dir(path)).map(drop).at(path)
    }

    pub(crate) fn sync_dir(&self, path: &Path) -> Result<()> {
        self.disk().sync_dir(path).at(path)
    }

    /// Makes the name `path` outlast a loss of power.
    pub(crate) fn sync_name(&self, path: &Path) -> Result<()> {
        path.parent().filter(|dir| !dir.as_os_str().is_empty()).map_or(Ok(()), |dir| self.sync_dir(dir))
    }

    /// All of a small file, or `None` if it is missing.
    pub(crate) fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(mut file) = unless_missing(self.disk().open(path)).at(path)? else { return Ok(None) };
        let size = file.size().at(path)?;
        if size > SMALL_FILE_BYTES {
            return Err(Error::damaged_file(path, "it is impossibly large"));
        }
        let mut bytes = vec![0; size as usize];
        file.read_at(0, &mut bytes).at(path)?;
        Ok(Some(bytes))
    }

    /// Replaces a small file in one step. Not even a loss of power leaves a mixture, or undoes it afterwards.
    pub(crate) fn replace(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let draft = path.with_added_extension(DRAFT);
        let mut file = self.create(&draft)?;
        file.write_at(0, bytes).and_then(|()| file.sync()).at(&draft)?;
        drop(file);
        self.rename(&draft, path)?;
        self.sync_name(path)
    }

    /// Replaces a small file with `value` and its checksum.
    pub(crate) fn save(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        let mut bytes = postcard::to_allocvec(value).map_err(io::Error::other).at(path)?;
        bytes.extend(checksum(&bytes));
        self.replace(path, &bytes)
    }

    /// What was saved at `path`, or `None` if the file is missing.
    pub(crate) fn load<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>> {
        let Some(bytes) = self.read(path)? else { return Ok(None) };
        let checked = bytes.split_last_chunk().filter(|(value, stored)| checksum(value) == **stored);
        let (value, _) = checked.ok_or_else(|| Error::damaged_file(path, "it fails its checksum"))?;
        postcard::from_bytes(value).map(Some).map_err(|cause| Error::damaged_file(path, cause))
    }
}

/// The CRC-32C of `bytes`, as it is stored.
pub(crate) fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc_fast::crc32_iscsi(bytes).to_be_bytes()
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
