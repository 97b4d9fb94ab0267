//! What the source asks of a format.

use std::fmt::Display;
use std::fs::File;
use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::progress::Progress;

pub(super) trait Format: Send + Sync + 'static {
    type Value;
    /// What it needs, beside the offset, to go on in a file. It is stored with the position.
    type Layout: Clone + Default + Serialize + DeserializeOwned;
    /// What it keeps from one step in a file to the next.
    type Reader: Default;

    /// Passes on the next few records, and moves `progress` past them.
    fn step(
        &self,
        reader: &mut Self::Reader,
        input: &mut Input,
        progress: &mut Progress<Self::Layout>,
        findings: &mut impl Findings<Self::Value>,
    ) -> Result<Step, Trouble>;
}

/// A file, as far as it went when it was opened.
pub(super) struct Input {
    pub(super) file: File,
    pub(super) length: u64,
    /// Whether its writer is taken to have finished.
    pub(super) is_settled: bool,
}

pub(super) enum Step {
    Took,
    /// What is left is not whole.
    Incomplete,
    Finished,
}

pub(super) trait Findings<V> {
    fn record(&mut self, value: V);
    fn bad(&mut self, at: Place, bytes: &[u8], why: impl Display);
}

/// Where in a file, counted from 1.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Line(u64),
    #[cfg(any(feature = "avro", feature = "parquet"))]
    Record(u64),
    Anywhere,
}

/// What stops a whole file from being read.
pub(super) enum Trouble {
    Io(io::Error),
    Unreadable(Place, String),
}

impl From<io::Error> for Trouble {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl Trouble {
    pub(super) fn unreadable(why: impl Display) -> Self {
        Self::Unreadable(Place::Anywhere, why.to_string())
    }
}

impl Place {
    pub(super) fn blame(self, path: &str, why: impl Display) -> String {
        match self {
            Self::Line(number) => format!("{path} line {number}: {why}"),
            #[cfg(any(feature = "avro", feature = "parquet"))]
            Self::Record(number) => format!("{path} record {number}: {why}"),
            Self::Anywhere => format!("{path}: {why}"),
        }
    }
}
