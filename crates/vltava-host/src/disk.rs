//! Files and directories.
//!
//! What has been written survives the process at once. It survives a loss of power only after [`File::sync`], and a
//! new, renamed or removed name only after [`Disk::sync_dir`].

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// A file system. Every call blocks.
pub trait Disk: Send + Sync {
    /// Opens a file that exists, to read and write.
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>>;

    /// Opens a file empty, whether or not it existed.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>>;

    /// Locks a file, created if need be, until the result is dropped or the process ends. Fails with
    /// [`io::ErrorKind::WouldBlock`] if anyone else has it, even in this process.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>>;

    /// Renames a file in one step, replacing any that is called `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Creates a directory and its parents, unless they exist.
    fn create_dir(&self, path: &Path) -> io::Result<()>;

    /// The names in a directory, sorted.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;

    /// Removes a directory and all that is in it.
    fn remove_dir(&self, path: &Path) -> io::Result<()>;

    /// Waits until a directory's names have reached the device.
    fn sync_dir(&self, path: &Path) -> io::Result<()>;
}

/// An open file.
pub trait File: Send {
    /// Its length in bytes.
    fn size(&mut self) -> io::Result<u64>;

    /// Fills all of `buffer`, from `position` on.
    fn read_at(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Writes all of `bytes` at `position`. A failure may leave the first of them written.
    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()>;

    /// Cuts it to `size` bytes.
    fn truncate(&mut self, size: u64) -> io::Result<()>;

    /// Waits until its contents have reached the device.
    fn sync(&mut self) -> io::Result<()>;
}

/// The operating system's files.
pub(crate) struct SystemDisk;

impl Disk for SystemDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(SystemFile(read_write().open(path)?)))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(SystemFile(read_write().create(true).truncate(true).open(path)?)))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let file = read_write().create(true).truncate(false).open(path)?;
        file.try_lock()?;
        Ok(Box::new(Lock(file)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        // Windows cannot open a directory as a file, and journals its names by itself.
        if cfg!(windows) { Ok(()) } else { fs::File::open(path)?.sync_all() }
    }
}

fn read_write() -> OpenOptions {
    OpenOptions::new().read(true).write(true).clone()
}

struct SystemFile(fs::File);

impl File for SystemFile {
    fn size(&mut self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.seek(SeekFrom::Start(position))?;
        self.0.read_exact(buffer)
    }

    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.seek(SeekFrom::Start(position))?;
        self.0.write_all(bytes)
    }

    fn truncate(&mut self, size: u64) -> io::Result<()> {
        self.0.set_len(size)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.0.sync_data()
    }
}

struct Lock(fs::File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process, between fork and exec, holds a copy of the handle.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_has_one_holder_at_a_time() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let held = SystemDisk.lock(&path).unwrap();
        assert_eq!(SystemDisk.lock(&path).err().unwrap().kind(), io::ErrorKind::WouldBlock);
        drop(held);
        assert!(SystemDisk.lock(&path).is_ok());
    }

    #[test]
    fn a_renamed_file_replaces_another_and_reads_back() {
        let dir = tempfile::tempdir().unwrap();
        let (old, new) = (dir.path().join("old"), dir.path().join("new"));
        SystemDisk.create(&old).unwrap().write_at(0, b"stale").unwrap();
        let mut file = SystemDisk.create(&new).unwrap();
        file.write_at(0, b"hello, world").unwrap();
        file.truncate(5).unwrap();
        SystemDisk.rename(&new, &old).unwrap();
        assert_eq!(SystemDisk.list(dir.path()).unwrap(), ["old"]);

        let (mut file, mut end) = (SystemDisk.open(&old).unwrap(), [0; 3]);
        file.read_at(2, &mut end).unwrap();
        assert_eq!((file.size().unwrap(), &end), (5, b"llo"));
        assert_eq!(file.read_at(3, &mut end).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
