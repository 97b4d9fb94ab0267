//! A file, a directory or a pattern, made independent of the working directory.

use std::fmt;
use std::path::{self, Path, PathBuf};

use crate::failure::Result;

pub(super) struct Location {
    spelled: String,
    /// The last directory on the way that exists, with links resolved. A link to a file stays, as it may be moved on.
    directory: PathBuf,
    rest: PathBuf,
}

impl Location {
    pub(super) fn new(spelled: &str) -> Result<Self> {
        let whole = path::absolute(spelled)?;
        let directory = whole.ancestors().find(|it| it.is_dir()).unwrap_or(&whole);
        let rest = PathBuf::from_iter(whole.components().skip(directory.components().count()));
        Ok(Self { spelled: spelled.into(), directory: directory.canonicalize()?, rest })
    }

    pub(super) fn absolute(&self) -> PathBuf {
        self.directory.components().chain(self.rest.components()).collect()
    }

    pub(super) fn is_pattern(&self) -> bool {
        self.rest.to_string_lossy().contains(['*', '?', '[']) && !self.absolute().exists()
    }

    /// As the file source takes it. The working directory's name is no part of a pattern.
    pub(super) fn to_read(&self) -> PathBuf {
        match self.is_pattern() {
            true => Path::new(&glob::Pattern::escape(&self.directory.to_string_lossy())).join(&self.rest),
            false => self.absolute(),
        }
    }

    pub(super) fn spelled(&self) -> &Path {
        Path::new(&self.spelled)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled)
    }
}
