//! Records as plain JSON, by a schema that is known only at run time.
//!
//! It works on the wire format itself. Prost-reflect's dynamic messages name no field in their errors, and write maps
//! in a random order, which would scatter equal keys over partitions.

mod from_json;
mod known;
mod shape;
mod to_json;

use std::collections::BTreeMap;

use prost::encoding::WireType;
use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::{Label as Declared, Type};
use prost_reflect::{Kind, MessageDescriptor, Syntax};
use serde_json::Value;

use self::known::Known;
use super::indexes;
use crate::schema::{Transcoder, Unfolding};
use crate::{CodecError, Shape};

/// One message, with all that it can hold.
pub(super) struct Plan {
    root: MessageDescriptor,
    selector: Box<[u8]>,
    /// Every message of the schema and its imports, since an `Any` can name any of them.
    layouts: BTreeMap<String, Layout>,
}

struct Layout {
    known: Option<Known>,
    /// In the schema's order, and then the extensions.
    fields: Vec<Field>,
    by_number: BTreeMap<u32, usize>,
    /// Under both spellings.
    by_name: BTreeMap<String, usize>,
}

struct Field {
    name: String,
    number: u32,
    kind: Kind,
    wire_type: WireType,
    label: Label,
    oneof: Option<i32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    /// Unset is the same as the default.
    Implicit,
    Optional,
    Required,
    List {
        packed: bool,
    },
    Map,
}

impl Plan {
    pub(super) fn new(root: &MessageDescriptor) -> Self {
        let layouts =
            root.parent_pool().all_messages().map(|message| (message.full_name().into(), Layout::new(&message)));
        Self { root: root.clone(), selector: indexes::of(root), layouts: layouts.collect() }
    }

    fn layout(&self, message: &MessageDescriptor) -> &Layout {
        &self.layouts[message.full_name()]
    }

    /// The type of an `Any`'s contents.
    fn layout_for_url(&self, url: &str) -> Option<&Layout> {
        self.layouts.get(url.rsplit('/').next()?)
    }
}

impl Transcoder for Plan {
    fn name(&self) -> Option<&str> {
        Some(self.root.full_name())
    }

    fn shape(&self) -> Shape {
        self.shape_of(self.layout(&self.root), &mut Unfolding::default())
    }

    fn selector(&self) -> &[u8] {
        &self.selector
    }

    fn write_json(&self, body: &[u8], out: &mut Vec<u8>) -> Result<(), CodecError> {
        Ok(to_json::write(self, body, out)?)
    }

    fn write_body(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), CodecError> {
        out.extend(from_json::message(self, self.layout(&self.root), value, 0)?);
        Ok(())
    }
}

impl Layout {
    fn new(message: &MessageDescriptor) -> Self {
        let (mut fields, mut by_name) = (Vec::new(), BTreeMap::new());
        for proto in &message.descriptor_proto().field {
            let Some(field) = message.get_field(proto.number() as u32) else { continue };
            by_name.insert(field.json_name().into(), fields.len());
            fields.push(Field::new(field.name(), proto, field.kind(), field.parent_file().syntax()));
        }
        for field in message.extensions() {
            let syntax = field.parent_file().syntax();
            fields.push(Field::new(field.json_name(), field.field_descriptor_proto(), field.kind(), syntax));
        }
        by_name.extend(fields.iter().map(|field| field.name.clone()).zip(0..));
        let by_number = fields.iter().map(|field| field.number).zip(0..).collect();
        Self { known: Known::of(message), fields, by_number, by_name }
    }
}

impl Field {
    fn new(name: &str, proto: &FieldDescriptorProto, kind: Kind, syntax: Syntax) -> Self {
        let wire_type = if proto.r#type() == Type::Group { WireType::StartGroup } else { kind.wire_type() };
        let mut field = Self {
            name: name.into(),
            number: proto.number() as u32,
            kind,
            wire_type,
            label: Label::Optional,
            oneof: proto.oneof_index,
        };
        let message = field.kind.as_message();
        field.label = match proto.label() {
            Declared::Repeated if message.is_some_and(MessageDescriptor::is_map_entry) => Label::Map,
            Declared::Repeated => {
                let packed =
                    proto.options.as_ref().and_then(|options| options.packed).unwrap_or(syntax == Syntax::Proto3);
                Label::List { packed: packed && field.is_number() }
            }
            Declared::Required => Label::Required,
            _ if syntax == Syntax::Proto2
                || message.is_some()
                || proto.oneof_index.is_some()
                || proto.extendee.is_some() =>
            {
                Label::Optional
            }
            Declared::Optional => Label::Implicit,
        };
        field
    }

    fn is_number(&self) -> bool {
        !matches!(self.wire_type, WireType::LengthDelimited | WireType::StartGroup)
    }

    /// Whether JSON's null is one of its values.
    fn holds_null(&self) -> bool {
        match &self.kind {
            Kind::Message(message) => message.full_name() == "google.protobuf.Value",
            Kind::Enum(enumeration) => enumeration.full_name() == "google.protobuf.NullValue",
            _ => false,
        }
    }
}
