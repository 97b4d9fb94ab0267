//! Message indexes: the bytes after a schema's id that say which of the file's messages a record holds.
//!
//! They are a count and then a position for each level of nesting, all as zigzag varints. The file's first message is
//! shortened to a count of zero.

use prost::encoding::decode_varint;
use prost_reflect::MessageDescriptor;
use vltava_wire::varint;

use super::source::NESTING;
use super::wire::unzigzag;
use crate::CodecError;

/// The indexes of a file's first message.
pub(super) const FIRST: &[u8] = &[0];

/// The shortest indexes of a message.
pub(super) fn of(message: &MessageDescriptor) -> Box<[u8]> {
    // A path alternates between a field of the descriptor and a position in it.
    let positions: Vec<i32> = message.path().iter().copied().skip(1).step_by(2).collect();
    if positions == [0] {
        return FIRST.into();
    }
    let mut out = Vec::new();
    varint::write(&mut out, positions.len() as i64);
    positions.into_iter().for_each(|position| varint::write(&mut out, position.into()));
    out.into()
}

/// Parts the indexes from the message that follows them.
pub(super) fn split(framed: &[u8]) -> Result<(&[u8], &[u8]), CodecError> {
    let body = read(framed, |_| ())?;
    Ok((&framed[..framed.len() - body.len()], body))
}

/// Shows each position to `visit`, outermost first, and returns what follows them.
pub(super) fn read(mut framed: &[u8], mut visit: impl FnMut(usize)) -> Result<&[u8], CodecError> {
    let mut next = || {
        let Ok(number) = decode_varint(&mut framed).map(unzigzag) else {
            refuse!("the message indexes are cut short or malformed");
        };
        usize::try_from(number).map_err(|_| CodecError::new(format_args!("the message indexes hold {number}")))
    };
    match next()? {
        0 => visit(0),
        count @ ..=NESTING => (0..count).try_for_each(|_| next().map(&mut visit))?,
        count => refuse!("there are {count} message indexes, and the limit is {NESTING}"),
    }
    Ok(framed)
}
