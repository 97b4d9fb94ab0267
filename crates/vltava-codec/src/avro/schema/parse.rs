//! From a schema's text to its [`Model`].

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use serde_json::{Map, Value};

use super::name::{check_identifier, qualify, strings};
use super::{Field, Id, Kind, Model, Name, Node, Record, Symbols};
use crate::avro::json::write_default;
use crate::avro::limits::{Depth, Effort, SCHEMA_BYTES};
use crate::avro::logical::Logical;
use crate::fault::{Fault, Result, refuse};
use crate::{Schema, SchemaKind};

type Object = Map<String, Value>;

/// What becomes of flaws that leave the bytes readable: odd names, unfit defaults, impossible decimals.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::avro) enum Rigor {
    /// They are errors. For a type's own schema, and one that is being registered.
    Strict,
    /// They are passed over. Other programs register such schemas, and their topics must stay readable.
    Lenient,
}

impl Model {
    pub(in crate::avro) fn parse(schema: &Schema, rigor: Rigor) -> Result<Self> {
        let mut documents = Documents::default();
        documents.gather(schema, None, Depth::default())?;
        let mut parser = Parser {
            rigor,
            model: Model { nodes: Vec::new(), root: 0 },
            defined: BTreeMap::new(),
            document_start: 0,
            enclosing: Vec::new(),
            path: Vec::new(),
            defaults: Vec::new(),
        };
        for (reference, json) in &documents.list {
            parser.document_start = parser.model.nodes.len();
            parser.model.root = parser.node(json, "").map_err(|fault| in_reference(*reference, fault))?;
        }
        parser.encode_defaults()?;
        Ok(parser.model)
    }
}

fn in_reference(reference: Option<&str>, fault: Fault) -> Fault {
    match reference {
        Some(name) => Fault::new(format_args!("in the reference `{name}`: {fault}")),
        None => fault,
    }
}

/// A schema and its references, each once, and each after those that it refers to.
#[derive(Default)]
struct Documents<'s> {
    list: Vec<(Option<&'s str>, Value)>,
    seen: BTreeSet<&'s str>,
    bytes: usize,
}

impl<'s> Documents<'s> {
    fn gather(&mut self, schema: &'s Schema, reference: Option<&'s str>, mut depth: Depth) -> Result<()> {
        let refusal = |fault| in_reference(reference, fault);
        if schema.kind() != SchemaKind::Avro {
            return Err(refusal(Fault::new(format_args!("the schema is {}, not Avro", schema.kind()))));
        }
        if !self.seen.insert(schema.text()) {
            return Ok(());
        }
        self.bytes += schema.text().len();
        if self.bytes > SCHEMA_BYTES {
            refuse!("the schema is longer than the limit of {SCHEMA_BYTES} bytes");
        }
        depth.enter().map_err(refusal)?;
        schema.references().try_for_each(|(name, schema)| self.gather(schema, Some(name), depth))?;
        // serde_json's limit on nesting also bounds the recursion of whatever walks the result.
        let json = serde_json::from_str(schema.text())
            .map_err(|error| refusal(Fault::new(format_args!("the schema cannot be read as JSON: {error}"))))?;
        self.list.push((reference, json));
        Ok(())
    }
}

