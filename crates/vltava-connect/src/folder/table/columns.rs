//! Where a table's columns come from.

use std::fmt;

use serde::de::DeserializeOwned;
use vltava::codec::{Dynamic, Schema, Shape};

use crate::probe::{Found, probe};

/// Says which columns the files have. A value that is not a struct or an object goes in one that is called `value`.
pub struct Columns<V>(pub(super) Origin<V>);

pub(super) enum Origin<V> {
    Type(Shape),
    Schema(Schema),
    Each(fn(&V) -> Option<&Dynamic>),
}

impl<V> Columns<V> {
    /// The fields of the Rust type.
    pub fn of_type() -> Self
    where
        V: DeserializeOwned,
    {
        Self(Origin::Type(trace::<V>(&[], &[])))
    }

    /// The fields of a schema in any language. It is the way to have timestamps, dates and decimals.
    pub fn of_schema(schema: Schema) -> Self {
        Self(Origin::Schema(schema))
    }

    /// Whatever the values' JSON has. A field that first appears once a file has its columns begins another file.
    pub fn inferred() -> Self {
        Self::of_each(|_| None)
    }

    /// The fields of the registry's schema for each value that has one, and inferred ones for the rest. Each schema has files
    /// of its own. For a topic of [`Dynamic`] values, this is `Columns::of_each(|value| Some(value))`.
    pub fn of_each(dynamic: fn(&V) -> Option<&Dynamic>) -> Self {
        Self(Origin::Each(dynamic))
    }

    pub(super) fn dynamic<'a>(&self, value: &'a V) -> Option<&'a Dynamic> {
        if let Origin::Each(dynamic) = self.0 { dynamic(value) } else { None }
    }
}

/// A type can contain itself with no struct on the way.
const DEPTH: usize = 32;

/// The shape of what lies at `path` in a `V`, inside the structs that are `enclosing`.
fn trace<V: DeserializeOwned>(path: &[usize], enclosing: &[&str]) -> Shape {
    let step = |step: usize| [path, &[step]].concat();
    match probe::<V>(path) {
        _ if path.len() > DEPTH => Shape::Any,
        Found::Plain(shape) => shape,
        Found::Option => trace::<V>(&step(0), enclosing).optional(),
        Found::List => Shape::List(trace::<V>(&step(0), enclosing).into()),
        Found::Map => Shape::Map(trace::<V>(&step(0), enclosing).into()),
        Found::Struct { name, fields } if !enclosing.contains(&name) => {
            let enclosing = [enclosing, &[name]].concat();
            // Serde may leave any field out, and lists a field's aliases as if they were others.
            let field = |(at, name): (usize, &&str)| (name.to_string(), trace::<V>(&step(at), &enclosing).optional());
            Shape::Record(fields.iter().enumerate().map(field).collect())
        }
        Found::Enum { variants } if (0..variants).all(|at| matches!(probe::<V>(&step(at)), Found::UnitVariant)) => {
            Shape::Text
        }
        _ => Shape::Any,
    }
}

impl<V> fmt::Debug for Columns<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Columns").finish_non_exhaustive()
    }
}
