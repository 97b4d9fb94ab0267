//! Follows files as they appear, grow, and are rotated or replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use vltava::{Codable, Record};

use super::Files;
use super::format::{Chunk, Findings, Format, Unreadable, count_lines};
use super::listing::{self, Listed};
use super::progress::{Progress, read_at};
use crate::{Failure, Guarantee, Outlet, Result, Source};

const CHUNK_BYTES: u64 = 128 << 10;

/// Kafka would by default refuse a longer one anyway.
pub(super) const LONGEST_RECORD: u64 = 1 << 20;

/// Of a bad record, how much becomes its dead letter.
const LONGEST_LETTER: usize = 64 << 10;

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// A file that is gone may only be away, as while a volume is mounted again.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(3600);

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct FileSource<F> {
    files: Files,
    format: F,
}

impl<F> FileSource<F> {
    pub(super) fn new(files: Files, format: F) -> Self {
        Self { files, format }
    }
}

impl<F: Format<Value: Codable + Send>> Source for FileSource<F> {
    type Key = ();
    type Value = F::Value;
    type Position = Progress<F::Layout>;

    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
        let is_draining = outlet.part().is_draining;
        let mut follower = Follower { source: self, outlet, finished: BTreeMap::new(), missed_since: BTreeMap::new() };
        loop {
            follower.look().await?;
            if is_draining {
                return Ok(());
            }
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
    }
}

struct Follower<'a, F: Format<Value: Codable + Send>> {
    source: &'a FileSource<F>,
    outlet: &'a mut Outlet<FileSource<F>>,
    /// By identity: how the files stood that were read to their ends.
    finished: BTreeMap<String, Listed>,
    missed_since: BTreeMap<String, Instant>,
}

