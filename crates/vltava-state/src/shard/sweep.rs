//! Learns what the engine has, for a shard that was not there to see it written.
//!
//! Reading all of it at once would hold up the start, perhaps for keys that nobody wants. So each read that has to go to
//! the engine pays for a few more entries in order, which cost far less. They are kept until memory runs out, and from
//! then on only noted in a filter.

use std::ops::Bound::Excluded;

use bytes::Bytes;

use super::filter::Filter;
use super::{Elsewhere, Shard};
use crate::{Engine, Result};

const READS_PER_PAGE: u32 = 64;
const PAGE_ENTRIES: usize = 4096;
const PAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Sweep {
    /// The last key that it has seen.
    after: Option<Bytes>,
    reads: u32,
    /// Once it has stopped keeping what it finds.
    filter: Option<Filter>,
    is_abandoned: bool,
}

impl Sweep {
    pub(super) fn abandoned() -> Self {
        Self { is_abandoned: true, ..Self::default() }
    }

    pub(super) fn size(&self) -> usize {
        self.filter.as_ref().map_or(0, Filter::size)
    }

    pub(super) fn give_up_loading(&mut self) -> Option<&mut Filter> {
        (!self.is_abandoned).then(|| self.filter.get_or_insert_default())
    }
}

impl Shard {
    /// Counts a read that may have to go to the engine, and takes the next step of the sweep if one is due.
    #[inline]
    pub(crate) fn sweep(&mut self, engine: &dyn Engine) -> Result<()> {
        let Elsewhere::Unknown(sweep) = &mut self.elsewhere else { return Ok(()) };
        sweep.reads = (sweep.reads + 1) % READS_PER_PAGE;
        if sweep.reads > 0 || sweep.is_abandoned {
            return Ok(());
        }
        let mut sweep = std::mem::take(sweep);
        let is_done = self.sweep_page(&mut sweep, engine);
        self.elsewhere = match is_done {
            Ok(true) => sweep.filter.map_or(Elsewhere::None, Elsewhere::Among),
            _ => Elsewhere::Unknown(sweep),
        };
        is_done.map(drop)
    }

    #[cold]
    fn sweep_page(&mut self, sweep: &mut Sweep, engine: &dyn Engine) -> Result<bool> {
        let (span, after, mut bytes) = (self.shape.span_of(&self.prefix), sweep.after.clone(), 0);
        let (lower, upper) = crate::shape::borrow(&span);
        for (count, entry) in engine.range((after.as_deref().map_or(lower, Excluded), upper)).enumerate() {
            if count == PAGE_ENTRIES || bytes > PAGE_BYTES {
                return Ok(false);
            }
            let (key, value) = entry?;
            match &mut sweep.filter {
                Some(filter) => filter.extend([self.shape.group_of(&key)], PAGE_ENTRIES),
                None => {
                    self.has_swept = true;
                    if self.index.find(&self.log, &key).is_none() {
                        self.copy(&key, Some(&value))?;
                    }
                }
            }
            bytes += key.len() + value.len();
            sweep.after = Some(key);
        }
        Ok(true)
    }
}
