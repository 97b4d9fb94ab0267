//! A line on the terminal that says how far long work has got.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::output;

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const WIDTH: u64 = 20;

/// It draws on standard error if that is a terminal, and leaves nothing there when it is dropped.
pub(crate) struct Progress {
    work: &'static str,
    total: u64,
    is_wanted: bool,
    /// When the line was drawn, and its length.
    drawn: Option<(Instant, usize)>,
}

impl Progress {
    pub(crate) fn new(work: &'static str, total: u64) -> Self {
        Self { work, total, is_wanted: io::stderr().is_terminal(), drawn: None }
    }

    pub(crate) fn show(&mut self, done: u64) {
        if self.is_wanted && self.drawn.is_none_or(|(at, _)| at.elapsed() >= REDRAW_INTERVAL) {
            let filled = (done.saturating_mul(WIDTH) / self.total.max(1)).min(WIDTH);
            let bar = String::from_iter((0..WIDTH).map(|cell| if cell < filled { '#' } else { '-' }));
            self.say(format!("[{bar}] {done} of {}", self.total));
        }
    }

    /// For work whose end is not known.
    pub(crate) fn say(&mut self, news: impl Display) {
        if self.is_wanted {
            let line = format!("{} {news}", self.work);
            let length = self.drawn.map_or(0, |(_, length)| length).max(line.len());
            draw(&format!("{line:length$}"));
            self.drawn = Some((Instant::now(), length));
        }
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// Gives a warning a clean line.
    pub(crate) fn warn(&mut self, warning: impl Display) {
        self.erase();
        output::warn(warning);
    }

    fn erase(&mut self) {
        if let Some((_, length)) = self.drawn.take() {
            draw(&" ".repeat(length));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.erase();
    }
}

/// The cursor goes back to the start of the line, so whatever comes next writes over it.
fn draw(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\r").as_bytes());
}
