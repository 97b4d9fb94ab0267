//! What a store's bytes mean, and how those of an earlier version of the application come to mean it.
//!
//! A changelog is never rewritten for a migration. Each of its records says which version its value has, and an old one
//! is converted whenever it is restored. So there is no step that a crash could leave half done.

use std::sync::Arc;

use bytes::Bytes;
use vltava_codec::registry::Schemas;
use vltava_codec::{Codable, Codec, Part};
use vltava_wire::records::RawRecord;

use super::{Layout, Scratch, Store, StoreDef};
use crate::coder::{Codecs, Coder, RecordCoder};
use crate::config::Settings;
use crate::error::catching;
use crate::task::{Queue, Shared};
use crate::{Error, ErrorKind, Headers, Result};

/// How many migrations a changelog record's value has been through, in decimal. Without it, none.
const VERSION_HEADER: &str = "vltava.version";

/// A changelog's name, and where its codecs find their schemas.
type Changelog<'a> = (&'a Arc<str>, &'a Schemas);

/// From one version's bytes to the next version's, or to a deletion.
type Migration = Arc<dyn Fn(Changelog<'_>, &[u8]) -> Result<Option<Vec<u8>>> + Send + Sync>;

fn migration<A: 'static, B: 'static>(
    part: Part,
    from: Arc<dyn Codec<A>>,
    (to, version): (Arc<dyn Codec<B>>, usize),
    migrate: impl Fn(A) -> B + Send + Sync + 'static,
) -> Migration {
    Arc::new(move |(changelog, schemas), bytes| {
        let next = migrate(Coder::new(&from, changelog, part, schemas).decode_copy(bytes)?);
        let mut coder = Coder::new(&to, &versioned(changelog, version), part, schemas);
        Ok(coder.encode_internal(&next, &mut Headers::new())?.map(Vec::from))
    })
}

/// The topic that the codec of a migrated value is told of. Its schema need not fit the subject of the last.
fn versioned(changelog: &Arc<str>, migrations: usize) -> Arc<str> {
    if migrations == 0 { changelog.clone() } else { format!("{changelog}-v{}", migrations + 1).into() }
}

#[derive(Clone)]
pub(crate) struct Contents {
    /// The keys' [format](Codec::format).
    pub(crate) key: String,
    /// The values' format in each version, from the first.
    pub(crate) values: Vec<String>,
    /// Whether an operator keeps records here in its own way, and not rows by their keys.
    pub(crate) is_buffer: bool,
    /// Whether its windows are sliding ones.
    pub(crate) slides: bool,
    /// What the topology calls the store, if it has been renamed.
    pub(crate) title: Option<Arc<str>>,
    /// What Java calls its operator's own stores and topics, if not what we would.
    pub(super) java_names: Vec<Arc<str>>,
    /// What is wrong with its name, if it is one of those.
    pub(super) problem: Option<String>,
    /// The headers of its changelog's records.
    pub(super) stamp: Headers,
    migrations: Vec<Migration>,
    /// Decodes a key and encodes it again. There is none if a row's key is not simply that of a record.
    pub(super) recode_key: Option<Migration>,
}

impl Contents {
    pub(super) fn of<K: 'static, V: 'static>(codecs: &Codecs<K, V>) -> Self {
        let (key, values) = (codecs.key.key_format(), vec![codecs.value.format()]);
        Self {
            key,
            values,
            is_buffer: false,
            java_names: vec![],
            problem: None,
            slides: false,
            title: None,
            stamp: Headers::new(),
            migrations: vec![],
            recode_key: Some(migration(Part::Key, codecs.key.clone(), (codecs.key.clone(), 0), |key| key)),
        }
    }

    /// Those of the store that `whole`'s operator has for one of its parts.
    pub(super) fn of_part<K: 'static, V: 'static>(whole: &StoreDef, suffix: &str, codecs: &Codecs<K, V>) -> Self {
        let title = Arc::from(format!("{}{suffix}", whole.title()));
        let title = Some(title).filter(|title| *title != whole.part(suffix));
        Self { is_buffer: true, title, problem: whole.problem_of_part(suffix), ..Self::of(codecs) }
    }

    pub(crate) fn is_migrated(&self) -> bool {
        !self.migrations.is_empty()
    }

    /// Whether its keys' bytes depend on what a schema registry says, and not on their format alone.
    pub(crate) fn has_registered_keys(&self) -> bool {
        self.key.contains("registered(")
    }

    /// Differs between versions that could not read each other's files.
    pub(super) fn fingerprint(&self) -> u64 {
        let formats = [&self.key].into_iter().chain(&self.values).flat_map(|format| format.bytes().chain([0]));
        formats.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    }
}

impl StoreDef {
    /// What the topology calls it.
    pub(crate) fn title(&self) -> &Arc<str> {
        self.contents.title.as_ref().unwrap_or(&self.name)
    }

    pub(super) fn coder<T: 'static>(
        &self,
        codec: &Arc<dyn Codec<T>>,
        part: Part,
        settings: &Settings,
        schemas: &Schemas,
    ) -> Coder<T> {
        let changelog = self.changelog().resolve(&settings.application_id);
        let migrations = if part == Part::Value { self.contents.migrations.len() } else { 0 };
        Coder::new(codec, &versioned(&changelog, migrations), part, schemas)
    }

    pub(crate) fn coders<K: 'static, V: 'static>(
        &self,
        codecs: &Codecs<K, V>,
        settings: &Settings,
        schemas: &Schemas,
    ) -> RecordCoder<K, V> {
        RecordCoder {
            key: self.coder(&codecs.key, Part::Key, settings, schemas),
            value: self.coder(&codecs.value, Part::Value, settings, schemas),
        }
    }

    /// Whether its rows are the user's keys and values, and no operator's own.
    pub(crate) fn has_plain_rows(&self) -> bool {
        !self.contents.is_buffer && self.contents.recode_key.is_some()
    }

    /// The record's key within a row's, unless its rows are kept under keys of their own.
    pub(crate) fn key_of<'a>(&self, row: &'a [u8]) -> Result<Option<&'a [u8]>> {
        Ok(match self.layout {
            _ if self.contents.recode_key.is_none() => None,
            Layout::Segmented(segments) => Some(segments.split(row)?.0),
            Layout::Plain | Layout::Versioned { .. } => Some(row),
        })
    }

    /// The bytes that its codec writes for the key that it reads from these.
    pub(crate) fn recode_key(&self, changelog: Changelog<'_>, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.contents.recode_key.as_ref().map_or(Ok(None), |recode| catching(|| recode(changelog, key)))
    }

    /// Applies a queue of its changelog's records. If one has to [wait](Error::pending), the queue stands before it.
    pub(crate) fn restore(&self, queue: &mut Queue, bytes: &mut vltava_state::Store, shared: &Shared) -> Result<()> {
        let (changelog, mut scratch) =
            ((&queue.partition().topic.clone(), &shared.impatient_schemas()), Scratch::default());
        queue.take_all(|_, record, _| self.apply(bytes, changelog, record, &mut scratch))
    }

    /// Applies one record, whichever version wrote it.
    #[inline]
    fn apply(
        &self,
        bytes: &mut vltava_state::Store,
        changelog: Changelog<'_>,
        record: &RawRecord<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let may_differ = !self.logs_headers && record.headers != self.contents.stamp.as_wire();
        let Some(value) = record.value.filter(|_| may_differ) else { return self.layout.apply(bytes, record, scratch) };
        let value = self.migrate(changelog, value, &Headers::from_wire(record.headers, &Bytes::new()))?;
        self.layout.apply(bytes, &RawRecord { value: value.as_deref(), ..*record }, scratch)
    }

    /// A value from its changelog, in the form that this version has.
    pub(crate) fn migrate(&self, changelog: Changelog<'_>, value: &[u8], headers: &Headers) -> Result<Option<Vec<u8>>> {
        let version = headers.get(VERSION_HEADER).map_or(Some(0), |text| str::from_utf8(text).ok()?.parse().ok());
        let remaining =
            version.and_then(|version: usize| self.contents.migrations.get(version..)).ok_or_else(|| {
                let problem = format!(
                    "`{}` holds values from a later version of store `{}` than this one, which has {} migrations; \
                 run the later version",
                    changelog.0,
                    self.title(),
                    self.contents.migrations.len()
                );
                Error::new(ErrorKind::Incompatible, problem)
            })?;
        let step =
            |value: Option<Vec<u8>>, migration: &Migration| value.map_or(Ok(None), |it| migration(changelog, &it));
        catching(|| remaining.iter().try_fold(Some(value.to_vec()), step))
            .map_err(|error| error.in_operator(self.title()))
    }
}

