//! Stores as a topology declares them.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use vltava_codec::{Codable, Codec};
use vltava_state::{Engine, StateDir};

use super::Layout;
use super::contents::Contents;
use super::segments::Segments;
use crate::Result;
use crate::coder::Codecs;
use crate::task::Marks;
use crate::time::millis;
use crate::topology::TopicName;

/// What a [`Store`] can be. The kind decides which handle a processor gets.
pub mod kind {
    /// One value for each key: a [`KeyValueStore`](crate::KeyValueStore).
    #[derive(Debug)]
    pub enum KeyValue {}
    /// Values by key and window: a [`WindowStore`](crate::WindowStore).
    #[derive(Debug)]
    pub enum Windows {}
    /// Values by key and session: a [`SessionStore`](crate::SessionStore).
    #[derive(Debug)]
    pub enum Sessions {}
    /// Each key's recent values by time: a [`VersionedStore`](crate::VersionedStore).
    #[derive(Debug)]
    pub enum Versioned {}
    /// A list of values for each key: a [`ListStore`](crate::ListStore).
    #[derive(Debug)]
    pub enum Lists {}
    /// A map from fields `F` to values for each key: a [`MapStore`](crate::MapStore).
    #[derive(Debug)]
    pub struct Maps<F>(std::marker::PhantomData<fn() -> F>);
}

type OpenEngine = Arc<dyn Fn(&str, i32) -> Result<vltava_state::Store> + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Backing {
    Disk,
    Memory,
    Engine(OpenEngine),
}

/// The part of a [`Store`] that has no types.
#[derive(Clone)]
pub(crate) struct StoreDef {
    /// What its changelog, its directory and its marks are named after, even once it has another [title](Self::title).
    pub(crate) name: Arc<str>,
    pub(crate) contents: Contents,
    pub(crate) layout: Layout,
    pub(crate) backing: Backing,
    pub(crate) cached: bool,
    pub(crate) logged: bool,
    /// Whether it has a [`SourceLog`](super::SourceLog) in place of a changelog.
    pub(crate) reuses_source: bool,
    pub(crate) starts_empty: bool,
    /// How many rows it keeps before it deletes the least recently used.
    pub(crate) capacity: Option<usize>,
    /// What the user asked of a windowed aggregation's store, in place of the least that its windows need.
    pub(crate) retention_ms: Option<i64>,
    pub(crate) ttl_ms: Option<i64>,
    pub(crate) changelog_settings: BTreeMap<String, String>,
    /// Whether a row's changelog record carries the headers that the row was written with.
    pub(crate) logs_headers: bool,
}

impl StoreDef {
    pub(crate) fn changelog(&self) -> TopicName {
        TopicName::Changelog(self.name.clone())
    }

    /// What a checkpoint must have been taken from: this topic, read into this layout and these formats.
    pub(crate) fn log_id(&self, topic_id: u128) -> u128 {
        topic_id ^ u128::from(self.layout.fingerprint()) ^ u128::from(self.contents.fingerprint()) << 64
    }

    /// The name of the mark from which its retention counts back.
    pub(crate) fn time_mark(&self) -> String {
        format!("{}/store", self.name)
    }

    /// The earliest time that a standby must keep, once the running store has committed these marks.
    pub(crate) fn horizon_of_copy(&self, marks: &Marks) -> i64 {
        let mark = |name: &str| marks.get(name).copied().unwrap_or(-1);
        // An operator that emits on close marks, under the store's own name, the time up to which it has.
        let held_from = match self.layout {
            Layout::Segmented(segments) => mark(&self.name).saturating_sub(segments.retention_ms),
            _ => 0,
        };
        self.layout.horizon(mark(&self.time_mark()), held_from)
    }

    /// Why its options cannot work together, if they cannot.
    pub(crate) fn problem(&self) -> Option<String> {
        match self.layout {
            _ if self.contents.is_migrated() && !self.logged => {
                Some("values are migrated from a changelog, and it has none; declare it without `migrate`".into())
            }
            Layout::Segmented(_) | Layout::Versioned { .. } if self.capacity.is_some() => {
                Some("windows, sessions and versions expire by time alone; declare it without `lru`".into())
            }
            Layout::Plain | Layout::Versioned { .. } if self.retention_ms.is_some() => {
                Some("it has no windows that could expire; declare it without `retention`".into())
            }
            Layout::Segmented(Segments { size_ms: Some(size_ms), retention_ms, .. })
                if retention_ms < size_ms && self.retention_ms.is_none() =>
            {
                Some(format!("its retention is shorter than its windows; make it {size_ms} ms at least"))
            }
            _ => self.contents.problem.clone().or_else(|| self.ttl_problem()).or_else(|| self.reuse_problem()),
        }
    }

