//! Opening a log that a killed process or a loss of power may have left.
//!
//! Whatever an index describes is taken on trust here, and checked when it is read. All else is read now. The only
//! records that are ever given up are those of a torn last write; any other fault is an error, and the files that
//! show it stay as they are.

use super::checkpoint::History;
use super::entry::Scanner;
use super::segment::Segment;
use super::{Location, Log};
use crate::error::{At, Error, Result};

impl Log {
    pub(crate) fn open(location: Location) -> Result<Self> {
        let listing = location.survey()?;
        let history: History = location.files.load(&location.checkpoint())?.unwrap_or_default();
        let mut recovery = Recovery { location: &location, checkpoint_offset: history.last_batch.end, history };
        let (mut closed, tear) = recovery.read_segments(&listing.segments, listing.start_offset)?;
        let Recovery { mut history, checkpoint_offset, .. } = recovery;

        // The start is past the end if a loss of power took records that had been deleted already.
        let last = closed.pop_if(|last| last.end_offset >= listing.start_offset);
        let active = last.unwrap_or_else(|| Segment::empty(listing.start_offset));
        let path = location.segment(active.base_offset);
        if active.end_offset < history.last_batch.start {
            let problem = format!("the log ends here, but had reached offset {checkpoint_offset}");
            return Err(location.damage(&path, active.size, active.end_offset, problem));
        }
        if active.end_offset < checkpoint_offset {
            history.forget_from(active.end_offset);
            location.files.save(&location.checkpoint(), &history)?;
        }
        if let Some(Error::DamagedLog { path, position, offset, reason, .. }) = tear {
            let (partition, file) = (&location.partition, path.display());
            tracing::warn!(
                "cutting the torn tail of {partition} at offset {offset}, byte {position} of {file}: {reason}"
            );
            let mut file = location.files.open(&path)?;
            file.truncate(position).and_then(|()| file.sync()).at(&path)?;
        }
        history.epochs.forget_below(listing.start_offset);
        let (start_offset, checkpoint_offset) = (listing.start_offset, checkpoint_offset.min(active.end_offset));
        let mut log = Self { location, start_offset, closed, active, history, checkpoint_offset, is_ragged: false };
        if log.history.compaction.clean_offset > log.active.base_offset {
            // It was closed for compaction, and no batch has come to start the next.
            log.roll()?;
        }
        Ok(log)
    }
}

struct Recovery<'a> {
    location: &'a Location,
    history: History,
    checkpoint_offset: i64,
}

impl Recovery<'_> {
    /// The segments, and the fault at the end of the last if it is torn.
    fn read_segments(&mut self, bases: &[i64], start_offset: i64) -> Result<(Vec<Segment>, Option<Error>)> {
        let (mut segments, mut tear) = (Vec::<Segment>::new(), None);
        for &base_offset in bases {
            let reached = segments.last().map_or(0, |last| last.end_offset);
            if base_offset < reached {
                // Compaction merged it into the one before, and was interrupted.
                self.location.remove_segment(base_offset)?;
                continue;
            }
            if base_offset > reached.max(start_offset) {
                let problem = format!("the records from here to offset {base_offset} are missing");
                let (path, position) = match segments.last() {
                    Some(last) => (self.location.segment(last.base_offset), last.size),
                    None => (self.location.segment(base_offset), 0),
                };
                return Err(self.location.damage(&path, position, reached.max(start_offset), problem));
            }
            let mut segment = self.read_index(base_offset)?;
            tear = self.read_rest(&mut segment, bases.last() == Some(&base_offset))?;
            if self.location.files.sync && segment.indexed_size < segment.size {
                // A batch that was written but never acknowledged will be, if its producer repeats it.
                self.location.sync_segment(base_offset)?;
            }
            segments.push(segment);
        }
        Ok((segments, tear))
    }

    /// An index only saves time, so one that does not fit is thrown away.
    fn read_index(&self, base_offset: i64) -> Result<Segment> {
        let (files, index, path) =
            (&self.location.files, self.location.index(base_offset), self.location.segment(base_offset));
        let size = files.open(&path)?.size().at(&path)?;
        let fits = |saved: &Segment| {
            saved.base_offset == base_offset && saved.size <= size && saved.end_offset <= self.checkpoint_offset
        };
        match files.load::<Segment>(&index) {
            Ok(Some(mut saved)) if fits(&saved) => {
                saved.indexed_size = saved.size;
                return Ok(saved);
            }
            Ok(None) => {}
            Ok(Some(_)) | Err(Error::DamagedFile { .. }) => files.remove(&index)?,
            Err(error) => return Err(error),
        }
        Ok(Segment::empty(base_offset))
    }

    fn read_rest(&mut self, segment: &mut Segment, is_last: bool) -> Result<Option<Error>> {
        let now = self.location.files.host.unix_millis();
        let mut scanner = Scanner::beyond(self.location, segment)?;
        let mut read = || {
            while let Some(front) = scanner.peek()? {
                let batch = scanner.take(front)?;
                segment.note(&front.header, front.entry_size(), now);
                if front.header.base_offset >= self.checkpoint_offset {
                    self.history.note(&front.header, &batch.body(), now);
                }
            }
            Ok(())
        };
        match read() {
            Err(fault @ Error::DamagedLog { .. }) if is_last && scanner.is_torn()? => Ok(Some(fault)),
            outcome => outcome.map(|()| None),
        }
    }
}
