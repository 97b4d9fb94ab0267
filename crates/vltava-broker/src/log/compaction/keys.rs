//! The latest offset of each key, in memory that does not depend on the keys' size.

use std::collections::HashMap;

use siphasher::sip128::SipHasher13;
use vltava_host::Host;

/// Keys are known by a 128-bit hash with a fresh secret, so that neither chance nor a producer makes two collide.
pub(super) struct LatestOffsets {
    hasher: SipHasher13,
    offsets: HashMap<(u64, u64), i64, foldhash::fast::FixedState>,
}

impl LatestOffsets {
    pub(super) fn new(host: &Host) -> Self {
        Self { hasher: SipHasher13::new_with_keys(host.random(), host.random()), offsets: HashMap::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.offsets.len()
    }

    pub(super) fn insert(&mut self, key: &[u8], offset: i64) {
        self.offsets.insert(self.hasher.hash(key).as_u64(), offset);
    }

    /// Whether a record with `key` comes after `offset`.
    pub(super) fn supersedes(&self, key: &[u8], offset: i64) -> bool {
        self.offsets.get(&self.hasher.hash(key).as_u64()).is_some_and(|&latest| latest > offset)
    }
}
