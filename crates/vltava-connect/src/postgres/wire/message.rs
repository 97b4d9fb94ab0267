//! The server's messages, read in place.

use vltava::Bytes;

use crate::postgres::fault::Fault;

pub(super) const AUTHENTICATION: u8 = b'R';
pub(super) const COPY_BOTH: u8 = b'W';
pub(super) const DATA_ROW: u8 = b'D';
pub(super) const ERROR: u8 = b'E';
pub(super) const READY: u8 = b'Z';

pub(in crate::postgres) struct Message {
    pub(in crate::postgres) tag: u8,
    pub(super) body: Bytes,
}

impl Message {
    pub(in crate::postgres) fn reader(&self) -> Reader<'_> {
        Reader(&self.body)
    }

    /// A data row's values, as the server prints them.
    pub(in crate::postgres) fn cells(&self) -> Result<Vec<Option<&str>>, Fault> {
        let mut reader = self.reader();
        let mut cells = Vec::with_capacity(reader.u16()?.into());
        while !reader.0.is_empty() {
            cells.push(reader.counted_text()?);
        }
        Ok(cells)
    }

    /// What an error message says. Before the login it is in the server's encoding, which may not be UTF-8.
    pub(super) fn fault(&self) -> Fault {
        let field = |kind| {
            let text = self.body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[kind]))?;
            Some(String::from_utf8_lossy(text))
        };
        let (code, summary_detail_and_hint) = (field(b'C').unwrap_or_default(), b"MDH".map(field));
        let message = Vec::from_iter(summary_detail_and_hint.into_iter().flatten()).join("; ");
        Fault::Server { code: code.into(), message }
    }
}

pub(in crate::postgres) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (head, rest) = self.0.split_first_chunk().ok_or_else(Fault::garbled)?;
        self.0 = rest;
        Ok(*head)
    }

    pub(in crate::postgres) fn u8(&mut self) -> Result<u8, Fault> {
        self.array().map(u8::from_be_bytes)
    }

    pub(in crate::postgres) fn u16(&mut self) -> Result<u16, Fault> {
        self.array().map(u16::from_be_bytes)
    }

    pub(in crate::postgres) fn u32(&mut self) -> Result<u32, Fault> {
        self.array().map(u32::from_be_bytes)
    }

    pub(in crate::postgres) fn u64(&mut self) -> Result<u64, Fault> {
        self.array().map(u64::from_be_bytes)
    }

    /// Text that a NUL ends.
    pub(in crate::postgres) fn name(&mut self) -> Result<&'a str, Fault> {
        let name = self.text(self.0.iter().position(|&byte| byte == 0).ok_or_else(Fault::garbled)?)?;
        self.u8().map(|_| name)
    }

    /// Text after its length, which is -1 for a null.
    pub(in crate::postgres) fn counted_text(&mut self) -> Result<Option<&'a str>, Fault> {
        match self.u32()? {
            u32::MAX => Ok(None),
            length => self.text(length as usize).map(Some),
        }
    }

    fn text(&mut self, length: usize) -> Result<&'a str, Fault> {
        let (text, rest) = self.0.split_at_checked(length).ok_or_else(Fault::garbled)?;
        self.0 = rest;
        str::from_utf8(text).map_err(|_| Fault::garbled())
    }
}
