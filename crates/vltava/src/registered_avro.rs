//! The short way to give a type an Avro schema that is kept in a registry.

/// Implements [`HasSchema`](crate::codec::HasSchema) and [`Codable`](crate::Codable) for a serde type, with the codec
/// `Registered<Avro>`.
///
/// After the type comes its schema's text, and then the name and the Rust type of each schema that it refers to.
///
/// ```
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Serialize, Deserialize)]
/// struct Price {
///     cents: i64,
/// }
///
/// #[derive(Serialize, Deserialize)]
/// struct Order {
///     price: Price,
/// }
///
/// const PRICE: &str = r#"{"type": "record", "name": "Price", "fields": [{"name": "cents", "type": "long"}]}"#;
/// const ORDER: &str = r#"{"type": "record", "name": "Order", "fields": [{"name": "price", "type": "Price"}]}"#;
///
/// vltava::registered_avro!(Price, PRICE);
/// vltava::registered_avro!(Order, ORDER, "Price" => Price);
/// ```
#[macro_export]
macro_rules! registered_avro {
    ($type:ty, $schema:expr $(, $name:expr => $reference:ty)* $(,)?) => {
        impl $crate::codec::HasSchema for $type {
            fn schema() -> $crate::codec::Schema {
                $crate::codec::Schema::avro($schema)
                    $(.with_reference($name, <$reference as $crate::codec::HasSchema>::schema()))*
            }
        }

        impl $crate::Codable for $type {
            type Codec = $crate::codec::Registered<$crate::codec::Avro>;
        }
    };
}
