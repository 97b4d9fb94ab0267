//! The lines of the input. They are read on a thread of their own, so that a signal need not wait for the next.

use std::io::{self, BufRead, BufReader, Read};
use std::{mem, thread};

use tokio::sync::mpsc;

use crate::failure::{Exit, Result};

const LONGEST: u64 = 64 << 20;

/// A line's number, from 1, and its text without the ending.
pub(super) type Line = (u64, Result<String>);

/// Gives the lines that are not blank, in runs, up to the first that cannot be read.
pub(super) fn read(input: impl Read + Send + 'static) -> io::Result<mpsc::Receiver<Vec<Line>>> {
    let (sender, receiver) = mpsc::channel(1);
    thread::Builder::new().name("vltava-input".into()).spawn(move || {
        let (mut input, mut run) = (BufReader::with_capacity(64 << 10, input), Vec::new());
        for number in 1.. {
            let Some(line) = next(&mut input).transpose() else { break };
            let has_failed = line.is_err();
            if !line.as_ref().is_ok_and(|text| text.trim_ascii().is_empty()) {
                run.push((number, line));
            }
            // Whatever has come is passed on before a read that may block.
            let is_due = has_failed || !input.buffer().contains(&b'\n');
            if is_due && sender.blocking_send(mem::take(&mut run)).is_err() || has_failed {
                break;
            }
        }
    })?;
    Ok(receiver)
}

fn next(input: &mut impl BufRead) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match input.take(LONGEST + 1).read_until(b'\n', &mut bytes)? as u64 {
        0 => return Ok(None),
        length if length > LONGEST => return Err(Exit::BadData.because("it is longer than 64 MiB")),
        _ => {}
    }
    let line = str::from_utf8(&bytes).map_err(|_| Exit::BadData.because("it is not UTF-8"))?;
    Ok(Some(line.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']).to_owned()))
}
