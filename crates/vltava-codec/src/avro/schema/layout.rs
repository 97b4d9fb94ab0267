//! What decides the meaning of a schema's bytes.

use std::collections::BTreeMap;

use super::{Id, Kind, Model};

impl Model {
    /// A text that is equal for two schemas when each reads the other's bytes as they are.
    ///
    /// It has what Avro's Parsing Canonical Form has, and logical types too: that form takes milliseconds and
    /// microseconds for the same. Stores keep its fingerprint, so it must never change.
    pub(in crate::avro) fn layout(&self) -> String {
        // Types are numbered as they are met, breadth first, so neither cycles nor long chains need recursion.
        let mut met = vec![self.root];
        let mut numbers = BTreeMap::from([(self.root, 0)]);
        let mut lines = Vec::new();
        while let Some(&id) = met.get(lines.len()) {
            let mut number = |id: Id| {
                *numbers.entry(id).or_insert_with(|| {
                    met.push(id);
                    met.len() - 1
                })
            };
            let node = &self[id];
            let parts: Vec<String> = match &node.kind {
                Kind::Fixed(_, size) => vec![size.to_string()],
                Kind::Enum(_, symbols) => symbols.list.clone(),
                Kind::Record(_, record) => {
                    record.fields.iter().map(|field| format!("{}:{}", field.name, number(field.node))).collect()
                }
                Kind::Array(inner) | Kind::Map(inner) => vec![number(*inner).to_string()],
                Kind::Union(branches) => branches.iter().map(|&branch| number(branch).to_string()).collect(),
                _ => Vec::new(),
            };
            let logical = node.logical.map(|logical| logical.to_string());
            lines.push(serde_json::json!([node.kind.word(), node.label(), logical, parts]).to_string());
        }
        lines.concat()
    }

    /// Avro's 64-bit Rabin fingerprint, taken of the [layout](Self::layout).
    pub(in crate::avro) fn fingerprint(&self) -> u64 {
        const EMPTY: u64 = 0xc15d_213a_a4d7_a795;
        let shift = |print: u64, _| print >> 1 ^ if print & 1 == 1 { EMPTY } else { 0 };
        self.layout().bytes().fold(EMPTY, |print, byte| (0..8).fold(print ^ u64::from(byte), shift))
    }
}
