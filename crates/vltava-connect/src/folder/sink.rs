//! Fills files, and has them all committed together once one is large or old.

use std::io;
use std::ops::ControlFlow;
use std::pin::pin;

use tokio::time::sleep;
use vltava::Record;

use super::Folder;
use super::encoding::{Encoding, Fit, Push, Writer};
use super::ledger::Ledger;
use super::place::{Address, Local, Place};
use super::subfolders::Subfolders;
use crate::{Guarantee, Inlet, Result, SinkConnector};

const MOST_OPEN_FILES: usize = 64;

pub(super) struct FolderSink<E> {
    folder: Folder,
    encoding: E,
}

impl<E> FolderSink<E> {
    pub(super) fn new(folder: Folder, encoding: E) -> Self {
        Self { folder, encoding }
    }
}

impl<K: 'static, V: 'static, E: Encoding<V>> SinkConnector<K, V> for FolderSink<E> {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    async fn write(&self, inlet: &mut Inlet<K, V>) -> Result<()> {
        match &self.folder.address {
            Address::Local(root) => self.fill(&Local(root), inlet).await,
            #[cfg(feature = "s3")]
            Address::S3(address) => self.fill(&address.connect(self.folder.file_bytes)?, inlet).await,
        }
    }
}

impl<E> FolderSink<E> {
    async fn fill<K: 'static, V: 'static>(&self, place: &impl Place, inlet: &mut Inlet<K, V>) -> Result<()>
    where
        E: Encoding<V>,
    {
        let Self { folder, encoding } = self;
        let subfolders = Subfolders::new(folder.pattern.as_deref())?;
        let shared = &encoding.prepare(folder.file_bytes).map_err(|cause| place.trouble(cause))?;
        let ledger = Ledger::claim(place, inlet.key(), inlet.part().number).await?;
        inlet.resume(ledger.end()).await?;
        let mut drafts = Drafts { sink: self, shared, place, ledger, subfolders, open: Vec::new() };
        // The offset after what has been taken and not yet committed, and when it must be.
        let (mut end, mut is_due) = (None, pin!(sleep(folder.file_age)));
        loop {
            let batch = tokio::select! {
                biased;
                () = &mut is_due, if end.is_some() => None,
                batch = inlet.next() => Some(batch?),
            };
            let must_commit = batch.as_ref().is_none_or(|batch| batch.is_last);
            if let Some(batch) = batch {
                if end.replace(batch.end).is_none() {
                    is_due.set(sleep(folder.file_age));
                }
                for (offset, mut record) in batch.records {
                    match drafts.push(offset, &record).map_err(|cause| place.trouble(cause))? {
                        Err(why) => inlet.reject(offset, &mut record, why).await?,
                        Ok(ControlFlow::Continue(())) => {}
                        Ok(ControlFlow::Break(())) => {
                            drafts.commit(offset + 1, inlet).await?;
                            is_due.set(sleep(folder.file_age));
                        }
                    }
                }
                drafts.keep_within_budget().map_err(|cause| place.trouble(cause))?;
            }
            if let Some(end) = end.take_if(|_| must_commit || drafts.open.is_empty()) {
                drafts.commit(end, inlet).await?;
            }
        }
    }
}

/// The files that have not been committed.
struct Drafts<'a, V, E: Encoding<V>, P> {
    sink: &'a FolderSink<E>,
    shared: &'a E::Shared,
    place: &'a P,
    ledger: Ledger<'a, P>,
    subfolders: Subfolders<'a>,
    open: Vec<Draft<E::Writer<'a>>>,
}

struct Draft<W> {
    subfolder: String,
    /// Of the record that it was begun for.
    offset: i64,
    is_empty: bool,
    writer: W,
}

impl<V: 'static, E: Encoding<V>, P: Place> Drafts<'_, V, E, P> {
    /// Breaks if it is time to commit, or else says why the record is refused.
    fn push<K>(&mut self, offset: i64, record: &Record<K, V>) -> io::Result<Result<ControlFlow<()>, String>> {
        let subfolder = match self.subfolders.of(record.timestamp) {
            Ok(subfolder) => subfolder,
            Err(why) => return Ok(Err(why)),
        };
        loop {
            let is_crowded = self.open.len() >= MOST_OPEN_FILES;
            for draft in self.open.iter_mut().rev().filter(|draft| draft.subfolder == subfolder) {
                match draft.writer.push(&record.value)? {
                    Fit::Elsewhere => continue,
                    Fit::Refused(why) => return Ok(Err(why)),
                    Fit::Taken => draft.is_empty = false,
                }
                let is_full = is_crowded || draft.writer.size() >= self.sink.folder.file_bytes;
                return Ok(Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }));
            }
            // One whose records were all refused would otherwise stay open for each folder that they named.
            if let Some(unused) = self.open.pop_if(|draft| draft.is_empty) {
                self.place.discard(&self.ledger.draft_path(unused.offset))?;
            }
            let writer = self.sink.encoding.begin(self.shared, self.place.draft(&self.ledger.draft_path(offset))?)?;
            self.open.push(Draft { subfolder: subfolder.into(), offset, is_empty: true, writer });
        }
    }

    fn keep_within_budget(&mut self) -> io::Result<()> {
        let mut held: usize = self.open.iter().map(|draft| draft.writer.held()).sum();
        let mut writers = Vec::from_iter(self.open.iter_mut().map(|draft| &mut draft.writer));
        writers.sort_by_cached_key(|writer| writer.held());
        while let Some(largest) = writers.pop_if(|_| held > self.sink.encoding.budget()) {
            held -= largest.held();
            largest.release()?;
        }
        Ok(())
    }

    async fn commit<K: 'static>(&mut self, end: i64, inlet: &mut Inlet<K, V>) -> Result<()> {
        let (place, mut files) = (self.place, Vec::new());
        for Draft { subfolder, offset, is_empty, writer } in self.open.drain(..) {
            let path = self.ledger.draft_path(offset);
            if is_empty {
                place.discard(&path).map_err(|cause| place.trouble(cause))?;
                continue;
            }
            place.keep(&path, writer.finish().map_err(|cause| place.trouble(cause))?).await?;
            files.push((
                path,
                format!("{subfolder}{}.{}", self.ledger.file_stem(offset), self.sink.encoding.extension()),
            ));
        }
        if self.ledger.end() != Some(end) {
            self.ledger.commit(end, files).await?;
        }
        inlet.done(end).await
    }
}
