//! Connections that carry frames: a 32-bit big-endian length, then that many bytes.

use std::io::{self, IoSlice};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::BoxFuture;

/// Accepts connections until it is dropped.
pub trait Listener: Send + Sync {
    /// The `host:port` at which it listens.
    fn address(&self) -> &str;

    /// The next connection.
    fn accept(&self) -> BoxFuture<'_, io::Result<Socket>>;
}

/// A connection, as two halves that can be used at once.
pub struct Socket {
    /// The half that reads.
    pub reader: SocketReader,
    /// The half that writes.
    pub writer: SocketWriter,
    /// The `host:port` of the other end.
    pub peer: String,
}

impl Socket {
    /// Joins two halves of a byte stream.
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        peer: String,
    ) -> Self {
        Self { reader: SocketReader(Box::new(reader)), writer: SocketWriter(Box::new(writer)), peer }
    }

    /// The bytes without frames, for another protocol to run on.
    pub fn into_stream(self) -> impl AsyncRead + AsyncWrite + Send + Unpin + 'static {
        tokio::io::join(self.reader.0, self.writer.0)
    }
}

/// The reading half of a [`Socket`].
pub struct SocketReader(Box<dyn AsyncRead + Send + Unpin>);

impl SocketReader {
    /// Reads the next frame's length, and refuses one above `limit`.
    pub async fn frame_length(&mut self, limit: usize) -> io::Result<usize> {
        let length = self.0.read_u32().await? as usize;
        if length > limit {
            let problem = format!("a frame of {length} bytes exceeds the limit of {limit}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
        Ok(length)
    }

    /// Appends the next `length` bytes to `buffer`, which grows only as they arrive.
    pub async fn frame_body(&mut self, length: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
        let mut body = (&mut self.0).take(length as u64);
        while body.limit() > 0 {
            if body.read_buf(buffer).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }
}

/// The writing half of a [`Socket`].
pub struct SocketWriter(Box<dyn AsyncWrite + Send + Unpin>);

impl SocketWriter {
    /// Writes a frame that is already in pieces, its length among them, without joining them first.
    pub async fn write(&mut self, pieces: &[Bytes]) -> io::Result<()> {
        let mut slices: Vec<_> = pieces.iter().filter(|piece| !piece.is_empty()).map(|p| IoSlice::new(p)).collect();
        let mut rest = slices.as_mut_slice();
        while !rest.is_empty() {
            match self.0.write_vectored(rest).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => IoSlice::advance_slices(&mut rest, written),
            }
        }
        self.0.flush().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Host, block_on};

    fn receive(pieces: &[&'static [u8]]) -> io::Result<Vec<u8>> {
        let host = Host::system()?;
        let listener = host.listen("127.0.0.1:0")?;
        block_on(async {
            let mut client = host.connect(listener.address()).await?;
            let mut server = listener.accept().await?;
            client.writer.write(&pieces.iter().map(|piece| Bytes::from_static(piece)).collect::<Vec<_>>()).await?;
            drop(client);
            let (length, mut body) = (server.reader.frame_length(16).await?, Vec::new());
            server.reader.frame_body(length, &mut body).await?;
            Ok(body)
        })
    }

    #[test]
    fn a_frame_in_pieces_arrives_whole_and_alone() {
        assert_eq!(receive(&[b"\0\0\0\x05he", b"", b"llo, next frame"]).unwrap(), b"hello");
    }

    #[test]
    fn an_oversized_or_cut_frame_is_an_error() {
        assert!(receive(&[b"\xff\xff\xff\xff"]).unwrap_err().to_string().contains("exceeds the limit of 16"));
        assert_eq!(receive(&[b"\0\0\0\x05he"]).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
