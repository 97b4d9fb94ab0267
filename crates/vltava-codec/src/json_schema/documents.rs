//! A schema with those that it refers to, and where each `$ref` in them leads.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;
use url::Url;

use crate::{CodecError, Json, Schema};

/// Where a schema is taken to be, until it names an `$id`. Nothing is ever fetched.
pub(super) const ROOT: &str = "schema:///";

/// The text of a schema and of all that it refers to.
const SCHEMA_BYTES: usize = 4 << 20;
/// The objects and booleans in them. Compiling takes time in proportion to the square of this.
const OBJECTS: usize = 20_000;
/// How deep their arrays and objects may be nested.
const NESTING: usize = 40;
/// The length of the path to any of their values, with each `$id` on the way.
const PATH_BYTES: usize = 4096;

/// The schema and its references, each parsed and with its address.
pub(super) fn gather(schema: &Schema) -> Result<Vec<(Url, Value)>, CodecError> {
    let (mut sources, mut queue) = (Vec::<(Url, Value)>::new(), VecDeque::from([(Url::parse(ROOT)?, schema)]));
    let (mut bytes, mut objects) = (0, 0);
    while let Some((url, schema)) = queue.pop_front() {
        if sources.iter().any(|(known, _)| *known == url) {
            continue;
        }
        bytes += schema.text().len();
        if bytes > SCHEMA_BYTES {
            return Err(past(SCHEMA_BYTES, "bytes"));
        }
        let document = Json::document(schema)?;
        measure(&document, 0, 0, &mut objects)?;
        let base = base(&url, &document, is_draft_4(&document));
        for (name, reference) in schema.references() {
            let mut url =
                base.join(name).map_err(|error| CodecError::new(format_args!("reference {name:?}: {error}")))?;
            url.set_fragment(None);
            queue.push_back((url, reference));
        }
        sources.push((url, document));
    }
    Ok(sources)
}

fn measure(value: &Value, depth: usize, path_bytes: usize, objects: &mut usize) -> Result<(), CodecError> {
    *objects += usize::from(value.is_object() || value.is_boolean());
    match value {
        _ if *objects > OBJECTS => Err(past(OBJECTS, "objects and booleans")),
        _ if depth > NESTING => Err(past(NESTING, "levels of nesting")),
        _ if path_bytes > PATH_BYTES => Err(past(PATH_BYTES, "bytes in a path")),
        Value::Array(items) => items.iter().try_for_each(|item| measure(item, depth + 1, path_bytes, objects)),
        Value::Object(members) => {
            let id_bytes: usize = ["$id", "id"].into_iter().filter_map(|id| value[id].as_str()).map(str::len).sum();
            members
                .iter()
                .try_for_each(|(name, member)| measure(member, depth + 1, path_bytes + id_bytes + name.len(), objects))
        }
        _ => Ok(()),
    }
}

fn past(limit: usize, what: &str) -> CodecError {
    CodecError::new(format_args!("the schema has more than {limit} {what}"))
}

fn is_draft_4(document: &Value) -> bool {
    document["$schema"].as_str().is_some_and(|draft| draft.contains("draft-04"))
}

/// What references in `schema` are relative to.
fn base(outer: &Url, schema: &Value, draft_4: bool) -> Url {
    let id = schema[if draft_4 { "id" } else { "$id" }].as_str();
    id.and_then(|id| outer.join(id).ok()).unwrap_or_else(|| outer.clone())
}

/// Places are JSON pointers into the array of all the documents.
pub(super) struct Documents {
    /// Here, each reference that could be followed is replaced by an array of the one place that it leads to.
    all: Value,
}

const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

impl Documents {
    pub(super) fn new(sources: Vec<(Url, Value)>) -> Self {
        let mut links = Links::default();
        for (index, (url, document)) in sources.iter().enumerate() {
            links.places.insert(url.to_string(), format!("/{index}"));
            links.visit(document, &format!("/{index}"), url, is_draft_4(document));
        }
        let mut all: Value = sources.into_iter().map(|(_, document)| document).collect();
        for (from, to) in &links.references {
            if let (Some(reference), Some(place)) = (all.pointer_mut(from), links.place(to)) {
                *reference = Value::from([place]);
            }
        }
        Self { all }
    }

    pub(super) fn root(&self) -> &Value {
        &self.all[0]
    }

    /// The schemas that `schema` itself refers to. A dynamic reference is taken for a plain one.
    pub(super) fn targets<'a>(&'a self, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
        REFERENCES.into_iter().filter_map(|keyword| self.all.pointer(schema[keyword][0].as_str()?))
    }
}

#[derive(Default)]
struct Links {
    /// The place of each document, `$id` and anchor.
    places: BTreeMap<String, String>,
    /// The place of each reference, and its target.
    references: Vec<(String, Url)>,
}

impl Links {
    fn visit(&mut self, value: &Value, place: &str, outer: &Url, draft_4: bool) {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(item, &format!("{place}/{index}"), outer, draft_4);
                }
            }
            Value::Object(members) => {
                let mut base = base(outer, value, draft_4);
                let anchors = ["$anchor", "$dynamicAnchor"].into_iter().filter_map(|keyword| value[keyword].as_str());
                for url in anchors.filter_map(|anchor| base.join(&format!("#{anchor}")).ok()).chain([base.clone()]) {
                    self.places.entry(url.as_str().trim_end_matches('#').into()).or_insert_with(|| place.into());
                }
                base.set_fragment(None);
                for (name, member) in members {
                    let place = format!("{place}/{}", name.replace('~', "~0").replace('/', "~1"));
                    match member.as_str().filter(|_| REFERENCES.contains(&name.as_str())) {
                        Some(target) => self.references.extend(base.join(target).map(|url| (place, url))),
                        None => self.visit(member, &place, &base, draft_4),
                    }
                }
            }
            _ => {}
        }
    }

    fn place(&self, target: &Url) -> Option<String> {
        match target.as_str().split_once('#') {
            Some((document, pointer)) if pointer.is_empty() || pointer.starts_with('/') => {
                let pointer = percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?;
                Some(format!("{}{pointer}", self.places.get(document)?))
            }
            _ => self.places.get(target.as_str()).cloned(),
        }
    }
}
