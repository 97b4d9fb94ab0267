//! A task's part in the metrics. A record costs each operator one addition, and the sums are published now and then.

use vltava_state::Store;

use super::{Shared, Task};
use crate::metrics::{Counter, Histogram, Part, catalog};
use crate::monitor::Sheet;
use crate::store::{Backing, StoreDef};
use crate::topology::{NodeDef, NodeId, Role};

/// The counters that a record raises when it enters an operator.
pub(super) struct NodeMeter(Vec<Counter>);

impl NodeMeter {
    pub(super) fn new(shared: &Shared, id: NodeId, node: &NodeDef) -> Self {
        let (metrics, labels) = (&shared.findings.metrics, [("operator", &*node.name), ("id", &id.to_string())]);
        let mut counters = vec![metrics.counter(catalog::OPERATOR_RECORDS, &labels)];
        if let Role::Sink(topic) = &node.role {
            let topic = topic.as_ref().map_or("(chosen)".into(), |it| it.resolve(&shared.settings.application_id));
            counters.push(metrics.counter(catalog::PRODUCED, &[("topic", &topic)]));
        }
        Self(counters)
    }

    pub(super) fn add(&self, records: u64) {
        self.0.iter().filter(|_| records > 0).for_each(|counter| counter.add(records));
    }
}

pub(super) struct InputMeter {
    source: NodeMeter,
    latency: Histogram,
    /// They are published with the operators' counts, so that their rates can be compared.
    unpublished: u64,
    /// The records since the last slice ended, and the timestamp of one of them, which stands for all.
    pub(super) records: u64,
    pub(super) timestamp: i64,
}

impl InputMeter {
    pub(super) fn new(shared: &Shared, mut source: NodeMeter, topic: &str) -> Self {
        let (metrics, labels) = (&shared.findings.metrics, [("topic", topic)]);
        source.0.push(metrics.counter(catalog::CONSUMED, &labels));
        let latency = metrics.histogram(catalog::LATENCY, &labels, catalog::LATENCY_BOUNDS);
        Self { source, latency, unpublished: 0, records: 0, timestamp: 0 }
    }

    pub(super) fn end_slice(&mut self, wall_time: i64) {
        if self.records > 0 {
            self.latency.observe_many(wall_time.saturating_sub(self.timestamp).max(0) as f64 / 1000.0, self.records);
            self.unpublished += std::mem::take(&mut self.records);
        }
    }
}

/// The size of one partition of a store, for as long as one thread has it.
pub(crate) struct StoreMeter {
    memory: Part,
    budgeted: Part,
    disk: Option<Part>,
}

impl StoreMeter {
    pub(crate) fn new(shared: &Shared, store: &StoreDef) -> Self {
        let (metrics, labels) = (&shared.findings.metrics, [("store", &**store.title())]);
        Self {
            memory: metrics.part(catalog::STORE_MEMORY, &labels),
            budgeted: metrics.part(catalog::MEMORY_USED, &[("pool", "stores")]),
            disk: (!matches!(store.backing, Backing::Memory)).then(|| metrics.part(catalog::STORE_DISK, &labels)),
        }
    }

    pub(crate) fn measure(&mut self, store: &Store) {
        self.memory.set(store.resident_bytes() as u64);
        self.budgeted.set(store.memory_bytes() as u64);
        self.disk.iter_mut().for_each(|disk| disk.set(store.disk_bytes()));
    }
}

/// In the order of the task's own nodes and stores.
pub(super) struct Meters {
    pub(super) nodes: Vec<NodeMeter>,
    pub(super) stores: Vec<StoreMeter>,
}

impl Task {
    /// Brings the metrics up to date, and says how it stands.
    pub(crate) fn measure(&mut self, thread: usize) -> Sheet {
        for (node, meter) in self.nodes.values().zip(&self.meters.nodes) {
            meter.add(node.borrow_mut().take_count());
        }
        self.inputs.iter_mut().for_each(|input| input.meter.source.add(std::mem::take(&mut input.meter.unpublished)));
        for (store, meter) in self.stores.iter().zip(&mut self.meters.stores) {
            meter.measure(&store.borrow_mut().logged().bytes);
        }
        let inputs = self.inputs.iter().map(|it| (it.queue.partition().clone(), it.position(), it.queue.end()));
        Sheet { thread, stream_time: self.scope.stream_time.get(), inputs: inputs.collect() }
    }
}
