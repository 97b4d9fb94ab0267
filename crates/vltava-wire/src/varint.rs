//! Variable-length integers: seven bits a byte, lowest first. Signed ones are zigzag-encoded.

/// Reads an unsigned integer off the front of `input`.
#[inline(always)]
pub(crate) fn read_unsigned(input: &mut &[u8]) -> Option<u64> {
    match **input {
        [low @ ..0x80, ref rest @ ..] => {
            *input = rest;
            Some(low.into())
        }
        [low, high @ ..0x80, ref rest @ ..] => {
            *input = rest;
            Some(u64::from(low & 0x7f) | u64::from(high) << 7)
        }
        _ => {
            let (value, length) = read_long(input)?;
            *input = input.get(length..)?;
            Some(value)
        }
    }
}

#[inline]
fn read_long(input: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, &byte) in input.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value, index + 1));
        }
    }
    None
}

/// Reads a signed integer off the front of `input`.
#[inline(always)]
pub(crate) fn read(input: &mut &[u8]) -> Option<i64> {
    read_unsigned(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// Reads a length and that many bytes. A length of -1 is a null.
#[inline(always)]
pub fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match read(input)? {
        -1 => Some(None),
        length => input.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

#[inline(always)]
pub(crate) fn write_unsigned(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends a signed integer.
#[inline(always)]
pub fn write(out: &mut Vec<u8>, value: i64) {
    write_unsigned(out, zigzag(value));
}

#[inline(always)]
pub(crate) fn write_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    match bytes {
        Some(bytes) => {
            write(out, bytes.len() as i64);
            out.extend_from_slice(bytes);
        }
        None => write(out, -1),
    }
}

/// How many bytes [`write()`] takes.
#[inline(always)]
pub(crate) fn size(value: i64) -> usize {
    // Finding the highest bit is slow on some processors, and these branches are easy to predict.
    match zigzag(value) {
        ..0x80 => 1,
        0x80..0x4000 => 2,
        0x4000..0x20_0000 => 3,
        large => (large.ilog2() as usize * 9 + 73) / 64,
    }
}

/// How many bytes [`write_bytes`] takes.
#[inline(always)]
pub(crate) fn size_of_bytes(bytes: Option<&[u8]>) -> usize {
    bytes.map_or(1, |bytes| size(bytes.len() as i64) + bytes.len())
}

#[inline(always)]
fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_comes_back_and_has_its_stated_size() {
        for value in (0..64).flat_map(|bit| [1i64 << bit, (1i64 << bit).wrapping_sub(1), !(1i64 << bit), -1 << bit]) {
            let mut bytes = Vec::new();
            write(&mut bytes, value);
            assert_eq!(bytes.len(), size(value), "{value}");
            let mut input = &bytes[..];
            assert_eq!((read(&mut input), input.len()), (Some(value), 0));
            assert_eq!(read(&mut &bytes[..bytes.len() - 1]), None);
        }
        assert_eq!(read(&mut &[0xff; 11][..]), None);
    }
}
