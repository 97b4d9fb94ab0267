//! The wire format: fields as numbers and raw values, with no schema.

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

use crate::CodecError;

/// How deep messages may be nested in a record. It is prost's limit too.
pub(super) const DEPTH: usize = 100;

/// A value, as far as its wire type tells.
#[derive(Clone, Copy, Debug)]
pub(super) enum Raw<'a> {
    Number(u64),
    /// What follows a length, or lies between a group's tags.
    Bytes(&'a [u8]),
}

/// Reads the value that follows a tag.
pub(super) fn read<'a>(number: u32, wire_type: WireType, input: &mut &'a [u8]) -> Result<Raw<'a>, CodecError> {
    Ok(match wire_type {
        WireType::Varint => Raw::Number(decode_varint(input)?),
        WireType::ThirtyTwoBit => Raw::Number(little_endian(take(4, input)?)),
        WireType::SixtyFourBit => Raw::Number(little_endian(take(8, input)?)),
        WireType::LengthDelimited => Raw::Bytes(take(decode_varint(input)?, input)?),
        WireType::StartGroup => Raw::Bytes(group(number, input)?),
        WireType::EndGroup => refuse!("a group ends that never began"),
    })
}

fn take<'a>(length: u64, input: &mut &'a [u8]) -> Result<&'a [u8], CodecError> {
    match usize::try_from(length).ok().and_then(|length| input.split_off(..length)) {
        Some(bytes) => Ok(bytes),
        None => refuse!("it takes {length} bytes, but only {} are left", input.len()),
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn group<'a>(number: u32, input: &mut &'a [u8]) -> Result<&'a [u8], CodecError> {
    let (whole, mut open) = (*input, vec![number]);
    while !input.is_empty() {
        let length = whole.len() - input.len();
        match decode_key(input)? {
            (_, WireType::StartGroup) if open.len() == DEPTH => refuse!("it is nested more than {DEPTH} deep"),
            (inner, WireType::StartGroup) => open.push(inner),
            (inner, WireType::EndGroup) if open.pop() == Some(inner) => {
                if open.is_empty() {
                    return Ok(&whole[..length]);
                }
            }
            (inner, wire_type) => _ = read(inner, wire_type, input)?,
        }
    }
    refuse!("the group never ends")
}

/// Appends a value with its tag.
pub(super) fn write(number: u32, wire_type: WireType, value: Raw<'_>, out: &mut Vec<u8>) {
    encode_key(number, wire_type, out);
    write_untagged(wire_type, value, out);
    if wire_type == WireType::StartGroup {
        encode_key(number, WireType::EndGroup, out);
    }
}

pub(super) fn write_untagged(wire_type: WireType, value: Raw<'_>, out: &mut Vec<u8>) {
    match (wire_type, value) {
        (WireType::ThirtyTwoBit, Raw::Number(bits)) => out.extend((bits as u32).to_le_bytes()),
        (WireType::SixtyFourBit, Raw::Number(bits)) => out.extend(bits.to_le_bytes()),
        (_, Raw::Number(number)) => encode_varint(number, out),
        (WireType::StartGroup, Raw::Bytes(bytes)) => out.extend_from_slice(bytes),
        (_, Raw::Bytes(bytes)) => {
            encode_varint(bytes.len() as u64, out);
            out.extend_from_slice(bytes);
        }
    }
}

pub(super) fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

pub(super) fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}
