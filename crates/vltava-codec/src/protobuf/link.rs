//! Resolves a file's imports and names. Imports come from a schema's references or are built in, never from the disk.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use prost::Message;
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto};
use prost_reflect::{DescriptorError, DescriptorPool, FileDescriptor};

use super::source::NESTING;
use super::{builtin, check, options, source};
use crate::{CodecError, Schema, SchemaKind};

/// The text of a schema and of all that it imports.
const SCHEMA_BYTES: usize = 4 << 20;
/// The files that a schema imports, directly or not.
const FILES: usize = 500;
/// What Confluent's registry calls a file that nothing imports.
const ROOT: &str = "default";

/// The resolved file, and how many of its dependencies it imports itself. The rest are what those import publicly.
pub(super) fn link(schema: &Schema, keep_options: bool) -> Result<(FileDescriptor, usize), CodecError> {
    let mut linker = Linker { references: references(schema)?, importing: vec![ROOT.into()], ..Linker::default() };
    let (mut file, encoded) = linker.parse(ROOT, schema)?;
    let declared = file.dependency.len();
    match (keep_options, &encoded) {
        (false, _) => options::keep_essential(&mut file),
        (true, None) => options::import_confluents(&mut file),
        (true, Some(_)) => options::expect_interpreted(&mut file)?,
    }
    let imports = file.dependency.len();
    linker.import_all(&mut file)?;
    let added = match encoded.filter(|_| keep_options) {
        Some(mut bytes) => {
            // Messages that follow each other are merged.
            let dependency = file.dependency[declared..].to_vec();
            bytes.extend(
                FileDescriptorProto { name: Some(ROOT.into()), dependency, ..Default::default() }.encode_to_vec(),
            );
            linker.pool.decode_file_descriptor_proto(bytes.as_slice())
        }
        None => linker.pool.add_file_descriptor_proto(file.clone()),
    };
    added.map_err(|error| located(&file, &error))?;
    let linked = linker.pool.get_file_by_name(ROOT).ok_or_else(|| CodecError::new("the schema has no file"))?;
    Ok((linked, imports))
}

/// All that a schema refers to, directly or not. Of two with one name, the nearer wins.
fn references(schema: &Schema) -> Result<BTreeMap<&str, &Schema>, CodecError> {
    let (mut found, mut queue) = (BTreeMap::new(), VecDeque::from_iter(schema.references()));
    while let Some((name, schema)) = queue.pop_front() {
        if !found.contains_key(name) {
            if found.len() == FILES {
                refuse!("the schema refers to more than {FILES} files");
            }
            found.insert(name, schema);
            queue.extend(schema.references());
        }
    }
    Ok(found)
}

#[derive(Default)]
struct Linker<'a> {
    references: BTreeMap<&'a str, &'a Schema>,
    pool: DescriptorPool,
    /// For each file in the pool, those that it imports publicly, directly or not.
    exports: BTreeMap<String, BTreeSet<String>>,
    /// The chain of files that wait for an import.
    importing: Vec<String>,
    bytes: usize,
}

impl Linker<'_> {
    fn parse(&mut self, name: &str, schema: &Schema) -> Result<(FileDescriptorProto, Option<Vec<u8>>), CodecError> {
        if schema.kind() != SchemaKind::Protobuf {
            refuse!("the schema is {}, not Protobuf", schema.kind());
        }
        self.bytes += schema.text().len();
        if self.bytes > SCHEMA_BYTES {
            refuse!("the schema and its imports have more than {SCHEMA_BYTES} bytes");
        }
        let (file, encoded) = source::parse(name, schema.text())?;
        check::file(&file)?;
        Ok((file, encoded))
    }

    /// Adds a file's imports to the pool, and returns what it exports. Whatever they export becomes a dependency of its
    /// own, since prost-reflect follows public imports one step only.
    fn import_all(&mut self, file: &mut FileDescriptorProto) -> Result<BTreeSet<String>, CodecError> {
        let (mut direct, mut indirect, mut exports) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for (index, name) in (0..).zip(&file.dependency) {
            let fault = |error| CodecError::new(format_args!("import \"{}\": {error}", name.escape_debug()));
            if !direct.insert(name.clone()) {
                return Err(fault(CodecError::new("it is there twice")));
            }
            let exported = self.import(name).map_err(fault)?;
            if file.public_dependency.contains(&index) {
                exports.extend(exported.iter().chain([name]).cloned());
            }
            indirect.extend(exported);
        }
        file.dependency.extend(indirect.difference(&direct).cloned());
        Ok(exports)
    }

    fn import(&mut self, name: &str) -> Result<BTreeSet<String>, CodecError> {
        if let Some(exports) = self.exports.get(name) {
            return Ok(exports.clone());
        }
        if self.importing.iter().any(|importer| importer == name) {
            refuse!("the imports form a cycle");
        }
        if self.importing.len() > NESTING {
            refuse!("the imports go more than {NESTING} deep");
        }
        let mut file = self.open(name)?;
        options::keep_essential(&mut file);
        self.importing.push(name.into());
        let exports = self.import_all(&mut file)?;
        self.importing.pop();
        file.public_dependency.clear();
        self.pool.add_file_descriptor_proto(file.clone()).map_err(|error| located(&file, &error))?;
        self.exports.insert(name.into(), exports.clone());
        Ok(exports)
    }

    fn open(&mut self, name: &str) -> Result<FileDescriptorProto, CodecError> {
        if name.starts_with("google/protobuf/")
            && let Some(file) = DescriptorPool::global().get_file_by_name(name)
        {
            return Ok(FileDescriptorProto { source_code_info: None, ..file.file_descriptor_proto().clone() });
        }
        let referred = self.references.get(name).map(|&schema| schema.clone());
        match referred.or_else(|| builtin::source(name).map(|source| Schema::protobuf(&source))) {
            Some(schema) => Ok(self.parse(name, &schema)?.0),
            None => refuse!("the schema has no reference of that name"),
        }
    }
}

/// Names the message and the field that an error is in.
fn located(file: &FileDescriptorProto, error: &DescriptorError) -> CodecError {
    let (mut names, mut message) = (Vec::new(), None::<&DescriptorProto>);
    // The steps are the numbers of fields in descriptor.proto, each with a position.
    for step in error.path().unwrap_or_default().chunks_exact(2) {
        let position = step[1] as usize;
        let (name, inner) = match (message, step[0]) {
            (None, 4) => file.message_type.get(position).map(|inner| (inner.name(), Some(inner))),
            (None, 5) => file.enum_type.get(position).map(|inner| (inner.name(), None)),
            (Some(outer), 2) => outer.field.get(position).map(|field| (field.name(), None)),
            (Some(outer), 3) => outer.nested_type.get(position).map(|inner| (inner.name(), Some(inner))),
            (Some(outer), 4) => outer.enum_type.get(position).map(|inner| (inner.name(), None)),
            _ => None,
        }
        .unzip();
        names.extend(name);
        message = inner.flatten();
        if message.is_none() {
            break;
        }
    }
    let what = error.to_string().replace(char::is_control, "\u{fffd}");
    CodecError::new(if names.is_empty() { what } else { format!("`{}`: {what}", names.join(".")) })
}
