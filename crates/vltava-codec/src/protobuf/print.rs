//! Canonical `.proto` source for a resolved file.
//!
//! Comments and layout are gone, types have their full names, and imports and options are sorted. Messages keep their
//! order, since records' indexes depend on it, and so do fields and enum values.

use std::collections::{BTreeMap, BTreeSet};

use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::{
    DynamicMessage, EnumDescriptor, ExtensionDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor,
    ServiceDescriptor, Syntax, Value,
};

use super::file::File;
use super::options::{self, literal, quoted};
use crate::CodecError;

const LAST_FIELD: i64 = (1 << 29) - 1;

pub(super) fn source(file: &File) -> Result<String, CodecError> {
    let (descriptor, printer) = (&file.descriptor, Printer { file: &file.descriptor, declared: file.declared()? });
    let proto = descriptor.file_descriptor_proto();
    let mut head = format!("syntax = \"proto{}\";\n", if descriptor.syntax() == Syntax::Proto3 { 3 } else { 2 });
    if !proto.package().is_empty() {
        head += &format!("package {};\n", proto.package());
    }
    let imports = file.imports().iter().zip(0..).collect::<BTreeMap<_, i32>>().into_iter().map(|(name, index)| {
        let public = proto.public_dependency.contains(&index).then_some("public ");
        let modifier = public.or(proto.weak_dependency.contains(&index).then_some("weak ")).unwrap_or_default();
        format!("import {modifier}{};\n", quoted(name.as_bytes()))
    });
    let mut parts = vec![head, imports.collect(), statements(&descriptor.options())];
    parts.extend(printer.members(Vec::new(), descriptor.messages().collect(), descriptor.extensions().collect()));
    parts.extend(descriptor.enums().map(|enumeration| self::enumeration(&enumeration)));
    parts.extend(descriptor.services().map(|service| self::service(&service)));
    parts.retain(|part| !part.is_empty());
    Ok(parts.join("\n"))
}

struct Printer<'a> {
    file: &'a FileDescriptor,
    declared: DynamicMessage,
}

/// A field, a oneof or an extension, and the groups that it declares.
#[derive(Default)]
struct Member {
    text: String,
    groups: Vec<MessageDescriptor>,
}

/// What fields and extensions have in common.
struct Field<'a> {
    proto: &'a FieldDescriptorProto,
    kind: Kind,
    default: Option<Value>,
    options: DynamicMessage,
}

macro_rules! field {
    ($field:expr) => {
        Field {
            proto: $field.field_descriptor_proto(),
            kind: $field.kind(),
            default: $field.field_descriptor_proto().default_value.as_ref().map(|_| $field.default_value()),
            options: $field.options(),
        }
    };
}

