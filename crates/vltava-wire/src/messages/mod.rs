//! Kafka's requests and responses, one file for each family.
//!
//! A structure lists its fields in wire order. `[3..]` gives the versions that have a field, and `= -1` the value
//! that it takes in the others. Fields keep the meaning that Kafka's protocol guide gives them. A null where the type
//! has no `Option` reads as empty.
//!
//! The messages are declared here, and not taken from the `kafka-protocol` crate, because its decoders reserve as many
//! elements as an array's length claims: four hostile bytes abort the process.

#![allow(missing_docs, reason = "Kafka's protocol guide documents each message and field")]

use std::ops::RangeInclusive;

use crate::Field;

/// A request, tied to its response.
pub trait Request: Field + Send + 'static {
    /// The number by which the protocol knows it.
    const KEY: i16;
    /// The name by which the protocol guide knows it.
    const NAME: &'static str;
    /// The versions that are declared here.
    const VERSIONS: RangeInclusive<i16>;
    /// The first version with the flexible encoding.
    const FLEXIBLE: i16;
    /// What the broker answers.
    type Response: Field + Default + Send + 'static;
}

macro_rules! request {
    ($key:literal $name:literal: $request:ident -> $response:ident, versions $versions:expr, flexible $flexible:expr) => {
        impl $crate::messages::Request for $request {
            const KEY: i16 = $key;
            const NAME: &'static str = $name;
            const VERSIONS: std::ops::RangeInclusive<i16> = $versions;
            const FLEXIBLE: i16 = $flexible;
            type Response = $response;
        }
    };
}

/// Declares structures in Kafka's encoding, as the [module](crate::messages) describes.
#[macro_export]
macro_rules! structures {
    ($($name:ident { $($([$versions:pat])? $field:ident: $type:ty $(= $default:expr)?),* $(,)? })*) => {$(
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        #[allow(clippy::derivable_impls, reason = "only some structures have defaults of their own")]
        impl Default for $name {
            fn default() -> Self {
                Self { $($field: structures!(@default $($default)?),)* }
            }
        }

        impl $crate::Field for $name {
            fn read(reader: &mut $crate::Reader) -> $crate::Result<Self> {
                let structure = Self {$(
                    $field: match structures!(@has reader $($versions)?) {
                        true => $crate::Field::read(reader)?,
                        false => structures!(@default $($default)?),
                    },
                )*};
                reader.end_structure()?;
                Ok(structure)
            }

            fn write(&self, writer: &mut $crate::Writer) {
                $(if structures!(@has writer $($versions)?) {
                    $crate::Field::write(&self.$field, writer);
                })*
                writer.end_structure();
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
    (@has $message:ident) => { true };
    (@has $message:ident $versions:pat) => { matches!($message.version(), $versions) };
}

mod cluster;
mod configs;
mod fetch;
mod group;
mod group_admin;
mod offsets;
mod produce;
mod sasl;
mod topics;
mod transactions;

pub use cluster::*;
pub use configs::*;
pub use fetch::*;
pub use group::*;
pub use group_admin::*;
pub use offsets::*;
pub use produce::*;
pub use sasl::*;
pub use topics::*;
pub use transactions::*;
