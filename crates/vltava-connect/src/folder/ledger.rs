//! One task's record, in the destination, of which files hold which offsets.
//!
//! It is a row of numbered entries, of which only the last counts. An entry can be made only once, so making the next one is
//! a compare-and-set. It names drafts that are already durable, and they are published afterwards, by whoever finds the
//! entry last. A new owner first makes an entry with no files: then no earlier owner's draft can be committed any more, and
//! those can be removed.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::place::{Place, is_visible};
use crate::{Failure, Result};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    /// For whoever wonders which task this is.
    task: String,
    /// The offset after all that is in files.
    end: Option<i64>,
    /// Each draft, and the path that it is to have.
    files: Vec<(String, String)>,
}

pub(super) struct Ledger<'a, P> {
    place: &'a P,
    /// It tells this task's files from any other's.
    tag: String,
    partition: u32,
    /// The numbers of the entry by which this owner has taken over, and of the last.
    claim: u64,
    last: u64,
    entry: Entry,
}

impl<'a, P: Place> Ledger<'a, P> {
    /// Completes the last commit, and shuts out its owner.
    pub(super) async fn claim(place: &'a P, key: &str, partition: u32) -> Result<Self> {
        let entry = Entry { version: VERSION, task: key.into(), end: None, files: Vec::new() };
        let mut ledger =
            Self { place, tag: format!("{:016x}", xxh3_64(key.as_bytes())), partition, claim: 0, last: 0, entry };
        if let Some(last) = ledger.find_last().await? {
            (ledger.last, ledger.entry) = (last, ledger.read(last).await?);
            ledger.publish().await?;
        }
        ledger.claim = ledger.last + 1;
        ledger.append().await?;
        // A server that does not know the condition may ignore it.
        if place.create(&ledger.entry_path(ledger.last), serde_json::to_vec(&ledger.entry)?).await? {
            ledger.confirm().await?;
            return Err(Failure::fatal(format!(
                "{place} overwrites a file that it is told to create only if it is new"
            )));
        }
        for dir in ["drafts", "ledger"].map(|name| ledger.dir(name)) {
            for name in place.list(&dir).await?.iter().filter(|name| number(name).is_none_or(|it| it < ledger.claim)) {
                place.remove(&format!("{dir}/{name}")).await?;
            }
        }
        Ok(ledger)
    }

    pub(super) fn end(&self) -> Option<i64> {
        self.entry.end
    }

    pub(super) fn draft_path(&self, offset: i64) -> String {
        format!("{}/_{:020}-{offset:020}.draft", self.dir("drafts"), self.claim)
    }

    /// In the order of their names, files are in the order of their partitions and offsets.
    pub(super) fn file_stem(&self, offset: i64) -> String {
        format!("{:05}-{offset:020}-{}", self.partition, self.tag)
    }

    pub(super) async fn commit(&mut self, end: i64, files: Vec<(String, String)>) -> Result<()> {
        (self.entry.end, self.entry.files) = (Some(end), files);
        self.append().await?;
        self.publish().await?;
        self.place.remove(&self.entry_path(self.last - 1)).await
    }

    async fn append(&mut self) -> Result<()> {
        self.last += 1;
        match self.place.create(&self.entry_path(self.last), serde_json::to_vec(&self.entry)?).await? {
            true => self.confirm().await,
            false => Err(self.replaced()),
        }
    }

    /// Old entries are removed, so an owner that was replaced long ago can make its next one again. But it is not the last.
    async fn confirm(&self) -> Result<()> {
        (self.find_last().await? == Some(self.last)).then_some(()).ok_or_else(|| self.replaced())
    }

    async fn publish(&mut self) -> Result<()> {
        for (draft, path) in std::mem::take(&mut self.entry.files) {
            self.place.publish(&draft, &path).await?;
        }
        Ok(())
    }

    async fn find_last(&self) -> Result<Option<u64>> {
        Ok(self.place.list(&self.dir("ledger")).await?.iter().filter_map(|name| number(name)).max())
    }

    async fn read(&self, number: u64) -> Result<Entry> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = self.entry_path(number);
        let bytes = self.place.read(&path).await?.ok_or_else(|| self.replaced())?;
        let unusable = |why: String| Failure::fatal(format!("{path} in {} {why}", self.place));
        let damaged = |why: serde_json::Error| unusable(format!("is damaged: {why}"));
        let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version != VERSION {
            return Err(unusable(format!("has format version {version}, and this release of Vltava reads {VERSION}")));
        }
        let (entry, drafts) = (serde_json::from_slice::<Entry>(&bytes).map_err(damaged)?, self.dir("drafts") + "/_");
        let is_ours =
            |(draft, path): &(String, String)| draft.strip_prefix(&drafts).is_some_and(is_visible) && is_visible(path);
        match entry.files.iter().all(is_ours) {
            true => Ok(entry),
            false => Err(unusable("is damaged: it names a file that is not the sink's".into())),
        }
    }

    fn dir(&self, name: &str) -> String {
        format!("_vltava/{}/{name}", self.tag)
    }

    fn entry_path(&self, number: u64) -> String {
        format!("{}/_{number:020}.entry", self.dir("ledger"))
    }

    fn replaced(&self) -> Failure {
        Failure::retriable(format!("another owner of partition {} has written to {}", self.partition, self.place))
    }
}

/// An entry's number, or that of the claim under which a draft was written.
fn number(name: &str) -> Option<u64> {
    name.strip_prefix('_')?.get(..20)?.parse().ok().filter(|&number| number < u64::MAX / 2)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use futures_util::FutureExt;

    use super::*;
    use crate::folder::place::Local;

    const END: i64 = 12;

    /// Writes each offset as a file, and takes over again whenever it has been replaced.
    async fn owner(place: &Local<'_>) -> Result<()> {
        let mut ledger = Ledger::claim(place, "task", 0).await?;
        for offset in ledger.end().unwrap_or(0)..END {
            let draft = ledger.draft_path(offset);
            let mut file = place.draft(&draft)?;
            write!(file, "{offset}")?;
            place.keep(&draft, file).await?;
            // Another name each time, as a successor's files end in other places.
            ledger.commit(offset + 1, vec![(draft, format!("{offset}-{}", ledger.claim))]).await?;
        }
        Ok(())
    }

    #[test]
    fn each_offset_is_published_once_however_owners_overlap_and_crash() {
        for seed in 0..60 {
            let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
            let place = Local(dir.path());
            let mut owners = [(); 3].map(|()| owner(&place).boxed_local());
            for _ in 0..25 {
                let chosen = &mut owners[random.usize(..3)];
                if (0..random.usize(1..25)).any(|_| chosen.now_or_never().is_some()) || random.u8(..5) == 0 {
                    *chosen = owner(&place).boxed_local();
                }
            }
            drop(owners);
            let mut last = owner(&place).boxed_local();
            std::iter::repeat_with(|| last.as_mut().now_or_never()).flatten().next().unwrap().unwrap();

            let files =
                fs::read_dir(dir.path()).unwrap().filter_map(|file| fs::read_to_string(file.unwrap().path()).ok());
            let mut offsets = Vec::from_iter(files.map(|text| text.parse::<i64>().unwrap()));
            offsets.sort();
            assert_eq!(offsets, Vec::from_iter(0..END), "seed {seed}");
            let left = glob::glob(&format!("{}/_vltava/*/*/*", dir.path().display())).unwrap();
            assert_eq!(left.count(), 1, "seed {seed}");
        }
    }
}
