//! Follows files as they appear, grow, and are rotated or replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use vltava::{Codable, Record};

use super::Files;
use super::format::{Findings, Format, Input, Place, Step, Trouble};
use super::listing::{self, Listed};
use super::progress::Progress;
use crate::{Failure, Guarantee, Outlet, Result, Source};

/// Of a bad record, how much becomes its dead letter.
const LONGEST_LETTER: usize = 64 << 10;

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// A file that is gone may only be away, as while a volume is mounted again.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(3600);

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

    fn has_history(&self) -> bool {
        true
    }

    async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
        let is_draining = outlet.part().is_draining;
        let mut follower = Follower { source: self, outlet, finished: BTreeMap::new(), missed_since: BTreeMap::new() };
        follower.look().await?;
        follower.outlet.caught_up();
        follower.outlet.flush().await?;
        if is_draining {
            return Ok(());
        }
        loop {
            tokio::time::sleep(LOOK_INTERVAL).await;
            follower.look().await?;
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
        let mut progress = self.recognise(&listed, &mut file, missing)?;
        let (mut input, mut reader) = (Input { file, length: listed.length, is_settled }, F::Reader::default());
        loop {
            match self.step(&mut reader, &mut input, &mut progress)? {
                Step::Took => self.outlet.note(&listed.identity, &progress)?,
                Step::Finished => break,
                Step::Incomplete if !is_settled => return Ok(()),
                Step::Incomplete if self.outlet.part().is_draining => {
                    return Err(Failure::fatal(format!("{}: it is cut short", progress.path)));
                }
                Step::Incomplete => {
                    tracing::warn!("{} is cut short or still being written, so its rest must wait", progress.path);
                    break;
                }
            }
            self.outlet.flush().await?;
        }
        self.finished.insert(listed.identity.clone(), listed);
        Ok(())
    }

    fn step(&mut self, reader: &mut F::Reader, input: &mut Input, progress: &mut Progress<F::Layout>) -> Result<Step> {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        let before = progress.clone();
        let mut found = Found { outlet: self.outlet, path: &before.path, timestamp };
        let step = self.source.format.step(reader, input, progress, &mut found);
        let is_same = before.fits(&mut input.file).and_then(|fits| Ok(fits && progress.seal(&mut input.file)?));
        match (step, is_same) {
            (Err(Trouble::Io(cause)), _) | (_, Err(cause)) => Err(self.trouble(Path::new(&before.path), cause)),
            (_, Ok(false)) => Err(Failure::passing(format!("{} was rewritten while it was being read", before.path))),
            (Err(Trouble::Unreadable(at, why)), _) => Err(Failure::fatal(at.blame(&before.path, why))),
            (Ok(step), _) => Ok(step),
        }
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
    path: &'a str,
    timestamp: i64,
}

impl<S: Source<Key = ()>> Findings<S::Value> for Found<'_, S> {
    fn record(&mut self, value: S::Value) {
        self.outlet.push(Record::new((), value, self.timestamp));
    }

    fn bad(&mut self, at: Place, bytes: &[u8], why: impl Display) {
        self.outlet.reject(bytes[..bytes.len().min(LONGEST_LETTER)].to_vec(), at.blame(self.path, why));
    }
}
