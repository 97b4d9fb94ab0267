//! Which subject a value belongs to, and which of its schemas to write.

use super::Error;
use super::error::Cause;
use crate::{Destination, Part};

/// How values are matched with a registry's schemas.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// For keys.
    pub keys: SubjectNaming,
    /// For values.
    pub values: SubjectNaming,
    /// Which schema of the subject is written.
    pub choice: SchemaChoice,
}

/// Confluent's three strategies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SubjectNaming {
    /// `orders-value`
    #[default]
    Topic,
    /// `shop.Order`
    Record,
    /// `orders-shop.Order`
    TopicRecord,
}

/// Which schema of a subject is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SchemaChoice {
    /// The type's own, which is registered if need be.
    #[default]
    Register,
    /// The type's own, which must be there.
    LookUp,
    /// The latest.
    Latest,
}

impl Policy {
    pub(super) fn subject(&self, to: &Destination<'_>, record: Option<&str>) -> Result<String, Error> {
        let (topic, part) = (to.topic(), to.part());
        match (if part == Part::Key { self.keys } else { self.values }, record) {
            (SubjectNaming::Topic, _) if to.field == 0 => Ok(format!("{topic}-{part}")),
            (SubjectNaming::Topic, _) => Ok(format!("{topic}-{part}-{}", to.field)),
            (SubjectNaming::Record, Some(record)) => Ok(record.into()),
            (SubjectNaming::TopicRecord, Some(record)) => Ok(format!("{topic}-{record}")),
            (_, None) => Err(Error::new(
                Cause::Lasting,
                format_args!("`{part}.subject.name.strategy` needs the name of a record, and this schema has none"),
            )),
        }
    }
}