impl Printer<'_> {
    /// The members of a scope. A group declares a message where it stands, so the other messages are placed around it.
    fn members(
        &self,
        fields: Vec<Member>,
        messages: Vec<MessageDescriptor>,
        extensions: Vec<ExtensionDescriptor>,
    ) -> Vec<String> {
        let scope = messages.iter().map(MessageDescriptor::full_name).collect();
        let extensions = extensions.iter().map(|extension| {
            let Member { text, groups } = self.field(field!(extension), &scope);
            Member { text: block(&format!("extend .{}", extension.containing_message().full_name()), &text), groups }
        });
        let (mut placed, mut groups) = (Vec::new(), BTreeSet::new());
        for sequence in [fields, extensions.collect()] {
            let mut place = None;
            for member in sequence {
                place = member.groups.first().map(position).or(place);
                groups.extend(member.groups.iter().map(position));
                placed.push((place, member.text));
            }
        }
        for message in messages.iter().filter(|message| !groups.contains(&position(message))) {
            placed.push((Some(position(message)), block(&format!("message {}", message.name()), &self.body(message))));
        }
        placed.sort_by_key(|(place, _)| *place);
        placed.into_iter().map(|(_, text)| text).collect()
    }

    fn body(&self, message: &MessageDescriptor) -> String {
        let proto = message.descriptor_proto();
        let fields: Vec<_> = proto.field.iter().filter_map(|field| message.get_field(field.number() as u32)).collect();
        let mut nested: Vec<_> = message.child_messages().collect();
        // The entry type of a `map<K, V>` takes no index. One that comes before a message is spelt out, and keeps its own.
        let mut maps: BTreeMap<_, _> =
            fields.iter().filter_map(|field| Some((shorthand_entry(field)?, field.number()))).collect();
        let mut shorthand = BTreeSet::new();
        while let Some(number) = nested.last().and_then(|last| maps.remove(last.full_name())) {
            shorthand.insert(number);
            nested.pop();
        }

        let scope = nested.iter().map(MessageDescriptor::full_name).collect();
        let (mut members, mut oneofs) = (Vec::new(), BTreeSet::new());
        for field in &fields {
            match (field.containing_oneof().filter(|oneof| !oneof.is_synthetic()), field.kind()) {
                (Some(oneof), _) if oneofs.insert(oneof.name().to_owned()) => {
                    let mut all = Member { text: statements(&oneof.options()), groups: Vec::new() };
                    for member in oneof.fields().map(|field| self.field(field!(field), &scope)) {
                        all.text += &member.text;
                        all.groups.extend(member.groups);
                    }
                    members.push(Member { text: block(&format!("oneof {}", oneof.name()), &all.text), ..all });
                }
                (Some(_), _) => {}
                (None, Kind::Message(entry)) if shorthand.contains(&field.number()) => {
                    let [key, value] = [entry.map_entry_key_field(), entry.map_entry_value_field()]
                        .map(|part| type_name(&part.kind()));
                    let text = format!(
                        "map<{key}, {value}> {} = {}{};\n",
                        field.name(),
                        field.number(),
                        settings(&field!(field))
                    );
                    members.push(Member { text, groups: Vec::new() });
                }
                (None, _) => members.push(self.field(field!(field), &scope)),
            }
        }

        let reserved = proto.reserved_range.iter().map(|range| (range.start().into(), i64::from(range.end()) - 1));
        let mut text = statements(&message.options()) + &reservations(reserved, &proto.reserved_name, LAST_FIELD);
        for (index, extensions) in proto.extension_range.iter().enumerate() {
            let numbers = range((extensions.start().into(), i64::from(extensions.end()) - 1), LAST_FIELD);
            text += &format!(
                "extensions {numbers}{};\n",
                bracketed(self.range_options(message, index).unwrap_or_default())
            );
        }
        text.extend(self.members(members, nested.clone(), message.child_extensions().collect()));
        text.extend(message.child_enums().map(|nested| enumeration(&nested)));
        text
    }

    /// `scope` has the messages that are declared beside the field.
    fn field(&self, field: Field<'_>, scope: &BTreeSet<&str>) -> Member {
        let (label, number, settings) = (label(field.proto, self.file), field.proto.number(), settings(&field));
        match field.kind {
            Kind::Message(group) if field.proto.r#type() == Type::Group => {
                // Any other would be no group in source, and its text could hold itself.
                let own = scope.contains(group.full_name()) && group.name().to_lowercase() == field.proto.name();
                let head = format!("{label}group {} = {number}{settings}", group.name());
                let text = if own { block(&head, &self.body(&group)) } else { head + ";\n" };
                Member { text, groups: vec![group] }
            }
            kind => {
                let text = format!("{label}{} {} = {number}{settings};\n", type_name(&kind), field.proto.name());
                Member { text, groups: Vec::new() }
            }
        }
    }

    /// Reflection has no handle for an extension range, so this follows its path through the descriptor.
    fn range_options(&self, message: &MessageDescriptor, index: usize) -> Option<Vec<String>> {
        const EXTENSION_RANGE: i32 = 5;
        let path = [message.path(), &[EXTENSION_RANGE, index as i32]].concat();
        let range = path.chunks_exact(2).try_fold(&self.declared, |outer, step| {
            let (_, list) = outer.fields().find(|(field, _)| field.number() == step[0] as u32)?;
            list.as_list()?.get(step[1] as usize)?.as_message()
        })?;
        Some(options::list(range.get_field_by_name("options")?.as_message()?))
    }
}

