//! Values as plain JSON, for when there is no Rust type.

mod print;
mod write;

pub(super) use print::print;
pub(super) use write::{write, write_default};
