//! A schema as a [`Shape`]. An object that lists properties is taken to have only those.

use serde_json::Value;

use super::documents::Documents;
use crate::Shape;
use crate::schema::Unfolding;

impl Documents {
    pub(super) fn shape_of(&self, schema: &Value, unfolding: &mut Unfolding) -> Shape {
        unfolding.enter(schema, |unfolding| {
            let alternatives = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
            match (self.targets(schema).next(), &schema["type"], alternatives) {
                (Some(target), ..) => self.shape_of(target, unfolding),
                (_, Value::Array(types), _) => Shape::union(types.iter().map(|it| self.of_type(schema, it, unfolding))),
                (_, Value::Null, Some(all)) => Shape::union(all.iter().map(|it| self.shape_of(it, unfolding))),
                (_, name, _) => self.of_type(schema, name, unfolding),
            }
        })
    }

    fn of_type(&self, schema: &Value, name: &Value, unfolding: &mut Unfolding) -> Shape {
        match (name.as_str(), schema["properties"].as_object()) {
            (Some("null"), _) => Shape::Null,
            (Some("boolean"), _) => Shape::Boolean,
            (Some("integer"), _) => Shape::Long,
            (Some("number"), _) => Shape::Double,
            (Some("string"), _) => Shape::Text,
            (Some("array"), _) if schema["prefixItems"].is_null() => {
                Shape::List(self.shape_of(&schema["items"], unfolding).into())
            }
            (Some("object") | None, Some(properties)) => {
                let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
                let fields = properties.iter().map(|(name, property)| {
                    let shape = self.shape_of(property, unfolding);
                    (name.clone(), if required.iter().any(|it| it == name) { shape } else { shape.optional() })
                });
                Shape::Record(fields.collect())
            }
            (Some("object"), None) => Shape::Map(self.shape_of(&schema["additionalProperties"], unfolding).into()),
            (None, None) if schema["enum"].as_array().is_some_and(|all| all.iter().all(Value::is_string)) => {
                Shape::Text
            }
            _ => Shape::Any,
        }
    }
}
