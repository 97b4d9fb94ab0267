//! Two streams joined within a window of time: the join's nodes and stores.

use std::sync::Arc;

use super::matching::{Common, Either, Half, StreamJoin};
use super::misses::Misses;
use super::parked::{Parked, Side};
use super::{JoinWindow, Joinable, Unmatched};
use crate::coder::Codecs;
use crate::dsl::idle::Idleness;
use crate::dsl::port::Spec;
use crate::store::{Layout, Segments};
use crate::{Codable, Named, Store, Stream};

/// A stream, and the window within which its records match another's. From [`Stream::within`].
pub struct Within<K, V> {
    stream: Stream<K, V>,
    window: JoinWindow,
}

impl<K, V> Stream<K, V> {
    /// For [`Stream::join`]: this stream's records that lie within `window` of each of the other's.
    pub fn within(self, window: JoinWindow) -> Within<K, V> {
        Within { stream: self, window }
    }
}

#[allow(private_interfaces)]
impl<K: Codable, L: Codable, R: Codable> Joinable<K, L> for Within<K, R> {
    type Value = R;

    fn join_to<T: 'static>(
        self,
        stream: Stream<K, L>,
        name: Named,
        unmatched: Unmatched,
        join: impl Fn(&L, Option<&R>) -> Option<T> + Send + Sync + 'static,
    ) -> Stream<K, T> {
        self.join_streams(stream, &name, [unmatched, Unmatched::Dropped], move |left, right| join(left?, right))
    }
}

impl<K: Codable, R: Codable> Within<K, R> {
    pub(super) fn join_streams<L: Codable, T: 'static>(
        self,
        left: Stream<K, L>,
        named: &Named,
        unmatched: [Unmatched; 2],
        join: impl Fn(Option<&L>, Option<&R>) -> Option<T> + Send + Sync + 'static,
    ) -> Stream<K, T> {
        let (name, window, join) = (named.definition.name.clone(), self.window, Arc::new(join));
        let ([keeps_left, keeps_right], keys) = (unmatched.map(|it| it == Unmatched::Kept), unmatched[0].keys());
        let left = left.by_key(&format!("{name}-left"), &Codecs::of_types(), keys).map("left", Either::Left);
        let right = self.stream.by_key(&format!("{name}-right"), &Codecs::of_types(), keys).map("right", Either::Right);
        left.line_up(&right);

        // Java's names, in which a store is "outer" if the opposite side's unmatched records are kept.
        let left_store =
            side_store(named, if keeps_right { "-outer-this-join-store" } else { "-this-join-store" }, window);
        let right_store =
            side_store(named, if keeps_left { "-outer-other-join-store" } else { "-other-join-store" }, window);
        let parking = |suffix| named.derive(suffix, Codecs::of_types()).uncached();
        let parked_store = match unmatched {
            [_, Unmatched::Kept] => Some(parking("-outer-shared-join-store")),
            [Unmatched::Kept, _] => Some(parking("-left-shared-join-store")),
            [Unmatched::Dropped, _] if window.margin_ms.is_none() => None,
            // No match depends on it, so it can be added to a join that has a history.
            _ => Some(parking("-unmatched-store").starts_empty()),
        };

        let mut stores = vec![left_store.definition.clone(), right_store.definition.clone()];
        stores.extend(parked_store.iter().map(|store| store.definition.clone()));
        let (clock, title) = (format!("{name}/time"), named.definition.title().clone());
        let idleness = Idleness::of(&clock, window.idle_ms.filter(|_| parked_store.is_some()));
        let spec = Spec::new("join").named(Some(name)).using(&stores);
        let port = left.merge(right).watched(idleness.as_ref()).attach(spec, move |assembly| {
            let (misses, stores) = (Misses::open(assembly)?, &mut assembly.stores);
            let key = stores.coders(&left_store.definition, &left_store.codecs).key;
            let parked = parked_store.as_ref().map(|store| Parked::open(store, window, stores)).transpose()?;
            Ok(StreamJoin {
                left: Half::open(&left_store, Side::Left, keeps_left, misses, window, stores)?,
                right: Half::open(&right_store, Side::Right, keeps_right, Misses::UNWANTED, window, stores)?,
                common: Common::new(&title, key, window, parked, stores.scope.mark(&clock), &stores.scope),
                idle: idleness.as_ref().map(|idleness| idleness.open(&stores.scope)),
                join: join.clone(),
            })
        });
        Stream::new(port, false)
    }
}

fn side_store<K: Codable, V: Codable>(named: &Named, suffix: &str, window: JoinWindow) -> Store<K, V> {
    let retention = window.retention().saturating_add(window.margin_ms.unwrap_or(0));
    let segments = Segments { duplicates: true, ..Segments::of_windows(window.size(), retention) };
    // No two rows share a key, so compaction would find nothing to do.
    named
        .derive(suffix, Codecs::of_types())
        .uncached()
        .with(|store| store.logs_headers = true)
        .changelog_setting("cleanup.policy", "delete")
        .laid_out(Layout::Segmented(segments))
}
