//! What an application has found out about its topics, and its operator should know.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// Something that does not stop an application, but costs it work or results. It displays as a sentence with the
/// remedy, which is also logged as a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    kind: NoticeKind,
    topic: Arc<str>,
    message: String,
}

/// What a [`Notice`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum NoticeKind {
    /// One side of a join passes through this internal topic, because the sides are not partitioned alike.
    Repartitioned,
    /// This input has keys in other partitions than its [`Partitioner`](crate::Partitioner) would choose.
    MisplacedKeys,
}

impl Notice {
    /// What it is about.
    pub fn kind(&self) -> NoticeKind {
        self.kind
    }

    /// The topic that it concerns.
    pub fn topic(&self) -> &str {
        &self.topic
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The latest notice of each kind for each topic.
#[derive(Debug, Default)]
pub(crate) struct Notices(Mutex<BTreeMap<(NoticeKind, Arc<str>), Notice>>);

impl Notices {
    #[cold]
    pub(crate) fn post(&self, kind: NoticeKind, topic: Arc<str>, message: String) {
        let notice = Notice { kind, topic: topic.clone(), message };
        let earlier = self.0.lock().unwrap_or_else(PoisonError::into_inner).insert((kind, topic), notice.clone());
        if earlier.as_ref() != Some(&notice) {
            tracing::warn!("{notice}");
        }
    }

    pub(crate) fn has(&self, kind: NoticeKind, topic: &Arc<str>) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains_key(&(kind, topic.clone()))
    }

    pub(crate) fn all(&self) -> Vec<Notice> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }
}