fn enumeration(enumeration: &EnumDescriptor) -> String {
    let proto = enumeration.enum_descriptor_proto();
    let reserved = proto.reserved_range.iter().map(|range| (range.start().into(), range.end().into()));
    let mut body = statements(&enumeration.options()) + &reservations(reserved, &proto.reserved_name, i32::MAX.into());
    for value in proto.value.iter().filter_map(|value| enumeration.get_value_by_name(value.name())) {
        body += &format!("{} = {}{};\n", value.name(), value.number(), bracketed(options::list(&value.options())));
    }
    block(&format!("enum {}", enumeration.name()), &body)
}

fn service(service: &ServiceDescriptor) -> String {
    let mut body = statements(&service.options());
    for method in service.methods() {
        let [input, output] =
            [(method.is_client_streaming(), method.input()), (method.is_server_streaming(), method.output())]
                .map(|(stream, message)| format!("{}.{}", if stream { "stream " } else { "" }, message.full_name()));
        body += &block(&format!("rpc {}({input}) returns ({output})", method.name()), &statements(&method.options()));
    }
    block(&format!("service {}", service.name()), &body)
}

/// The label that source gives a field, with a space after it.
pub(super) fn label(field: &FieldDescriptorProto, file: &FileDescriptor) -> &'static str {
    match field.label() {
        Label::Repeated => "repeated ",
        Label::Required => "required ",
        _ if field.proto3_optional() || file.syntax() == Syntax::Proto2 && field.oneof_index.is_none() => "optional ",
        Label::Optional => "",
    }
}

fn type_name(kind: &Kind) -> String {
    match kind {
        Kind::Message(_) | Kind::Enum(_) => format!(".{kind:?}"),
        scalar => format!("{scalar:?}"),
    }
}

/// The full name of a map's entry type, if it is the one that `map<K, V>` would declare.
fn shorthand_entry(field: &FieldDescriptor) -> Option<String> {
    let expected = format!("{}.{}Entry", field.parent_message().full_name(), camel_case(&format!("_{}", field.name())));
    (field.is_map() && field.kind().as_message()?.full_name() == expected).then_some(expected)
}

pub(super) fn camel_case(name: &str) -> String {
    let mut capital = false;
    let letters = name.chars().map(|letter| {
        if std::mem::replace(&mut capital, letter == '_') { letter.to_ascii_uppercase() } else { letter }
    });
    letters.filter(|&letter| letter != '_').collect()
}

fn position(message: &MessageDescriptor) -> i32 {
    message.path().last().copied().unwrap_or_default()
}

fn settings(field: &Field<'_>) -> String {
    let default = field.default.iter().map(|value| format!("default = {}", literal(value, &field.kind)));
    let renamed = field.proto.json_name.iter().filter(|name| **name != camel_case(field.proto.name()));
    let json_name = renamed.map(|name| format!("json_name = {}", quoted(name.as_bytes())));
    bracketed(default.chain(json_name).chain(options::list(&field.options)).collect())
}

fn bracketed(options: Vec<String>) -> String {
    if options.is_empty() { String::new() } else { format!(" [{}]", options.join(", ")) }
}

fn statements(options: &DynamicMessage) -> String {
    options::list(options).iter().map(|option| format!("option {option};\n")).collect()
}

fn reservations(ranges: impl Iterator<Item = (i64, i64)>, names: &[String], max: i64) -> String {
    let reserved = ranges.map(|numbers| range(numbers, max)).chain(names.iter().map(|name| quoted(name.as_bytes())));
    reserved.map(|reserved| format!("reserved {reserved};\n")).collect()
}

fn range((first, last): (i64, i64), max: i64) -> String {
    match last {
        _ if last == first => first.to_string(),
        _ if last >= max => format!("{first} to max"),
        _ => format!("{first} to {last}"),
    }
}

fn block(head: &str, body: &str) -> String {
    let indented: String = body.lines().map(|line| format!("  {line}\n")).collect();
    format!("{head} {{{}{indented}}}\n", if body.is_empty() { "" } else { "\n" })
}
