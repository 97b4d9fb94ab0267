//! Which columns each value needs.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use vltava::codec::{CodecError, Dynamic, DynamicType, Schema, Shape};

use super::columns::{Columns, Origin};
use super::node::{Members, Misfit, Node, arrange};
use super::{Table, conform, inference, numbers};

/// How many of the registry's schemas are remembered.
const MOST_DESIGNS: usize = 256;

/// A file's columns.
pub(in crate::folder) struct Design {
    pub(in crate::folder) fields: Vec<(String, Shape)>,
    /// The schema that the rows are of.
    #[cfg_attr(not(feature = "avro"), allow(dead_code, reason = "only Avro's files hold a schema"))]
    pub(in crate::folder) schema: Option<Schema>,
    pub(super) is_inferred: bool,
    /// Whether values are put in a column, and not spread over all.
    is_wrapped: bool,
}

/// A value as an object with a member for each column.
pub(in crate::folder) struct Row<'a> {
    pub(in crate::folder) json: Box<RawValue>,
    #[cfg_attr(not(feature = "avro"), allow(dead_code, reason = "only Avro's files can take its bytes"))]
    pub(in crate::folder) dynamic: Option<&'a Dynamic>,
}

impl Row<'_> {
    pub(in crate::folder) fn members(&self) -> Result<Members<'_>, Misfit> {
        match Node::of(&self.json)? {
            Node::Object(members) => Ok(members),
            other => Err(Misfit::new(format_args!("it is {other}, and not an object"))),
        }
    }
}

pub(in crate::folder) struct Planner<T> {
    fixed: Option<Rc<Design>>,
    registered: RefCell<Vec<(DynamicType, Rc<Design>)>>,
    /// What the values with no schema have had in them, and the columns for that.
    seen: RefCell<(Shape, Rc<Design>)>,
    format: PhantomData<T>,
}

impl<T: Table> Planner<T> {
    pub(super) fn new<V>(columns: &Columns<V>) -> Result<Self, CodecError> {
        let fixed = match &columns.0 {
            // A struct with a flattened field calls itself a map.
            Origin::Type(Shape::Map(_) | Shape::Any) | Origin::Each(_) => None,
            Origin::Type(shape) => Some(Self::design(shape.clone(), None, false)),
            Origin::Schema(schema) => Some(Self::design(DynamicType::new(schema)?.shape(), Some(schema), false)),
        };
        let nothing = Shape::Record(Vec::new());
        let seen = (nothing.clone(), Self::design(nothing, None, true)).into();
        Ok(Self { fixed, registered: RefCell::default(), seen, format: PhantomData })
    }

    /// Also gives its columns, unless they are to be inferred.
    pub(super) fn row<'a>(
        &self,
        value: &impl Serialize,
        dynamic: Option<&'a Dynamic>,
    ) -> Result<(Row<'a>, Option<Rc<Design>>), Misfit> {
        #[derive(Serialize)]
        struct Wrapped<'a> {
            value: &'a RawValue,
        }

        let declared = self.fixed.clone().or_else(|| dynamic.map(|it| self.registered(it.dynamic_type())));
        let mut json = to_raw_value(value)?;
        if json.get() == "null" {
            return Err(Misfit::new("it is null, which no row can stand for"));
        } else if declared.as_ref().map_or(!json.get().starts_with('{'), |design| design.is_wrapped) {
            json = to_raw_value(&Wrapped { value: &json })?;
        }
        Ok((Row { json, dynamic }, declared))
    }

    pub(super) fn inferred(&self) -> Rc<Design> {
        self.seen.borrow().1.clone()
    }

    /// Widens the inferred columns to take a row. One that they still could not take leaves them as they were.
    pub(super) fn admit(&self, row: &Row<'_>) -> Result<(), Misfit> {
        let (seen, design) = &mut *self.seen.borrow_mut();
        let check = |design: &Design| match T::IS_TYPED {
            true => conform::check(design, row),
            false => arrange(&design.fields, row.members()?).map(drop),
        };
        let Some(wider) = inference::widen::<T>(seen, &row.json)? else { return check(design) };
        let wider_design = Self::design(inference::settle(&wider), None, true);
        check(&wider_design)?;
        *seen = wider;
        if wider_design.fields != design.fields {
            *design = wider_design;
        }
        Ok(())
    }

    fn registered(&self, of: &DynamicType) -> Rc<Design> {
        let mut known = self.registered.borrow_mut();
        if let Some((_, design)) = known.iter().rfind(|(other, _)| other == of) {
            return design.clone();
        } else if known.len() == MOST_DESIGNS {
            known.remove(0);
        }
        let design = Self::design(of.shape(), Some(of.schema()), false);
        known.push((of.clone(), design.clone()));
        design
    }

    fn design(shape: Shape, schema: Option<&Schema>, is_inferred: bool) -> Rc<Design> {
        let (fields, is_wrapped) = match if let Shape::Optional(inner) = shape { *inner } else { shape } {
            // A file must have a column.
            Shape::Record(fields) if fields.is_empty() => (vec![("value".into(), Shape::Null)], false),
            Shape::Record(fields) => (fields, false),
            other => (vec![("value".into(), other)], true),
        };
        let fields =
            fields.into_iter().map(|(name, shape)| (name, if T::IS_TYPED { storable(shape) } else { Shape::Any }));
        Rc::new(Design {
            fields: fields.collect(),
            schema: schema.filter(|_| !is_wrapped).cloned(),
            is_inferred,
            is_wrapped,
        })
    }
}

/// Puts text in the place of what a column cannot be.
fn storable(shape: Shape) -> Shape {
    match shape {
        Shape::Decimal { precision, .. } if precision > numbers::MOST_DIGITS => Shape::Text,
        Shape::Record(fields) if fields.is_empty() => Shape::Any,
        Shape::Record(fields) => {
            Shape::Record(fields.into_iter().map(|(name, shape)| (name, storable(shape))).collect())
        }
        Shape::List(item) => Shape::List(storable(*item).into()),
        Shape::Map(value) => Shape::Map(storable(*value).into()),
        Shape::Optional(inner) => storable(*inner).optional(),
        other => other,
    }
}
