//! What travels with a committed offset, in Java's format, so that either library can take over from the other.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, BufMut};
use vltava_client::Committed;

const VERSION: u8 = 2;

/// What a broker takes by default (`offset.metadata.max.bytes`).
pub(super) const LONGEST_METADATA: usize = 4096;

/// The values of a task's [marks](super::Mark), by name.
pub(crate) type Marks = BTreeMap<String, i64>;

/// The highest value of each mark that came with these offsets.
pub(crate) fn marks_of<'a>(offsets: impl Iterator<Item = &'a Committed>) -> Marks {
    let mut marks = Marks::new();
    for (name, value) in offsets.filter_map(|offset| Progress::decode(&offset.metadata)).flat_map(|found| found.marks) {
        marks.entry(name).and_modify(|highest| *highest = value.max(*highest)).or_insert(value);
    }
    marks
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Progress {
    /// The highest timestamp processed from the partition, or -1.
    pub(super) time: i64,
    pub(super) marks: Marks,
}

impl Progress {
    pub(super) fn encode(&self) -> String {
        let mut bytes = vec![VERSION];
        bytes.put_i64(self.time);
        if !self.marks.is_empty() {
            bytes.put_u32(self.marks.len() as u32);
        }
        for (name, &value) in &self.marks {
            bytes.put_u32(name.len() as u32);
            bytes.put_slice(name.as_bytes());
            bytes.put_i64(value);
        }
        BASE64_STANDARD.encode(bytes)
    }

    /// `None` for anything else, such as the empty text that Kafka's tools leave when they reset an offset.
    pub(super) fn decode(metadata: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(metadata).ok()?;
        let mut bytes = &bytes[..];
        let (1..=VERSION, time) = (bytes.try_get_u8().ok()?, bytes.try_get_i64().ok()?) else { return None };
        let marks = (0..bytes.try_get_u32().unwrap_or(0)).map(|_| {
            let length = bytes.try_get_u32().ok()? as usize;
            Some((str::from_utf8(bytes.split_off(..length)?).ok()?.to_owned(), bytes.try_get_i64().ok()?))
        });
        Some(Self { time, marks: marks.collect::<Option<_>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_has_javas_bytes() {
        let bare = Progress { time: 1000, marks: BTreeMap::new() };
        assert_eq!(bare.encode(), "AgAAAAAAAAPo");
        assert_eq!(Progress::decode("AQAAAAAAAAPo"), Some(bare));
        let marked = Progress { time: 1000, marks: [("ab".into(), 7)].into() };
        assert_eq!(marked.encode(), "AgAAAAAAAAPoAAAAAQAAAAJhYgAAAAAAAAAH");
        assert_eq!(Progress::decode(&marked.encode()), Some(marked));
        for other in ["", "AgAA", "not base64", "AgAAAAAAAAPo/////w=="] {
            assert_eq!(Progress::decode(other), None, "{other}");
        }
    }
}
