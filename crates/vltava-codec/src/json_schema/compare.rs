//! Whether one schema accepts all that another does.
//!
//! It looks at `type`, `enum`, `const`, bounds, `pattern`, `format`, `multipleOf`, `uniqueItems`, `required`,
//! `properties`, `additionalProperties`, items, `anyOf`, `oneOf` (as if it were `anyOf`) and `$ref`. It passes over every
//! other keyword, and over those beside a `$ref`.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use serde_json::Value;

use super::at;
use super::documents::Documents;
use super::effort::item_schema;
use crate::CodecError;

/// Pairs of schemas within each other, and references in a row.
const DEPTH: usize = 128;
/// Pairs of schemas in all.
const STEPS: usize = 200_000;
/// No more reasons than this are given.
const REASONS: usize = 20;

const TYPES: [&str; 6] = ["null", "boolean", "number", "string", "array", "object"];

pub(super) fn versions(reader: &Documents, written: &Documents) -> Result<Vec<String>, CodecError> {
    let mut comparison = Comparison { reader, written, settled: BTreeMap::new(), steps: 0 };
    let reasons = comparison.pair(reader.root(), written.root(), 0)?;
    Ok(reasons.iter().map(|(path, why)| at(path, why)).collect())
}

/// Each has the path of a field, and what is wrong there.
type Reasons = Vec<(String, String)>;

struct Comparison<'a> {
    reader: &'a Documents,
    written: &'a Documents,
    /// By the schemas' addresses. A pair that is still being compared has no reasons, which ends a cycle.
    settled: BTreeMap<(*const Value, *const Value), Reasons>,
    steps: usize,
}

impl<'a> Comparison<'a> {
    /// A schema that is absent is null here, and accepts anything.
    fn pair(&mut self, reader: &'a Value, written: &'a Value, depth: usize) -> Result<Reasons, CodecError> {
        self.steps += 1;
        if depth > DEPTH || self.steps > STEPS {
            let limits =
                format_args!("comparing the schemas goes more than {DEPTH} deep, or takes more than {STEPS} steps");
            return Err(CodecError::new(limits));
        }
        let (reader, written) = (followed(self.reader, reader), followed(self.written, written));
        let key = (ptr::from_ref(reader), ptr::from_ref(written));
        match (reader, written) {
            (Value::Null | Value::Bool(true), _) | (_, Value::Bool(false)) => return Ok(Vec::new()),
            (Value::Bool(false), _) => return Ok(here(["the writer allows it, and the reader does not".into()])),
            _ if let Some(reasons) = self.settled.get(&key) => return Ok(reasons.clone()),
            _ => self.settled.insert(key, Vec::new()),
        };
        let mut reasons = self.alternatives(reader, written, depth + 1)?;
        reasons.truncate(REASONS);
        self.settled.insert(key, reasons.clone());
        Ok(reasons)
    }

    fn alternatives(&mut self, reader: &'a Value, written: &'a Value, depth: usize) -> Result<Reasons, CodecError> {
        let mut reasons = self.keywords(reader, written, depth)?;
        match (branches(reader), branches(written)) {
            ([], []) => {}
            ([], _) if reasons.is_empty() => {}
            (readers, []) => reasons.extend(self.nearest(readers, written, depth)?),
            (readers, writers) if reasons.is_empty() => {
                for branch in writers {
                    let nested = !branches(followed(self.written, branch)).is_empty();
                    let found = self.nearest(readers, branch, depth)?;
                    reasons.extend(if nested && !found.is_empty() { self.pair(reader, branch, depth)? } else { found });
                }
            }
            // What the writer's own keywords leave open, its branches may rule out.
            (_, writers) => {
                let mut by_branch = Vec::new();
                for branch in writers {
                    by_branch.extend(self.pair(reader, branch, depth)?);
                }
                if by_branch.is_empty() || written["type"].is_null() {
                    reasons = by_branch;
                }
            }
        }
        Ok(reasons)
    }

    /// Nothing if one of `readers` accepts `written`. Otherwise, the reasons of the one that gets furthest.
    fn nearest(&mut self, readers: &'a [Value], written: &'a Value, depth: usize) -> Result<Reasons, CodecError> {
        let reach = |reasons: &Reasons| reasons.iter().map(|(path, _)| path.len()).min();
        let mut nearest = Vec::new();
        for reader in readers {
            match self.pair(reader, written, depth)? {
                reasons if reasons.is_empty() => return Ok(reasons),
                reasons if reach(&reasons) > reach(&nearest) => nearest = reasons,
                _ => {}
            }
        }
        Ok(nearest)
    }