    /// One partition's bytes. Without a state directory, as in a test, what would be on disk is in memory.
    pub(crate) fn open(&self, state_dir: Option<&StateDir>, partition: i32) -> Result<vltava_state::Store> {
        let store = match (&self.backing, state_dir) {
            (Backing::Disk, Some(state_dir)) => state_dir.store(&self.name, partition)?,
            (Backing::Engine(open), _) => crate::error::catching(|| open(&self.name, partition))?,
            _ => vltava_state::Store::in_memory(),
        };
        Ok(if let Layout::Segmented(segments) = self.layout { store.shaped(segments.shape()) } else { store })
    }
}

/// A store's name, codecs and options. Wherever one is expected, a name alone gives the defaults: on disk, cached and
/// logged.
///
/// The changelog, the directory and any repartition topic are named after the store, so a new name needs
/// [`Store::renamed_from`].
///
/// ```
/// use vltava::prelude::*;
///
/// fn count(visits: Stream<Text, Text>) -> Table<Text, i64> {
///     visits.group_by_key().count(Store::new("visits").ttl(30 * DAY).uncached())
/// }
/// ```
#[must_use]
pub struct Store<K, V, Kind = kind::KeyValue> {
    pub(crate) definition: Arc<StoreDef>,
    pub(crate) codecs: Codecs<K, V>,
    kind: PhantomData<Kind>,
}

/// The name of a join or a `suppress`, and the options of whatever stores it keeps. A name alone will do.
pub type Named = Store<(), ()>;

impl<K: 'static, V: 'static> Store<K, V> {
    /// A store that uses its types' own codecs.
    pub fn new(name: impl AsRef<str>) -> Self
    where
        K: Codable,
        V: Codable,
    {
        Self::of(name.as_ref(), Codecs::of_types())
    }

    /// A store with codecs of its own.
    pub fn with_codecs(name: impl AsRef<str>, key: impl Codec<K>, value: impl Codec<V>) -> Self {
        Self::of(name.as_ref(), Codecs::new(key, value))
    }

    /// Keeps at most `capacity` rows in each task, in memory, by deleting the one that was used longest ago.
    pub fn lru(self, capacity: usize) -> Self {
        self.in_memory().uncached().with(|definition| definition.capacity = Some(capacity))
    }

    /// For a windowed aggregation: how long windows stay, counted from their starts (from their ends for sessions).
    /// The default is the least that the windows need.
    pub fn retention(self, retention: Duration) -> Self {
        self.with(|definition| definition.retention_ms = Some(millis(retention)))
    }

    /// For a processor: values by key and window. A window goes once a later one starts `retention` after it.
    pub fn windows(self, size: Duration, retention: Duration) -> Store<K, V, kind::Windows> {
        self.laid_out(Layout::Segmented(Segments::of_windows(millis(size), millis(retention))))
    }

    /// For a processor: values by key and session. A session goes once a later one ends `retention` after it.
    pub fn sessions(self, retention: Duration) -> Store<K, V, kind::Sessions> {
        self.laid_out(Layout::Segmented(Segments::of_sessions(millis(retention))))
    }

    /// Keeps each key's past values for `history`, so that joins see a table as it was at a record's time, and
    /// updates that arrive out of order take their place. It has no cache.
    pub fn versioned(self, history: Duration) -> Store<K, V, kind::Versioned> {
        self.uncached().laid_out(Layout::Versioned { history_ms: millis(history) })
    }

    pub(crate) fn of(name: &str, codecs: Codecs<K, V>) -> Self {
        let definition = StoreDef {
            name: name.into(),
            contents: Contents::of(&codecs),
            layout: Layout::Plain,
            backing: Backing::Disk,
            cached: true,
            logged: true,
            reuses_source: false,
            starts_empty: false,
            capacity: None,
            retention_ms: None,
            ttl_ms: None,
            changelog_settings: BTreeMap::new(),
            logs_headers: false,
        };
        Self { definition: Arc::new(definition), codecs, kind: PhantomData }
    }

