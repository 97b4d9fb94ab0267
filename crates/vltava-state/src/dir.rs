//! The state directory: one owner at a time, one format, and one cache for all its stores.
//!
//! ```text
//! lock                    locked for as long as the directory or any of its stores is open
//! format                  the format's version, in decimal
//! NAME                    a note of the owner's
//! stores/NAME/PARTITION/  a store's files, from its first checkpoint on
//! ```

use std::collections::HashSet;
use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::engine::disk::{Caches, Disk};
use crate::{Error, Result, Store};

/// Covers this layout and the engine's files.
const FORMAT: u32 = 1;

/// A directory of persistent stores, held exclusively until it and all the stores opened from it are dropped.
pub struct StateDir {
    path: PathBuf,
    lock: Arc<Lock>,
    caches: Arc<Caches>,
}

impl StateDir {
    /// Opens the directory at `path`, creating it if need be. Its stores share a cache of `index_cache_bytes`.
    ///
    /// Fails if the directory is in use, cannot be written, or has a newer format.
    pub fn open(path: &Path, index_cache_bytes: u64) -> Result<Self> {
        let path = path::absolute(path).map_err(Error::io(path))?;
        fs::create_dir_all(&path).map_err(Error::io(&path))?;
        let lock = Arc::new(Lock::acquire(&path)?);
        check_format(&path)?;
        write_format(&path).map_err(Error::io(&path))?;
        Ok(Self { path, lock, caches: Arc::new(Caches::new(index_cache_bytes)) })
    }

    /// Opens a partition of the store called `name`, at its last checkpoint.
    ///
    /// A corrupt store is logged and wiped, and so comes back empty and without a position. An I/O error wipes nothing.
    pub fn store(&self, name: &str, partition: i32) -> Result<Store> {
        if !is_legal(name) {
            return Err(Error::InvalidName { name: name.to_owned() });
        }
        Disk::open(self.lock.lease(self.store_path(name, partition))?, &self.caches).map(Store::new)
    }

    /// Tells how much of its cache is in use, without keeping the directory locked.
    pub fn cache_gauge(&self) -> impl Fn() -> usize + Send + Sync + use<> {
        let caches = self.caches.clone();
        move || caches.index_bytes()
    }

    /// Whether a partition of a store has any files.
    pub fn has_store(&self, name: &str, partition: i32) -> bool {
        self.store_path(name, partition).exists()
    }

    /// Removes every partition of a store, none of which may be open.
    pub fn remove_store(&self, name: &str) -> Result<()> {
        if !is_legal(name) {
            return Err(Error::InvalidName { name: name.to_owned() });
        }
        let path = self.path.join("stores").join(name);
        match fs::remove_dir_all(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removal => removal.map_err(Error::io(&path)),
        }
    }

    /// The text last given to [`StateDir::set_note`], or none. A loss of power may leave an earlier one, or none.
    pub fn note(&self, name: &'static str) -> Result<String> {
        let path = self.path.join(name);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => Ok(String::from_utf8_lossy(&read.map_err(Error::io(&path))?).into_owned()),
        }
    }

    /// Replaces a note in one step.
    pub fn set_note(&self, name: &'static str, text: &str) -> Result<()> {
        let (path, draft) = (self.path.join(name), self.path.join(format!("{name}.new")));
        fs::write(&draft, text).and_then(|()| fs::rename(&draft, &path)).map_err(Error::io(&path))
    }

    fn store_path(&self, name: &str, partition: i32) -> PathBuf {
        self.path.join("stores").join(name).join(partition.to_string())
    }
}

impl fmt::Debug for StateDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StateDir").field("path", &self.path).finish_non_exhaustive()
    }
}

/// Kafka's rule for topic names, under which a name is always one plain component of a path.
fn is_legal(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name.len() <= 249
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn check_format(dir: &Path) -> Result<()> {
    let file = dir.join("format");
    let text = match fs::read(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        read => read.map_err(Error::io(&file))?,
    };
    match String::from_utf8_lossy(&text).trim().parse() {
        Ok(FORMAT) => Ok(()),
        Ok(found) if found > FORMAT => Err(Error::NewerFormat { path: dir.to_owned(), found, supported: FORMAT }),
        _ => Err(Error::corrupt(&file, "it holds no format version; delete its directory to rebuild the state")),
    }
}

/// Runs at every open, which proves that the directory can be written.
fn write_format(dir: &Path) -> io::Result<()> {
    let draft = dir.join("format.new");
    let mut file = File::create(&draft)?;
    writeln!(file, "{FORMAT}")?;
    file.sync_all()?;
    fs::rename(draft, dir.join("format"))
}

/// The hold on a directory, and the record of which of its stores are open.
struct Lock {
    file: File,
    leased: Mutex<HashSet<PathBuf>>,
}

impl Lock {
    fn acquire(dir: &Path) -> Result<Self> {
        let path = dir.join("lock");
        let file = File::options().write(true).create(true).truncate(false).open(&path).map_err(Error::io(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { file, leased: Mutex::default() }),
            Err(TryLockError::WouldBlock) => Err(Error::Locked { path: dir.to_owned() }),
            Err(TryLockError::Error(source)) => Err(Error::Io { path, source }),
        }
    }

    fn lease(self: &Arc<Self>, path: PathBuf) -> Result<Lease> {
        if self.leased().insert(path.clone()) {
            Ok(Lease { path, lock: Arc::clone(self) })
        } else {
            Err(Error::AlreadyOpen { path })
        }
    }

    fn leased(&self) -> MutexGuard<'_, HashSet<PathBuf>> {
        self.leased.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file is not enough while a child process that is being spawned holds a copy of it.
        let _ = self.file.unlock();
    }
}

/// The sole right to one store's directory. It keeps the state directory locked.
pub(crate) struct Lease {
    path: PathBuf,
    lock: Arc<Lock>,
}

impl Lease {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.lock.leased().remove(&self.path);
    }
}
