//! Local files as a source: text lines, JSON lines and CSV.
//!
//! ```no_run
//! use vltava::prelude::*;
//! use vltava_connect::Connect;
//! use vltava_connect::files::Files;
//!
//! let builder = Builder::new();
//! builder.read_from("log", Files::at("/var/log/shop/*.log").lines()).to(&Topic::new("log-lines"));
//! ```

mod csv;
mod format;
mod lines;
mod listing;
mod progress;
mod source;

use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use vltava::{Codable, Text};

pub use self::csv::Csv;
use self::lines::Lines;
use self::source::FileSource;
use crate::Source;

/// Which files to read. Each record comes exactly once, with no key, and with the time at which it was read.
#[derive(Clone, Debug)]
pub struct Files {
    path: PathBuf,
    settles_after: Duration,
}

impl Files {
    /// A file, the files of a directory, or those that match a pattern such as `in/**/*.csv`. They are followed as they
    /// appear, grow and are rotated.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), settles_after: Duration::from_secs(10) }
    }

    /// How long a file must stay as it is before a last line with no line break is taken to be whole: ten seconds by
    /// default. An application that is being drained does not wait.
    #[must_use]
    pub fn settles_after(self, quiet: Duration) -> Self {
        Self { settles_after: quiet, ..self }
    }

    /// Each line of UTF-8, without its line break.
    pub fn lines(self) -> impl Source<Key = (), Value = Text> {
        FileSource::new(self, Lines(|line: &str| Ok(Some(Text::from(line)))))
    }

    /// Each line that is not blank, as JSON.
    pub fn json_lines<V: DeserializeOwned + Codable + Send>(self) -> impl Source<Key = (), Value = V> {
        FileSource::new(self, Lines(lines::json::<V>))
    }

    /// Each row under a header, as a struct or a map. Columns are matched with a struct's fields whatever their case.
    pub fn csv<V: DeserializeOwned + Codable + Send>(self, options: Csv) -> impl Source<Key = (), Value = V> {
        FileSource::new(self, csv::Rows::<V>::new(options))
    }
}