    pub(crate) fn laid_out<Kind>(self, layout: Layout) -> Store<K, V, Kind> {
        self.with(|definition| definition.layout = layout).cast()
    }
}

impl<K, V> Store<K, V, kind::Windows> {
    /// Keeps every value that is put for a key and window, where the last would otherwise replace the others.
    pub fn with_duplicates(self) -> Self {
        self.uncached().with(|definition| {
            if let Layout::Segmented(segments) = &mut definition.layout {
                segments.duplicates = true;
            }
        })
    }
}

impl<K, V, Kind> Store<K, V, Kind> {
    /// Keeps all rows in memory, outside `memory.max.bytes`, and reads the whole changelog at each start.
    pub fn in_memory(self) -> Self {
        self.with(|definition| definition.backing = Backing::Memory)
    }

    /// Keeps the rows in an [`Engine`] of the user's, which `open` makes from the store's name and a partition.
    pub fn engine<E: Engine>(self, open: impl Fn(&str, i32) -> Result<E> + Send + Sync + 'static) -> Self {
        let open: OpenEngine = Arc::new(move |name, partition| open(name, partition).map(vltava_state::Store::new));
        self.with(|definition| definition.backing = Backing::Engine(open))
    }

    /// Logs and forwards every update, where a cached store passes on only each key's last before a commit.
    pub fn uncached(self) -> Self {
        self.with(|definition| definition.cached = false)
    }

    /// Writes no changelog. After a crash, or when its task moves, the store is behind its input or empty.
    pub fn unlogged(self) -> Self {
        self.with(|definition| definition.logged = false)
    }

    /// Gives the changelog one of Kafka's topic settings when it is created, over any `topic.*` setting.
    pub fn changelog_setting(self, key: &str, value: impl ToString) -> Self {
        self.with(|definition| drop(definition.changelog_settings.insert(key.into(), value.to_string())))
    }

    /// Declares that the store is new to an application that has already processed input, and may miss that input.
    ///
    /// Without this, such a store is refused, since it looks just like one whose changelog has been lost.
    pub fn starts_empty(self) -> Self {
        self.with(|definition| definition.starts_empty = true)
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut StoreDef)) -> Self {
        change(Arc::make_mut(&mut self.definition));
        self
    }

    /// The same store under other types.
    pub(crate) fn with_types<K2, V2>(&self, codecs: Codecs<K2, V2>) -> Store<K2, V2> {
        Store { definition: self.definition.clone(), codecs, kind: PhantomData }
    }

    /// An operator's own store, whose name goes on with `suffix`. It has the same options, but never loses a row.
    pub(crate) fn derive<K2: 'static, V2: 'static>(&self, suffix: &str, codecs: Codecs<K2, V2>) -> Store<K2, V2> {
        let contents = Contents::of_part(&self.definition, suffix, &codecs);
        self.with_types(codecs).with(|definition| {
            definition.contents = contents;
            (definition.name, definition.layout) = (self.definition.part(suffix), Layout::Plain);
            (definition.capacity, definition.retention_ms, definition.ttl_ms) = (None, None, None);
        })
    }

    pub(super) fn cast<Other>(self) -> Store<K, V, Other> {
        Store { definition: self.definition, codecs: self.codecs, kind: PhantomData }
    }
}

impl<K, V, Kind> Clone for Store<K, V, Kind> {
    fn clone(&self) -> Self {
        Self { definition: self.definition.clone(), codecs: self.codecs.clone(), kind: PhantomData }
    }
}

impl<K, V, Kind> fmt::Debug for Store<K, V, Kind> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.definition.name).finish()
    }
}

impl<K: Codable, V: Codable> From<&str> for Store<K, V> {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl<K: Codable, V: Codable> From<String> for Store<K, V> {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl<K, V> From<&Store<K, V>> for Store<K, V> {
    fn from(store: &Self) -> Self {
        store.clone()
    }
}

impl<K, V> From<Store<K, V, kind::Versioned>> for Store<K, V> {
    fn from(store: Store<K, V, kind::Versioned>) -> Self {
        store.cast()
    }
}

impl<K, V> From<&Store<K, V, kind::Versioned>> for Store<K, V> {
    fn from(store: &Store<K, V, kind::Versioned>) -> Self {
        store.clone().cast()
    }
}
