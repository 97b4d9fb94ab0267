//! The names of a struct's fields, and which of them a column stands for.

use serde::de::DeserializeOwned;

use crate::probe::{Found, probe};

/// None, if `V` is no struct.
pub(super) fn of<V: DeserializeOwned>() -> &'static [&'static str] {
    if let Found::Struct { fields, .. } = probe::<V>(&[]) { fields } else { &[] }
}

/// The field with a column's very name, or else with the same letters and digits: `Order ID` is `order_id`.
pub(super) fn matching(fields: &[&'static str], column: &str) -> Option<&'static str> {
    let plain =
        |name: &str| String::from_iter(name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase));
    let exact = fields.iter().find(|field| **field == column);
    exact.or_else(|| fields.iter().find(|field| plain(field) == plain(column))).copied()
}
