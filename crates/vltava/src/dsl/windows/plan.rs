//! What the parts of one windowed aggregation share while the topology is built.

use std::sync::Arc;
use std::time::Duration;

use super::aggregate::{Closer, Merge, Target, WindowAggregate};
use super::kinds::{Kind, Shape, Windows};
use super::late;
use crate::codec::{SessionWindowed, TimeWindowed};
use crate::coder::Codecs;
use crate::dsl::grouped::part_name;
use crate::dsl::idle::Idleness;
use crate::dsl::port::{Port, Spec};
use crate::dsl::sink::Keys;
use crate::dsl::table::Closing;
use crate::dsl::{Grouped, Table};
use crate::store::{Change, Initial, Layout, Olds, Segments, WindowRows};
use crate::window::RowKey;
use crate::{Store, Windowed};

pub(in crate::dsl) fn merging<A>(
    initial: impl Fn() -> A + Send + Sync + 'static,
    merge: impl Fn(&mut A, A) + Send + Sync + 'static,
) -> Option<Merge<A>> {
    Some(Arc::new(move |row, other| merge(row.get_or_insert_with(&initial), other)))
}

pub(crate) struct Plan<K, A> {
    shape: Shape,
    segments: Segments,
    store: Store<K, A>,
    olds: Olds<A>,
    merge: Option<Merge<A>>,
    problems: Vec<String>,
}

impl<K: 'static, A: 'static> Plan<K, A> {
    pub(in crate::dsl) fn new(
        windows: &impl Windows,
        on_close: bool,
        store: Store<K, A>,
        initial: Option<Initial<A>>,
        merge: Option<Merge<A>>,
    ) -> Self {
        let (shape, asked) = (windows.shape().clone(), &store.definition);
        let (least, mut problems) = (shape.least_retention(), Vec::from_iter(shape.problem()));
        let retention_ms = asked.retention_ms.unwrap_or(least);
        if retention_ms < least {
            problems.push(format!(
                "its retention of {retention_ms} ms would drop windows that are still open; make it {least} ms at least"
            ));
        }
        if asked.layout != Layout::Plain || asked.capacity.is_some() {
            problems.push("the store of a windowed aggregation cannot be versioned or LRU; use a plain one".into());
        }
        let size_ms = (!matches!(shape.kind, Kind::Sessions)).then_some(shape.size);
        let segments = Segments { size_ms, retention_ms, duplicates: false, emits_on_close: on_close };
        let store = store.with(|store| store.contents.slides = matches!(shape.kind, Kind::Sliding));
        Self {
            shape,
            segments,
            store: store.laid_out(Layout::Segmented(segments)),
            olds: Olds::new(initial.filter(|_| size_ms.is_some())),
            merge,
            problems,
        }
    }

    /// Adds the node that folds one stream, the `index`th of a cogroup, into the windows.
    pub(in crate::dsl) fn fold<V: 'static>(
        &self,
        index: usize,
        Grouped { stream, codecs }: Grouped<K, V>,
        update: impl Fn(&K, &mut Option<A>, &V) + Send + Sync + 'static,
    ) -> Port<Windowed<K>, Change<A>> {
        let (shape, store, olds, merge) =
            (self.shape.clone(), self.store.clone(), self.olds.clone(), self.merge.clone());
        let (name, on_close, update) =
            (part_name(&store.definition.name, index), self.segments.emits_on_close, Arc::new(update));
        // As in Java, each part of a cogroup has its own clock. But a window that is emitted must be closed for all.
        let clock = if on_close || shape.idle_ms.is_some() { self.shared_clock() } else { format!("{name}/time") };
        let idleness = Idleness::of(&clock, shape.idle_ms);
        stream.by_key(&name, &codecs, Keys::Required).watched(idleness.as_ref()).attach(
            Spec::keeping("aggregate", &store.definition),
            move |assembly| {
                let (mut rows, key) = WindowRows::open(&store, (!on_close).then_some(&olds), &mut assembly.stores)?;
                let closer = on_close.then(|| Closer::new(&store.definition.name, &shape, &mut rows, &assembly.scope));
                Ok(WindowAggregate {
                    target: Target {
                        shape: shape.clone(),
                        rows,
                        closer,
                        merge: merge.clone(),
                        scope: assembly.scope.clone(),
                    },
                    clock: assembly.scope.mark(&clock),
                    key,
                    value_codec: codecs.value.clone(),
                    update: update.clone(),
                    starts: Vec::new(),
                    late: assembly.outlet(late::OUTLET)?.map(Box::new),
                    idle: idleness.as_ref().filter(|_| on_close).map(|idleness| idleness.open(&assembly.scope)),
                })
            },
        )
    }

    fn shared_clock(&self) -> String {
        format!("{}/time", self.store.definition.name)
    }

    pub(in crate::dsl) fn into_table(self, port: Port<Windowed<K>, Change<A>>) -> Table<Windowed<K>, A> {
        let (Codecs { key, value }, size_ms) = (self.store.codecs.clone(), self.segments.size_ms);
        let idleness = Idleness::of(&self.shared_clock(), self.shape.idle_ms);
        self.problems.iter().for_each(|problem| port.refuse(&self.store.definition.name, problem));
        let mut table = Table::stored(
            port,
            &self.store.with_types(Codecs { key: RowKey::codec(&key, size_ms), value }),
            self.olds.demand,
        );
        table.traits.windows = Some(Closing { end: |key| key.window.end, wait_ms: self.shape.wait(), idleness });
        table.traits.key_codec = match size_ms {
            Some(size_ms) => Arc::new(TimeWindowed::new(key, Duration::from_millis(size_ms as u64))),
            None => Arc::new(SessionWindowed(key)),
        };
        table
    }
}
