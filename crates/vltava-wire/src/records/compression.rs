//! The four codecs, in the framings that Kafka uses.

use std::fmt;
use std::io::{self, Read, Write};
use std::str::FromStr;

use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use crate::{Error, Result};

/// Java's snappy library starts a stream with this mark and two version numbers.
const XERIAL_MARK: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const XERIAL_BLOCK: usize = 32 << 10;

/// How a batch's records are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants are the values of `compression.type`")]
pub enum Compression {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Compression {
    /// Every codec, in the order of their numbers.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn from_attributes(attributes: i16) -> Result<Self> {
        Self::ALL.get(attributes as usize & 7).copied().ok_or(Error::Malformed("a batch's compression is unknown"))
    }

    pub(super) fn compress(self, plain: &[u8]) -> Result<Vec<u8>> {
        let packed = match self {
            Self::None => Ok(plain.to_vec()),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(plain).and_then(|()| encoder.finish())
            }
            Self::Snappy => compress_snappy(plain),
            Self::Lz4 => {
                let format = FrameInfo::new().block_mode(BlockMode::Independent).block_size(BlockSize::Max64KB);
                let mut encoder = FrameEncoder::with_frame_info(format, Vec::new());
                encoder.write_all(plain).and_then(|()| Ok(encoder.finish()?))
            }
            Self::Zstd => zstd::bulk::compress(plain, zstd::DEFAULT_COMPRESSION_LEVEL),
        };
        packed.map_err(|cause| self.failure(&cause))
    }

    /// Fills the empty `plain`, and gives up as soon as it is known to outgrow `limit`.
    pub(super) fn decompress(self, packed: &[u8], plain: &mut Vec<u8>, limit: usize) -> Result<()> {
        let mut drain = |decoder: &mut dyn Read| decoder.take(limit as u64 + 1).read_to_end(plain);
        let size = match self {
            Self::None => drain(&mut { packed }),
            Self::Gzip => drain(&mut flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Lz4 => drain(&mut FrameDecoder::new(packed)),
            Self::Zstd => zstd::Decoder::with_buffer(packed).and_then(|mut decoder| drain(&mut decoder)),
            Self::Snappy => decompress_snappy(packed, plain, limit),
        };
        match size.map_err(|cause| self.failure(&cause))? {
            size if size > limit => Err(Error::TooLarge { what: "a batch's decompressed size in bytes", limit }),
            _ => Ok(()),
        }
    }

    fn failure(self, cause: &io::Error) -> Error {
        Error::Compression { codec: self, cause: cause.to_string() }
    }
}

fn compress_snappy(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut packed = [XERIAL_MARK, &XERIAL_VERSIONS].concat();
    let mut encoder = snap::raw::Encoder::new();
    for block in plain.chunks(XERIAL_BLOCK) {
        let block = encoder.compress_vec(block)?;
        packed.extend((block.len() as u32).to_be_bytes());
        packed.extend(block);
    }
    Ok(packed)
}

/// Java frames its blocks; librdkafka writes one bare block. Returns the size, which past `limit` is only announced.
fn decompress_snappy(packed: &[u8], plain: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    let mut append = |block: &[u8]| -> io::Result<usize> {
        let start = plain.len();
        let size = start.saturating_add(snap::raw::decompress_len(block)?);
        if size <= limit {
            plain.resize(size, 0);
            snap::raw::Decoder::new().decompress(block, plain.split_at_mut(start).1)?;
        }
        Ok(size)
    };
    let Some(framed) = packed.strip_prefix(XERIAL_MARK) else { return append(packed) };
    let mut blocks = framed.get(XERIAL_VERSIONS.len()..).ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut size = 0;
    while !blocks.is_empty() && size <= limit {
        let length = bytes::Buf::try_get_u32(&mut blocks)? as usize;
        size = append(blocks.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?)?;
    }
    Ok(size)
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Compression {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|codec| codec.to_string().eq_ignore_ascii_case(name));
        found.ok_or("one of none, gzip, snappy, lz4 and zstd")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decompress(codec: Compression, packed: &[u8], limit: usize) -> Result<Vec<u8>> {
        let mut plain = Vec::new();
        codec.decompress(packed, &mut plain, limit).map(|()| plain)
    }

    #[test]
    fn snappy_is_read_with_javas_framing_and_without() {
        let block = b"\x05\x10hello";
        let framed = [b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01", &b"\0\0\0\x07"[..], block, b"\0\0\0\x07", block].concat();
        assert_eq!(decompress(Compression::Snappy, block, 100).unwrap(), b"hello");
        assert_eq!(decompress(Compression::Snappy, &framed, 100).unwrap(), b"hellohello");
    }

    #[test]
    fn a_bomb_stops_at_the_limit() {
        let plain = vec![0; 4 << 20];
        for codec in Compression::ALL {
            let packed = codec.compress(&plain).unwrap();
            assert_eq!(decompress(codec, &packed, plain.len()).unwrap().len(), plain.len(), "{codec}");
            let mut partial = Vec::new();
            let refusal = codec.decompress(&packed, &mut partial, 1000).unwrap_err();
            assert!(matches!(refusal, Error::TooLarge { limit: 1000, .. }), "{codec}: {refusal}");
            assert!(partial.capacity() < 10_000, "{codec} took {} bytes", partial.capacity());
        }
    }

    #[test]
    fn a_snappy_block_that_claims_gigabytes_gets_none() {
        let refusal = decompress(Compression::Snappy, b"\xff\xff\xff\xff\x0f", 1000).unwrap_err();
        assert!(matches!(refusal, Error::TooLarge { .. }), "{refusal}");
    }
}
