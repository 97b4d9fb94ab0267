//! The lines of the input. They are read on a thread of their own, so that a signal need not wait for the next.

use std::io::{self, BufRead, BufReader, Read};
use std::{mem, thread};

use tokio::sync::mpsc;

use crate::failure::{Exit, Result};
use crate::records::json;

const LONGEST: u64 = 64 << 20;

/// A line's number, from 1, and its text without the ending.
pub(super) type Line = (u64, Result<String>);

/// Gives the lines that are not blank, in runs, up to the first that cannot be read. If they are JSON, a value that is
/// spread over several counts as one.
pub(super) fn read(input: impl Read + Send + 'static, are_json: bool) -> io::Result<mpsc::Receiver<Vec<Line>>> {
    let (sender, receiver) = mpsc::channel(1);
    thread::Builder::new().name("vltava-input".into()).spawn(move || {
        let (mut input, mut run) = (Lines { input: BufReader::with_capacity(64 << 10, input), count: 0 }, Vec::new());
        loop {
            let number = input.count + 1;
            let Some(line) = (if are_json { input.next_value() } else { input.next(LONGEST) }).transpose() else {
                break;
            };
            let has_failed = line.is_err();
            if !line.as_ref().is_ok_and(|text| text.trim_ascii().is_empty()) {
                run.push((number, line));
            }
            // Whatever has come is passed on before a read that may block.
            let is_due = has_failed || !input.input.buffer().contains(&b'\n');
            if is_due && sender.blocking_send(mem::take(&mut run)).is_err() || has_failed {
                break;
            }
        }
    })?;
    Ok(receiver)
}

struct Lines<R> {
    input: BufReader<R>,
    count: u64,
}

impl<R: Read> Lines<R> {
    fn next(&mut self, longest: u64) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        match (&mut self.input).take(longest + 1).read_until(b'\n', &mut bytes)? as u64 {
            0 => return Ok(None),
            length if length > longest => return Err(Exit::BadData.because("it is longer than 64 MiB")),
            _ => self.count += 1,
        }
        let line = str::from_utf8(&bytes).map_err(|_| Exit::BadData.because("it is not UTF-8"))?;
        Ok(Some(line.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']).to_owned()))
    }

    fn next_value(&mut self) -> Result<Option<String>> {
        let Some(mut value) = self.next(LONGEST)? else { return Ok(None) };
        // A line that is merely torn seldom ends where a formatter would have broken it.
        let goes_on = json::is_compound(&value) && value.trim_end().ends_with(['{', '[', ',']);
        let mut depth = if goes_on { json::deepening(&value) } else { 0 };
        while depth > 0
            && let Some(line) = self.next(LONGEST.saturating_sub(value.len() as u64))?
        {
            depth += json::deepening(&line);
            value.extend([" ", line.trim_ascii()]);
        }
        Ok(Some(value))
    }
}