struct Parser<'j> {
    rigor: Rigor,
    model: Model,
    defined: BTreeMap<String, (Id, &'j Object)>,
    /// The first node of the document at hand.
    document_start: Id,
    /// The records around this point, back to the nearest union, array or map.
    enclosing: Vec<Id>,
    path: Vec<&'j str>,
    /// The record, position and path of each field that has a default.
    defaults: Vec<(Id, usize, Vec<&'j str>)>,
}

impl<'j> Parser<'j> {
    fn node(&mut self, json: &'j Value, namespace: &str) -> Result<Id> {
        let object = match json {
            Value::String(word) => return self.word(word, None, namespace),
            Value::Array(branches) => return self.union(branches, namespace),
            Value::Object(object) => object,
            _ => refuse!("`{json}` is not a type"),
        };
        let Some(Value::String(word)) = object.get("type") else { refuse!("a type needs a `type` that is a string") };
        let kind = match word.as_str() {
            "array" => Kind::Array(self.contained(required(object, "items")?, namespace)?),
            "map" => Kind::Map(self.contained(required(object, "values")?, namespace)?),
            "record" | "error" | "enum" | "fixed" => return self.definition(word, object, namespace),
            _ => return self.word(word, Some(object), namespace),
        };
        self.add(kind, None)
    }

    /// A primitive, or the name of a type that has been defined.
    fn word(&mut self, word: &str, attributes: Option<&Object>, namespace: &str) -> Result<Id> {
        if let Some(kind) = Kind::primitive(word) {
            return self.add(kind, attributes);
        }
        let Some(&(id, _)) = self.defined.get(&qualify(word, namespace)?).or_else(|| self.defined.get(word)) else {
            refuse!("the type `{word}` is not defined earlier in the schema, nor by a reference");
        };
        if self.enclosing.contains(&id) {
            self.tolerate::<()>(Err(Fault::new(format_args!("`{word}` always contains itself, so it has no values"))))?;
        }
        Ok(id)
    }

    /// A type that a value need not have an instance of, so it may be an enclosing record.
    fn contained(&mut self, json: &'j Value, namespace: &str) -> Result<Id> {
        let enclosing = mem::take(&mut self.enclosing);
        let id = self.node(json, namespace);
        self.enclosing = enclosing;
        id
    }

    fn union(&mut self, branches: &'j [Value], namespace: &str) -> Result<Id> {
        let ids = branches.iter().map(|branch| self.contained(branch, namespace)).collect::<Result<Vec<_>>>()?;
        let mut labels = BTreeSet::new();
        for branch in ids.iter().map(|&id| &self.model[id]) {
            if let Kind::Union(_) = branch.kind {
                refuse!("a union cannot be a branch of a union");
            }
            if !labels.insert(branch.label()) {
                refuse!("the union has `{}` twice", branch.label());
            }
        }
        self.add(Kind::Union(ids), None)
    }

    fn definition(&mut self, word: &str, object: &'j Object, namespace: &str) -> Result<Id> {
        let name = Name::declared(object, namespace)?;
        self.tolerate(name.full().split('.').try_for_each(check_identifier))?;
        match self.defined.get(name.full()) {
            // Two references may each have their own copy of a type.
            Some(&(id, earlier)) if id < self.document_start && earlier == object => return Ok(id),
            Some(_) => refuse!("the type `{}` is defined twice", name.full()),
            None if Kind::primitive(name.full()).is_some() => refuse!("`{}` is the name of a primitive", name.full()),
            None => self.defined.insert(name.full().into(), (self.model.nodes.len(), object)),
        };
        match word {
            "enum" => self.add(Kind::Enum(name, self.symbols(object)?), None),
            "fixed" => match required(object, "size")?.as_u64().and_then(|size| u32::try_from(size).ok()) {
                Some(size) => self.add(Kind::Fixed(name, size as usize), Some(object)),
                None => refuse!("the `size` of `{}` is not a number of bytes", name.full()),
            },
            _ => self.record(name, object),
        }
    }

    fn symbols(&self, object: &Object) -> Result<Symbols> {
        required(object, "symbols")?;
        let list: Vec<String> = strings(object, "symbols")?.into_iter().map(String::from).collect();
        let positions = self.positions(list.iter(), "symbol")?;
        let default =
            object.get("default").map(|default| match default.as_str().and_then(|name| positions.get(name)) {
                Some(&position) => Ok(position),
                None => refuse!("the enum's default, {default}, is not one of its symbols"),
            });
        Ok(Symbols { default: self.tolerate(default.transpose())?.flatten(), list, positions })
    }

    fn record(&mut self, name: Name, object: &'j Object) -> Result<Id> {
        let Value::Array(list) = required(object, "fields")? else { refuse!("`fields` is not a list") };
        let id = self.add(Kind::Record(name.clone(), Record::default()), None)?;
        self.enclosing.push(id);
        let mut fields = Vec::new();
        for field in list {
            let (Value::Object(field), Some(Value::String(field_name))) = (field, field.get("name")) else {
                refuse!("a field of `{}` has no `name`", name.full());
            };
            self.path.push(field_name);
            if field.contains_key("default") {
                self.defaults.push((id, fields.len(), self.path.clone()));
            }
            fields.push(self.field(field_name, field, name.namespace()).map_err(|fault| fault.in_field(field_name))?);
            self.path.pop();
        }
        self.enclosing.pop();
        let positions = self.positions(fields.iter().map(|field| &field.name), "field")?;
        self.model.nodes[id].kind = Kind::Record(name, Record { fields, positions });
        Ok(id)
    }

    fn field(&mut self, name: &str, object: &'j Object, namespace: &str) -> Result<Field> {
        Ok(Field {
            name: name.into(),
            aliases: strings(object, "aliases")?.into_iter().map(String::from).collect(),
            node: self.node(required(object, "type")?, namespace)?,
            declared: object.get("default").cloned(),
            default: None,
        })
    }

    fn positions<'n>(&self, names: impl Iterator<Item = &'n String>, what: &str) -> Result<BTreeMap<String, usize>> {
        let mut positions = BTreeMap::new();
        for (position, name) in names.enumerate() {
            qualify(name, "")?;
            self.tolerate(check_identifier(name))?;
            if positions.insert(name.clone(), position).is_some() {
                refuse!("the {what} `{name}` is declared twice");
            }
        }
        Ok(positions)
    }

    /// This comes last, because a default may hold a record that was unfinished when its field was parsed.
    fn encode_defaults(&mut self) -> Result<()> {
        let mut effort = Effort::default();
        for (id, position, path) in mem::take(&mut self.defaults) {
            let Kind::Record(_, record) = &self.model[id].kind else { continue };
            let encoded = write_default(&self.model, &record.fields[position], &mut effort).map_err(|fault| {
                let fault = Fault::new(format_args!("its default is not valid: {fault}"));
                path.iter().rev().fold(fault, |fault, name| fault.in_field(name))
            });
            let default = self.tolerate(encoded)?;
            if let Kind::Record(_, record) = &mut self.model.nodes[id].kind {
                record.fields[position].default = default;
            }
        }
        Ok(())
    }

    fn add(&mut self, kind: Kind, attributes: Option<&Object>) -> Result<Id> {
        let logical = attributes.map_or(Ok(None), |attributes| Logical::declared(&kind, attributes));
        self.model.nodes.push(Node { logical: self.tolerate(logical)?.flatten(), kind });
        Ok(self.model.nodes.len() - 1)
    }

    fn tolerate<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        if self.rigor == Rigor::Strict { outcome.map(Some) } else { Ok(outcome.ok()) }
    }
}

fn required<'j>(object: &'j Object, key: &str) -> Result<&'j Value> {
    object.get(key).ok_or_else(|| Fault::new(format_args!("`{key}` is missing")))
}
