//! All that is printed. Whatever could steer a terminal is escaped here, so no command needs to think of it.

use std::borrow::Cow;
use std::fmt::Display;
use std::future::poll_fn;
use std::io::{self, BufWriter, StdoutLock, Write};
use std::pin::pin;
use std::task::Poll;

use serde_json::Value;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::failure::{Exit, Failure, Result};

/// Standard output.
pub(crate) struct Output {
    stdout: BufWriter<StdoutLock<'static>>,
    is_json: bool,
}

impl Output {
    pub(crate) fn new(is_json: bool) -> Self {
        Self { stdout: BufWriter::with_capacity(64 << 10, io::stdout().lock()), is_json }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.is_json
    }

    /// Prints a result: as one line of JSON, or as lines of text.
    pub(crate) fn report(&mut self, json: Value, text: impl IntoIterator<Item = impl AsRef<str>>) -> Result {
        match self.is_json {
            true => self.line(&json.to_string()),
            false => text.into_iter().try_for_each(|line| self.line(line.as_ref())),
        }
    }

    /// Prints text, or JSON without white space, whose meaning the escapes do not change.
    pub(crate) fn line(&mut self, text: &str) -> Result {
        self.trusted(escape(text).as_bytes())?;
        self.trusted(b"\n")
    }

    /// Prints what is the command's own, or the user's, as it is.
    pub(crate) fn trusted(&mut self, bytes: &[u8]) -> Result {
        self.stdout.write_all(bytes).map_err(unwritable)
    }

    pub(crate) fn flush(&mut self) -> Result {
        self.stdout.flush().map_err(unwritable)
    }

    /// Fails if the reader has gone, which otherwise only the next write would tell.
    pub(crate) fn check(&self) -> Result {
        #[cfg(unix)]
        {
            use rustix::event::{PollFd, PollFlags, Timespec, poll};
            let mut pipe = [PollFd::new(self.stdout.get_ref(), PollFlags::OUT)];
            let is_known = poll(&mut pipe, Some(&Timespec::default())).is_ok();
            if is_known && pipe[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
                return Err(unwritable(io::ErrorKind::BrokenPipe.into()));
            }
        }
        Ok(())
    }

    /// Awaits `future`. If that means waiting, what has been printed so far is shown first.
    pub(crate) async fn flush_before<T>(&mut self, future: impl Future<Output = T>) -> Result<T> {
        let mut future = pin!(future);
        poll_fn(|context| match future.as_mut().poll(context) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => self.flush().map_or_else(|failure| Poll::Ready(Err(failure)), |()| Poll::Pending),
        })
        .await
    }
}

/// A reader that has gone, as `head` does, has had all that it wanted.
fn unwritable(error: io::Error) -> Failure {
    let exit = if error.kind() == io::ErrorKind::BrokenPipe { Exit::Success } else { Exit::Machine };
    exit.because(format_args!("cannot write the output: {error}"))
}

/// Lines with the cells in columns.
pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows = rows.into_iter().map(|row| row.map(|cell| escape(&cell).into_owned()));
    let rows = Vec::from_iter([header.map(String::from)].into_iter().chain(rows));
    let widths: [_; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max());
    let line = |row: &[String; N]| {
        // One long cell must not widen every line.
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:0$}  ", width.unwrap_or(0).min(80)));
        String::from_iter(cells).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// Numbers or names, with commas between.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(",")
}

/// Such as "1 record" or "2 records".
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Prints a line on standard error. If that fails, there is nowhere left to say so.
pub(crate) fn tell(line: impl Display) {
    let _ = io::stderr().write_all(format!("{}\n", escape(&line.to_string())).as_bytes());
}

pub(crate) fn warn(warning: impl Display) {
    tell(format_args!("warning: {warning}"));
}

/// Passes on what the libraries log as warnings and errors, and each bad record that is passed over.
pub(crate) fn show_warnings() {
    let plain = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    let wanted = Targets::new().with_default(Level::WARN).with_target("vltava::bad_records", Level::INFO);
    plain.with_writer(|| Warning).finish().with(wanted).init();
}

/// Each event comes in one write.
struct Warning;

impl Write for Warning {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        warn(String::from_utf8_lossy(event).trim());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Spells control characters as JSON does.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => escaped.extend(character.escape_default()),
            _ if steers(character) => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => escaped.push(character),
        }
    }
    escaped.into()
}

/// C0, DEL and C1, Unicode's separators of lines, and the marks that change the direction of text.
fn steers(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
