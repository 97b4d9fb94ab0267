//! What the resolver takes on trust, and a descriptor from elsewhere may get wrong.

use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto};

use super::source::{NAME_BYTES, NESTING};
use crate::CodecError;

/// The reserved and extension ranges of one type. The resolver tries each of them for each field.
const RANGES: usize = 10_000;

pub(super) fn file(file: &FileDescriptorProto) -> Result<(), CodecError> {
    if let Some(syntax) = file.syntax.as_deref().filter(|syntax| !["proto2", "proto3"].contains(syntax)) {
        refuse!("the syntax is {syntax:?}, but only proto2 and proto3 are supported");
    }
    let package = file.package();
    if !package.is_empty() {
        package.split('.').try_fold(String::new(), |scope, part| name(&scope, part))?;
    }
    for service in &file.service {
        let scope = name(package, service.name())?;
        service.method.iter().try_for_each(|method| name(&scope, method.name()).map(drop))?;
    }
    members(package, &file.message_type, &file.enum_type, &file.extension, 0)
}

fn members(
    scope: &str,
    messages: &[DescriptorProto],
    enums: &[EnumDescriptorProto],
    extensions: &[FieldDescriptorProto],
    depth: usize,
) -> Result<(), CodecError> {
    extensions.iter().try_for_each(|extension| field(scope, extension))?;
    for enumeration in enums {
        let scope = name(scope, enumeration.name())?;
        ranges(&scope, enumeration.reserved_range.len())?;
        enumeration.value.iter().try_for_each(|value| name(&scope, value.name()).map(drop))?;
    }
    for message in messages {
        let scope = name(scope, message.name())?;
        if depth == NESTING {
            refuse!("`{scope}` is nested more than {NESTING} deep");
        }
        ranges(&scope, message.reserved_range.len() + message.extension_range.len())?;
        message.oneof_decl.iter().try_for_each(|oneof| name(&scope, oneof.name()).map(drop))?;
        message.field.iter().try_for_each(|member| field(&scope, member))?;
        if claims_to_be_an_entry(message) && !is_an_entry(message) {
            refuse!("`{scope}` is a map's entry, so it must have just a key and a value, numbered 1 and 2");
        }
        members(&scope, &message.nested_type, &message.enum_type, &message.extension, depth + 1)?;
    }
    Ok(())
}

fn field(scope: &str, field: &FieldDescriptorProto) -> Result<(), CodecError> {
    let name = name(scope, field.name())?;
    if field.label() == Label::Repeated && (field.oneof_index.is_some() || field.proto3_optional()) {
        refuse!("`{name}` is repeated, so it can be neither optional nor in a oneof");
    }
    Ok(())
}

fn claims_to_be_an_entry(message: &DescriptorProto) -> bool {
    message.options.as_ref().is_some_and(|options| {
        options.map_entry()
            || options.uninterpreted_option.iter().any(|option| {
                matches!(&option.name[..], [part] if part.name_part == "map_entry")
                    && option.identifier_value() == "true"
            })
    })
}

fn is_an_entry(message: &DescriptorProto) -> bool {
    let [key, value] = &message.field[..] else { return false };
    let single = |field: &FieldDescriptorProto, number| field.number() == number && field.label() == Label::Optional;
    let comparable = key.type_name().is_empty() && !matches!(key.r#type(), Type::Double | Type::Float | Type::Bytes);
    single(key, 1) && single(value, 2) && comparable
}

fn ranges(name: &str, count: usize) -> Result<(), CodecError> {
    if count > RANGES {
        refuse!("`{name}` has more than {RANGES} ranges");
    }
    Ok(())
}

/// The full name of something in `scope`.
fn name(scope: &str, name: &str) -> Result<String, CodecError> {
    if scope.len() + name.len() >= NAME_BYTES {
        refuse!("a name in `{scope}` has more than {NAME_BYTES} bytes");
    }
    let full = if scope.is_empty() { name.into() } else { format!("{scope}.{name}") };
    if !name.starts_with(|first: char| !first.is_ascii_digit())
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        refuse!("`{}` is not a valid name", full.escape_debug());
    }
    Ok(full)
}
