//! Turns one file's text into a descriptor whose names are not yet resolved.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto};

use crate::CodecError;

/// How deep a schema's messages, brackets and dotted names may go.
pub(super) const NESTING: usize = 32;
/// The length of a full name.
pub(super) const NAME_BYTES: usize = 1024;
/// How many extension ranges may share one list of options, which is copied for each.
const SHARING: usize = 100;

/// The descriptor, and its bytes if it came as bytes. Only those hold its custom options.
pub(super) fn parse(name: &str, text: &str) -> Result<(FileDescriptorProto, Option<Vec<u8>>), CodecError> {
    // Source that declares anything has a brace or a semicolon, so it is never valid Base64.
    let encoded = BASE64_STANDARD.decode(text.trim()).ok();
    let mut file = match &encoded {
        Some(bytes) => FileDescriptorProto::decode(bytes.as_slice()).map_err(|error| {
            CodecError::new(format_args!("it is neither `.proto` source nor a descriptor in Base64: {error}"))
        })?,
        None => from_source(name, &screened(text)?)?,
    };
    file.name = Some(name.into());
    // With them, resolving takes time in proportion to options times declarations.
    file.source_code_info = None;
    Ok((file, encoded))
}

fn from_source(name: &str, source: &str) -> Result<FileDescriptorProto, CodecError> {
    let mut file = protox_parse::parse(name, source).map_err(|error| match error.span() {
        Some(span) => on_line(source.as_bytes(), span.start, error),
        None => CodecError::new(error),
    })?;
    file.message_type.iter_mut().for_each(put_maps_last);
    Ok(file)
}

/// Message indexes count the messages that a text declares. Java does not count the entry type behind a `map<K, V>`,
/// while Python counts every type in the descriptor. With those types last, the two agree.
fn put_maps_last(message: &mut DescriptorProto) {
    // An entry type that is spelt out has its option still uninterpreted, so it keeps its place.
    message.nested_type.sort_by_key(|nested| nested.options.as_ref().is_some_and(|options| options.map_entry()));
    message.nested_type.iter_mut().for_each(put_maps_last);
}

/// Refuses source that would exhaust the stack or the memory of the parser or of the resolver. Comments are blanked,
/// so that the parser cannot see anything that was not looked at here.
fn screened(source: &str) -> Result<String, CodecError> {
    let mut bytes = source.as_bytes().to_vec();
    let (mut at, mut closers, mut name_bytes, mut dots, mut commas) = (0, Vec::new(), 0, 0, 0);
    while let Some(&byte) = bytes.get(at) {
        let fault = |what: &dyn std::fmt::Display| Err(on_line(source.as_bytes(), at, what));
        let mut length = 1;
        match &source.as_bytes()[at..] {
            [b'#', ..] | [b'/', b'/' | b'*', ..] => {
                let found = match source[at..].strip_prefix("/*") {
                    Some(rest) => rest.find("*/").map(|end| end + 4),
                    None => source[at..].split('\n').next().map(str::len),
                };
                let Some(found) = found else { return fault(&"the comment never ends") };
                length = found;
                bytes[at..at + length].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            }
            [b'"' | b'\'', rest @ ..] => match string_length(byte, rest) {
                Some(found) => length += found,
                None => return fault(&"the string never ends"),
            },
            [b'{' | b'[' | b'<', ..] if closers.len() == NESTING => {
                return fault(&format_args!("it is nested more than {NESTING} deep"));
            }
            [b'[', ..] if commas >= SHARING => return fault(&format_args!("more than {SHARING} ranges share options")),
            // In ASCII, each of these closes two places after it opens.
            [b'{' | b'[' | b'<', ..] => closers.push(byte + 2),
            [b'}' | b']' | b'>', ..] if closers.pop() != Some(byte) => {
                return fault(&format_args!("unexpected '{}'", char::from(byte)));
            }
            _ => {}
        }
        match bytes[at] {
            b';' | b'{' | b'}' | b'[' | b':' => (name_bytes, dots, commas) = (0, 0, 0),
            b',' => (name_bytes, dots, commas) = (0, 0, commas + 1),
            b'=' => (name_bytes, dots) = (0, 0),
            b'.' => dots += 1,
            b'"' | b'\'' => {}
            other => name_bytes += usize::from(!other.is_ascii_whitespace()),
        }
        if name_bytes > NAME_BYTES || dots > NESTING {
            return fault(&format_args!("a name has more than {NAME_BYTES} bytes or {NESTING} dots"));
        }
        at += length;
    }
    Ok(String::from_utf8(bytes)?)
}

/// The length of a string after its opening quote.
fn string_length(quote: u8, rest: &[u8]) -> Option<usize> {
    let mut escaped = false;
    let end = rest.iter().take_while(|&&byte| byte != b'\n').position(|&byte| {
        let closes = byte == quote && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    end.map(|end| end + 1)
}

fn on_line(source: &[u8], offset: usize, what: impl std::fmt::Display) -> CodecError {
    let line = 1 + source.iter().take(offset).filter(|&&byte| byte == b'\n').count();
    CodecError::new(format_args!("line {line}: {what}"))
}
