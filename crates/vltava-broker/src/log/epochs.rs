//! Which run of the broker wrote which offsets.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Reign {
    epoch: i32,
    first_offset: i64,
}

/// The leader epochs that wrote to a log, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Epochs(Vec<Reign>);

impl Epochs {
    pub(super) fn note(&mut self, epoch: i32, offset: i64) {
        if self.0.last().is_none_or(|last| last.epoch < epoch) {
            self.0.push(Reign { epoch, first_offset: offset });
        }
    }

    /// The epoch that wrote `offset`, or the last before it.
    pub(crate) fn at(&self, offset: i64) -> Option<i32> {
        self.0.iter().rfind(|reign| reign.first_offset <= offset).map(|reign| reign.epoch)
    }

    /// The latest epoch up to `epoch`, and the offset at which a later one took over, if any has.
    pub(crate) fn end_of(&self, epoch: i32) -> (i32, Option<i64>) {
        let (until, after) = self.0.split_at(self.0.partition_point(|reign| reign.epoch <= epoch));
        (until.last().map_or(epoch, |reign| reign.epoch), after.first().map(|reign| reign.first_offset))
    }

    pub(super) fn forget_below(&mut self, offset: i64) {
        self.0.drain(..self.0.partition_point(|reign| reign.first_offset <= offset).saturating_sub(1));
        if let Some(first) = self.0.first_mut() {
            first.first_offset = first.first_offset.max(offset);
        }
    }

    pub(super) fn forget_from(&mut self, offset: i64) {
        self.0.retain(|reign| reign.first_offset < offset);
    }
}
