//! Which files there are just now.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// How the names of files end that are still being written, or are an editor's.
const UNFINISHED: [&str; 5] = [".tmp", ".part", ".partial", ".crdownload", "~"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Listed {
    pub(super) modified: SystemTime,
    pub(super) path: PathBuf,
    pub(super) identity: String,
    pub(super) length: u64,
}

impl Listed {
    pub(super) fn new(path: PathBuf, metadata: &Metadata) -> io::Result<Self> {
        Ok(Self { modified: metadata.modified()?, identity: identity(&path, metadata), length: metadata.len(), path })
    }
}

/// The files that `path` stands for, from the one that was changed longest ago, as a rotated one was.
pub(super) fn list(path: &Path) -> io::Result<Vec<Listed>> {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists());
    let paths: Vec<_> = match pattern {
        Some(pattern) => {
            let matches = glob::glob(pattern).map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
            let matches = matches.collect::<Result<Vec<_>, _>>()?;
            matches.into_iter().filter(|path| is_finished(path)).collect()
        }
        None if fs::metadata(path)?.is_dir() => below(path)?,
        None => vec![path.into()],
    };
    describe(paths)
}

fn is_finished(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with(['.', '_']) && !name.starts_with("~$") && !UNFINISHED.iter().any(|end| name.ends_with(end))
}

/// Links to directories are not followed, since they can form a ring.
fn below(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in entries(dir)?.into_iter().filter(|path| is_finished(path)) {
        match path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            true => paths.extend(below(&path)?),
            false => paths.push(path),
        }
    }
    Ok(paths)
}

/// A file that has been renamed within its directory, as a rotated one is.
pub(super) fn find_renamed(was: &Path, identity: &str) -> Option<Listed> {
    let dir = was.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    describe(entries(dir).ok()?).ok()?.into_iter().find(|file| file.identity == identity)
}

fn entries(dir: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
}

fn describe(paths: Vec<PathBuf>) -> io::Result<Vec<Listed>> {
    let mut files = Vec::new();
    for path in paths {
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => files.push(Listed::new(path, &metadata)?),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    files.sort();
    Ok(files)
}

/// What a file keeps when it is renamed. An inode's number alone is soon given to another.
#[cfg(unix)]
fn identity(_: &Path, metadata: &Metadata) -> String {
    let born = metadata.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    format!("{}/{}", std::os::unix::fs::MetadataExt::ino(metadata), born.unwrap_or_default().as_nanos())
}

#[cfg(not(unix))]
fn identity(path: &Path, _: &Metadata) -> String {
    path.display().to_string()
}
