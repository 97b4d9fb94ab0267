//! The output of a node, to which more nodes can be attached. Streams and tables are both made of it.

use std::any::Any;
use std::cell::RefCell;
use std::fmt::Display;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use vltava_codec::Codec;

use crate::processor::{Copier, Step};
use crate::store::StoreDef;
use crate::task::Assembly;
use crate::topology::{Detour, Graph, Keying, NodeDef, NodeId, Placed, Purpose, Role, ancestry};
use crate::{Context, Processor, Record, Result};

pub(super) type SharedGraph = Rc<RefCell<Graph>>;

/// Records with keys `K` and values `V` leave here.
pub(super) struct Port<K, V> {
    pub(super) graph: SharedGraph,
    /// The nodes that they come from: several after a merge.
    nodes: Vec<NodeId>,
    types: PhantomData<fn() -> (K, V)>,
}

/// What there is to say about a node apart from its code.
pub(super) struct Spec {
    kind: &'static str,
    name: Option<Arc<str>>,
    is_named: bool,
    role: Role,
    stores: Vec<Arc<StoreDef>>,
    purpose: Option<Purpose>,
}

impl Spec {
    pub(super) fn new(kind: &'static str) -> Self {
        Self { kind, name: None, is_named: false, role: Role::Processor, stores: Vec::new(), purpose: None }
    }

    /// A node that writes a table's store, and is known by that store's name.
    pub(super) fn keeping(kind: &'static str, store: &Arc<StoreDef>) -> Self {
        Self { name: Some(store.name.clone()), ..Self::new(kind) }.using(std::slice::from_ref(store))
    }

    pub(super) fn named(self, name: Option<Arc<str>>) -> Self {
        Self { is_named: name.is_some(), name, ..self }
    }

    pub(super) fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(super) fn serving(self, purpose: Option<Purpose>) -> Self {
        Self { purpose, ..self }
    }

    pub(super) fn using(mut self, stores: &[Arc<StoreDef>]) -> Self {
        self.stores.extend_from_slice(stores);
        self
    }
}

