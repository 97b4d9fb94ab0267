//! Notices keys that another client's hash has placed, by looking at the first of each batch.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use vltava_wire::records::Records;

use crate::notices::Notices;
use crate::topology::KeyCodec;
use crate::{NoticeKind, Partitioner};

/// How many keys of one batch it looks at while it cannot tell whose hash is at fault.
const MOST_KEYS: usize = 16;

/// Watches all partitions of one topic.
pub(crate) struct Sampler {
    topic: Arc<str>,
    partitions: NonZeroU32,
    declared: Partitioner,
    codec: Arc<dyn KeyCodec>,
    /// A bit for each partitioner that explains every sample so far.
    plausible: AtomicU8,
    notices: Arc<Notices>,
}

impl Sampler {
    pub(super) fn new(
        topic: Arc<str>,
        partitions: NonZeroU32,
        declared: Partitioner,
        codec: Arc<dyn KeyCodec>,
        notices: Arc<Notices>,
    ) -> Self {
        let plausible = AtomicU8::new(Partitioner::ALL.iter().fold(0, |all, &partitioner| all | bit(partitioner)));
        Self { topic, partitions, declared, codec, plausible, notices }
    }

    pub(super) fn sample(&self, mut batch: Records, partition: i32) {
        let before = self.plausible.load(Ordering::Relaxed);
        let (mut left, mut reader) = (before, batch.reader());
        for _ in 0..MOST_KEYS {
            // A damaged record is reported when its turn comes.
            let Ok(Some((_, record))) = reader.read() else { break };
            // Some clients scatter empty keys, as all do null ones.
            if let Some(key) = record.key.filter(|key| !key.is_empty()) {
                left = among(left).filter(|&it| self.explains(it, key, partition)).fold(0, |all, it| all | bit(it));
            }
            if left & bit(self.declared) != 0 || left.count_ones() <= 1 {
                break;
            }
        }
        if left != before {
            left &= self.plausible.fetch_and(left, Ordering::Relaxed);
            if left & bit(self.declared) == 0 {
                self.report(among(left).next());
            }
        }
    }

    /// A windowed key is placed by the key within if Kafka Streams wrote it, and otherwise by all its bytes.
    fn explains(&self, partitioner: Partitioner, key: &[u8], partition: i32) -> bool {
        let leads_here = |bytes| partitioner.partition(bytes, self.partitions) == partition as u32;
        leads_here(key) || leads_here(self.codec.placed_by(key))
    }

    #[cold]
    fn report(&self, suspect: Option<Partitioner>) {
        let Self { topic, declared, .. } = self;
        let remedy = match suspect {
            Some(suspect) => format!(
                "all that were sampled are where `Partitioner::{suspect:?}` does, so declare that with \
                 `Topic::partitioned_by`"
            ),
            None => {
                "no one partitioner explains them, so its producers disagree, use a function of their own, or wrote \
                     before it grew; make them agree, or `repartition` the stream first"
                    .into()
            }
        };
        let message = format!(
            "topic `{topic}` has keys in other partitions than `Partitioner::{declared:?}` chooses, so joins and \
             aggregations may not find their equals; {remedy}"
        );
        self.notices.post(NoticeKind::MisplacedKeys, topic.clone(), message);
    }
}

fn bit(partitioner: Partitioner) -> u8 {
    1 << partitioner as u8
}

fn among(bits: u8) -> impl Iterator<Item = Partitioner> {
    Partitioner::ALL.iter().copied().filter(move |&partitioner| bits & bit(partitioner) != 0)
}
