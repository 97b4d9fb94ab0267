//! Options: which of them are resolved, and their canonical text.

use std::collections::BTreeMap;

use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto, UninterpretedOption};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, Value};

use crate::CodecError;

/// Drops the options that have no bearing on data, so that one which cannot be resolved keeps no record from being read.
pub(super) fn keep_essential(file: &mut FileDescriptorProto) {
    each_list(file, &mut |options| {
        options.retain(|option| {
            option.aggregate_value.is_none() && matches!(&option.name[..], [part] if ["allow_alias", "map_entry", "packed"].contains(&&*part.name_part))
        });
    });
}

/// Adds the import that Confluent's options need, and that its own tools leave out.
pub(super) fn import_confluents(file: &mut FileDescriptorProto) {
    const META: &str = "confluent/meta.proto";
    let mut used = false;
    each_list(file, &mut |options| {
        let mut names = options.iter().filter_map(|option| option.name.first()).map(|part| &part.name_part);
        used |= names.any(|name| name.trim_start_matches('.').starts_with("confluent.") && name.ends_with("_meta"));
    });
    if used && file.package() != "confluent" && !file.dependency.iter().any(|name| name == META) {
        file.dependency.push(META.into());
    }
}

/// A compiler leaves no option as text. One that is has escaped the limits on source.
pub(super) fn expect_interpreted(file: &mut FileDescriptorProto) -> Result<(), CodecError> {
    let mut found = false;
    each_list(file, &mut |options| found |= !options.is_empty());
    if found {
        refuse!("the descriptor has uninterpreted options");
    }
    Ok(())
}

type Visit<'a> = dyn FnMut(&mut Vec<UninterpretedOption>) + 'a;

/// Visits the options of each of some declarations, whose types have nothing in common but the names of their fields.
macro_rules! visit {
    ($visit:ident: $($declarations:expr),*) => {$(
        for declaration in $declarations {
            if let Some(options) = &mut declaration.options {
                $visit(&mut options.uninterpreted_option);
            }
        }
    )*};
}

fn each_list(file: &mut FileDescriptorProto, visit: &mut Visit<'_>) {
    visit!(visit: [&mut *file], &mut file.extension, &mut file.service);
    visit!(visit: file.service.iter_mut().flat_map(|service| &mut service.method));
    each_list_in(&mut file.message_type, &mut file.enum_type, visit);
}

fn each_list_in(messages: &mut [DescriptorProto], enums: &mut [EnumDescriptorProto], visit: &mut Visit<'_>) {
    visit!(visit: &mut *messages, &mut *enums, enums.iter_mut().flat_map(|enumeration| &mut enumeration.value));
    for message in messages {
        visit!(visit: &mut message.field, &mut message.extension, &mut message.oneof_decl, &mut message.extension_range);
        each_list_in(&mut message.nested_type, &mut message.enum_type, visit);
    }
}

/// Each option as `name = value`, in the order of their numbers.
pub(super) fn list(options: &DynamicMessage) -> Vec<String> {
    settings(options, ['(', ')']).into_iter().map(|(name, value)| format!("{name} = {value}")).collect()
}

/// The names and values of the fields that are set. A repeated one appears once for each item.
fn settings(message: &DynamicMessage, [open, close]: [char; 2]) -> Vec<(String, String)> {
    let fields = message.fields().map(|(field, value)| (field_name(&field), field.kind(), value));
    let extensions =
        message.extensions().map(|(field, value)| (format!("{open}{}{close}", field.full_name()), field.kind(), value));
    let each =
        |(name, kind, value): (String, Kind, _)| items(value, &kind).into_iter().map(move |item| (name.clone(), item));
    fields.chain(extensions).flat_map(each).collect()
}

fn field_name(field: &FieldDescriptor) -> String {
    match field.kind() {
        Kind::Message(group) if field.is_group() => group.name().into(),
        _ => field.name().into(),
    }
}

fn items(value: &Value, kind: &Kind) -> Vec<String> {
    match (value, kind) {
        (Value::List(list), _) => list.iter().map(|item| literal(item, kind)).collect(),
        (Value::Map(map), Kind::Message(entry)) => {
            let (keys, values) = (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
            let entry = |(key, value): (&prost_reflect::MapKey, _)| {
                format!("{{ key: {} value: {} }}", literal(&key.clone().into(), &keys), literal(value, &values))
            };
            BTreeMap::from_iter(map).into_iter().map(entry).collect()
        }
        _ => vec![literal(value, kind)],
    }
}

/// A single value, as source writes it.
pub(super) fn literal(value: &Value, kind: &Kind) -> String {
    match value {
        Value::Bool(value) => value.to_string(),
        Value::I32(value) => value.to_string(),
        Value::I64(value) => value.to_string(),
        Value::U32(value) => value.to_string(),
        Value::U64(value) => value.to_string(),
        Value::F32(value) => format!("{value:?}").to_lowercase(),
        Value::F64(value) => format!("{value:?}").to_lowercase(),
        Value::String(text) => quoted(text.as_bytes()),
        Value::Bytes(bytes) => quoted(bytes),
        Value::EnumNumber(number) => {
            let named = kind.as_enum().and_then(|enumeration| enumeration.get_value(*number));
            named.map_or_else(|| number.to_string(), |value| value.name().into())
        }
        Value::Message(message) => {
            let fields = settings(message, ['[', ']']).into_iter().map(|(name, value)| format!("{name}: {value} "));
            format!("{{ {}}}", String::from_iter(fields))
        }
        Value::List(_) | Value::Map(_) => format!("[{}]", items(value, kind).join(", ")),
    }
}

pub(super) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        let octal = |byte: &u8| format!("\\{byte:03o}");
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(character.escape_default()),
                _ if character.is_control() => text.extend(character.to_string().as_bytes().iter().map(octal)),
                _ => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().map(octal));
    }
    text + "\""
}
