//! Envelopes: a frame is a length, a header and a message.

use bytes::Bytes;

use crate::messages::{ApiVersionsRequest, Request};
use crate::{Error, Field, Pieces, Reader, Result, Writer};

/// The largest frame that is read, and the largest size to which a batch may decompress.
pub const MAX_FRAME_BYTES: usize = 128 << 20;

/// What precedes every request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHeader {
    /// Which request follows: its [`Request::KEY`].
    pub api_key: i16,
    /// The version of the request, and of the response that it asks for.
    pub version: i16,
    /// Repeated in the response.
    pub correlation_id: i32,
    /// The sender's name for itself.
    pub client_id: Option<String>,
}

/// Frames a request, length included.
pub fn write_request<R: Request>(request: &R, version: i16, correlation_id: i32, client_id: &str) -> Result<Pieces> {
    let mut header = Writer::new(0, false);
    R::KEY.write(&mut header);
    version.write(&mut header);
    correlation_id.write(&mut header);
    client_id.to_owned().write(&mut header);
    let mut body = Writer::new(version, version >= R::FLEXIBLE);
    body.end_structure();
    request.write(&mut body);
    with_length([header, body])
}

/// Splits a frame, without its length, into the header and what [`read_request`] takes.
pub fn read_request_header(frame: Bytes) -> Result<(RequestHeader, Bytes)> {
    let mut reader = Reader::new(frame, 0, false);
    let header = RequestHeader {
        api_key: Field::read(&mut reader)?,
        version: Field::read(&mut reader)?,
        correlation_id: Field::read(&mut reader)?,
        client_id: Field::read(&mut reader)?,
    };
    Ok((header, reader.into_rest()))
}

/// Reads the request that follows a header.
pub fn read_request<R: Request>(rest: Bytes, version: i16) -> Result<R> {
    let mut reader = Reader::new(rest, version, version >= R::FLEXIBLE);
    reader.end_structure()?;
    R::read(&mut reader)
}

/// Frames a response, length included.
pub fn write_response<R: Request>(response: &R::Response, version: i16, correlation_id: i32) -> Result<Pieces> {
    let mut writer = Writer::new(version, version >= R::FLEXIBLE);
    correlation_id.write(&mut writer);
    if has_tagged_header::<R>() {
        writer.end_structure();
    }
    response.write(&mut writer);
    with_length([writer])
}

/// Reads a response from its frame, without the length, and checks that it answers the right request.
pub fn read_response<R: Request>(frame: Bytes, version: i16, correlation_id: i32) -> Result<R::Response> {
    let mut reader = Reader::new(frame, version, version >= R::FLEXIBLE);
    if i32::read(&mut reader)? != correlation_id {
        return Err(Error::Malformed("the response is to another request"));
    }
    if has_tagged_header::<R>() {
        reader.end_structure()?;
    }
    Field::read(&mut reader)
}

/// A client must be able to read this one response's header before it knows what the broker speaks.
fn has_tagged_header<R: Request>() -> bool {
    R::KEY != ApiVersionsRequest::KEY
}

fn with_length<const N: usize>(parts: [Writer; N]) -> Result<Pieces> {
    let mut frame = Pieces::default();
    for part in parts {
        frame.0.extend(part.finish()?.0);
    }
    let refusal = Error::TooLarge { what: "a frame's size in bytes", limit: i32::MAX as usize };
    let length = i32::try_from(frame.size()).map_err(|_| refusal)?;
    frame.0.insert(0, Bytes::copy_from_slice(&length.to_be_bytes()));
    Ok(frame)
}
