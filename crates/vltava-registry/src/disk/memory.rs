//! A disk for tests, which can fail and lose power.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use vltava_host::{Disk, File};

/// A write is whole or absent only if it is this short.
const ATOMIC_BYTES: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct MemoryDisk(Arc<Mutex<Contents>>);

#[derive(Clone, Default)]
struct Contents {
    files: Vec<Bytes>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    /// Directories that their parents would forget.
    unsynced_dirs: BTreeSet<PathBuf>,
    steps: usize,
    failing: Range<usize>,
}

#[derive(Clone, Default)]
struct Bytes {
    seen: Vec<u8>,
    synced: Vec<u8>,
}

/// What becomes of unsynced work.
#[derive(Clone, Copy, Debug)]
pub(super) enum Crash {
    /// It is all kept.
    Kill,
    /// It is all lost.
    Power,
    /// Only the start of each file is kept.
    PowerAfterReordering,
}

impl MemoryDisk {
    /// Makes these writes, cuts, renamings and syncs fail, counting from now.
    pub(crate) fn fail(&self, steps: Range<usize>) {
        let mut contents = self.contents();
        (contents.steps, contents.failing) = (0, steps);
    }

    pub(super) fn has_failed(&self) -> bool {
        let contents = self.contents();
        contents.steps > contents.failing.start
    }

    /// What a restart would find.
    pub(super) fn after(&self, crash: Crash) -> Self {
        let mut contents = Contents { failing: 0..0, ..self.contents().clone() };
        if !matches!(crash, Crash::Kill) {
            contents.names = contents.synced_names.clone();
            contents.names.retain(|name, _| !contents.unsynced_dirs.iter().any(|dir| name.starts_with(dir)));
            for file in &mut contents.files {
                if matches!(crash, Crash::PowerAfterReordering) {
                    file.synced.iter_mut().zip(&file.seen).take(ATOMIC_BYTES).for_each(|(old, new)| *old = *new);
                }
                file.seen = file.synced.clone();
            }
        }
        Self(Arc::new(Mutex::new(contents)))
    }

    pub(super) fn bytes(&self, path: &Path) -> Vec<u8> {
        super::read_start(&mut *self.open(path).unwrap(), u64::MAX).unwrap()
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    fn step(&self) -> io::Result<()> {
        let mut contents = self.contents();
        contents.steps += 1;
        if contents.failing.contains(&(contents.steps - 1)) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

impl Disk for MemoryDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let number = *self.contents().names.get(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(MemoryFile { disk: self.clone(), number }))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let mut contents = self.contents();
        let number = contents.files.len();
        contents.files.push(Bytes::default());
        contents.names.insert(path.into(), number);
        Ok(Box::new(MemoryFile { disk: self.clone(), number }))
    }

    fn lock(&self, _: &Path) -> io::Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step()?;
        let mut contents = self.contents();
        let number = contents.names.remove(from).ok_or(io::ErrorKind::NotFound)?;
        contents.names.insert(to.into(), number);
        Ok(())
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut contents = self.contents();
        if contents.names.is_empty() {
            contents.unsynced_dirs.extend(path.ancestors().filter(|dir| dir.parent().is_some()).map(Into::into));
        }
        Ok(())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn remove_dir(&self, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.step()?;
        let mut contents = self.contents();
        contents.unsynced_dirs.retain(|dir| dir.parent() != Some(path));
        if contents.names.keys().any(|name| name.parent() == Some(path)) {
            contents.synced_names = contents.names.clone();
        }
        Ok(())
    }
}

struct MemoryFile {
    disk: MemoryDisk,
    number: usize,
}

impl MemoryFile {
    fn with<T>(&self, work: impl FnOnce(&mut Bytes) -> T) -> T {
        work(self.disk.contents().files.get_mut(self.number).unwrap())
    }
}

impl File for MemoryFile {
    fn size(&mut self) -> io::Result<u64> {
        Ok(self.with(|file| file.seen.len() as u64))
    }

    fn read_at(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.with(|file| io::Read::read_exact(&mut file.seen.split_at(position as usize).1, buffer))
    }

    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()> {
        let outcome = self.disk.step();
        let kept = match outcome {
            Ok(()) => bytes.len(),
            Err(_) if bytes.len() <= ATOMIC_BYTES => 0,
            Err(_) => bytes.len() / 2,
        };
        self.with(|file| {
            let mut cursor = io::Cursor::new(&mut file.seen);
            cursor.set_position(position);
            io::Write::write_all(&mut cursor, bytes.split_at(kept).0)
        })?;
        outcome
    }

    fn truncate(&mut self, size: u64) -> io::Result<()> {
        self.disk.step().map(|()| self.with(|file| file.seen.truncate(size as usize)))
    }

    fn sync(&mut self) -> io::Result<()> {
        self.disk.step().map(|()| self.with(|file| file.synced = file.seen.clone()))
    }
}
