//! Java's default placement of keys.

use std::num::NonZeroU32;

/// The partition, out of `count`, to which Java's producer sends `key`.
#[inline]
pub fn partition_for(key: &[u8], count: NonZeroU32) -> u32 {
    // Java clears the sign bit. Reading the hash as unsigned would misplace half of all keys.
    (murmur2(key) & 0x7fff_ffff) as u32 % count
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
    fn a_negative_hash_loses_its_sign_bit() {
        let twelve = NonZeroU32::new(12).unwrap();
        assert_eq!(partition_for(b"100:48069", twelve), 9);
        assert_eq!(partition_for(b"a", twelve), 4);
    }
}
