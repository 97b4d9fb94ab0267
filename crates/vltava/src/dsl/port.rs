//! The output of a node, to which more nodes can be attached. Streams and tables are both made of it.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use crate::processor::{Copier, Step};
use crate::store::StoreDef;
use crate::task::Assembly;
use crate::topology::{Graph, NodeDef, NodeId, Role};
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
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) stores: Vec<Arc<StoreDef>>,
}

impl Spec {
    pub(super) fn processor(name: impl Into<String>) -> Self {
        Self { name: name.into(), role: Role::Processor, stores: Vec::new() }
    }
}

impl<K: 'static, V: 'static> Port<K, V> {
    /// Adds a node whose output has these types.
    pub(super) fn of_new_node(
        graph: &SharedGraph,
        Spec { name, role, stores }: Spec,
        parents: Vec<NodeId>,
        make: impl Fn(&mut Assembly<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let nodes = &mut graph.borrow_mut().nodes;
        nodes.push(NodeDef { name: name.into(), role, parents, stores, copier: None, make: Box::new(make) });
        Self { graph: graph.clone(), nodes: vec![nodes.len() - 1], types: PhantomData }
    }

    /// Attaches a processor, of which `make` makes one for each task.
    pub(super) fn attach<P: Processor<K, V>>(
        self,
        spec: Spec,
        make: impl Fn(&mut Assembly<'_>) -> Result<P> + Send + Sync + 'static,
    ) -> Port<P::Key, P::Value> {
        Port::of_new_node(&self.graph, spec, self.nodes, move |assembly| {
            let processor = make(assembly)?;
            assembly.add_processor(processor)
        })
    }

    /// Attaches a processor that has no state.
    pub(super) fn step<K2: 'static, V2: 'static>(
        self,
        name: &str,
        step: impl Fn(Record<K, V>, &mut Context<K2, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> Port<K2, V2> {
        let step = Arc::new(step);
        self.attach(Spec::processor(name), move |_| Ok(Step::new(&step)))
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        if Rc::ptr_eq(&self.graph, &other.graph) {
            self.nodes.extend(other.nodes);
        } else {
            self.graph.borrow_mut().problems.push("streams of two builders cannot be combined; use one builder".into());
        }
        self
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Clone for Port<K, V> {
    fn clone(&self) -> Self {
        let mut graph = self.graph.borrow_mut();
        for &id in &self.nodes {
            // After `build` the graph is empty, and nothing done to it matters.
            if let Some(node) = graph.nodes.get_mut(id) {
                node.copier = Some(Box::new(Record::clone as Copier<K, V>));
            }
        }
        Self { graph: self.graph.clone(), nodes: self.nodes.clone(), types: PhantomData }
    }
}
