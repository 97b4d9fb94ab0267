//! A schema that has been parsed and resolved, and the ways to find a message in it.

use std::panic::catch_unwind;

use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, FileDescriptor, MessageDescriptor, ReflectMessage, Value};

use super::{indexes, link};
use crate::{CodecError, Schema};

#[derive(Clone, Debug)]
pub(super) struct File {
    pub(super) descriptor: FileDescriptor,
    /// How many of the descriptor's dependencies the file imports itself.
    imports: usize,
}

impl File {
    /// With all that matters to data.
    pub(super) fn new(schema: &Schema) -> Result<Self, CodecError> {
        Self::link(schema, false)
    }

    /// With its options too, which must then be valid.
    pub(super) fn with_options(schema: &Schema) -> Result<Self, CodecError> {
        Self::link(schema, true)
    }

    fn link(schema: &Schema, keep_options: bool) -> Result<Self, CodecError> {
        // The parser and the resolver were written for a build's own files, and assert what they expect of those.
        let Ok(linked) = catch_unwind(|| link::link(schema, keep_options)) else {
            refuse!("the Protobuf compiler failed on this schema");
        };
        linked.map(|(descriptor, imports)| Self { descriptor, imports })
    }

    pub(super) fn imports(&self) -> &[String] {
        &self.descriptor.file_descriptor_proto().dependency[..self.imports]
    }

    /// The descriptor with its custom options, and with no dependency but its own imports.
    pub(super) fn declared(&self) -> Result<DynamicMessage, CodecError> {
        // Only the file's own pool knows the extensions that are its custom options.
        let pool = self.descriptor.parent_pool();
        let own = pool
            .get_file_by_name("google/protobuf/descriptor.proto")
            .and(pool.get_message_by_name("google.protobuf.FileDescriptorProto"));
        let kind = own.unwrap_or_else(|| FileDescriptorProto::default().descriptor());
        let mut file = DynamicMessage::decode(kind, self.descriptor.encode_to_vec().as_slice())?;
        if let Some(Value::List(dependencies)) = file.get_field_by_name_mut("dependency") {
            dependencies.truncate(self.imports);
        }
        file.clear_field_by_name("source_code_info");
        Ok(file)
    }

    /// The messages that a record can hold, each before those nested in it.
    pub(super) fn messages(&self) -> Vec<MessageDescriptor> {
        let all = self.descriptor.parent_pool().all_messages();
        all.filter(|message| message.parent_file() == self.descriptor && !message.is_map_entry()).collect()
    }

    /// The name and the indexes of each message.
    pub(super) fn outline(&self) -> Vec<(String, Box<[u8]>)> {
        self.messages().iter().map(|message| (message.full_name().into(), indexes::of(message))).collect()
    }

    /// The message whose name, after the package, is `name`.
    pub(super) fn local(&self, name: &str) -> Option<MessageDescriptor> {
        self.full(format!("{}.{name}", self.descriptor.package_name()).trim_start_matches('.'))
    }

    fn full(&self, name: &str) -> Option<MessageDescriptor> {
        let found = self.descriptor.parent_pool().get_message_by_name(name);
        found.filter(|message| message.parent_file() == self.descriptor && !message.is_map_entry())
    }

    /// The message of that name, with or without its package.
    pub(super) fn named(&self, name: &str) -> Result<MessageDescriptor, CodecError> {
        match self.full(name).or_else(|| self.local(name)) {
            Some(message) => Ok(message),
            None => refuse!("the schema has no message `{name}`; it has {}", names(self.messages())),
        }
    }

    /// The message that a record's indexes pick.
    pub(super) fn at(&self, selector: &[u8]) -> Result<MessageDescriptor, CodecError> {
        let mut positions = Vec::new();
        indexes::read(selector, |position| positions.push(position))?;
        let found = positions.split_first().and_then(|(&first, rest)| {
            let outermost = self.descriptor.messages().nth(first)?;
            rest.iter().try_fold(outermost, |outer, &position| outer.child_messages().nth(position))
        });
        match found {
            Some(message) if !message.is_map_entry() => Ok(message),
            None if self.descriptor.messages().len() == 0 => refuse!("the schema declares no message"),
            _ => refuse!("the schema has no message at the indexes {positions:?}"),
        }
    }
}

/// A message's name after its package.
pub(super) fn local_name(message: &MessageDescriptor) -> &str {
    message.full_name()[message.package_name().len()..].trim_start_matches('.')
}

/// The first few, for an error.
pub(super) fn names(messages: impl IntoIterator<Item = MessageDescriptor>) -> String {
    let mut names: Vec<_> = messages.into_iter().take(11).map(|message| format!("`{}`", message.full_name())).collect();
    if let Some(eleventh) = names.get_mut(10) {
        *eleventh = "and more".into();
    }
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
