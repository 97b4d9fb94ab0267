//! Local files as a source: text lines, JSON lines, CSV, Avro and Parquet.
//!
//! ```no_run
//! use vltava::prelude::*;
//! use vltava_connect::Connect;
//! use vltava_connect::files::Files;
//!
//! let builder = Builder::new();
//! builder.read_from("log", Files::at("/var/log/shop/*.log").lines()).to(&Topic::new("log-lines"));
//! ```

#[cfg(feature = "avro")]
mod avro;
mod fields;
mod format;
mod listing;
#[cfg(feature = "parquet")]
mod parquet;
mod progress;
mod source;
mod text;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use vltava::{Codable, Text};

#[cfg(feature = "parquet")]
pub use self::parquet::Selection;
use self::source::FileSource;
pub use self::text::csv::Csv;
use self::text::lines::{self, Lines};
use self::text::{Textual, csv};
use crate::SourceConnector;

/// Which files to read. Each record comes exactly once, with no key, and with the time at which it was read.
#[derive(Clone, Debug)]
pub struct Files {
    path: PathBuf,
    settles_after: Duration,
}

impl Files {
    /// A file, the files in and below a directory, or those that match a pattern such as `in/**/*.csv`. They are followed as they
    /// appear, grow and are rotated.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), settles_after: Duration::from_secs(10) }
    }

    /// How long a file must stay as it is before a last line with no line break is taken to be whole: ten seconds by
    /// default. An application that is being drained waits a second at most.
    #[must_use]
    pub fn settles_after(self, quiet: Duration) -> Self {
        Self { settles_after: quiet, ..self }
    }

    /// The files that it stands for just now, in the order in which they would be read.
    #[doc(hidden)]
    pub fn paths(&self) -> io::Result<Vec<PathBuf>> {
        Ok(listing::list(&self.path)?.into_iter().map(|file| file.path).collect())
    }

    /// Each line of UTF-8, without its line break.
    pub fn lines(self) -> impl SourceConnector<Key = (), Value = Text> {
        FileSource::new(self, Textual(Lines(|line| Ok(Some(line)))))
    }

    /// Each line that is not blank, as JSON.
    pub fn json_lines<V: DeserializeOwned + Codable + Send>(self) -> impl SourceConnector<Key = (), Value = V> {
        FileSource::new(self, Textual(Lines(lines::json::<V>)))
    }

    /// Each row under a header, as a struct or a map. Columns are matched with a struct's fields whatever their case.
    pub fn csv<V: DeserializeOwned + Codable + Send>(self, options: Csv) -> impl SourceConnector<Key = (), Value = V> {
        FileSource::new(self, Textual(csv::Rows::<V>::new(options)))
    }

    /// Each record of an Avro container file, resolved from the file's schema to the type's.
    #[cfg(feature = "avro")]
    pub fn avro<V>(self) -> impl SourceConnector<Key = (), Value = V>
    where
        V: vltava::codec::HasSchema + DeserializeOwned + Codable + Send,
    {
        FileSource::new(self, avro::Container::resolved())
    }

    /// Each record of an Avro container file, by way of its plain JSON, for a type that has no schema.
    #[cfg(feature = "avro")]
    pub fn avro_as_json<V: DeserializeOwned + Codable + Send>(self) -> impl SourceConnector<Key = (), Value = V> {
        FileSource::new(self, avro::Container::as_json())
    }

    /// Each row of a Parquet file, as a struct or a map. Only the columns that are wanted are read.
    #[cfg(feature = "parquet")]
    pub fn parquet<V: DeserializeOwned + Codable + Send>(
        self,
        selection: Selection,
    ) -> impl SourceConnector<Key = (), Value = V> {
        FileSource::new(self, parquet::RowGroups::<V>::new(selection))
    }
}
