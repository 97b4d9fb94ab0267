//! The real machine, with a disk that can fill up and a wall clock that can jump.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::time::Instant;

use vltava_host::{BoxFuture, Disk, File, Host, Listener, Machine, Socket, System, ThreadBody};

#[derive(Default)]
pub(crate) struct Controls {
    /// Every write stops halfway.
    pub(crate) disk_is_full: AtomicBool,
    /// Unless it is 0, counts the writes down, and the one that reaches 0 finds the disk full.
    pub(crate) writes_until_full: AtomicUsize,
    pub(crate) truncation_fails: AtomicBool,
    pub(crate) removal_fails: AtomicBool,
    pub(crate) clock_skew_ms: AtomicI64,
    pub(crate) bytes_read: AtomicUsize,
    pub(crate) syncs: AtomicUsize,
    pub(crate) open_files: AtomicUsize,
}

pub(super) fn host() -> (Host, Arc<Controls>) {
    let controls = Arc::new(Controls::default());
    (Host::new(Rigged { system: System::start().unwrap(), controls: controls.clone() }), controls)
}

fn fail_if(switch: &AtomicBool, kind: io::ErrorKind) -> io::Result<()> {
    if switch.load(SeqCst) { Err(kind.into()) } else { Ok(()) }
}

struct Rigged {
    system: System,
    controls: Arc<Controls>,
}

impl Rigged {
    fn wrap(&self, file: Box<dyn File>) -> Box<dyn File> {
        self.controls.open_files.fetch_add(1, SeqCst);
        Box::new(RiggedFile { file, controls: self.controls.clone() })
    }
}

impl Machine for Rigged {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Socket>> {
        self.system.connect(address)
    }

    fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        self.system.listen(address)
    }

    fn disk(&self) -> &dyn Disk {
        self
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.system.spawn(future);
    }

    fn spawn_thread(&self, name: &str, body: ThreadBody) -> io::Result<()> {
        self.system.spawn_thread(name, body)
    }

    fn now(&self) -> Instant {
        self.system.now()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'_, ()> {
        self.system.sleep_until(deadline)
    }

    fn unix_millis(&self) -> i64 {
        self.system.unix_millis() + self.controls.clock_skew_ms.load(SeqCst)
    }

    fn random(&self) -> u64 {
        self.system.random()
    }
}

impl Disk for Rigged {
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        self.system.disk().open(path).map(|file| self.wrap(file))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        self.system.disk().create(path).map(|file| self.wrap(file))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        self.system.disk().lock(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.system.disk().rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if path.extension().is_some_and(|extension| extension == "log") {
            fail_if(&self.controls.removal_fails, io::ErrorKind::ResourceBusy)?;
        }
        self.system.disk().remove(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.system.disk().create_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.system.disk().list(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.system.disk().remove_dir(path)
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

struct RiggedFile {
    file: Box<dyn File>,
    controls: Arc<Controls>,
}

impl File for RiggedFile {
    fn size(&mut self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_at(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.controls.bytes_read.fetch_add(buffer.len(), SeqCst);
        self.file.read_at(position, buffer)
    }

    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()> {
        if self.controls.writes_until_full.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) == Ok(1) {
            self.controls.disk_is_full.store(true, SeqCst);
        }
        let (first, second) = bytes.split_at(bytes.len() / 2);
        self.file.write_at(position, first)?;
        fail_if(&self.controls.disk_is_full, io::ErrorKind::StorageFull)?;
        self.file.write_at(position + first.len() as u64, second)
    }

    fn truncate(&mut self, size: u64) -> io::Result<()> {
        fail_if(&self.controls.truncation_fails, io::ErrorKind::ResourceBusy)?;
        self.file.truncate(size)
    }

    /// Only counts, since waiting for the device would slow the tests and show nothing.
    fn sync(&mut self) -> io::Result<()> {
        self.controls.syncs.fetch_add(1, SeqCst);
        Ok(())
    }
}

impl Drop for RiggedFile {
    fn drop(&mut self) {
        self.controls.open_files.fetch_sub(1, SeqCst);
    }
}
