//! Letting go of what an earlier version of the topology had.

use super::{Builder, Source, Stream};
use crate::Codable;
use crate::coder::Codecs;
use crate::topology::TopicName;

impl Builder {
    /// Declares that a store of an earlier version is no longer wanted. Each instance removes its files at the start,
    /// and the changelog is deleted once no instance of that version is left. After that, the call can go.
    pub fn drop_store(&self, name: &str) {
        self.graph.borrow_mut().dropped_stores.push(name.into());
    }

    /// The records that an earlier version has sent, or is still sending, through the repartition of this name, which
    /// this version no longer writes. Their keys are in place, so they can be merged into the way that replaces it.
    ///
    /// Once they are all processed, the next version can leave the call out, and the topic is then deleted.
    pub fn leftovers<K: Codable, V: Codable>(&self, repartition: &str) -> Stream<K, V> {
        let source = Source::of(TopicName::repartition(repartition), Codecs::of_types());
        Stream::new(source.add_to(&self.graph), false)
    }
}
