//! Joins.
//!
//! The two sides of a join on the key must be partitioned alike. A stream whose keys have changed is repartitioned to
//! match the other side; so is one of two topics that differ, when the application starts.

mod foreign_key;
mod grace;
mod matching;
mod misses;
mod parked;
mod stream_global;
mod stream_stream;
mod stream_table;
mod table_table;
mod window;

pub use stream_global::ByKey;
pub use stream_stream::Within;
pub use stream_table::Awaited;
pub use window::JoinWindow;

use super::Stream;
use super::sink::Keys;
use crate::{Codable, MissReason, Named};

/// What becomes of a record that finds no match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unmatched {
    Dropped,
    /// It gives a result.
    Kept,
    /// It goes to a second stream.
    Diverted,
}

impl Unmatched {
    /// Whether a repartition before the join must let records without keys through.
    fn keys(self) -> Keys {
        if self == Self::Dropped { Keys::Required } else { Keys::Optional }
    }
}

/// What a stream with keys `K` and values `V` can be joined with.
///
/// | To join with | Write |
/// |---|---|
/// | A table, by key | `&table` |
/// | A table, once it has loaded | [`table.when_loaded()`](crate::Table::when_loaded) |
/// | A versioned table, after waiting for it | [`table.with_grace(duration)`](crate::Table::with_grace) |
/// | A global table, by any key | [`global.by(\|key, value\| ..)`](crate::GlobalTable::by) |
/// | Another stream | [`stream.within(window)`](Stream::within) |
#[diagnostic::on_unimplemented(
    message = "a stream with keys `{K}` cannot be joined with `{Self}`",
    label = "expected `&table`, `global_table.by(..)` or `stream.within(..)`",
    note = "two streams are joined in a window: pass `other.within(JoinWindow::of(duration))`",
    note = "both sides need keys of the same type: change a stream's with `select_key`"
)]
#[allow(private_interfaces, reason = "the hidden method's type is what seals the trait")]
pub trait Joinable<K, V> {
    /// The other side's values.
    type Value;

    #[doc(hidden)]
    fn join_to<R: 'static>(
        self,
        stream: Stream<K, V>,
        name: Named,
        unmatched: Unmatched,
        join: impl Fn(&V, Option<&Self::Value>) -> Option<R> + Send + Sync + 'static,
    ) -> Stream<K, R>;
}

impl<K: 'static, V: 'static> Stream<K, V> {
    /// One result for each match in `other`; see [`Joinable`]. A record whose key or value is `None` is dropped.
    ///
    /// Any store or repartition topic that the join needs is named after `name`, and so is its
    /// [report](crate::JoinReport).
    pub fn join<O: Joinable<K, V>, R: 'static>(
        self,
        name: impl Into<Named>,
        other: O,
        join: impl Fn(&V, &O::Value) -> R + Send + Sync + 'static,
    ) -> Stream<K, R> {
        other.join_to(self, name.into(), Unmatched::Dropped, move |own, other| Some(join(own, other?)))
    }

    /// As [`Stream::join`], and a second stream of the records that gave no result, each with the reason. Against a
    /// stream, such a record comes once its window has closed.
    pub fn join_with_unmatched<O: Joinable<K, V>, R: 'static>(
        self,
        name: impl Into<Named>,
        other: O,
        join: impl Fn(&V, &O::Value) -> R + Send + Sync + 'static,
    ) -> (Stream<K, R>, Stream<K, (V, MissReason)>) {
        let joined = other.join_to(self, name.into(), Unmatched::Diverted, move |own, other| Some(join(own, other?)));
        let unmatched = Stream::new(joined.port.outlet(misses::OUTLET), joined.rekeyed);
        (joined, unmatched)
    }

    /// As [`Stream::join`], and one result with `None` for each record that has no match, or no key. Against a stream,
    /// that result comes once the record's window has closed.
    pub fn left_join<O: Joinable<K, V>, R: 'static>(
        self,
        name: impl Into<Named>,
        other: O,
        join: impl Fn(&V, Option<&O::Value>) -> R + Send + Sync + 'static,
    ) -> Stream<K, R> {
        other.join_to(self, name.into(), Unmatched::Kept, move |own, other| Some(join(own, other)))
    }

    /// As [`Stream::left_join`] with another stream, whose unmatched records give results too.
    pub fn outer_join<V2: Codable, R: 'static>(
        self,
        name: impl Into<Named>,
        other: Within<K, V2>,
        join: impl Fn(Option<&V>, Option<&V2>) -> R + Send + Sync + 'static,
    ) -> Stream<K, R>
    where
        K: Codable,
        V: Codable,
    {
        other.join_streams(self, &name.into(), [Unmatched::Kept; 2], move |left, right| Some(join(left, right)))
    }
}