impl<K: 'static, V: 'static> Port<K, V> {
    /// Adds a node whose output has these types.
    pub(super) fn of_new_node(
        graph: &SharedGraph,
        Spec { kind, name, is_named, role, stores, purpose }: Spec,
        parents: Vec<NodeId>,
        make: impl Fn(&mut Assembly<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let nodes = &mut graph.borrow_mut().nodes;
        let number = nodes.iter().filter(|node| node.detour.is_none()).count();
        nodes.push(NodeDef {
            kind,
            name: name.unwrap_or_else(|| format!("{kind}-{number}").into()),
            is_named,
            role,
            parents,
            stores,
            copier: None,
            make: Arc::new(make),
            keying: Keying::Unchanged,
            placed: Placed::ByHash,
            purpose,
            detour: None,
        });
        Self { nodes: vec![nodes.len() - 1], ..Self::empty(graph) }
    }

    /// A port that nothing leaves.
    pub(super) fn empty(graph: &SharedGraph) -> Self {
        Self { graph: graph.clone(), nodes: Vec::new(), types: PhantomData }
    }

    /// Attaches a processor, of which `make` makes one for each task.
    pub(super) fn attach<P: Processor<K, V>>(
        self,
        spec: Spec,
        make: impl Fn(&mut Assembly<'_>) -> Result<P> + Send + Sync + 'static,
    ) -> Port<P::Key, P::Value> {
        self.attach_through(spec, make, |children| children)
    }

    /// Attaches a processor, whose context `adapt` makes from the one that leads to the node's children.
    pub(super) fn attach_through<P: Processor<K, V>, K2: 'static, V2: 'static>(
        self,
        spec: Spec,
        make: impl Fn(&mut Assembly<'_>) -> Result<P> + Send + Sync + 'static,
        adapt: impl Fn(Context<K2, V2>) -> Context<P::Key, P::Value> + Send + Sync + 'static,
    ) -> Port<K2, V2> {
        Port::of_new_node(&self.graph, spec, self.nodes, move |assembly| {
            let (processor, children) = (make(assembly)?, assembly.context()?);
            assembly.add_processor(processor, adapt(children));
            Ok(())
        })
    }

    /// Attaches a processor that has no state.
    pub(super) fn step<K2: 'static, V2: 'static>(
        self,
        kind: &'static str,
        step: impl Fn(Record<K, V>, &mut Context<K2, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> Port<K2, V2> {
        let step = Arc::new(step);
        self.attach(Spec::new(kind), move |_| Ok(Step::new(&step)))
    }

    /// Attaches a step that replaces each value.
    pub(super) fn map<V2: 'static>(
        self,
        kind: &'static str,
        map: impl Fn(V) -> V2 + Send + Sync + 'static,
    ) -> Port<K, V2> {
        self.step(kind, move |record, context| context.forward(record.map_value(&map)))
    }

    /// Two ports, for a node that sends each record to one of them: by [`Context::forward_to_nth`], with 0 or 1.
    pub(super) fn fork(self, kinds: [&'static str; 2]) -> [Self; 2] {
        kinds.map(|kind| Self { nodes: self.nodes.clone(), ..Self::empty(&self.graph) }.map(kind, |value| value))
    }

    /// A second output of the node that the records come from, which has other types. That node gets its way there from
    /// [`Assembly::outlet`].
    pub(super) fn outlet<K2: 'static, V2: 'static>(&self, kind: &'static str) -> Port<K2, V2> {
        Port::of_new_node(&self.graph, Spec::new(kind), self.nodes.clone(), |_| Ok(()))
    }

    /// Names the node that the records come from.
    pub(super) fn named(self, name: &str) -> Self {
        let port = if self.nodes.len() == 1 { self } else { self.map("merge", |value| value) };
        port.each_node(|node| (node.name, node.is_named) = (name.into(), true));
        port
    }

    /// Notes what the last node does to keys.
    pub(super) fn keyed(self, keying: Keying) -> Self {
        self.each_node(|node| node.keying = keying);
        self
    }

    /// Notes what has decided the records' partitions.
    pub(super) fn placed(self, placed: Placed) -> Self {
        self.each_node(|node| node.placed = placed);
        self
    }

    /// Leaves room for a detour. Exactly one node must be attached next.
    pub(super) fn or_by(self, detour: Detour) -> Self {
        let (port, detour) =
            (Self::of_new_node(&self.graph, Spec::new("detour"), self.nodes, |_| Ok(())), Arc::new(detour));
        port.each_node(|node| node.detour = Some(detour.clone()));
        port
    }

    /// The codec that the records' keys were read with, if they were read with this type.
    pub(super) fn source_key_codec(&self) -> Option<Arc<dyn Codec<K>>> {
        let nodes = &self.graph.borrow().nodes;
        let mut sources = ancestry(nodes, &self.nodes, |_| false).into_iter().filter_map(|id| nodes.get(id)?.source());
        sources.find_map(|source| (&*source.key_codec as &dyn Any).downcast_ref().cloned())
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        if self.shares_builder(&other) {
            self.nodes.extend(other.nodes);
        }
        self
    }

    /// Requires that both ports' records have been partitioned alike.
    pub(super) fn line_up<K2, V2>(&self, other: &Port<K2, V2>) {
        if self.shares_builder(other) {
            self.graph.borrow_mut().joined.push([&self.nodes[..], &other.nodes].concat());
        }
    }

    /// Whether any input leads to both ports within one task.
    pub(super) fn shares_a_source<K2, V2>(&self, other: &Port<K2, V2>) -> bool {
        let before = |nodes| ancestry(&self.graph.borrow().nodes, nodes, |_| false);
        !before(&self.nodes).is_disjoint(&before(&other.nodes))
    }

    /// Makes `build` fail.
    pub(super) fn refuse(&self, operator: &str, problem: impl Display) {
        self.graph.borrow_mut().problems.push(format!("`{operator}`: {problem}"));
    }

    fn shares_builder<K2, V2>(&self, other: &Port<K2, V2>) -> bool {
        let shares = Rc::ptr_eq(&self.graph, &other.graph);
        if !shares {
            for graph in [&self.graph, &other.graph] {
                graph
                    .borrow_mut()
                    .problems
                    .push("streams and tables of two builders cannot be combined; use one builder".into());
            }
        }
        shares
    }

    fn each_node(&self, change: impl Fn(&mut NodeDef)) {
        // After `build` the graph is empty, and nothing done to it matters.
        let nodes = &mut self.graph.borrow_mut().nodes;
        self.nodes.iter().for_each(|&id| nodes.get_mut(id).into_iter().for_each(&change));
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Clone for Port<K, V> {
    fn clone(&self) -> Self {
        self.each_node(|node| node.copier = Some(Arc::new(Record::clone as Copier<K, V>)));
        Self { nodes: self.nodes.clone(), ..Self::empty(&self.graph) }
    }
}
