//! The messages of a replication stream, in version 1 of `pgoutput`: whole transactions, in the order of their commits.

use super::position::Lsn;
use crate::postgres::catalog::Column;
use crate::postgres::fault::Fault;
use crate::postgres::wire::{Message, Reader};

/// The server's times count microseconds from 2000.
const EPOCH_MS: i64 = 946_684_800_000;

pub(super) enum Event<'a> {
    /// All that committed before `lsn` has been sent.
    Keepalive {
        lsn: Lsn,
        wants_reply: bool,
    },
    Begin(Transaction),
    Commit {
        end: Lsn,
    },
    /// The columns of the changes that follow, and the names of those by which the log knows a row.
    Relation {
        columns: Vec<Column>,
        identity: Vec<&'a str>,
    },
    Change(Change<'a>),
    Truncate,
    /// The server is shutting down.
    End,
    /// It is of no use here, or is about another table.
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Transaction {
    pub(super) commit: Lsn,
    pub(super) time_ms: i64,
    pub(super) id: u32,
}

/// An insert has no `old`, and a delete no `new`. Unless the table's identity is full, `old` has only the key, and an
/// update has one only if the key has changed or is large.
pub(super) struct Change<'a> {
    pub(super) old: Option<Tuple<'a>>,
    pub(super) new: Option<Tuple<'a>>,
}

pub(super) struct Tuple<'a> {
    pub(super) cells: Vec<Option<&'a str>>,
    /// The places of large values that the log leaves out, because an update did not change them.
    pub(super) omitted: Vec<usize>,
}

impl<'a> Event<'a> {
    pub(super) fn parse(message: &'a Message, table_id: u32) -> Result<Self, Fault> {
        let mut reader = message.reader();
        match message.tag {
            b'd' => {}
            b'c' | b'C' => return Ok(Self::End),
            _ => return Ok(Self::Other),
        }
        match reader.u8()? {
            b'k' => {
                let (lsn, _time) = (reader.u64()?, reader.u64()?);
                Ok(Self::Keepalive { lsn, wants_reply: reader.u8()? == 1 })
            }
            b'w' => {
                let (_start, _end, _time) = (reader.u64()?, reader.u64()?, reader.u64()?);
                Self::parse_logical(&mut reader, table_id)
            }
            _ => Err(Fault::garbled()),
        }
    }

    fn parse_logical(reader: &mut Reader<'a>, table_id: u32) -> Result<Self, Fault> {
        let kind = reader.u8()?;
        if b"RIUD".contains(&kind) && reader.u32()? != table_id {
            return Ok(Self::Other);
        }
        Ok(match kind {
            b'B' => {
                let (commit, time) = (reader.u64()?, reader.u64()?.cast_signed());
                Self::Begin(Transaction { commit, time_ms: EPOCH_MS + time / 1000, id: reader.u32()? })
            }
            b'C' => {
                let (_flags, _commit) = (reader.u8()?, reader.u64()?);
                Self::Commit { end: reader.u64()? }
            }
            b'R' => Self::parse_relation(reader)?,
            b'D' => Self::Change(Change { old: Some(Tuple::parse(reader)?.1), new: None }),
            b'I' | b'U' => Self::Change(match Tuple::parse(reader)? {
                (b'N', new) => Change { old: None, new: Some(new) },
                (_, old) => Change { old: Some(old), new: Some(Tuple::parse(reader)?.1) },
            }),
            b'T' => {
                let (count, _options) = (reader.u32()?, reader.u8()?);
                let tables = (0..count).map(|_| reader.u32()).collect::<Result<Vec<_>, _>>()?;
                if tables.contains(&table_id) { Self::Truncate } else { Self::Other }
            }
            _ => Self::Other,
        })
    }

    fn parse_relation(reader: &mut Reader<'a>) -> Result<Self, Fault> {
        let (_schema, _table, _setting) = (reader.name()?, reader.name()?, reader.u8()?);
        let (mut columns, mut identity) = (Vec::new(), Vec::new());
        for _ in 0..reader.u16()? {
            let (flags, name, type_id, modifier) = (reader.u8()?, reader.name()?, reader.u32()?, reader.u32()?);
            identity.extend((flags & 1 == 1).then_some(name));
            columns.push(Column { name: name.into(), type_id, modifier: modifier.cast_signed(), ..Column::default() });
        }
        Ok(Self::Relation { columns, identity })
    }
}

impl<'a> Tuple<'a> {
    /// Also gives the letter that says which tuple it is.
    fn parse(reader: &mut Reader<'a>) -> Result<(u8, Self), Fault> {
        let (letter, count) = (reader.u8()?, reader.u16()?.into());
        let mut tuple = Self { cells: Vec::with_capacity(count), omitted: Vec::new() };
        for place in 0..count {
            let cell = match reader.u8()? {
                b't' => reader.counted_text()?,
                b'n' => None,
                b'u' => {
                    tuple.omitted.push(place);
                    None
                }
                _ => return Err(Fault::garbled()),
            };
            tuple.cells.push(cell);
        }
        Ok((letter, tuple))
    }

    /// Takes what it can of its omitted values from the row as it was.
    pub(super) fn fill_from(&mut self, old: &Self) {
        self.omitted.retain(|&place| {
            self.cells[place] = old.cells.get(place).copied().flatten();
            self.cells[place].is_none()
        });
    }
}

/// Tells the server what has been received, and what is committed, so that it may forget it.
pub(super) fn status(received: Lsn, committed: Lsn) -> Vec<u8> {
    let (no_time, wants_no_reply) = ([0; 8], [0]);
    let [written, flushed, applied] = [received, committed, committed].map(Lsn::to_be_bytes);
    [&b"r"[..], &written, &flushed, &applied, &no_time, &wants_no_reply].concat()
}
