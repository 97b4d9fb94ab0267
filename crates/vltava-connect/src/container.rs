//! The framing of Avro's container files: a header, and compressed blocks that each end with the header's marker.

use std::io::{self, Read, Write};

use crc_fast::CrcAlgorithm::Crc32IsoHdlc;

const MAGIC: [u8; 4] = *b"Obj\x01";

/// Of a block, compressed or not, and of anything in the header.
const MOST_BYTES: u64 = 64 << 20;

/// Nulls take no bytes, so a block's size is no bound.
const MOST_RECORDS: u64 = 1 << 26;

pub(crate) struct Header {
    pub(crate) schema: String,
    compression: Compression,
    marker: [u8; 16],
}

#[derive(Clone, Copy)]
enum Compression {
    None,
    Deflate,
    Snappy,
    Zstandard,
}

impl Header {
    /// Begins a file in Deflate, which every reader must have.
    pub(crate) fn write(schema: String, out: &mut impl Write) -> io::Result<Self> {
        let (marker, mut bytes) = (fastrand::u128(..).to_le_bytes(), MAGIC.to_vec());
        put_count(2, &mut bytes);
        for text in ["avro.schema", &schema, "avro.codec", "deflate"] {
            put_count(text.len() as u64, &mut bytes);
            bytes.extend(text.as_bytes());
        }
        put_count(0, &mut bytes);
        bytes.extend(marker);
        out.write_all(&bytes).map(|()| Self { schema, compression: Compression::Deflate, marker })
    }

    pub(crate) fn write_block(&self, records: u64, bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
        let (mut compressed, mut block) = (Vec::new(), Vec::new());
        flate2::read::DeflateEncoder::new(bytes, flate2::Compression::default()).read_to_end(&mut compressed)?;
        put_count(records, &mut block);
        put_count(compressed.len() as u64, &mut block);
        out.write_all(&[&block[..], &compressed, &self.marker].concat())
    }

    pub(crate) fn read(input: &mut impl Read) -> io::Result<Self> {
        if array(input)? != MAGIC {
            return Err(invalid("it is not an Avro container file"));
        }
        let (mut schema, mut compression) = (None, Compression::None);
        while let Some(entries) = Some(long(input)?).filter(|&entries| entries != 0) {
            // A negative count is followed by the entries' size.
            if entries < 0 {
                long(input)?;
            }
            for _ in 0..entries.unsigned_abs() {
                match (&sized(input)?[..], sized(input)?) {
                    (b"avro.schema", text) => schema = String::from_utf8(text).ok(),
                    (b"avro.codec", name) => compression = Compression::named(&String::from_utf8_lossy(&name))?,
                    _ => {}
                }
            }
        }
        Ok(Self { schema: schema.ok_or_else(|| invalid("it has no schema"))?, compression, marker: array(input)? })
    }

    /// How many records the next block has, and their bytes.
    pub(crate) fn read_block(&self, input: &mut impl Read) -> io::Result<(u64, Vec<u8>)> {
        let (records, bytes) = (count(input, MOST_RECORDS)?, sized(input)?);
        if array(input)? != self.marker {
            return Err(invalid("it is damaged: a block does not end with the file's marker"));
        }
        let bytes = self.compression.expand(bytes);
        Ok((records, bytes.map_err(|why| invalid(format!("a block cannot be decompressed: {why}")))?))
    }
}

impl Compression {
    fn named(name: &str) -> io::Result<Self> {
        match name {
            "null" => Ok(Self::None),
            "deflate" => Ok(Self::Deflate),
            "snappy" => Ok(Self::Snappy),
            "zstandard" => Ok(Self::Zstandard),
            _ => Err(invalid(format!("it is compressed with {name:.40?}, not with deflate, snappy or zstandard"))),
        }
    }

    fn expand(self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let too_large = || invalid(format!("it has more than the limit of {MOST_BYTES} bytes"));
        let read = |decoder: &mut dyn Read| {
            let mut plain = Vec::new();
            decoder.take(MOST_BYTES + 1).read_to_end(&mut plain)?;
            if plain.len() as u64 > MOST_BYTES { Err(too_large()) } else { Ok(plain) }
        };
        match self {
            Self::None => Ok(bytes),
            Self::Deflate => read(&mut flate2::bufread::DeflateDecoder::new(&bytes[..])),
            Self::Zstandard => read(&mut zstd::Decoder::with_buffer(&bytes[..])?),
            Self::Snappy => {
                let (body, checksum) = bytes.split_last_chunk().ok_or_else(|| invalid("it has no checksum"))?;
                if snap::raw::decompress_len(body)? as u64 > MOST_BYTES {
                    return Err(too_large());
                }
                let plain = snap::raw::Decoder::new().decompress_vec(body)?;
                let is_intact = crc_fast::checksum(Crc32IsoHdlc, &plain) == u64::from(u32::from_be_bytes(*checksum));
                is_intact.then_some(plain).ok_or_else(|| invalid("its checksum is wrong"))
            }
        }
    }
}

fn put_count(count: u64, out: &mut Vec<u8>) {
    let mut rest = count << 1;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

fn long(input: &mut impl Read) -> io::Result<i64> {
    let mut zigzag = 0;
    for shift in (0..64).step_by(7) {
        let [byte] = array(input)?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err(invalid("it is damaged: a number does not end"))
}

fn count(input: &mut impl Read, most: u64) -> io::Result<u64> {
    let count = long(input)?;
    let allowed = u64::try_from(count).ok().filter(|&count| count <= most);
    allowed.ok_or_else(|| invalid(format!("it claims a size of {count}, where the limit is {most}")))
}

fn sized(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count(input, MOST_BYTES)? as usize];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn invalid(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}
