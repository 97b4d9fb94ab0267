//! A directory.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::Place;
use crate::Result;

pub(in crate::folder) struct Local<'a>(pub(in crate::folder) &'a Path);

impl Local<'_> {
    /// It yields first, so that a task can be stopped, and the kit can crash it, between any two operations.
    async fn at<T>(&self, path: &str, operation: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        tokio::task::yield_now().await;
        operation(&self.0.join(path)).map_err(|cause| self.trouble(cause))
    }
}

impl Place for Local<'_> {
    fn draft(&self, path: &str) -> io::Result<File> {
        let path = self.0.join(path);
        make_dir(parent(&path)).and_then(|()| File::create(path))
    }

    fn discard(&self, path: &str) -> io::Result<()> {
        unless_missing(fs::remove_file(self.0.join(path))).map(drop)
    }

    async fn keep(&self, path: &str, draft: File) -> Result<()> {
        self.at(path, |path| draft.sync_all().and_then(|()| sync_dir(parent(path)))).await
    }

    async fn publish(&self, draft: &str, path: &str) -> Result<()> {
        let draft = self.0.join(draft);
        self.at(path, |path| {
            if draft.try_exists()? {
                make_dir(parent(path))?;
                fs::rename(&draft, path)?;
            }
            unless_missing(sync_dir(parent(path))).map(drop)
        })
        .await
    }

    async fn create(&self, path: &str, bytes: Vec<u8>) -> Result<bool> {
        self.at(path, |path| {
            make_dir(parent(path))?;
            let mut file = tempfile::Builder::new().make_in(parent(path), |path| File::create_new(path))?;
            file.write_all(&bytes)?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(path) {
                Ok(_) => sync_dir(parent(path)).map(|()| true),
                Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => Ok(false),
                Err(failed) => Err(failed.error),
            }
        })
        .await
    }

    async fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.at(path, |path| unless_missing(fs::read(path))).await
    }

    async fn list(&self, dir: &str) -> Result<Vec<String>> {
        self.at(dir, |dir| {
            let entries = unless_missing(fs::read_dir(dir))?.into_iter().flatten();
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
        })
        .await
    }

    async fn remove(&self, path: &str) -> Result<()> {
        self.at(path, |_| self.discard(path)).await
    }
}

impl fmt::Display for Local<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes it and those above it, so that a loss of power does not undo that.
fn make_dir(dir: &Path) -> io::Result<()> {
    if dir.is_dir() {
        return Ok(());
    }
    make_dir(parent(dir))?;
    fs::create_dir_all(dir).and_then(|()| sync_dir(parent(dir)))
}

fn sync_dir(dir: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(dir)?.sync_all() } else { Ok(()) }
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
