//! The subfolder that a timestamp gives.

use jiff::Timestamp;

use super::place::is_visible;
use crate::{Failure, Result};

pub(super) struct Subfolders<'a> {
    pattern: Option<&'a str>,
    /// The last second that was asked for, and its folder.
    last: (i64, String),
}

impl<'a> Subfolders<'a> {
    pub(super) fn new(pattern: Option<&'a str>) -> Result<Self> {
        let mut subfolders = Self { pattern, last: (-1, String::new()) };
        subfolders.of(0).map_err(Failure::fatal)?;
        Ok(subfolders)
    }

    /// It is empty, or ends with a slash.
    pub(super) fn of(&mut self, timestamp: i64) -> Result<&str, String> {
        let second = timestamp.div_euclid(1000);
        if let Some(pattern) = self.pattern.filter(|_| self.last.0 != second || self.last.1.is_empty()) {
            let time = Timestamp::from_second(second).ok().filter(|_| timestamp >= 0);
            let time = time.ok_or_else(|| format!("the timestamp {timestamp} belongs in no folder"))?;
            let unusable = |why: &str| format!("the pattern {pattern:?} cannot name a folder: {why}");
            let path = jiff::fmt::strtime::format(pattern.trim_end_matches('/'), time);
            let path = path.map_err(|why| unusable(&why.to_string()))?;
            if !is_visible(&path) {
                return Err(unusable("each of its parts must have a name that begins with neither `.` nor `_`"));
            }
            self.last = (second, path + "/");
        }
        Ok(&self.last.1)
    }
}
