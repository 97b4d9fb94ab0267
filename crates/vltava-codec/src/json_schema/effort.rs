//! Bounds a validation before it starts. The validator follows references as far and as often as a schema says, so a few
//! lines could otherwise overflow the stack, or double the work at each step.

use serde_json::Value;

use super::at;
use super::documents::Documents;
use crate::CodecError;

/// Schemas that apply within each other, be it to one value or to its members.
const DEPTH: usize = 128;
/// Times that a schema applies to a part of one value.
const STEPS: usize = 1_000_000;

/// Visits each pair of a schema and a part of `value` that validation might.
pub(super) fn check(documents: &Documents, value: &Value) -> Result<(), CodecError> {
    let walked = Walk { documents, steps: 0 }.visit(documents.root(), value, 0);
    walked.map_err(|(path, what)| CodecError::new(at(&path, &what)))
}

/// A field's path, and what is wrong there.
type Excess = (String, String);

struct Walk<'a> {
    documents: &'a Documents,
    steps: usize,
}

impl Walk<'_> {
    fn visit(&mut self, schema: &Value, value: &Value, depth: usize) -> Result<(), Excess> {
        if schema.is_null() {
            return Ok(());
        }
        self.steps += 1;
        if self.steps > STEPS {
            return Err((String::new(), format!("validating takes more than {STEPS} steps")));
        }
        if depth > DEPTH {
            return Err((String::new(), format!("the schemas for it form a cycle, or go more than {DEPTH} deep")));
        }
        let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
        let singles = ["not", "if", "then", "else"].map(|keyword| &schema[keyword]);
        for inner in self.documents.targets(schema).chain(lists).chain(singles) {
            self.visit(inner, value, depth + 1)?;
        }
        match value {
            Value::Object(members) => members.iter().try_for_each(|(name, member)| {
                self.visit(&schema["dependencies"][name], value, depth + 1)?;
                self.visit(&schema["dependentSchemas"][name], value, depth + 1)?;
                self.visit(&schema["propertyNames"], &Value::Null, depth + 1)?;
                let own = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                let patterns =
                    schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.values());
                let mut all = [own, &schema["unevaluatedProperties"]].into_iter().chain(patterns);
                all.try_for_each(|inner| self.visit(inner, member, depth + 1))
                    .map_err(|(path, what)| (format!(".{name}{path}"), what))
            }),
            Value::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                let mut all =
                    [item_schema(schema, index), &schema["contains"], &schema["unevaluatedItems"]].into_iter();
                all.try_for_each(|inner| self.visit(inner, item, depth + 1))
                    .map_err(|(path, what)| (format!("[{index}]{path}"), what))
            }),
            _ => Ok(()),
        }
    }
}

/// The schema of an array's item, in the words of any draft. It is null if there is none.
pub(super) fn item_schema(schema: &Value, index: usize) -> &Value {
    match &schema["items"] {
        Value::Array(leading) => leading.get(index).unwrap_or(&schema["additionalItems"]),
        rest => schema["prefixItems"].get(index).unwrap_or(rest),
    }
}
