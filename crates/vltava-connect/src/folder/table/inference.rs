//! Columns from the JSON itself.
//!
//! What has been seen is a [`Shape`] in which nothing is marked as optional, since everything is. There, `Int` stands for
//! integers that a double would hold exactly: only a column of those can still become one of doubles.

use std::borrow::Cow;
use std::marker::PhantomData;

use serde_json::value::RawValue;
use vltava::codec::Shape;

use super::Table;
use super::conform::plural;
use super::node::{Members, Misfit, Node, position};
use super::numbers::{EXACT_IN_DOUBLE, MOST_DIGITS};

/// Anything deeper is kept as JSON.
const DEPTH: usize = 16;

/// An object whose keys are data would otherwise add columns without end.
const MOST_FIELDS: usize = 1000;

const HUGE: Shape = Shape::Decimal { precision: MOST_DIGITS, scale: 0 };

/// What has been seen once this row has too, if that is more.
pub(super) fn widen<T: Table>(seen: &Shape, row: &RawValue) -> Result<Option<Shape>, Misfit> {
    Widening::<T> { room: MOST_FIELDS - count(seen), format: PhantomData }.value(seen, row, 0)
}

/// The columns for what has been seen.
pub(super) fn settle(seen: &Shape) -> Shape {
    match seen {
        Shape::Int => Shape::Long,
        Shape::List(item) => Shape::List(settle(item).into()),
        Shape::Record(fields) => Shape::Record(fields.iter().map(|(name, it)| (name.clone(), settle(it))).collect()),
        other => other.clone(),
    }
    .optional()
}

fn count(seen: &Shape) -> usize {
    match seen {
        Shape::List(item) => count(item),
        Shape::Record(fields) => fields.iter().map(|(_, field)| 1 + count(field)).sum(),
        _ => 0,
    }
}

struct Widening<T> {
    /// How many more fields there may be.
    room: usize,
    format: PhantomData<T>,
}

impl<T: Table> Widening<T> {
    fn value(&mut self, seen: &Shape, json: &RawValue, depth: usize) -> Result<Option<Shape>, Misfit> {
        let wider = match (seen, Node::of(json)?) {
            (Shape::Any, _) | (_, Node::Null) => return Ok(None),
            _ if depth == if T::IS_TYPED { DEPTH } else { 1 } => Shape::Any,
            (Shape::Null | Shape::Boolean, Node::Boolean) => Shape::Boolean,
            (Shape::Null | Shape::Text, Node::Text(_)) => Shape::Text,
            (_, Node::Number(digits)) if let Some(wider) = number(seen, digits) => wider,
            (Shape::Null, Node::List(items)) => {
                Shape::List(self.items(&Shape::Null, items, depth)?.unwrap_or(Shape::Null).into())
            }
            (Shape::List(item), Node::List(items)) => {
                return Ok(self.items(item, items, depth)?.map(|it| Shape::List(it.into())));
            }
            (Shape::Null, Node::Object(members)) => {
                Shape::Record(self.fields(&[], members, depth)?.unwrap_or_default())
            }
            (Shape::Record(fields), Node::Object(members)) => {
                return Ok(self.fields(fields, members, depth)?.map(Shape::Record));
            }
            (_, node) => {
                return Err(Misfit::new(format_args!("it is {node}, but its column holds {}", plural(&settle(seen)))));
            }
        };
        Ok((wider != *seen).then_some(wider))
    }

    fn items(&mut self, seen: &Shape, items: Vec<&RawValue>, depth: usize) -> Result<Option<Shape>, Misfit> {
        items.into_iter().enumerate().try_fold(None, |wider: Option<Shape>, (index, item)| {
            let widest = self.value(wider.as_ref().unwrap_or(seen), item, depth + 1);
            Ok(widest.map_err(|misfit| misfit.within_item(index))?.or(wider))
        })
    }

    fn fields(
        &mut self,
        seen: &[(String, Shape)],
        members: Members<'_>,
        depth: usize,
    ) -> Result<Option<Vec<(String, Shape)>>, Misfit> {
        let (mut fields, mut expected) = (Cow::Borrowed(seen), 0);
        for (name, value) in members {
            let at = match position(&fields, &name, expected) {
                Some(at) => at,
                None if !T::allows_name(&name) => {
                    return Err(Misfit::new("the format allows no such name").within(&name));
                }
                None if self.room == 0 => {
                    return Err(Misfit::new(format_args!("at most {MOST_FIELDS} columns are inferred")).within(&name));
                }
                None => {
                    self.room -= 1;
                    fields.to_mut().push((name.to_string(), Shape::Null));
                    fields.len() - 1
                }
            };
            if let Some(wider) = self.value(&fields[at].1, value, depth + 1).map_err(|misfit| misfit.within(&name))? {
                fields.to_mut()[at].1 = wider;
            }
            expected = at + 1;
        }
        Ok(if let Cow::Owned(fields) = fields { Some(fields) } else { None })
    }
}

/// Whether the number then fits is left to the check that every row gets.
fn number(seen: &Shape, digits: &str) -> Option<Shape> {
    let own = match digits.parse::<i64>() {
        Ok(integer) if integer.unsigned_abs() <= EXACT_IN_DOUBLE => Shape::Int,
        Ok(_) => Shape::Long,
        Err(_) if digits.contains(['.', 'e', 'E']) => Shape::Double,
        Err(_) => HUGE,
    };
    match (seen, own) {
        (Shape::Null | Shape::Int, own) | (Shape::Long, own @ Shape::Decimal { .. }) => Some(own),
        (Shape::Long | Shape::Double | Shape::Decimal { .. }, _) => Some(seen.clone()),
        _ => None,
    }
}
