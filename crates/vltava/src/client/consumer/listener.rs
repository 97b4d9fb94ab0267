//! Hearing of rebalances.

use crate::Result;
use crate::client::{Offsets, TopicPartition};

/// Hears which partitions a subscribed [`Consumer`](super::Consumer) gains and loses.
///
/// It is called from within `poll` and `close`, and they return its errors. The rebalance goes on regardless.
#[allow(unused_variables, reason = "the names document the methods")]
pub trait Listener: Send + 'static {
    /// A rebalance has ended, and has added these partitions, which may be none. The result says where to start
    /// reading, for those that should not start at the group's offset.
    fn assigned(&mut self, partitions: &[TopicPartition]) -> Result<Offsets> {
        Ok(Offsets::new())
    }

    /// These partitions are about to go, and were read up to `positions`. The result is committed before another
    /// member gets them, over any automatic commit. After an error, nothing is.
    fn revoked(&mut self, partitions: &[TopicPartition], positions: Offsets) -> Result<Offsets> {
        Ok(Offsets::new())
    }

    /// The group went on without this consumer, so others may be reading these partitions already.
    fn lost(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        Ok(())
    }
}

/// Hears nothing.
impl Listener for () {}
