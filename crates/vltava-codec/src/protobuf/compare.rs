//! Whether data that was written in one version of a message can be read in another.

use std::collections::BTreeSet;

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor, OneofDescriptor};

use super::file::{File, local_name};
use super::print::label;
use crate::CodecError;

/// No more reasons than this are given.
const REASONS: usize = 100;

/// Fails if a field would be misread. Names count for nothing, as on the wire.
pub(super) fn expect_readable(reader: &MessageDescriptor, written: &MessageDescriptor) -> Result<(), CodecError> {
    let pending = vec![(reader.clone(), written.clone())];
    let reasons = Comparison { pending, ..Comparison::default() }.finish();
    if !reasons.is_empty() {
        refuse!("{}", reasons.join("; "));
    }
    Ok(())
}

/// What a registry holds against `reader` as a successor of `written`. The rules are those of Confluent's.
pub(super) fn versions(reader: &File, written: &File) -> Vec<String> {
    let mut comparison = Comparison { registry: true, ..Comparison::default() };
    let (package, was) = (reader.descriptor.package_name(), written.descriptor.package_name());
    if package != was {
        comparison.reasons.push(format!("the package is written as `{was}`, but read as `{package}`"));
    }
    for message in written.messages() {
        match reader.local(local_name(&message)) {
            Some(successor) => comparison.pending.push((successor, message)),
            None => comparison.reasons.push(format!("message `{}` is missing from the reader", message.full_name())),
        }
    }
    comparison.pending.reverse();
    comparison.finish()
}

#[derive(Default)]
struct Comparison {
    /// Whether to add a registry's rules, which protect generated code in every language, to those of the wire.
    registry: bool,
    /// Pairs of a reader's message and a writer's. Messages can form long chains, so there is no recursion.
    pending: Vec<(MessageDescriptor, MessageDescriptor)>,
    reasons: Vec<String>,
}

impl Comparison {
    fn finish(mut self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        while let Some((reader, written)) = self.pending.pop().filter(|_| self.reasons.len() < REASONS) {
            if !seen.insert((reader.full_name().to_owned(), written.full_name().to_owned())) {
                continue;
            }
            for field in reader.fields() {
                if let Some(was) = written.get_field(field.number()) {
                    self.field(&field, &was);
                }
            }
            if self.registry {
                self.required(&reader, &written, "is required, but the writer does not have it");
                self.required(&written, &reader, "is required by the writer, but missing from the reader");
                reader.oneofs().filter(|oneof| !oneof.is_synthetic()).for_each(|oneof| self.oneof(&oneof, &written));
            }
        }
        self.reasons.truncate(REASONS);
        self.reasons
    }

    fn refuse(&mut self, field: &FieldDescriptor, why: &str) {
        self.reasons.push(format!("field `{}` ({}) {why}", field.full_name(), field.number()));
    }

    fn field(&mut self, reader: &FieldDescriptor, written: &FieldDescriptor) {
        let fits = match (reader.kind(), written.kind()) {
            (Kind::Message(inner), Kind::Message(was)) => {
                let named_alike = if reader.is_map() || written.is_map() {
                    reader.is_map() == written.is_map()
                } else {
                    local_name(&inner) == local_name(&was)
                };
                let fits = reader.is_group() == written.is_group() && (named_alike || !self.registry);
                self.pending.extend(fits.then_some((inner, was)));
                fits
            }
            (Kind::String | Kind::Bytes, Kind::String | Kind::Bytes) => true,
            (kind, was) => {
                // A list of numbers may be packed, which a reader of one number cannot take.
                let unpacks = reader.is_list() || !written.is_list();
                let relabelled = labelled(reader) && labelled(written) && reader.cardinality() != written.cardinality();
                encoding(kind) == encoding(was) && unpacks && !(relabelled && self.registry)
            }
        };
        if !fits {
            self.refuse(reader, &format!("is written as `{}`, but read as `{}`", shape(written), shape(reader)));
        }
    }

    fn required(&mut self, message: &MessageDescriptor, other: &MessageDescriptor, why: &str) {
        for field in message.fields().filter(|field| field.is_required() && other.get_field(field.number()).is_none()) {
            self.refuse(&field, why);
        }
    }

    fn oneof(&mut self, oneof: &OneofDescriptor, written: &MessageDescriptor) {
        // Of fields that could be set together, all but one would be lost.
        let mut kept = oneof.fields().filter_map(|field| Some((written.get_field(field.number())?, field)));
        if let Some((first, _)) = kept.next() {
            let together = |was: &FieldDescriptor| {
                first.containing_oneof().is_none_or(|home| was.containing_oneof() != Some(home))
            };
            for (_, field) in kept.filter(|(was, _)| together(was)) {
                self.refuse(&field, &format!("shares a oneof with `{}`, but the writer can set both", first.name()));
            }
        }
        for was in written.oneofs().filter(|was| was.name() == oneof.name()) {
            for field in was.fields().filter(|field| oneof.parent_message().get_field(field.number()).is_none()) {
                self.refuse(&field, &format!("is missing from the reader's oneof `{}`", oneof.name()));
            }
        }
    }
}

/// One type for all those whose values are written alike.
fn encoding(kind: Kind) -> Kind {
    match kind {
        Kind::Int32 | Kind::Uint32 | Kind::Uint64 | Kind::Bool | Kind::Enum(_) => Kind::Int64,
        Kind::Sint32 => Kind::Sint64,
        Kind::Sfixed32 => Kind::Fixed32,
        Kind::Sfixed64 => Kind::Fixed64,
        other => other,
    }
}

/// Whether source gives the field a label.
fn labelled(field: &FieldDescriptor) -> bool {
    !label(field.field_descriptor_proto(), &field.parent_file()).is_empty()
}

fn shape(field: &FieldDescriptor) -> String {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            format!("map<{:?}, {:?}>", entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind())
        }
        kind => {
            let label = label(field.field_descriptor_proto(), &field.parent_file());
            format!("{label}{}{kind:?}", if field.is_group() { "group " } else { "" })
        }
    }
}
