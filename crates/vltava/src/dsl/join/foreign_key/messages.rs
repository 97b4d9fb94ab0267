//! The messages of a foreign-key join, in Java's bytes.

use bytes::{Buf, BufMut, Bytes};
use vltava_codec::{Codable, Codec, CodecError, Destination, Input};

/// Set in the version byte when no hash follows.
const HASHLESS: u8 = 0x80;

/// Stands for a left row's value, to tell whether a response is about the row as it is now.
pub(super) type Hash = [u8; 16];

pub(super) fn hash(mut value: &[u8]) -> Hash {
    // Reading from a slice cannot fail. Java writes the low half first.
    murmur3::murmur3_x64_128(&mut value, 104_729).unwrap_or(0).rotate_left(64).to_be_bytes()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Instruction {
    Unsubscribe = 0,
    UnsubscribeAndAnswer = 1,
    SubscribeAndAnswer = 2,
    SubscribeAndAnswerIfFound = 3,
}

/// From a left row to the task that has its foreign key. The record's key is that foreign key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Subscription {
    pub(super) instruction: Instruction,
    /// `None` if the row was deleted.
    pub(super) hash: Option<Hash>,
    pub(super) primary_key: Bytes,
    /// Where the response goes. Java's first version of the message leaves that to the key.
    pub(super) partition: Option<u32>,
}

/// Back to the left row, whose key is the record's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Response {
    pub(super) hash: Option<Hash>,
    pub(super) right: Option<Bytes>,
    /// Not part of the bytes.
    pub(super) partition: Option<u32>,
}

#[derive(Default)]
pub(super) struct Wire;

impl Codable for Subscription {
    type Codec = Wire;
}

impl Codec<Subscription> for Wire {
    fn format(&self) -> String {
        "subscription".into()
    }

    fn encode(&self, value: &Subscription, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        out.extend([first_byte(value.partition.is_some().into(), value.hash), value.instruction as u8]);
        out.extend(value.hash.iter().flatten().chain(&value.primary_key));
        value.partition.inspect(|&partition| out.put_u32(partition));
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Subscription, CodecError> {
        use Instruction::*;
        let mut bytes = Bytes::copy_from_slice(input.bytes());
        let (first, instruction) = (bytes.try_get_u8()?, usize::from(bytes.try_get_u8()?));
        let instruction = [Unsubscribe, UnsubscribeAndAnswer, SubscribeAndAnswer, SubscribeAndAnswerIfFound]
            .get(instruction)
            .copied();
        let hash = read_hash(first, &mut bytes)?;
        let partition = match first & !HASHLESS {
            0 => None,
            1 => Some(bytes.split_off(bytes.len().saturating_sub(4)).try_get_u32()?),
            _ => return Err(unknown()),
        };
        Ok(Subscription { instruction: instruction.ok_or_else(unknown)?, hash, primary_key: bytes, partition })
    }
}

impl Codable for Response {
    type Codec = Wire;
}

impl Codec<Response> for Wire {
    fn format(&self) -> String {
        "response".into()
    }

    fn encode(&self, value: &Response, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        // Java cannot tell an empty value from a missing row. Version 1, which it never writes, says that it is empty.
        out.push(first_byte(value.right.as_ref().is_some_and(Bytes::is_empty).into(), value.hash));
        out.extend(value.hash.iter().flatten().chain(value.right.iter().flatten()));
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Response, CodecError> {
        let mut bytes = input.share();
        let first = bytes.try_get_u8()?;
        let hash = read_hash(first, &mut bytes)?;
        match first & !HASHLESS {
            version @ (0 | 1) => {
                Ok(Response { hash, right: (version == 1 || !bytes.is_empty()).then_some(bytes), partition: None })
            }
            _ => Err(unknown()),
        }
    }
}

fn first_byte(version: u8, hash: Option<Hash>) -> u8 {
    if hash.is_some() { version } else { version | HASHLESS }
}

fn read_hash(first: u8, bytes: &mut Bytes) -> Result<Option<Hash>, CodecError> {
    Ok((first & HASHLESS == 0).then(|| bytes.try_get_u128()).transpose()?.map(u128::to_be_bytes))
}

fn unknown() -> CodecError {
    CodecError::new("it is no message of a foreign-key join that this release knows")
}
