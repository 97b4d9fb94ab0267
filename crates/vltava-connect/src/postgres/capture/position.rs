//! How far a table has been read.

use serde::{Deserialize, Serialize};

use crate::postgres::catalog::Table;

pub(super) const NAME: &str = "table";

/// A place in the server's log.
pub(super) type Lsn = u64;

/// Where a table's capture goes on. It is public only as [`SourceConnector::Position`](crate::SourceConnector::Position) must be.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// The table and the primary key that all this is about.
    pub(super) table_id: u32,
    pub(super) key: Vec<String>,
    /// The rows are read in the order of their keys. This is the last that was, while there are more.
    pub(super) last_key: Option<Vec<String>>,
    pub(super) has_all_rows: bool,
    /// Every transaction that committed before here has been given. There is none until the snapshot begins.
    pub(super) lsn: Option<Lsn>,
    /// Of a transaction too large for one flush: where it commits, and how many of its changes have been given.
    pub(super) partial: Option<(Lsn, u64)>,
    /// Those that `lsn` has yet to pass, from the earliest.
    pub(super) seams: Vec<Seam>,
}

/// A snapshot does not outlive its connection, so after an interruption the rest of the rows are read from a later one.
/// Those rows already have the changes that came in between.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Seam {
    /// The last key before the interruption.
    pub(super) after: Vec<String>,
    /// The moment of the later snapshot.
    pub(super) lsn: Lsn,
}

impl Position {
    pub(super) fn new(table: &Table) -> Self {
        Self { table_id: table.id, key: table.key.clone(), ..Self::default() }
    }

    /// Notes that the rows that are left will be read as of `lsn`.
    pub(super) fn begin_snapshot(&mut self, lsn: Lsn) {
        match self.last_key.clone() {
            Some(after) => self.seams.push(Seam { after, lsn }),
            None => self.lsn = Some(lsn),
        }
    }

    /// Notes that every transaction that committed before `lsn` has been given.
    pub(super) fn pass(&mut self, lsn: Lsn) {
        self.lsn = self.lsn.max(Some(lsn));
        self.partial.take_if(|&mut (commit, _)| commit < lsn);
        self.seams.retain(|seam| seam.lsn > lsn);
    }

    /// The key after which the rows already have the changes that commit at `lsn`, if any do.
    pub(super) fn seam_after(&self, lsn: Lsn) -> Option<&[String]> {
        self.seams.iter().find(|seam| seam.lsn > lsn).map(|seam| &*seam.after)
    }
}

/// From the server's form, such as `16/B374D848`.
pub(super) fn parse_lsn(text: &str) -> Option<Lsn> {
    let (high, low) = text.split_once('/')?;
    Some(Lsn::from_str_radix(high, 16).ok()? << 32 | Lsn::from_str_radix(low, 16).ok()?)
}

pub(super) fn print_lsn(lsn: Lsn) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}

#[test]
fn a_position_of_format_1_is_read_whole() {
    let stored = r#"{"table_id":16384,"key":["id"],"last_key":["7"],"has_all_rows":false,"lsn":90,"partial":[95,2],"seams":[{"after":["3"],"lsn":99}]}"#;
    let position: Position = serde_json::from_str(stored).unwrap();
    assert_eq!((position.table_id, position.lsn, position.partial), (16384, Some(90), Some((95, 2))));
    assert_eq!(
        (position.seam_after(98), position.last_key.as_deref()),
        (Some(&["3".into()][..]), Some(&["7".into()][..]))
    );
}
