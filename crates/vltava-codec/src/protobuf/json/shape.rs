//! A message as a [`Shape`].

use prost_reflect::Kind;

use super::known::{Known, Text};
use super::{Field, Label, Layout, Plan};
use crate::Shape;
use crate::schema::Unfolding;

impl Plan {
    pub(super) fn shape_of(&self, layout: &Layout, unfolding: &mut Unfolding) -> Shape {
        unfolding.enter(layout, |unfolding| match layout.known {
            Some(Known::Wrapper) => self.of_field(&layout.fields[0], unfolding),
            Some(Known::Value | Known::Any) => Shape::Any,
            Some(Known::Text(Text::Timestamp)) => Shape::Timestamp(9),
            Some(Known::Text(_)) => Shape::Text,
            None => {
                Shape::Record(layout.fields.iter().map(|it| (it.name.clone(), self.of_field(it, unfolding))).collect())
            }
        })
    }

    fn of_field(&self, field: &Field, unfolding: &mut Unfolding) -> Shape {
        match (field.label, &field.kind) {
            (Label::Map, Kind::Message(entry)) => {
                Shape::Map(self.of_value(&self.layout(entry).fields[1], unfolding).into())
            }
            (Label::List { .. }, _) => Shape::List(self.of_value(field, unfolding).into()),
            (Label::Optional, _) => self.of_value(field, unfolding).optional(),
            _ => self.of_value(field, unfolding),
        }
    }

    fn of_value(&self, field: &Field, unfolding: &mut Unfolding) -> Shape {
        unfolding.enter(field, |unfolding| match &field.kind {
            Kind::Message(message) => self.shape_of(self.layout(message), unfolding),
            Kind::Enum(_) if field.holds_null() => Shape::Null,
            Kind::Enum(_) | Kind::String => Shape::Text,
            Kind::Bytes => Shape::Bytes,
            Kind::Bool => Shape::Boolean,
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Shape::Int,
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 | Kind::Uint32 | Kind::Fixed32 => Shape::Long,
            Kind::Uint64 | Kind::Fixed64 => Shape::UnsignedLong,
            Kind::Float => Shape::Float,
            Kind::Double => Shape::Double,
        })
    }
}
