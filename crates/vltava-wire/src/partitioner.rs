//! Where Kafka's clients put a key.

use std::num::NonZeroU32;

/// The way from a key's bytes to its partition. Kafka's clients do not agree on one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Partitioner {
    /// MurmurHash2: the default of Java's producer, and librdkafka's `murmur2` and `murmur2_random`.
    #[default]
    Java,
    /// CRC-32: the default of librdkafka and so of the clients built on it, `consistent_random`, and its `consistent`.
    Librdkafka,
    /// The magnitude of FNV-1a: Sarama's default, `NewHashPartitioner`, and librdkafka's `fnv1a` and `fnv1a_random`.
    Sarama,
    /// FNV-1a without its sign bit: Sarama's `NewReferenceHashPartitioner`.
    SaramaReference,
}

impl Partitioner {
    /// Every one. Applications commit their places in this list, so it only ever grows at its end.
    pub const ALL: &[Self] = &[Self::Java, Self::Librdkafka, Self::Sarama, Self::SaramaReference];

    /// The partition of `key`, out of `count`.
    #[inline]
    pub fn partition(self, key: &[u8], count: NonZeroU32) -> u32 {
        if self == Self::Java { partition_for(key, count) } else { self.hash(key) % count }
    }

    fn hash(self, key: &[u8]) -> u32 {
        match self {
            Self::Java => javas_hash(key),
            Self::Librdkafka => crc_fast::crc32_iso_hdlc(key),
            Self::Sarama => fnv1a(key).unsigned_abs(),
            Self::SaramaReference => (fnv1a(key) & 0x7fff_ffff) as u32,
        }
    }
}

fn fnv1a(bytes: &[u8]) -> i32 {
    bytes.iter().fold(0x811c_9dc5_u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)) as i32
}

/// The partition, out of `count`, to which Java's producer sends `key`.
#[inline]
pub fn partition_for(key: &[u8], count: NonZeroU32) -> u32 {
    javas_hash(key) % count
}

/// Java clears the sign bit. Reading the hash as unsigned would misplace half of all keys.
#[inline]
fn javas_hash(key: &[u8]) -> u32 {
    (murmur2(key) & 0x7fff_ffff) as u32
}

/// MurmurHash2 with Kafka's seed.
#[inline]
pub fn murmur2(bytes: &[u8]) -> i32 {
    const MIX: u32 = 0x5bd1_e995;
    let (words, tail) = bytes.as_chunks::<4>();
    let mut hash = 0x9747_b28c ^ bytes.len() as u32;
    for word in words {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash = hash.wrapping_mul(MIX) ^ (word ^ (word >> 24)).wrapping_mul(MIX);
    }
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        hash = (hash ^ word).wrapping_mul(MIX);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MIX);
    (hash ^ (hash >> 15)) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_equal_javas() {
        assert_eq!(murmur2(b"21"), -973_932_308);
        assert_eq!(murmur2(b"abc"), 479_470_107);
        assert_eq!(murmur2(b"foobar"), -790_332_482);
        assert_eq!(murmur2(b"a-little-bit-long-string"), -985_981_536);
        assert_eq!(murmur2(b"a-little-bit-longer-string"), -1_486_304_829);
    }

    #[test]
    fn other_clients_hashes_equal_their_published_values() {
        // CRC-32's check value, and two of librdkafka's own cases, of which the second is negative at first.
        assert_eq!(Partitioner::Librdkafka.hash(b"123456789"), 0xcbf4_3926);
        assert_eq!(Partitioner::Sarama.hash(b"kafka"), 0x0d33_c4e1);
        assert_eq!(Partitioner::Sarama.hash(b""), 0x7ee3_623b);
        assert_eq!(Partitioner::SaramaReference.hash(b""), 0x011c_9dc5);
    }

    #[test]
    fn a_negative_hash_loses_its_sign_bit() {
        let twelve = NonZeroU32::new(12).unwrap();
        assert_eq!(partition_for(b"100:48069", twelve), 9);
        assert_eq!(partition_for(b"a", twelve), 4);
    }
}
