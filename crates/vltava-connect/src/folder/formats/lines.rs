//! A value on each line.

use std::fs::File;
use std::io::{self, Write};

use serde::Serialize;

use super::Output;
use crate::folder::encoding::{Encoding, Fit, Push, Writer};

type Render<V> = fn(&V, &mut Vec<u8>) -> Result<(), String>;

pub(in crate::folder) struct Lines<V> {
    pub(in crate::folder) extension: &'static str,
    pub(in crate::folder) write: Render<V>,
}

pub(in crate::folder) struct LineWriter<V> {
    write: Render<V>,
    line: Vec<u8>,
    output: Output,
}

impl<V: 'static> Encoding<V> for Lines<V> {
    type Shared = ();
    type Writer<'a> = LineWriter<V>;

    fn extension(&self) -> &'static str {
        self.extension
    }

    fn prepare(&self, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn begin(&self, (): &(), file: File) -> io::Result<LineWriter<V>> {
        Ok(LineWriter { write: self.write, line: Vec::new(), output: Output::new(file) })
    }
}

impl<V> Push<V> for LineWriter<V> {
    fn push(&mut self, value: &V) -> io::Result<Fit> {
        self.line.clear();
        if let Err(why) = (self.write)(value, &mut self.line) {
            return Fit::refused(why);
        }
        self.line.push(b'\n');
        self.output.write_all(&self.line).map(|()| Fit::Taken)
    }
}

impl<V> Writer for LineWriter<V> {
    fn size(&self) -> u64 {
        self.output.length
    }

    fn finish(self) -> io::Result<File> {
        self.output.finish()
    }
}

pub(in crate::folder) fn text<V: AsRef<str>>(value: &V, line: &mut Vec<u8>) -> Result<(), String> {
    line.extend_from_slice(value.as_ref().as_bytes());
    memchr::memchr2(b'\n', b'\r', line).map_or(Ok(()), |_| Err("it has a line break, and so is not one line".into()))
}

pub(in crate::folder) fn json<V: Serialize>(value: &V, line: &mut Vec<u8>) -> Result<(), String> {
    serde_json::to_writer(&mut *line, value).map_err(|why| why.to_string())?;
    // Text that is JSON already is passed through as it was laid out. Within its strings, line breaks are escaped.
    if memchr::memchr2(b'\n', b'\r', line).is_some() {
        line.retain(|byte| !b"\r\n".contains(byte));
    }
    Ok(())
}
