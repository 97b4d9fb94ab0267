//! A schema: as a client proposes it, as the registry holds it, and as the journal keeps it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use vltava_codec::{Schema, SchemaKind};

use super::references::Reference;
use super::{Id, Scope, State};
use crate::limits;
use crate::refusal::{Code, Refusal, Result};

/// The body of a request that carries a schema. Clients send null for what they leave out.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Proposal {
    schema: Option<String>,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
    pub(super) id: Option<Id>,
    pub(super) version: Option<i32>,
    rule_set: Option<BTreeMap<String, Value>>,
}

/// A schema that has been checked.
pub(crate) struct Definition {
    /// It shares the schemas that it refers to with their own definitions.
    pub(super) schema: Schema,
    pub(super) normalized: Arc<str>,
    pub(crate) references: Vec<Reference>,
    /// The longest chain of references from here.
    pub(super) depth: usize,
}

/// What two schemas have in common if they have one id.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity(SchemaKind, Arc<str>, Vec<Reference>);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Saved {
    kind: String,
    text: String,
    normalized: String,
    references: Vec<Reference>,
}

impl Definition {
    pub(crate) fn kind(&self) -> SchemaKind {
        self.schema.kind()
    }

    /// The text that it was registered with, unless that was a descriptor.
    pub(crate) fn source(&self) -> &str {
        if self.is_descriptor() { &self.normalized } else { self.schema.text() }
    }

    /// A Protobuf schema's descriptor in Base64, and any other's source.
    pub(crate) fn serialized(&self) -> Result<String> {
        match self.kind() {
            SchemaKind::Protobuf => self.schema.to_descriptor_base64().map_err(Refusal::invalid_schema),
            _ => Ok(self.source().into()),
        }
    }

    /// About how many bytes it takes to send.
    pub(crate) fn size(&self) -> usize {
        self.source().len() + self.references.iter().map(|each| each.name.len() + each.subject.len()).sum::<usize>()
    }

    fn is_descriptor(&self) -> bool {
        // Every statement of a source ends in one of these, which Base64 lacks.
        self.kind() == SchemaKind::Protobuf && !self.schema.text().contains([';', '}'])
    }

    pub(super) fn identity(&self) -> Identity {
        let mut references = self.references.clone();
        references.sort();
        Identity(self.kind(), self.normalized.clone(), references)
    }

    pub(super) fn saved(&self, normalize: bool) -> Saved {
        let text = if normalize && !self.is_descriptor() { &self.normalized } else { self.schema.text() };
        Saved {
            kind: self.kind().name().into(),
            text: text.into(),
            normalized: self.normalized.to_string(),
            references: self.references.clone(),
        }
    }
}

impl State {
    /// Parses a proposal, which may refer to the versions in `scope`.
    pub(super) fn examine(&self, proposal: &Proposal, scope: Scope) -> Result<Definition> {
        let text = proposal.schema.as_deref().filter(|text| !text.trim().is_empty());
        let text = text.ok_or_else(|| Refusal::invalid_schema("`schema` is missing or empty"))?;
        if text.len() > limits::SCHEMA_BYTES {
            let (size, limit) = (text.len(), limits::SCHEMA_BYTES);
            return Err(
                Code::SchemaTooLarge.because(format_args!("The schema has {size} bytes; the limit is {limit}."))
            );
        }
        // To drop a rule silently could have a client write in the clear what it meant to encrypt.
        if proposal.rule_set.iter().flatten().any(|(_, rules)| rules.get(0).is_some()) {
            return Err(Code::InvalidRuleSet.because("This registry does not keep rules."));
        }
        let kind = proposal.schema_type.as_deref().filter(|name| !name.is_empty()).unwrap_or("AVRO");
        let references = self.pin(proposal.references.as_deref().unwrap_or_default(), scope)?;
        let (schema, depth) = self.link(Schema::new(kind_named(kind)?, text), &references)?;
        self.check_reach(&references, depth)?;
        let normalized = schema.normalized().map_err(Refusal::invalid_schema)?.into();
        Ok(Definition { schema, normalized, references, depth })
    }

    pub(super) fn restore(&self, Saved { kind, text, normalized, references }: Saved) -> Result<Definition> {
        let (schema, depth) = self.link(Schema::new(kind_named(&kind)?, &text), &references)?;
        Ok(Definition { schema, normalized: normalized.into(), references, depth })
    }
}

fn kind_named(name: &str) -> Result<SchemaKind> {
    SchemaKind::named(name)
        .ok_or_else(|| Refusal::invalid_schema(format_args!("`schemaType` is '{name}', not AVRO, PROTOBUF or JSON")))
}
