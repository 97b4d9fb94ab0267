//! The schemas that types bring.

use std::any::{TypeId, type_name};
use std::sync::OnceLock;

use bytes::Bytes;

use super::schema::{Model, Rigor};
use crate::fault::{Fault, Result};
use crate::{HasSchema, Schema, Text};

/// The parsed schema of a type. Rust has no static for each `T`, so these form a list that only grows, and that is
/// walked without a lock.
struct Parsed {
    of: TypeId,
    model: Result<Model>,
    next: OnceLock<Box<Parsed>>,
}

#[inline]
pub(super) fn model<T: HasSchema + 'static>() -> Result<&'static Model> {
    static FIRST: OnceLock<Box<Parsed>> = OnceLock::new();
    let mut link = &FIRST;
    loop {
        let parsed = link.get_or_init(|| {
            let model = Model::parse(&T::schema(), Rigor::Strict).map_err(|fault| {
                Fault::new(format_args!("the schema of `{}` is not valid: {fault}", type_name::<T>()))
            });
            Box::new(Parsed { of: TypeId::of::<T>(), model, next: OnceLock::new() })
        });
        if parsed.of == TypeId::of::<T>() {
            return parsed.model.as_ref().map_err(Fault::clone);
        }
        link = &parsed.next;
    }
}

macro_rules! primitives {
    ($($($rust:ty),* => $avro:literal;)*) => {$($(
        #[doc = concat!("Avro's `", $avro, "`.")]
        impl HasSchema for $rust {
            fn schema() -> Schema {
                Schema::avro(concat!("\"", $avro, "\""))
            }
        }
    )*)*};
}

primitives! {
    bool => "boolean";
    i32 => "int";
    i64 => "long";
    f32 => "float";
    f64 => "double";
    String, Text => "string";
    Bytes, Vec<u8> => "bytes";
}