impl<K: 'static, V: 'static, Kind> Store<K, V, Kind> {
    /// Declares that earlier versions of the application called this store, join or `suppress` by another name.
    ///
    /// Kafka cannot rename a topic, so the changelog, any repartition topic and the directory keep the first name.
    /// Nothing is copied, and the declaration stays for as long as the store does.
    pub fn renamed_from(self, first_name: &str) -> Self {
        self.with(|store| {
            let later_name = std::mem::replace(&mut store.name, first_name.into());
            store.contents.title.get_or_insert(later_name);
        })
    }

    /// The next version of this store, whose values are what `migrate` makes of this version's.
    ///
    /// An old value is converted each time it is restored, so `migrate` must always give the same answer, and the call
    /// stays for as long as the store does. The next change adds another after it.
    ///
    /// ```
    /// # use vltava::prelude::*;
    /// let cents: Store<Text, i64> = Store::<Text, i32>::new("balances").migrate(|euros| i64::from(euros) * 100);
    /// ```
    pub fn migrate<Next: Codable>(self, migrate: impl Fn(V) -> Next + Send + Sync + 'static) -> Store<K, Next, Kind> {
        self.migrate_with_codec(Next::Codec::default(), migrate)
    }

    /// As [`Store::migrate`], with a codec of its own for the new values.
    pub fn migrate_with_codec<Next: 'static>(
        self,
        codec: impl Codec<Next>,
        migrate: impl Fn(V) -> Next + Send + Sync + 'static,
    ) -> Store<K, Next, Kind> {
        let codecs = Codecs { key: self.codecs.key.clone(), value: Arc::new(codec) };
        let next = (codecs.value.clone(), self.definition.contents.migrations.len() + 1);
        let migration = migration(Part::Value, self.codecs.value.clone(), next, migrate);
        let format = codecs.value.format();
        let next = self.with_types(codecs).with(|StoreDef { contents, .. }| {
            contents.values.push(format);
            contents.migrations.push(migration);
            contents.stamp = Headers::new();
            contents.stamp.push(VERSION_HEADER, contents.migrations.len().to_string());
        });
        next.cast()
    }

    /// For a buffer of bytes: says what the records in it are.
    pub(crate) fn holding<K2: 'static, V2: 'static>(self, codecs: &Codecs<K2, V2>) -> Self {
        self.with(|store| {
            (store.contents.key, store.contents.values) = (codecs.key.key_format(), vec![codecs.value.format()]);
            store.contents.recode_key = None;
        })
    }
}
