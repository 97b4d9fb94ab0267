//! The formats that files are written in.

#[cfg(feature = "avro")]
pub(super) mod avro;
pub(super) mod csv;
pub(super) mod lines;
#[cfg(feature = "parquet")]
pub(super) mod parquet;

use std::fs::File;
use std::io::{self, BufWriter, Write};

/// A buffered file that knows its length.
struct Output {
    file: BufWriter<File>,
    length: u64,
}

impl Output {
    fn new(file: File) -> Self {
        Self { file: BufWriter::with_capacity(64 << 10, file), length: 0 }
    }

    fn finish(self) -> io::Result<File> {
        Ok(self.file.into_inner()?)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|&written| self.length += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
