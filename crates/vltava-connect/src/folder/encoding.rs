//! What the sink asks of a format.

use std::fmt::Display;
use std::fs::File;
use std::io;

pub(super) trait Encoding<V>: Send + Sync + 'static {
    /// What all the files of one task have in common.
    type Shared;
    type Writer<'a>: Writer + Push<V>;

    fn extension(&self) -> &'static str;

    /// How much memory the open files of one task may hold together.
    fn budget(&self) -> usize {
        16 << 20
    }

    fn prepare(&self, file_bytes: u64) -> io::Result<Self::Shared>;

    fn begin<'a>(&'a self, shared: &'a Self::Shared, file: File) -> io::Result<Self::Writer<'a>>;
}

/// One file that is being written.
pub(super) trait Writer {
    /// About how large it would be if it ended here.
    fn size(&self) -> u64;

    /// The memory that [`Self::release`] would give up.
    fn held(&self) -> usize {
        0
    }

    fn release(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(self) -> io::Result<File>;
}

pub(super) trait Push<V: ?Sized> {
    /// Leaves the file as it was unless the value is taken.
    fn push(&mut self, value: &V) -> io::Result<Fit>;
}

pub(super) enum Fit {
    Taken,
    /// No file would take it.
    Refused(String),
    /// It needs other columns than this file has. An empty file never says so.
    Elsewhere,
}

impl Fit {
    pub(super) fn refused(why: impl Display) -> io::Result<Self> {
        Ok(Self::Refused(why.to_string()))
    }
}

/// An error that trying again would not mend.
pub(super) fn unusable(why: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, why.to_string())
}
