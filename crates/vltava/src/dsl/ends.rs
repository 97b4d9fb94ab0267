//! What a stream can begin and end in. These are `Into`, with words of their own for the compiler's errors.

use super::{Sink, Source};

/// What can be read as keys `K` and values `V`: a reference to a [`Topic`](crate::Topic), or a [`Source`].
#[diagnostic::on_unimplemented(
    message = "records cannot be read from `{Self}`",
    label = "expected a `&Topic` or a `Source`",
    note = "a topic carries its types: pass `&Topic::<Key, Value>::new(name)`"
)]
pub trait IntoSource<K, V>: Into<Source<K, V>> {}

#[diagnostic::do_not_recommend]
impl<K, V, T: Into<Source<K, V>>> IntoSource<K, V> for T {}

/// What keys `K` and values `V` can be written to: a reference to a [`Topic`](crate::Topic), or a [`Sink`].
#[diagnostic::on_unimplemented(
    message = "a stream with keys `{K}` and values `{V}` cannot be written to `{Self}`",
    label = "expected a `&Topic<{K}, {V}>`, or a `Sink` of those types",
    note = "to change the stream's types, use `map_values`, `select_key` or `map`",
    note = "a table's `to_stream()` has `Option` values, with `None` for a deletion: write the table itself with `table.to(&topic)`, or drop deletions with `filter_map_values(|value| value)`"
)]
pub trait IntoSink<K, V>: Into<Sink<K, V>> {}

#[diagnostic::do_not_recommend]
impl<K, V, T: Into<Sink<K, V>>> IntoSink<K, V> for T {}
