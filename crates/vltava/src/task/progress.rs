//! What travels with a committed offset, in Java's format, so that either library can take over from the other.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Buf;

const VERSION: u8 = 2;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Progress {
    /// The highest timestamp processed from the partition, or -1.
    pub(super) time: i64,
}

impl Progress {
    pub(super) fn encode(&self) -> String {
        BASE64_STANDARD.encode([&[VERSION][..], &self.time.to_be_bytes()].concat())
    }

    /// `None` for anything else, such as the empty text that Kafka's tools leave when they reset an offset.
    pub(super) fn decode(metadata: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(metadata).ok()?;
        let mut bytes = &bytes[..];
        let (1..=VERSION, time) = (bytes.try_get_u8().ok()?, bytes.try_get_i64().ok()?) else { return None };
        Some(Self { time })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_has_javas_bytes() {
        assert_eq!(Progress { time: 1000 }.encode(), "AgAAAAAAAAPo");
        assert_eq!(Progress::decode("AQAAAAAAAAPo"), Some(Progress { time: 1000 }));
        assert_eq!(
            [Progress::decode(""), Progress::decode("AgAA"), Progress::decode("not base64")],
            [None, None, None]
        );
    }
}
