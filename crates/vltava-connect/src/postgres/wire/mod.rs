//! One connection, for SQL or for replication. Every value passes as text.
//!
//! It stands on `postgres-protocol`, as `tokio-postgres` does. That client cannot replicate, and a second one beside it
//! would have its own idea of addresses, TLS and errors.

mod login;
mod message;
mod tls;

use std::io;

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use self::message::{COPY_BOTH, DATA_ROW, ERROR, READY};
pub(super) use self::message::{Message, Reader};
use super::fault::Fault;

const READ_BYTES: usize = 256 << 10;

/// The server builds no message of a gigabyte or more.
const LONGEST_MESSAGE: usize = 1 << 30;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// After the server's error it must [recover](Self::recover) or be dropped.
pub(super) struct Connection {
    socket: Box<dyn Socket>,
    input: BytesMut,
    output: BytesMut,
}

impl Connection {
    /// Runs statements that have no parameters, or a replication command, and gives their rows.
    pub(super) async fn run(&mut self, sql: &str) -> Result<Vec<Message>, Fault> {
        frontend::query(sql, &mut self.output).map_err(unsendable)?;
        self.send().await?;
        self.rows().await
    }

    /// Runs one statement, and gives its rows.
    pub(super) async fn query(&mut self, sql: &str, parameters: &[Option<&str>]) -> Result<Vec<Message>, Fault> {
        self.queue(sql, parameters)?;
        self.submit().await?;
        self.rows().await
    }

    /// A query's first row, as a struct that has the names of its columns.
    pub(super) async fn fetch<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: &[Option<&str>],
    ) -> Result<Option<T>, Fault> {
        let rows = self.query(&format!("SELECT to_json(found) FROM ({sql}) AS found"), parameters).await?;
        let Some(row) = rows.first() else { return Ok(None) };
        let [Some(json)] = row.cells()?[..] else { return Err(Fault::garbled()) };
        serde_json::from_str(json).map(Some).map_err(|cause| Fault::Mismatch(format!("its catalog has {cause}")))
    }

    /// Whether a query has any row.
    pub(super) async fn finds(&mut self, sql: &str, parameters: &[Option<&str>]) -> Result<bool, Fault> {
        Ok(!self.query(sql, parameters).await?.is_empty())
    }

    /// Adds a statement to those that will be [submitted](Self::submit) together. The server infers its parameters' types.
    pub(super) fn queue(&mut self, sql: &str, parameters: &[Option<&str>]) -> Result<(), Fault> {
        let write = |parameter: &Option<&str>, output: &mut BytesMut| {
            output.extend_from_slice(parameter.unwrap_or_default().as_bytes());
            Ok(if parameter.is_some() { IsNull::No } else { IsNull::Yes })
        };
        frontend::parse("", sql, [], &mut self.output).map_err(unsendable)?;
        frontend::bind("", "", [], parameters, write, [], &mut self.output)
            .map_err(|_| Fault::Mismatch("a statement's parameters are too large to send".into()))?;
        frontend::execute("", 0, &mut self.output).map_err(unsendable)
    }

    pub(super) async fn submit(&mut self) -> Result<(), Fault> {
        frontend::sync(&mut self.output);
        self.send().await
    }

    /// The next row of what was submitted. The server waits while they are not read.
    pub(super) async fn row(&mut self) -> Result<Option<Message>, Fault> {
        loop {
            let message = self.receive().await?;
            match message.tag {
                DATA_ROW => return Ok(Some(message)),
                READY | COPY_BOTH => return Ok(None),
                _ => {}
            }
        }
    }

    /// All that are left.
    pub(super) async fn rows(&mut self) -> Result<Vec<Message>, Fault> {
        let mut rows = Vec::new();
        while let Some(row) = self.row().await? {
            rows.push(row);
        }
        Ok(rows)
    }

    /// Gets past the server's error, and the transaction that it has spoilt.
    pub(super) async fn recover(&mut self) -> Result<(), Fault> {
        self.rows().await?;
        self.run("ROLLBACK").await.map(drop)
    }

    /// Sends a message within a replication stream.
    pub(super) async fn copy(&mut self, data: &[u8]) -> Result<(), Fault> {
        frontend::CopyData::new(data).map_err(unsendable)?.write(&mut self.output);
        self.send().await
    }

    /// Ends a replication stream, once the server has dealt with all that was sent.
    pub(super) async fn end_copy(&mut self) -> Result<(), Fault> {
        frontend::copy_done(&mut self.output);
        self.send().await?;
        self.rows().await.map(drop)
    }

    /// The next message, if all of it has been read.
    pub(super) fn buffered(&mut self) -> Result<Option<Message>, Fault> {
        let Some(&[tag, length @ ..]) = self.input.first_chunk::<5>() else { return Ok(None) };
        let length = (u32::from_be_bytes(length) as usize).checked_sub(4).filter(|&length| length < LONGEST_MESSAGE);
        let length = length.ok_or_else(Fault::garbled)?;
        if self.input.len() < 5 + length {
            return Ok(None);
        }
        self.input.advance(5);
        let message = Message { tag, body: self.input.split_to(length).freeze() };
        if tag == ERROR { Err(message.fault()) } else { Ok(Some(message)) }
    }

    /// Waits for more bytes, and says how many came. It loses nothing if it is dropped unfinished.
    pub(super) async fn read(&mut self) -> Result<usize, Fault> {
        self.input.reserve(READ_BYTES);
        let before = self.input.len();
        if self.socket.read_buf(&mut self.input).await.map_err(Fault::Link)? == 0 {
            return Err(Fault::Link(io::Error::other("the server has closed it")));
        }
        // TLS may give just one of its records at a time. If this meets the end, so will the next read.
        while self.input.len() < READ_BYTES
            && let Some(Ok(1..)) = self.socket.read_buf(&mut self.input).now_or_never()
        {}
        Ok(self.input.len() - before)
    }

    async fn receive(&mut self) -> Result<Message, Fault> {
        loop {
            match self.buffered()? {
                Some(message) => return Ok(message),
                None => self.read().await?,
            };
        }
    }

    async fn send(&mut self) -> Result<(), Fault> {
        self.socket.write_all_buf(&mut self.output).await.map_err(Fault::Link)?;
        self.socket.flush().await.map_err(Fault::Link)
    }
}

impl Drop for Connection {
    /// Takes its leave if it can without waiting, or the server would log a lost client.
    fn drop(&mut self) {
        frontend::terminate(&mut self.output);
        self.send().now_or_never();
    }
}

fn unsendable(cause: io::Error) -> Fault {
    Fault::Mismatch(format!("a name or a statement cannot be sent: {cause}"))
}
