//! Refuses a topology that cannot work, with every reason at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use vltava_wire::check_topic_name;

use super::{CALL, Graph, Input, Role, SourceDef, TopicName, reach};
use crate::{Error, ErrorKind, Result};

pub(super) fn check(graph: &Graph) -> Result<()> {
    let mut problems = graph.problems.clone();
    if graph.nodes.is_empty() && graph.globals.is_empty() && problems.is_empty() {
        problems.push("the topology is empty; begin with `builder.stream(&topic)`".into());
    }
    check_names(graph, &mut problems);
    check_topics(graph, &mut problems);
    check_patterns(graph, &mut problems);
    check_stores(graph, &mut problems);
    check_source_logs(graph, &mut problems);
    problems.extend(super::calls::problems(&graph.nodes));
    let mut seen = BTreeSet::new();
    problems.retain(|problem| seen.insert(problem.clone()));
    if problems.is_empty() { Ok(()) } else { Err(Error::new(ErrorKind::Topology, problems.join("\n"))) }
}

fn check_names(graph: &Graph, problems: &mut Vec<String>) {
    let mut names = BTreeSet::new();
    for node in graph.nodes.iter().filter(|node| node.is_named && !names.insert(&node.name)) {
        problems.push(format!("two operators are named `{}`; rename one", node.name));
    }
}

fn check_topics(graph: &Graph, problems: &mut Vec<String>) {
    let globals: Vec<_> =
        graph.globals.iter().map(|global| (TopicName::User(global.topic.clone()), &global.store.name)).collect();
    let of_nodes = graph.nodes.iter().filter_map(|node| match &node.role {
        Role::Source(SourceDef { input: Input::Topic(topic), .. }) => Some((topic, &node.name, true)),
        Role::Sink(topic) => Some((topic.as_ref()?, &node.name, false)),
        _ => None,
    });
    let mut read = BTreeSet::new();
    for (topic, operator, is_read) in of_nodes.chain(globals.iter().map(|(topic, store)| (topic, *store, true))) {
        let (TopicName::User(name) | TopicName::Transit(name) | TopicName::Changelog(name)) = topic;
        if let Err(why) = check_topic_name(name) {
            problems.push(format!("`{operator}`: {name:?} cannot name a topic: {why}"));
        }
        if is_read && !read.insert(topic) {
            problems.push(match topic.is_internal() {
                true => format!("two operators need the topic `{name}`; rename one, or use `repartition_as`"),
                false => format!("topic `{name}` is read twice; read it once and clone the stream or table"),
            });
        }
    }
}

fn check_patterns(graph: &Graph, problems: &mut Vec<String>) {
    let mut read = BTreeSet::new();
    for node in &graph.nodes {
        if let Role::Source(SourceDef { input: Input::Pattern(pattern), .. }) = &node.role
            && !read.insert(pattern.as_str())
        {
            problems.push(format!("the pattern `{pattern}` is read twice; read it once and clone the stream or table"));
        }
    }
}

fn check_stores(graph: &Graph, problems: &mut Vec<String>) {
    let mut known = BTreeMap::new();
    for store in
        graph.globals.iter().map(|global| &global.store).chain(graph.nodes.iter().flat_map(|node| &node.stores))
    {
        let name = &store.name;
        if let Err(why) = check_topic_name(name) {
            problems.push(format!("{name:?} cannot name a store, since its changelog is named after it: {why}"));
        }
        problems.extend(store.problem().map(|problem| format!("`{name}`: {problem}")));
        if store.reuses_source && !graph.source_logs.contains_key(name) && problems.is_empty() {
            problems.push(format!("`{name}`: only the store of `Builder::table` has a source that it can reuse"));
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
    for global in &graph.globals {
        if graph.nodes.iter().flat_map(|node| &node.stores).any(|store| Arc::ptr_eq(store, &global.store)) {
            let name = &global.store.name;
            problems.push(format!("the store `{name}` is global; to read it, give the operator its `GlobalTable`"));
        }
    }
    for name in &graph.dropped_stores {
        if let Err(why) = check_topic_name(name) {
            problems.push(format!("{name:?} cannot name a store to drop: {why}"));
        } else if known.contains_key(&name.to_ascii_lowercase().replace('.', "_")) {
            problems.push(format!("the store `{name}` is both used and dropped; give the one in use another name"));
        }
    }
    let mut tables = BTreeSet::new();
    for name in graph
        .tables
        .iter()
        .chain(graph.globals.iter().map(|global| &global.store.name))
        .filter(|&name| !tables.insert(name))
    {
        problems.push(format!("two tables are kept in the store `{name}`; give each a store of its own"));
    }
}

/// The offsets of records that wait for an async step are committed before the records reach their table.
fn check_source_logs(graph: &Graph, problems: &mut Vec<String>) {
    for (call, step) in graph.nodes.iter().enumerate().filter(|(_, node)| node.kind == CALL) {
        let waiting = reach(&graph.nodes, call).map(|reach| reach.sources).unwrap_or_default();
        for (store, log) in &graph.source_logs {
            let topic = TopicName::User(log.topic.clone());
            if waiting.iter().filter_map(|&id| graph.nodes[id].source()).any(|source| source.input.reads(&topic)) {
                problems.push(format!(
                    "`{store}`: its records wait for the async step `{}` after their offsets are committed; declare it \
                     without `reuses_source`, or put a `repartition` after the step",
                    step.name
                ));
            }
        }
    }
}
