//! The query string, and the parts of an answer that it shapes.

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};
use vltava_codec::SchemaKind;

use crate::refusal::Result;
use crate::state::{Definition, Scope, Version};

/// The parameters of every route. Each ignores those that are not its own, as it does unknown ones.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Params {
    deleted: Flag,
    pub(super) deleted_only: Flag,
    pub(super) default_to_global: Flag,
    pub(super) fetch_max_id: Flag,
    pub(super) latest_only: Flag,
    pub(super) normalize: Flag,
    pub(super) permanent: Flag,
    pub(super) verbose: Flag,
    format: String,
    subject_prefix: String,
    offset: usize,
    /// There is none unless it is positive.
    limit: isize,
}

/// `true` in any case, since Python's client sends `True`.
#[derive(Clone, Copy, Default)]
pub(super) struct Flag(pub(super) bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self(text.eq_ignore_ascii_case("true")))
    }
}

impl Params {
    pub(super) fn scope(&self) -> Scope {
        if self.deleted.0 || self.deleted_only.0 { Scope::WithDeleted } else { Scope::Live }
    }

    /// Without the mark for any context or for the default one, which is the only one here.
    pub(super) fn prefix(&self) -> &str {
        let prefix = &self.subject_prefix;
        prefix.strip_prefix(":*:").or(prefix.strip_prefix(":.:")).unwrap_or(prefix)
    }

    pub(super) fn page<T>(&self, all: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        all.into_iter().skip(self.offset).take(if self.limit > 0 { self.limit.unsigned_abs() } else { usize::MAX })
    }

    /// A schema's text, in the format that was asked for.
    pub(super) fn text(&self, definition: &Definition) -> Result<String> {
        if self.format == "serialized" { definition.serialized() } else { Ok(definition.source().into()) }
    }

    /// Avro goes without a type, and an empty list of references is left out.
    pub(super) fn schema(&self, definition: &Definition) -> Result<Map<String, Value>> {
        let mut fields = Map::from_iter([("schema".into(), self.text(definition)?.into())]);
        if definition.kind() != SchemaKind::Avro {
            fields.insert("schemaType".into(), definition.kind().name().into());
        }
        if !definition.references.is_empty() {
            fields.insert("references".into(), json!(definition.references));
        }
        Ok(fields)
    }

    pub(super) fn version(&self, version: Version<'_>) -> Result<Value> {
        let mut fields = self.schema(version.definition)?;
        fields.insert("subject".into(), version.subject.into());
        fields.insert("version".into(), version.number.into());
        fields.insert("id".into(), version.id.into());
        if version.deleted {
            fields.insert("deleted".into(), true.into());
        }
        Ok(fields.into())
    }
}
