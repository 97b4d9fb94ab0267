//! One text for all the ways to write a schema. No attribute is dropped, and the result is itself a schema.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::name::qualify;
use super::{Kind, Model, Name, Node, Rigor};
use crate::Schema;
use crate::fault::{Fault, Result};

/// These come first, in this order. The others follow by the alphabet.
const TYPE_KEYS: [&str; 8] = ["type", "name", "namespace", "fields", "symbols", "items", "values", "size"];
const FIELD_KEYS: [&str; 2] = ["name", "type"];

pub(in crate::avro) fn normalize(schema: &Schema) -> Result<String> {
    print(&Model::parse(schema, Rigor::Strict)?, schema, BTreeMap::new())
}

/// Defines each type that the schema refers to where it is first used.
pub(in crate::avro) fn with_references_inlined(schema: &Schema) -> Result<String> {
    let model = Model::parse(schema, Rigor::Lenient)?;
    let (mut definitions, mut pending) = (BTreeMap::new(), Vec::from_iter(schema.references()));
    while let Some((_, reference)) = pending.pop() {
        let Value::Object(mut definition) = document(reference)? else { continue };
        let name = Name::declared(&definition, "")?;
        definition.insert("namespace".into(), name.namespace().into());
        if definitions.insert(name.full().into(), definition).is_none() {
            pending.extend(reference.references());
        }
    }
    print(&model, schema, definitions)
}

fn print(model: &Model, schema: &Schema, to_inline: BTreeMap<String, Map<String, Value>>) -> Result<String> {
    let defined = model.nodes.iter().filter_map(Node::name).map(Name::full).collect();
    Printer { defined, to_inline: to_inline.into() }.node(&document(schema)?, "")
}

fn document(schema: &Schema) -> Result<Value> {
    let mut json: Value = serde_json::from_str(schema.text()).map_err(Fault::new)?;
    json.sort_all_objects();
    Ok(json)
}

struct Printer<'m> {
    defined: BTreeSet<&'m str>,
    to_inline: RefCell<BTreeMap<String, Map<String, Value>>>,
}

impl Printer<'_> {
    fn node(&self, json: &Value, namespace: &str) -> Result<String> {
        match json {
            Value::String(word) if Kind::primitive(word).is_none() => {
                let full = qualify(word, namespace)?;
                let definition = self.to_inline.borrow_mut().remove(&full);
                if let Some(definition) = definition {
                    return self.definition(&definition, namespace);
                }
                // A name without a dot would be taken for one in the enclosing namespace.
                let unambiguous = full.contains('.') && self.defined.contains(full.as_str());
                Ok(if unambiguous { quoted(&full) } else { json.to_string() })
            }
            Value::Array(branches) => list(branches.iter().map(|branch| self.node(branch, namespace))),
            Value::Object(object) if object.len() == 1 => self.node(&json["type"], namespace),
            Value::Object(object) => match json["type"].as_str() {
                Some("record" | "error" | "enum" | "fixed") => self.definition(object, namespace),
                word => members(object, &TYPE_KEYS, |key, value| match (word, key) {
                    (Some("array"), "items") | (Some("map"), "values") => self.node(value, namespace),
                    _ => Ok(value.to_string()),
                }),
            },
            _ => Ok(json.to_string()),
        }
    }

    fn definition(&self, object: &Map<String, Value>, enclosing: &str) -> Result<String> {
        let name = Name::declared(object, enclosing)?;
        let is_record = matches!(object["type"].as_str(), Some("record" | "error"));
        let mut object = object.clone();
        object.insert("name".into(), name.short().into());
        object.remove("namespace");
        if name.namespace() != enclosing {
            object.insert("namespace".into(), name.namespace().into());
        }
        members(&object, &TYPE_KEYS, |key, value| match (key, value) {
            ("fields", Value::Array(fields)) if is_record => {
                list(fields.iter().filter_map(Value::as_object).map(|field| self.field(field, name.namespace())))
            }
            _ => Ok(value.to_string()),
        })
    }

    fn field(&self, field: &Map<String, Value>, namespace: &str) -> Result<String> {
        members(field, &FIELD_KEYS, |key, value| match key {
            "type" => self.node(value, namespace),
            _ => Ok(value.to_string()),
        })
    }
}

fn members(
    object: &Map<String, Value>,
    first: &[&str],
    print: impl Fn(&str, &Value) -> Result<String>,
) -> Result<String> {
    let mut members: Vec<_> = object.iter().collect();
    members.sort_by_key(|&(key, _)| (first.iter().position(|first| first == key).unwrap_or(first.len()), key));
    let members = members.into_iter().map(|(key, value)| Ok(format!("{}:{}", quoted(key), print(key, value)?)));
    Ok(format!("{{{}}}", members.collect::<Result<Vec<_>>>()?.join(",")))
}

fn list(items: impl Iterator<Item = Result<String>>) -> Result<String> {
    Ok(format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(",")))
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
