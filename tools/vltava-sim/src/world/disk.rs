//! A disk in memory, whose process can be killed between any two writes or in the middle of one.
//!
//! It keeps whatever was written, synced or not, as a real one does unless the power fails.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use vltava_host::{Disk, File};

use super::lock;

#[derive(Clone, Default)]
struct Contents {
    dirs: BTreeSet<PathBuf>,
    names: BTreeMap<PathBuf, usize>,
    /// A file stays here when it loses its name, since it may be open.
    files: Vec<Vec<u8>>,
}

impl Contents {
    fn require_dir(&self, path: Option<&Path>) -> io::Result<()> {
        if path.is_some_and(|path| self.dirs.contains(path)) { Ok(()) } else { Err(ErrorKind::NotFound.into()) }
    }

    fn write(&mut self, file: usize, position: usize, bytes: &[u8]) {
        let (file, end) = (&mut self.files[file], position + bytes.len());
        file.resize(end.max(file.len()), 0);
        file[position..end].copy_from_slice(bytes);
    }
}

#[derive(Default)]
struct State {
    contents: Contents,
    locked: BTreeSet<PathBuf>,
    /// How many more changes there are before the disk stops.
    changes_left: Option<u32>,
    /// What it held when it stopped. The process finishes its step on `contents`, and none of that lasts.
    remains: Option<Contents>,
}

impl State {
    /// Comes before each change. If the disk stops here, it gives what will remain.
    fn count_change(&mut self) -> Option<&mut Contents> {
        let left = self.changes_left.take()?;
        self.changes_left = left.checked_sub(1);
        (left == 0).then(|| self.remains.get_or_insert_with(|| self.contents.clone()))
    }

    fn change(&mut self) -> &mut Contents {
        self.count_change();
        &mut self.contents
    }
}

/// A handle to a disk.
#[derive(Clone, Default)]
pub(crate) struct MemoryDisk(Arc<Mutex<State>>);

impl MemoryDisk {
    /// Lets so many changes through, and stops in the middle of the next.
    pub(crate) fn stop_after(&self, changes: u32) {
        self.state().changes_left = Some(changes);
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.state().remains.is_some()
    }

    /// The disk as the next process finds it.
    pub(crate) fn remains(&self) -> Self {
        let state = self.state();
        let contents = state.remains.as_ref().unwrap_or(&state.contents).clone();
        Self(Arc::new(Mutex::new(State { contents, ..State::default() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

impl Disk for MemoryDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let number = *self.state().contents.names.get(path).ok_or(ErrorKind::NotFound)?;
        Ok(Box::new(MemoryFile { disk: self.clone(), number }))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let mut state = self.state();
        let contents = state.change();
        contents.require_dir(path.parent())?;
        let number = *contents.names.entry(path.into()).or_insert_with(|| {
            contents.files.push(Vec::new());
            contents.files.len() - 1
        });
        contents.files[number].clear();
        Ok(Box::new(MemoryFile { disk: self.clone(), number }))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        self.open(path).or_else(|_| self.create(path))?;
        if !self.state().locked.insert(path.into()) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(FileLock { disk: self.clone(), path: path.into() }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state();
        let contents = state.change();
        contents.require_dir(to.parent())?;
        let number = contents.names.remove(from).ok_or(ErrorKind::NotFound)?;
        contents.names.insert(to.into(), number);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.state().change().names.remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.state().change().dirs.extend(path.ancestors().map(PathBuf::from));
        Ok(())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let contents = &self.state().contents;
        contents.require_dir(Some(path))?;
        let dirs = contents.dirs.range(path.to_owned()..).take_while(|dir| dir.starts_with(path));
        let files = contents.names.range(path.to_owned()..).map(|(file, _)| file);
        let children = dirs.chain(files.take_while(|file| file.starts_with(path)));
        let names = children.filter(|child| child.parent() == Some(path)).filter_map(|child| child.file_name());
        Ok(BTreeSet::from_iter(names.map(|name| name.to_string_lossy().into_owned())).into_iter().collect())
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        let contents = state.change();
        contents.require_dir(Some(path))?;
        contents.dirs.retain(|dir| !dir.starts_with(path));
        contents.names.retain(|file, _| !file.starts_with(path));
        Ok(())
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.state().contents.require_dir(Some(path))
    }
}

struct MemoryFile {
    disk: MemoryDisk,
    number: usize,
}

impl File for MemoryFile {
    fn size(&mut self) -> io::Result<u64> {
        Ok(self.disk.state().contents.files[self.number].len() as u64)
    }

    fn read_at(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (state, start) = (self.disk.state(), position as usize);
        let bytes = state.contents.files[self.number].get(start..start + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.disk.state();
        if let Some(remains) = state.count_change() {
            remains.write(self.number, position as usize, &bytes[..bytes.len() / 2]);
        }
        state.contents.write(self.number, position as usize, bytes);
        Ok(())
    }

    fn truncate(&mut self, size: u64) -> io::Result<()> {
        self.disk.state().change().files[self.number].resize(size as usize, 0);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct FileLock {
    disk: MemoryDisk,
    path: PathBuf,
}

impl Drop for FileLock {
    fn drop(&mut self) {
        self.disk.state().locked.remove(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_that_stops_keeps_half_of_that_write_and_nothing_after_it() {
        let (disk, dir) = (MemoryDisk::default(), Path::new("/dir"));
        disk.create_dir(dir).unwrap();
        let mut file = disk.create(&dir.join("log")).unwrap();
        disk.stop_after(1);
        file.write_at(0, b"ab").unwrap();
        assert!(!disk.has_stopped());
        file.write_at(2, b"cdef").unwrap();
        disk.rename(&dir.join("log"), &dir.join("other")).unwrap();
        assert!(disk.has_stopped());

        let (mut file, mut bytes) = (disk.remains().open(&dir.join("log")).unwrap(), [0; 4]);
        file.read_at(0, &mut bytes).unwrap();
        assert_eq!((file.size().unwrap(), &bytes), (4, b"abcd"));
        assert_eq!(disk.remains().list(dir).unwrap(), ["log"]);
    }
}
