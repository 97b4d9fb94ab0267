//! Keeps records from the far future away from every clock.

use std::rc::Rc;

use bytes::Bytes;
use vltava_wire::records::RawRecord;

use super::Stream;
use super::port::Port;
use crate::task::{Assembly, Feed, Scope};
use crate::{Context, DropReason, Headers, Record, Result, Topic};

const OUTLET: &str = "future";

/// The time that a diverted record had, in decimal.
const TIME_HEADER: &str = "vltava.timestamp";

type Raw = Option<Bytes>;

/// A source's limit on how far ahead of the wall clock its records may be.
#[derive(Clone)]
pub(super) struct FutureGuard {
    pub(super) limit_ms: i64,
    /// Where the others go. They are dropped if there is none.
    pub(super) topic: Option<Topic<Raw, Raw>>,
}

impl FutureGuard {
    /// Leads the records that these sources divert to their topic.
    pub(super) fn drain<K: 'static, V: 'static>(&self, sources: &Port<K, V>) {
        self.topic.iter().for_each(|topic| Stream::new(sources.outlet(OUTLET), false).to(topic));
    }

    /// It is a feed of its own, so that a source without a guard has nothing to check.
    pub(super) fn around(&self, feed: Box<dyn Feed>, assembly: &mut Assembly<'_>) -> Result<impl Feed + use<>> {
        Ok(GuardedFeed {
            feed,
            limit_ms: self.limit_ms,
            diverted: assembly.outlet(OUTLET)?,
            scope: assembly.scope.clone(),
        })
    }
}

struct GuardedFeed {
    feed: Box<dyn Feed>,
    limit_ms: i64,
    diverted: Option<Context<Raw, Raw>>,
    scope: Rc<Scope>,
}

impl Feed for GuardedFeed {
    fn hold(&mut self, raw: &RawRecord<'_>, buffer: &Bytes, partition_time: i64) -> Result<Option<i64>> {
        let (time, now) = (self.feed.hold(raw, buffer, partition_time)?, self.scope.wall_time.get());
        let Some(future) = time.filter(|&time| time > now.saturating_add(self.limit_ms)) else { return Ok(time) };
        let Some(diverted) = &mut self.diverted else {
            return self.scope.dropped(DropReason::FutureTimestamp).map(|()| None);
        };
        // A broker may refuse the record's own timestamp, and would otherwise keep its segment until that time.
        let mut headers = Headers::from_wire(raw.headers, buffer);
        headers.push(TIME_HEADER, future.to_string());
        let [key, value] = [raw.key, raw.value].map(|part| part.map(Bytes::copy_from_slice));
        diverted.forward(Record { key, value, timestamp: now, headers }).map(|()| None)
    }

    fn release(&mut self) -> Result<()> {
        self.feed.release()
    }
}
