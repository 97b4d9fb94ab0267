//! Refuses a topology that cannot work, with every reason at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use vltava_wire::check_topic_name;

use super::{Graph, Role, TopicName};
use crate::{Error, ErrorKind, Result};

pub(super) fn check(graph: &Graph) -> Result<()> {
    let mut problems = graph.problems.clone();
    if graph.nodes.is_empty() {
        problems.push("the topology is empty; begin with `builder.stream(&topic)`".into());
    }
    check_topics(graph, &mut problems);
    check_stores(graph, &mut problems);
    problems.dedup();
    if problems.is_empty() { Ok(()) } else { Err(Error::new(ErrorKind::Topology, problems.join("\n"))) }
}

fn check_topics(graph: &Graph, problems: &mut Vec<String>) {
    let mut read = BTreeSet::new();
    for node in &graph.nodes {
        let topic = match &node.role {
            Role::Source(source) => &source.topic,
            Role::Sink(topic) => topic,
            Role::Processor => continue,
        };
        let TopicName::User(name) = topic else { continue };
        if let Err(why) = check_topic_name(name) {
            problems.push(format!("{name:?} cannot name a topic: {why}"));
        }
        if matches!(node.role, Role::Source(_)) && !read.insert(name) {
            problems.push(format!("topic `{name}` is read twice; read it once and clone the stream"));
        }
    }
}

fn check_stores(graph: &Graph, problems: &mut Vec<String>) {
    let mut known = BTreeMap::new();
    for store in graph.nodes.iter().flat_map(|node| &node.stores) {
        let name = &store.name;
        if let Err(why) = check_topic_name(name) {
            problems.push(format!("{name:?} cannot name a store, since its changelog is named after it: {why}"));
        }
        // Some file systems would give both the same directory, and Kafka would refuse the second changelog.
        let first = known.entry(name.to_ascii_lowercase().replace('.', "_")).or_insert(store);
        if !Arc::ptr_eq(first, store) {
            problems.push(format!(
                "the stores `{}` and `{name}` have the same name; rename one, or give processors the same `Store` to share",
                first.name
            ));
        }
    }
}
