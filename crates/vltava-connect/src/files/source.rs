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
use crate::{Failure, Guarantee, Outlet, Result, SourceConnector};

/// Of a bad record, how much becomes its dead letter.
const LONGEST_LETTER: usize = 64 << 10;

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// The longest that an application which is being drained waits for a file to settle.
const DRAINING_PATIENCE: Duration = Duration::from_secs(1);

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

impl<F: Format<Value: Codable + Send>> SourceConnector for FileSource<F> {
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
        let mut follower = Follower { source: self, outlet, finished: BTreeMap::new(), missed_since: BTreeMap::new() };
        follower.catch_up().await?;
        if follower.outlet.part().is_draining {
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

/// By path, the identities of the files that were there, and are gone or have become backups.
type Vacated<'a> = BTreeMap<&'a str, Vec<&'a str>>;

impl<F: Format<Value: Codable + Send>> Follower<'_, F> {
    /// The history is what there is at the first look. Some of it may have to be waited for.
    async fn catch_up(&mut self) -> Result<()> {
        let mut owed = self.look().await?;
        loop {
            owed.retain(|file| {
                let offset = || self.outlet.position(&file.identity).ok().flatten().unwrap_or_default().offset;
                !self.finished.contains_key(&file.identity) && offset() < file.length
            });
            if owed.is_empty() || self.outlet.part().is_draining {
                self.outlet.caught_up();
                return self.outlet.flush().await.map(drop);
            }
            tokio::time::sleep(LOOK_INTERVAL).await;
            let present = BTreeSet::from_iter(self.look().await?.into_iter().map(|file| file.identity));
            owed.retain(|file| present.contains(&file.identity));
        }
    }

    /// Reads what is new, and says which files there are.
    async fn look(&mut self) -> Result<Vec<Listed>> {
        let (path, is_draining) = (&self.source.files.path, self.outlet.part().is_draining);
        let is_new = self.outlet.position_names().next().is_none();
        let listed = match listing::list(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !is_new => Vec::new(),
            listed => listed.map_err(|cause| self.trouble(path, cause))?,
        };
        if listed.is_empty() && is_new && is_draining && !path.is_dir() {
            return Err(Failure::fatal(format!("no file matches {}", path.display())));
        }
        let identities = BTreeSet::from_iter(listed.iter().map(|file| &*file.identity));
        let mut absent = BTreeMap::new();
        for identity in self.outlet.position_names().filter(|identity| !identities.contains(identity)) {
            absent.insert(identity.to_owned(), self.outlet.position(identity)?.unwrap_or_default().path);
        }
        self.missed_since.retain(|identity, _| absent.contains_key(identity));
        let sought = absent.iter().filter(|(identity, _)| !self.missed_since.contains_key(*identity));
        let renamed = listing::find_renamed(&sought.map(|(identity, path)| (&**identity, &**path)).collect());
        renamed.iter().filter(|file| !file.is_backup()).for_each(|file| drop(absent.remove(&file.identity)));
        let mut vacated = Vacated::new();
        absent.iter().for_each(|(identity, path)| vacated.entry(path).or_default().push(identity));

        // What was written to a rotated file comes before its successor.
        for file in renamed.iter().chain(&listed) {
            if self.finished.get(&file.identity) != Some(file) {
                self.follow(file, &vacated).await?;
            }
        }
        renamed.iter().for_each(|file| drop(absent.remove(&file.identity)));
        self.forget(absent, &listed).await?;
        Ok(listed)
    }

    /// Of the files that are gone, forgets those that have long been, and those whose paths others have taken.
    async fn forget(&mut self, gone: BTreeMap<String, String>, listed: &[Listed]) -> Result<()> {
        if gone.is_empty() {
            return Ok(());
        }
        let taken = BTreeSet::from_iter(
            listed.iter().filter(|file| self.finished.contains_key(&file.identity)).map(|file| &*file.path),
        );
        for (identity, path) in gone {
            let missed_for = self.missed_since.entry(identity.clone()).or_insert_with(Instant::now).elapsed();
            if missed_for > FORGOTTEN_AFTER || taken.contains(Path::new(&path)) {
                self.finished.remove(&identity);
                self.outlet.forget(&identity);
                self.outlet.flush().await?;
            }
        }
        Ok(())
    }

    /// Reads a file as far as it went when it was listed, so that one that keeps growing keeps no other waiting.
    async fn follow(&mut self, listed: &Listed, vacated: &Vacated<'_>) -> Result<()> {
        let opened =
            File::open(&listed.path).and_then(|file| Ok((Listed::new(listed.path.clone(), &file.metadata()?)?, file)));
        let (listed, mut file) = match opened {
            Ok((opened, file)) if opened.identity == listed.identity => (opened, file),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(self.trouble(&listed.path, cause)),
            // It has been rotated since the listing, and the next will find it.
            _ => return Ok(()),
        };
        let is_settled = self.time_to_settle(&listed).is_zero();
        let mut progress = self.recognise(&listed, &mut file, vacated).await?;
        let (mut input, mut reader) = (Input { file, length: listed.length, is_settled }, F::Reader::default());
        loop {
            match self.step(&mut reader, &mut input, &mut progress)? {
                Step::Took => self.outlet.note(&listed.identity, &progress)?,
                Step::Finished => break,
                Step::Incomplete if !input.is_settled && self.outlet.part().is_draining => {
                    tokio::time::sleep(self.time_to_settle(&listed)).await;
                    let now = input.file.metadata().and_then(|it| Listed::new(listed.path.clone(), &it));
                    input.is_settled = now.is_ok_and(|now| now == listed);
                    if !input.is_settled {
                        tracing::warn!(
                            "{} is still being written, so its rest is left for the next run",
                            progress.path
                        );
                        return Ok(());
                    }
                }
                Step::Incomplete if !input.is_settled => return Ok(()),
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

    fn time_to_settle(&self, listed: &Listed) -> Duration {
        let most = if self.outlet.part().is_draining { DRAINING_PATIENCE } else { Duration::MAX };
        self.source.files.settles_after.min(most).saturating_sub(listed.modified.elapsed().unwrap_or(Duration::MAX))
    }

    fn step(&mut self, reader: &mut F::Reader, input: &mut Input, progress: &mut Progress<F::Layout>) -> Result<Step> {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        let before = progress.clone();
        let mut found = Found { outlet: self.outlet, path: &before.path, timestamp };
        let step = self.source.format.step(reader, input, progress, &mut found);
        let is_same = before.fits(&mut input.file).and_then(|fits| Ok(fits && progress.seal(&mut input.file)?));
        match (step, is_same) {
            (Err(Trouble::Io(cause)), _) | (_, Err(cause)) => Err(self.trouble(Path::new(&before.path), cause)),
            (_, Ok(false)) => Err(Failure::retriable(format!("{} was rewritten while it was being read", before.path))),
            (Err(Trouble::Unreadable(at, why)), _) => Err(Failure::fatal(at.blame(&before.path, why))),
            (Ok(step), _) => Ok(step),
        }
    }

    /// Where to go on from. A file that has taken the place of another, and begins as that did, is the same: an editor has
    /// saved it, or it has been copied to another disk.
    async fn recognise(
        &mut self,
        listed: &Listed,
        file: &mut File,
        vacated: &Vacated<'_>,
    ) -> Result<Progress<F::Layout>> {
        let path = listed.path.display().to_string();
        for &identity in [&&*listed.identity].into_iter().chain(vacated.get(&*path).into_iter().flatten()) {
            let is_own = identity == listed.identity;
            let Some(known) = self.outlet.position(identity)? else { continue };
            if known.fits(file).map_err(|cause| self.trouble(&listed.path, cause))? {
                // A backup stands in for the file that will take its path.
                let known = if listed.is_backup() { known } else { known.moved_to(path) };
                if !is_own {
                    self.outlet.forget(identity);
                    self.outlet.note(&listed.identity, &known)?;
                    self.outlet.flush().await?;
                }
                return Ok(known);
            }
            tracing::warn!("{path} no longer begins with what was read of it, so it is read from its start");
        }
        Ok(Progress::default().moved_to(path))
    }

    /// A file that cannot be read now may be later, unless the application is to stop at the present end.
    fn trouble(&self, path: &Path, cause: io::Error) -> Failure {
        let problem = format!("cannot read {}: {cause}", path.display());
        match self.outlet.part().is_draining || cause.kind() == io::ErrorKind::InvalidInput {
            true => Failure::fatal(problem),
            false => Failure::retriable(problem),
        }
    }
}

struct Found<'a, S: SourceConnector> {
    outlet: &'a mut Outlet<S>,
    path: &'a str,
    timestamp: i64,
}

impl<S: SourceConnector<Key = ()>> Findings<S::Value> for Found<'_, S> {
    fn record(&mut self, value: S::Value) {
        self.outlet.push(Record::new((), value, self.timestamp));
    }

    fn bad(&mut self, at: Place, bytes: &[u8], why: impl Display) {
        self.outlet.reject(bytes[..bytes.len().min(LONGEST_LETTER)].to_vec(), at.blame(self.path, why));
    }
}
