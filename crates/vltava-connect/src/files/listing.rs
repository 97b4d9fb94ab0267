//! Which files there are just now.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use glob::Pattern;

/// How the names of files end that are still being written, and of those that an editor keeps of what it has replaced.
const UNFINISHED: [&str; 4] = [".tmp", ".part", ".partial", ".crdownload"];
const BACKUPS: [&str; 3] = ["~", ".bak", ".orig"];

const HIDDEN: [char; 2] = ['.', '_'];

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

    pub(super) fn is_backup(&self) -> bool {
        BACKUPS.iter().any(|end| self.path.to_string_lossy().ends_with(end))
    }
}

/// The files that `path` stands for, from the one that was changed longest ago, as a rotated one was.
pub(super) fn list(path: &Path) -> io::Result<Vec<Listed>> {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists());
    let paths: Vec<_> = match pattern {
        Some(pattern) => {
            let matches = glob::glob(pattern).map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
            let matches = matches.collect::<Result<Vec<_>, _>>()?;
            let named = Vec::from_iter(hidden_names(path).flat_map(|name| Pattern::new(&name)));
            matches.into_iter().filter(|found| is_finished(found) && !is_in_hiding(found, &named)).collect()
        }
        None if fs::metadata(path)?.is_dir() => below(path)?,
        None => vec![path.into()],
    };
    describe(paths)
}

fn is_finished(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with(HIDDEN)
        && !name.starts_with("~$")
        && !UNFINISHED.iter().chain(&BACKUPS).any(|end| name.ends_with(end))
}

/// Whether it is in a hidden directory that only a wildcard has led to, such as Spark's `_temporary`.
fn is_in_hiding(found: &Path, named: &[Pattern]) -> bool {
    !hidden_names(found).all(|name| named.iter().any(|pattern| pattern.matches(&name)))
}

fn hidden_names(path: &Path) -> impl Iterator<Item = Cow<'_, str>> {
    path.iter().map(|name| name.to_string_lossy()).filter(|name| name.starts_with(HIDDEN))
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

/// Of files that were at these paths, by identity, those that have been renamed within their directories, as rotated ones are.
pub(super) fn find_renamed(were: &BTreeMap<&str, &str>) -> Vec<Listed> {
    let dirs = BTreeSet::from_iter(were.values().filter_map(|path| Path::new(path).parent()));
    let dirs = dirs.into_iter().map(|dir| if dir.as_os_str().is_empty() { Path::new(".") } else { dir });
    let files = dirs.flat_map(|dir| entries(dir).and_then(describe).unwrap_or_default());
    let mut renamed = Vec::from_iter(files.filter(|file| were.contains_key(&*file.identity)));
    renamed.sort();
    renamed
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
