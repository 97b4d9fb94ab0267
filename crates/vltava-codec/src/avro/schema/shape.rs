//! A schema as a [`Shape`].

use super::{Kind, Model, Node};
use crate::Shape;
use crate::avro::logical::Logical;
use crate::schema::Unfolding;

impl Model {
    pub(in crate::avro) fn shape_of(&self, node: &Node, unfolding: &mut Unfolding) -> Shape {
        unfolding.enter(node, |unfolding| match (&node.kind, node.logical) {
            (_, Some(Logical::Decimal(decimal))) => decimal.shape(),
            (_, Some(Logical::Time(time))) => time.shape(),
            (Kind::String | Kind::Enum(..), _) | (_, Some(Logical::Uuid)) => Shape::Text,
            (Kind::Null, _) => Shape::Null,
            (Kind::Boolean, _) => Shape::Boolean,
            (Kind::Int, _) => Shape::Int,
            (Kind::Long, _) => Shape::Long,
            (Kind::Float, _) => Shape::Float,
            (Kind::Double, _) => Shape::Double,
            (Kind::Bytes | Kind::Fixed(..), _) => Shape::Bytes,
            (Kind::Array(item), _) => Shape::List(self.shape_of(&self[*item], unfolding).into()),
            (Kind::Map(value), _) => Shape::Map(self.shape_of(&self[*value], unfolding).into()),
            (Kind::Union(_), _) => Shape::union(self.branches(node).map(|branch| self.shape_of(branch, unfolding))),
            (Kind::Record(_, record), _) => Shape::Record(
                record.fields.iter().map(|it| (it.name.clone(), self.shape_of(&self[it.node], unfolding))).collect(),
            ),
        })
    }
}