impl<F: Format<Value: Codable + Send>> Follower<'_, F> {
    async fn look(&mut self) -> Result<()> {
        let (path, is_draining) = (&self.source.files.path, self.outlet.part().is_draining);
        let listed = listing::list(path).map_err(|cause| self.trouble(path, cause))?;
        if listed.is_empty() && is_draining && !path.is_dir() {
            return Err(Failure::fatal(format!("no file matches {}", path.display())));
        }
        let identities = BTreeSet::from_iter(listed.iter().map(|file| &*file.identity));
        let missing = self.outlet.position_names().filter(|identity| !identities.contains(identity));
        let mut missing = BTreeSet::from_iter(missing.map(String::from));
        self.missed_since.retain(|identity, _| missing.contains(identity));

        // What was written to a rotated file comes before its successor.
        let mut renamed = Vec::new();
        for identity in missing.iter().filter(|&identity| !self.missed_since.contains_key(identity)) {
            let was = self.outlet.position(identity)?.unwrap_or_default().path;
            renamed.extend(listing::find_renamed(Path::new(&was), identity));
        }
        missing.retain(|identity| renamed.iter().all(|file| file.identity != *identity));
        for file in renamed.iter().chain(&listed) {
            if self.finished.get(&file.identity) != Some(file) {
                self.follow(file, &missing).await?;
            }
        }
        for identity in missing {
            if self.missed_since.entry(identity.clone()).or_insert_with(Instant::now).elapsed() > FORGOTTEN_AFTER {
                self.finished.remove(&identity);
                self.outlet.forget(&identity);
                self.outlet.flush().await?;
            }
        }
        Ok(())
    }

    /// Reads a file as far as it went when it was listed, so that one that keeps growing keeps no other waiting.
    async fn follow(&mut self, listed: &Listed, missing: &BTreeSet<String>) -> Result<()> {
        let opened =
            File::open(&listed.path).and_then(|file| Ok((Listed::new(listed.path.clone(), &file.metadata()?)?, file)));
        let (listed, mut file) = match opened {
            Ok((opened, file)) if opened.identity == listed.identity => (opened, file),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(self.trouble(&listed.path, cause)),
            // It has been rotated since the listing, and the next will find it.
            _ => return Ok(()),
        };
        let is_settled = self.outlet.part().is_draining
            || listed.modified.elapsed().map_or(true, |quiet| quiet >= self.source.files.settles_after);
        let (mut progress, mut size, mut bytes) =
            (self.recognise(&listed, &mut file, missing)?, CHUNK_BYTES, Vec::new());
        while progress.offset < listed.length {
            bytes.clear();
            let wanted = size.min(listed.length - progress.offset);
            read_at(&mut file, progress.offset, wanted, &mut bytes)
                .map_err(|cause| self.trouble(&listed.path, cause))?;
            let is_last = progress.offset + wanted == listed.length;
            let mut next = progress.clone();
            let taken = self.parse(&listed.path, &bytes, is_last && is_settled, &mut next)?;
            if taken == 0 && (is_last || (bytes.len() as u64) < wanted) {
                return Ok(());
            } else if taken == 0 {
                size *= 2;
                continue;
            }
            let is_same = next
                .advance(&mut file, taken, count_lines(&bytes[..taken]))
                .and_then(|it| Ok(it && progress.fits(&mut file)?));
            if !is_same.map_err(|cause| self.trouble(&listed.path, cause))? {
                return Err(Failure::passing(format!(
                    "{} was rewritten while it was being read",
                    listed.path.display()
                )));
            }
            (progress, size) = (next, CHUNK_BYTES);
            self.outlet.note(&listed.identity, &progress)?;
            self.outlet.flush().await?;
        }
        self.finished.insert(listed.identity.clone(), listed);
        Ok(())
    }

    /// Where to go on from. A file that has taken the place of one that is gone, and begins as that did, is the same: an
    /// editor has saved it, or it has been copied to another disk.
    fn recognise(
        &mut self,
        listed: &Listed,
        file: &mut File,
        missing: &BTreeSet<String>,
    ) -> Result<Progress<F::Layout>> {
        let path = listed.path.display().to_string();
        for identity in [&listed.identity].into_iter().chain(missing) {
            let is_own = *identity == listed.identity;
            let Some(known) = self.outlet.position(identity)?.filter(|known| is_own || known.path == path) else {
                continue;
            };
            if known.fits(file).map_err(|cause| self.trouble(&listed.path, cause))? {
                let known = known.moved_to(path);
                if !is_own {
                    self.outlet.forget(identity);
                    self.outlet.note(&listed.identity, &known)?;
                }
                return Ok(known);
            } else if is_own {
                tracing::warn!("{path} has been cut short or rewritten, so it is read from its start");
            }
        }
        Ok(Progress::default().moved_to(path))
    }

    /// Passes on the whole records at the front of `bytes`, and says how many bytes they took.
    fn parse(
        &mut self,
        path: &Path,
        bytes: &[u8],
        is_final: bool,
        progress: &mut Progress<F::Layout>,
    ) -> Result<usize> {
        let place = |line: u64| format!("{} line {}", path.display(), line + 1);
        if progress.offset == 0 && (bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff")) {
            return Err(Failure::fatal(format!("{}: it is in UTF-16; save it as UTF-8", path.display())));
        }
        if progress.offset == 0 && bytes.starts_with(BYTE_ORDER_MARK) {
            return Ok(BYTE_ORDER_MARK.len());
        }
        if progress.is_skipping {
            let end = memchr::memchr(b'\n', bytes);
            progress.is_skipping = end.is_none();
            return Ok(end.map_or(bytes.len(), |end| end + 1));
        }
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        let mut found = Found { outlet: self.outlet, bytes, place: &place, timestamp, counted: (0, progress.lines) };
        let taken = self.source.format.parse(Chunk { bytes, is_final }, &mut progress.layout, &mut found);
        let lines_to = |at: usize| progress.lines + count_lines(&bytes[..at]);
        match taken.map_err(|Unreadable(at, why)| Failure::fatal(format!("{}: {why}", place(lines_to(at)))))? {
            0 if bytes.len() as u64 >= LONGEST_RECORD => {
                found.bad(0..bytes.len(), format!("it is longer than {LONGEST_RECORD} bytes"));
                progress.is_skipping = true;
                Ok(bytes.len() - usize::from(bytes.ends_with(b"\r")))
            }
            taken => Ok(taken),
        }
    }

    /// A file that cannot be read now may be later, unless the application is to stop at the present end.
    fn trouble(&self, path: &Path, cause: io::Error) -> Failure {
        let problem = format!("cannot read {}: {cause}", path.display());
        match self.outlet.part().is_draining || cause.kind() == io::ErrorKind::InvalidInput {
            true => Failure::fatal(problem),
            false => Failure::passing(problem),
        }
    }
}

struct Found<'a, S: Source> {
    outlet: &'a mut Outlet<S>,
    bytes: &'a [u8],
    place: &'a dyn Fn(u64) -> String,
    timestamp: i64,
    /// A place in the bytes, and how many lines of the file lie before it.
    counted: (usize, u64),
}

impl<S: Source<Key = ()>> Findings<S::Value> for Found<'_, S> {
    fn record(&mut self, value: S::Value) {
        self.outlet.push(Record::new((), value, self.timestamp));
    }

    fn bad(&mut self, at: Range<usize>, why: String) {
        self.counted = (at.start, self.counted.1 + count_lines(&self.bytes[self.counted.0..at.start]));
        let letter = self.bytes[at.start..at.end.min(at.start + LONGEST_LETTER)].to_vec();
        self.outlet.reject(letter, format!("{}: {why}", (self.place)(self.counted.1)));
    }
}
