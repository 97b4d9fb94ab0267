//! A topology for people and their tools to read.

use std::fmt::{self, Write};

use super::shuffles::{Shuffle, shuffles};
use super::{Input, NodeDef, Role, TopicName, Topology};

/// What a [`Topology`] consists of. It displays as text.
///
/// Until an application runs it, internal topics are shown with `APP` in place of the application's id.
#[derive(Clone, Debug)]
pub struct Description {
    subtopologies: Vec<Vec<Operator>>,
    /// Each global store's name and topic.
    globals: Vec<(String, String)>,
    shuffles: Vec<Shuffle>,
}

#[derive(Clone, Debug)]
struct Operator {
    id: usize,
    name: String,
    kind: &'static str,
    parents: Vec<usize>,
    reads: Option<String>,
    writes: Option<String>,
    stores: Vec<String>,
}

impl Topology {
    /// Its operators, stores and topics, and the cause of each repartition, as text, as a Mermaid flowchart or as JSON.
    pub fn describe(&self) -> Description {
        self.describe_as("APP")
    }

    pub(crate) fn describe_as(&self, application_id: &str) -> Description {
        let operators = |part: &super::Subtopology| {
            part.nodes.iter().map(|&id| Operator::new(id, &self.nodes[id], application_id)).collect()
        };
        Description {
            subtopologies: self.subtopologies.iter().map(operators).collect(),
            globals: self
                .globals
                .iter()
                .map(|global| (global.store.name.to_string(), global.topic.to_string()))
                .collect(),
            shuffles: shuffles(&self.nodes, application_id),
        }
    }
}

impl Operator {
    fn new(id: usize, node: &NodeDef, application_id: &str) -> Self {
        let shown = |topic: &TopicName| topic.resolve(application_id).to_string();
        let (reads, writes) = match &node.role {
            Role::Source(source) => match &source.input {
                Input::Topic(topic) => (Some(shown(topic)), None),
                Input::Pattern(pattern) => (Some(format!("/{pattern}/")), None),
            },
            Role::Sink(topic) => (None, Some(topic.as_ref().map_or("(chosen by each record)".into(), shown))),
            Role::Processor => (None, None),
        };
        let stores = node.stores.iter().map(|store| store.title().to_string()).collect();
        Self { id, name: node.name.to_string(), kind: node.kind, parents: node.parents.clone(), reads, writes, stores }
    }
}

impl Description {
    /// A Mermaid flowchart, with topics as boxes and stores as cylinders.
    pub fn to_mermaid(&self) -> String {
        let mut chart = Chart::default();
        for (index, operators) in self.subtopologies.iter().enumerate() {
            chart.line(format_args!("subgraph part{index} [\"subtopology {index}\"]"));
            operators
                .iter()
                .for_each(|operator| chart.line(format_args!("  op{}(\"{}\")", operator.id, escape(&operator.name))));
            chart.line(format_args!("end"));
        }
        for Operator { id, parents, reads, writes, stores, .. } in self.subtopologies.iter().flatten() {
            parents.iter().for_each(|parent| chart.line(format_args!("op{parent} --> op{id}")));
            reads.iter().for_each(|topic| chart.link(Shape::Topic, topic, |topic| format!("{topic} --> op{id}")));
            writes.iter().for_each(|topic| chart.link(Shape::Topic, topic, |topic| format!("op{id} --> {topic}")));
            stores.iter().for_each(|store| chart.link(Shape::Store, store, |store| format!("op{id} -.- {store}")));
        }
        for (store, topic) in &self.globals {
            let topic = chart.declare(Shape::Topic, topic);
            chart.link(Shape::Store, store, |store| format!("{topic} -- global --> {store}"));
        }
        for shuffle in self.shuffles.iter().filter(|shuffle| !shuffle.causes.is_empty()) {
            let topic = chart.declare(Shape::Topic, &shuffle.topic);
            for cause in self.subtopologies.iter().flatten().filter(|it| shuffle.causes.contains(&it.name)) {
                chart.line(format_args!("op{} -. causes .-> {topic}", cause.id));
            }
        }
        format!("flowchart TD\n{}", chart.text)
    }

    /// JSON: `subtopologies`, each a list of operators whose `parents` are other operators' `id`s, `globals` and
    /// `repartitions`.
    #[cfg(feature = "json")]
    pub fn to_json(&self) -> String {
        use serde_json::json;
        let operator = |Operator { id, name, kind, parents, reads, writes, stores }: &Operator| json!({"id": id, "name": name, "kind": kind, "parents": parents, "reads": reads, "writes": writes, "stores": stores});
        let subtopologies: Vec<Vec<_>> =
            self.subtopologies.iter().map(|part| part.iter().map(operator).collect()).collect();
        let globals: Vec<_> =
            self.globals.iter().map(|(store, topic)| json!({"store": store, "reads": topic})).collect();
        let shuffle = |it: &Shuffle| json!({"topic": it.topic, "needed_by": it.operator(), "keys_changed_by": it.causes, "repeats": it.repeats});
        let shuffles: Vec<_> = self.shuffles.iter().map(shuffle).collect();
        json!({"subtopologies": subtopologies, "globals": globals, "repartitions": shuffles}).to_string()
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, operators) in self.subtopologies.iter().enumerate() {
            writeln!(f, "Subtopology {index}")?;
            for Operator { name, kind, parents, reads, writes, stores, .. } in operators {
                let parents = parents.iter().filter_map(|&parent| operators.iter().find(|other| other.id == parent));
                let parents: Vec<_> = parents.map(|parent| parent.name.as_str()).collect();
                write!(f, "  {name}: {kind}")?;
                let parts = [
                    ("after", Some(parents.join(", "))),
                    ("reads", reads.clone()),
                    ("writes", writes.clone()),
                    ("uses", Some(stores.join(", "))),
                ];
                for (verb, object) in parts {
                    object
                        .filter(|object| !object.is_empty())
                        .map_or(Ok(()), |object| write!(f, "; {verb} {object}"))?;
                }
                writeln!(f)?;
            }
        }
        self.globals.iter().try_for_each(|(store, topic)| writeln!(f, "Global store {store}: reads {topic}"))?;
        self.shuffles.iter().try_for_each(|shuffle| writeln!(f, "{shuffle}"))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Topic,
    Store,
}

#[derive(Default)]
struct Chart {
    text: String,
    declared: Vec<(Shape, String)>,
}

impl Chart {
    fn line(&mut self, line: fmt::Arguments<'_>) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "  {line}");
    }

    /// The id of a topic or a store, which is drawn once.
    fn declare(&mut self, shape: Shape, name: &str) -> String {
        let index =
            self.declared.iter().position(|(known, other)| *known == shape && other == name).unwrap_or_else(|| {
                let (index, (open, close)) =
                    (self.declared.len(), if shape == Shape::Topic { ("[", "]") } else { ("[(", ")]") });
                self.line(format_args!("data{index}{open}\"{}\"{close}", escape(name)));
                self.declared.push((shape, name.into()));
                index
            });
        format!("data{index}")
    }

    fn link(&mut self, shape: Shape, name: &str, edge: impl FnOnce(String) -> String) {
        let id = self.declare(shape, name);
        self.line(format_args!("{}", edge(id)));
    }
}

/// Keeps a name from being read as Mermaid or HTML.
fn escape(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " -_.".contains(c);
    name.chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", c as u32) }).collect()
}
