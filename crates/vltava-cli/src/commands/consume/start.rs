//! Where reading starts.

use vltava::client::{Offsets, Place};

use super::{Consumer, find};
use crate::failure::Result;

#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct Start {
    /// Start at the oldest record
    #[arg(long)]
    from_beginning: bool,

    /// Start at this offset in each partition; -N is N before the end
    #[arg(short = 'o', long, value_name = "OFFSET", alias = "offset", allow_negative_numbers = true)]
    from_offset: Option<i64>,

    /// Start at this time: ISO 8601 (UTC unless it has an offset), milliseconds since 1970, or such as '10m ago'
    #[arg(long, value_name = "TIME", aliases = ["time", "since"], value_parser = crate::time::argument)]
    from_time: Option<i64>,
}

impl Start {
    pub(super) fn is_at_end(&self) -> bool {
        !self.from_beginning && self.from_offset.is_none() && self.from_time.is_none()
    }

    /// The first offset that is wanted from each partition. It may lie past the end.
    pub(super) async fn offsets(&self, consumer: &mut Consumer, ends: &Offsets) -> Result<Offsets> {
        if self.is_at_end() {
            return Ok(ends.clone());
        }
        let mut offsets = find(consumer, self.from_time.map_or(Place::Start, Place::Time)).await?;
        if let Some(given) = self.from_offset {
            for (first, end) in offsets.values_mut().zip(ends.values()) {
                *first = (*first).max(if given < 0 { end.saturating_add(given) } else { given });
            }
        }
        Ok(offsets)
    }
}
