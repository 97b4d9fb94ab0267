//! Records that have failed, on their way out.

use std::error::Error as _;
use std::rc::Rc;

use bytes::Bytes;
use vltava_wire::records::{RawRecord, share};

use super::{Feed, Scope};
use crate::dead_letter::HEADER_PREFIX;
use crate::error::{Stage, catching};
use crate::{DropReason, DroppedRecord, Error, ErrorKind, Headers, OnError, Record, Result};

/// An error may quote the record, which must still fit its topic with two copies of that beside it.
const LONGEST_MESSAGE: usize = 4096;

/// A record as bytes.
pub(crate) type Raw = Record<Option<Bytes>, Option<Bytes>>;

impl Raw {
    /// It shares whatever lies in `buffer`, and copies the rest.
    pub(crate) fn of(raw: &RawRecord<'_>, buffer: &Bytes) -> Self {
        let [key, value] = [raw.key, raw.value].map(|part| part.map(|bytes| share(bytes, buffer)));
        Self { key, value, timestamp: raw.timestamp, headers: Headers::from_wire(raw.headers, buffer) }
    }

    pub(crate) fn as_raw(&self) -> RawRecord<'_> {
        let Self { key, value, timestamp, headers } = self;
        RawRecord { timestamp: *timestamp, key: key.as_deref(), value: value.as_deref(), headers: headers.as_wire() }
    }
}

impl Scope {
    /// Deals with the current record, which has failed and left no trace.
    #[cold]
    pub(crate) fn divert(&self, record: &Raw, error: Error, policy: OnError) -> Result<()> {
        let topic = self.shared.settings.policies.dead_letters.as_ref();
        let (reason, topic) = match policy {
            _ if error.kind() == ErrorKind::SchemaRegistry => return Err(error),
            OnError::Fail => return Err(error),
            OnError::Skip => (DropReason::Skipped, None),
            OnError::DeadLetter => (DropReason::DeadLettered, topic),
        };
        let (letter, error) = (self.letter(record, &error), error.at(self.origin()));
        // A topic full of bad records must not fill the log too.
        if (self.shared.findings.drops.count(reason) + 1).is_power_of_two() {
            tracing::warn!("going on past a record that failed: {error}");
        } else {
            tracing::info!(target: "vltava::bad_records", "going on past a record that failed: {error}");
        }
        let key = || record.key.as_ref().map(|key| Bytes::copy_from_slice(&key[..key.len().min(LONGEST_MESSAGE)]));
        self.count_drop(reason, |dropped| DroppedRecord {
            key: key(),
            error: Some(cut(&error.to_string()).into()),
            ..dropped
        });
        let Some(topic) = topic else { return Ok(()) };
        let outbox = Rc::downgrade(&self.outbox);
        self.when_known(topic, move |slot| {
            let written = outbox.upgrade().map(|outbox| outbox.outputs.borrow_mut().append(slot, &letter.as_raw()));
            written.unwrap_or(Ok(())).map_err(|cause| {
                Error::new(ErrorKind::Kafka, format!("{error}; and it cannot become a dead letter: {cause}"))
            })
        })
    }

    /// The record, with the headers that Java adds.
    fn letter(&self, record: &Raw, error: &Error) -> Raw {
        let mut letter = record.clone();
        letter.timestamp = if record.timestamp >= 0 { record.timestamp } else { self.wall_time.get() };
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let trace = causes.fold(error.to_string(), |trace, cause| format!("{trace}\nCaused by: {cause}"));
        let origin = self.origin().into_iter().flat_map(|origin| {
            let (partition, offset) = (origin.partition().to_string(), origin.offset().to_string());
            [("topic", origin.topic().to_owned()), ("partition", partition), ("offset", offset)]
        });
        let about =
            [("exception", format!("{:?}", error.kind())), ("message", error.to_string()), ("stacktrace", trace)];
        for (name, text) in about.into_iter().chain(origin) {
            letter.headers.push(&format!("{HEADER_PREFIX}{name}"), cut(&text));
        }
        letter
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_MESSAGE)]
}

/// An input whose records may fail without stopping the task. Where every policy is to fail, there is none.
pub(super) struct Guarded {
    feed: Box<dyn Feed>,
    scope: Rc<Scope>,
    /// The record, if it may be needed, and why it would not decode.
    held: Option<(Raw, Option<Error>)>,
}

impl Guarded {
    pub(super) fn around(feed: Box<dyn Feed>, scope: &Rc<Scope>) -> Box<dyn Feed> {
        match scope.shared.settings.policies.stages == [OnError::Fail; 3] {
            true => feed,
            false => Box::new(Self { feed, scope: scope.clone(), held: None }),
        }
    }

    fn decoding(&self) -> OnError {
        self.scope.shared.settings.policies.at(Stage::Decoding)
    }
}

impl Feed for Guarded {
    fn hold(&mut self, record: &RawRecord<'_>, buffer: &Bytes, partition_time: i64) -> Result<Option<i64>> {
        let (time, error) = match catching(|| self.feed.hold(record, buffer, partition_time)) {
            Ok(time) => (time, None),
            Err(error) if self.decoding() == OnError::Fail || error.kind() == ErrorKind::SchemaRegistry => {
                return Err(error);
            }
            // It takes its turn like any other record, and moves no time.
            Err(error) => (Some(partition_time), Some(error)),
        };
        self.held = (error.is_some() || self.scope.undoes()).then(|| (Raw::of(record, buffer), error));
        Ok(time)
    }

    fn release(&mut self) -> Result<()> {
        match self.held.take() {
            Some((record, Some(error))) => self.scope.divert(&record, error, self.decoding()),
            Some((record, None)) => self.scope.attempt(&record, || self.feed.release()),
            None => self.feed.release(),
        }
    }
}