    fn keywords(&mut self, reader: &'a Value, written: &'a Value, depth: usize) -> Result<Reasons, CodecError> {
        let (read, wrote) = (types(reader), types(written));
        let unread =
            wrote.iter().filter(|&&kind| !(read.contains(kind) || kind == "integer" && read.contains("number")));
        let unread = Vec::from_iter(unread.copied());
        if !unread.is_empty() {
            let read = Vec::from_iter(read).join(" or ");
            return Ok(here([format!("it can be written as {}, but is read as {read}", unread.join(" or "))]));
        }
        let mut reasons = here(values(reader, written).into_iter().chain(constraints(reader, written, &wrote)));
        let mut inner = Vec::new();
        if wrote.contains("object") {
            reasons.extend(required(reader, written));
            let names = [reader, written].into_iter().filter_map(|schema| schema["properties"].as_object());
            for name in names.flat_map(|properties| properties.keys()).collect::<BTreeSet<_>>() {
                let [read, wrote] = [reader, written]
                    .map(|schema| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]));
                let open =
                    written["properties"].get(name).is_none() && matches!(wrote, Value::Null | Value::Bool(true));
                inner.push((format!(".{name}"), read, wrote, open));
            }
            inner.push((".*".into(), &reader["additionalProperties"], &written["additionalProperties"], false));
        }
        if wrote.contains("array") {
            let lists = [reader, written].into_iter().flat_map(|schema| [&schema["items"], &schema["prefixItems"]]);
            let leading = lists.filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0);
            for index in 0..=leading {
                let step = if index < leading { format!("[{index}]") } else { "[]".into() };
                inner.push((step, item_schema(reader, index), item_schema(written, index), false));
            }
        }
        for (step, read, wrote, open) in inner {
            match self.pair(read, wrote, depth)? {
                found if open && !found.is_empty() => reasons.push((
                    step,
                    "the writer allows additional properties, so it may have written anything under this name".into(),
                )),
                found => reasons.extend(found.into_iter().map(|(path, why)| (format!("{step}{path}"), why))),
            }
            reasons.truncate(REASONS);
        }
        Ok(reasons)
    }
}

fn here(reasons: impl IntoIterator<Item = String>) -> Reasons {
    reasons.into_iter().map(|why| (String::new(), why)).collect()
}

fn followed<'a>(documents: &'a Documents, schema: &'a Value) -> &'a Value {
    std::iter::successors(Some(schema), |schema| documents.targets(schema).next()).take(DEPTH).last().unwrap_or(schema)
}

fn branches(schema: &Value) -> &[Value] {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array()).map_or(&[], Vec::as_slice)
}

/// The only values that a schema allows, if it lists them.
fn listed(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
}

fn types(schema: &Value) -> BTreeSet<&str> {
    let type_of = |value: &Value| match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    match (&schema["type"], listed(schema)) {
        (Value::String(name), _) => [name.as_str()].into(),
        (Value::Array(names), _) => names.iter().filter_map(Value::as_str).collect(),
        (_, Some(values)) => values.iter().map(type_of).collect(),
        _ => TYPES.into(),
    }
}

fn values(reader: &Value, written: &Value) -> Option<String> {
    let allowed: BTreeSet<_> = listed(reader)?.iter().map(Value::to_string).collect();
    let Some(values) = listed(written) else { return Some("the reader allows only listed values".into()) };
    let unknown = Vec::from_iter(values.iter().map(Value::to_string).filter(|value| !allowed.contains(value)).take(10));
    (!unknown.is_empty()).then(|| format!("the reader does not allow {}", unknown.join(", ")))
}

fn constraints(reader: &Value, written: &Value, types: &BTreeSet<&str>) -> Vec<String> {
    let applies = |kind| types.contains(kind) || kind == "number" && types.contains("integer");
    let mut narrower = Vec::new();
    for (kind, least, most) in [
        ("number", "minimum", "maximum"),
        ("string", "minLength", "maxLength"),
        ("array", "minItems", "maxItems"),
        ("object", "minProperties", "maxProperties"),
    ] {
        for (keyword, sign) in [(least, 1.0), (most, -1.0)] {
            if applies(kind) && bound(reader, keyword, sign) > bound(written, keyword, sign) {
                narrower.push(keyword);
            }
        }
    }
    for (kind, keyword) in
        [("string", "pattern"), ("string", "format"), ("number", "multipleOf"), ("array", "uniqueItems")]
    {
        let (read, wrote) = (&reader[keyword], &written[keyword]);
        let divides = read.as_f64().zip(wrote.as_f64()).is_some_and(|(read, wrote)| wrote % read == 0.0);
        if applies(kind) && !matches!(read, Value::Null | Value::Bool(false)) && read != wrote && !divides {
            narrower.push(keyword);
        }
    }
    narrower.iter().map(|keyword| format!("the reader's `{keyword}` rules out values that the writer allows")).collect()
}

/// A bound and whether it is exclusive, signed so that the greater of two is the tighter.
fn bound(schema: &Value, keyword: &str, sign: f64) -> (f64, bool) {
    let (exclusive, loosest) = match keyword {
        "minimum" => (&schema["exclusiveMinimum"], f64::NEG_INFINITY),
        "maximum" => (&schema["exclusiveMaximum"], f64::NEG_INFINITY),
        _ => (&Value::Null, if sign > 0.0 { 0.0 } else { f64::NEG_INFINITY }),
    };
    // In draft 4, the exclusive keywords are flags.
    let plain = (schema[keyword].as_f64().map_or(loosest, |limit| limit * sign), *exclusive == true);
    exclusive.as_f64().map(|limit| (limit * sign, true)).filter(|strict| *strict > plain).unwrap_or(plain)
}

/// As in Confluent's registry, a property with a default may become required.
fn required(reader: &Value, written: &Value) -> Reasons {
    let [read, wrote] = [reader, written].map(|schema| {
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect::<BTreeSet<_>>()
    });
    let added = read.difference(&wrote).filter(|&&name| reader["properties"][name].get("default").is_none());
    added.map(|name| (format!(".{name}"), "the reader requires it, and the writer may leave it out".into())).collect()
}
