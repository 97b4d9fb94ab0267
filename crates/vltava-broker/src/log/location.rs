//! Where a log's files are, and what they are called.

use std::path::{Path, PathBuf};

use vltava_host::File;
use vltava_wire::TopicPartition;

use crate::error::{At, Error, Result};
use crate::files::Files;

const SEGMENT: &str = "log";
const INDEX: &str = "index";
const START: &str = "start";

/// A log's directory, which exists from the first batch on.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) files: Files,
    pub(crate) dir: PathBuf,
    pub(crate) partition: TopicPartition,
}

/// The offsets in the names of a log's files, in order.
pub(super) struct Listing {
    pub(super) segments: Vec<i64>,
    pub(super) start_offset: i64,
}

impl Location {
    pub(super) fn segment(&self, base_offset: i64) -> PathBuf {
        self.numbered(base_offset, SEGMENT)
    }

    pub(super) fn index(&self, base_offset: i64) -> PathBuf {
        self.numbered(base_offset, INDEX)
    }

    pub(super) fn start_marker(&self, offset: i64) -> PathBuf {
        self.numbered(offset, START)
    }

    pub(super) fn checkpoint(&self) -> PathBuf {
        self.dir.join("checkpoint")
    }

    fn numbered(&self, offset: i64, extension: &str) -> PathBuf {
        self.dir.join(format!("{offset:020}.{extension}"))
    }

    /// Lists the directory, and removes the drafts that a crash left in it.
    pub(super) fn survey(&self) -> Result<Listing> {
        let mut listing = Listing { segments: Vec::new(), start_offset: 0 };
        for name in self.files.list(&self.dir)? {
            let Some((stem, extension)) = name.rsplit_once('.') else { continue };
            let offset = stem.parse().ok().filter(|&offset| offset >= 0 && stem.len() == 20);
            match (extension, offset) {
                (SEGMENT, Some(offset)) => listing.segments.push(offset),
                (START, Some(offset)) => listing.start_offset = offset,
                (crate::files::DRAFT, _) => self.files.remove(&self.dir.join(name))?,
                _ => {}
            }
        }
        Ok(listing)
    }

    pub(super) fn create_segment(&self, path: &Path) -> Result<Box<dyn File>> {
        self.files.create_dir(&self.dir)?;
        let file = self.files.create(path)?;
        if self.files.sync {
            self.sync()?;
        }
        Ok(file)
    }

    pub(super) fn sync_segment(&self, base_offset: i64) -> Result<()> {
        let path = self.segment(base_offset);
        self.files.open(&path)?.sync().at(&path)
    }

    /// The index goes first, so that it never describes another file of the same name.
    pub(super) fn remove_segment(&self, base_offset: i64) -> Result<()> {
        self.files.remove(&self.index(base_offset))?;
        self.files.remove(&self.segment(base_offset))
    }

    /// Makes the directory and the names in it outlast a loss of power.
    pub(super) fn sync(&self) -> Result<()> {
        self.files.sync_dir(&self.dir)?;
        self.files.sync_name(&self.dir)
    }

    pub(super) fn damage(&self, path: &Path, position: u64, offset: i64, reason: impl ToString) -> Error {
        let (topic, partition) = (self.partition.topic.to_string(), self.partition.partition);
        Error::DamagedLog { path: path.into(), position, topic, partition, offset, reason: reason.to_string() }
    }
}
