//! The names of records, enums and fixed types.

use serde_json::{Map, Value};

use crate::avro::limits::NAME_BYTES;
use crate::fault::{Result, refuse};

#[derive(Clone)]
pub(in crate::avro) struct Name {
    full: String,
    /// Where the part after the namespace starts.
    short: usize,
    /// Full names.
    aliases: Vec<String>,
}

impl Name {
    /// The name that a definition gives itself, inside the namespace `enclosing`.
    pub(super) fn declared(definition: &Map<String, Value>, enclosing: &str) -> Result<Self> {
        let Some(Value::String(name)) = definition.get("name") else { refuse!("a named type has no `name`") };
        let namespace = match definition.get("namespace") {
            Some(Value::String(namespace)) => namespace,
            None | Some(Value::Null) => enclosing,
            Some(_) => refuse!("the `namespace` of `{name}` is not a string"),
        };
        let full = qualify(name, namespace)?;
        let mut name = Self { short: full.rfind('.').map_or(0, |dot| dot + 1), full, aliases: Vec::new() };
        let aliases = strings(definition, "aliases")?.into_iter().map(|alias| qualify(alias, name.namespace()));
        name.aliases = aliases.collect::<Result<_>>()?;
        name.aliases.sort();
        Ok(name)
    }

    #[inline]
    pub(in crate::avro) fn full(&self) -> &str {
        &self.full
    }

    #[inline]
    pub(in crate::avro) fn short(&self) -> &str {
        &self.full[self.short..]
    }

    pub(super) fn namespace(&self) -> &str {
        &self.full[..self.short.saturating_sub(1)]
    }

    /// Whether a reader's type of this name is the one that a writer called `written`.
    pub(in crate::avro) fn accepts(&self, written: &Self) -> bool {
        self.short() == written.short() || self.aliases.binary_search(&written.full).is_ok()
    }
}

pub(super) fn qualify(name: &str, namespace: &str) -> Result<String> {
    let full = if name.contains('.') || namespace.is_empty() {
        name.strip_prefix('.').unwrap_or(name).into()
    } else {
        format!("{namespace}.{name}")
    };
    if full.len() > NAME_BYTES {
        refuse!("a name is longer than the limit of {NAME_BYTES} bytes");
    }
    Ok(full)
}

/// Letters are those of any script, as in Java.
pub(super) fn check_identifier(name: &str) -> Result<()> {
    let mut characters = name.chars();
    let starts_well = characters.next().is_some_and(|first| first.is_alphabetic() || first == '_');
    if !starts_well || !characters.all(|character| character.is_alphanumeric() || character == '_') {
        refuse!("`{name}` is not a name: use letters, digits and `_`, and do not start with a digit");
    }
    Ok(())
}

/// An attribute that is a list of strings, if it is there.
pub(super) fn strings<'j>(object: &'j Map<String, Value>, key: &str) -> Result<Vec<&'j str>> {
    let Some(list) = object.get(key) else { return Ok(Vec::new()) };
    match list.as_array().and_then(|list| list.iter().map(Value::as_str).collect()) {
        Some(strings) => Ok(strings),
        None => refuse!("`{key}` is not a list of strings"),
    }
}
