//! Java's answers to ten cases of each family, or to those in the file that `TEST_CASES` names.
#![cfg(test)]

use std::collections::BTreeMap;
use std::{env, fs};

use serde::Deserialize;
use serde_json::Value;
use vltava_conformance::{Case, Mode, Output};

#[test]
fn answers_are_javas() {
    check(Mode::Plain, |_| true, results_by_key);
}

#[test]
fn a_restart_after_every_record_changes_no_answer() {
    // The punctuator of `process` fires afresh after each start.
    check(Mode::Restarting, |nodes| nodes.iter().all(|node| node["op"] != "process"), results_by_key);
}

#[test]
fn caches_change_no_final_table() {
    check(Mode::Cached, |nodes| !nodes.iter().any(|node| records_cached_history(node, nodes)), final_table);
}

/// Holds our answer to Java's, both reduced to their `essence`, for each case whose nodes are `wanted`.
fn check<T: PartialEq>(mode: Mode, wanted: impl Fn(&[Value]) -> bool, essence: impl Fn(&[Output]) -> T) {
    let path = env::var_os("TEST_CASES").unwrap_or_else(|| "tests/cases.jsonl".into());
    let text = fs::read_to_string(path).unwrap();
    let cases: Vec<_> = (text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
        .filter(|case| wanted(case["nodes"].as_array().unwrap()))
        .map(|case| Case::deserialize(case).unwrap())
        .collect();
    assert!(!cases.is_empty(), "no case applies");
    let wrong: Vec<_> = (cases.iter())
        .filter_map(|case| match case.answer(mode) {
            Ok(output) => (essence(&output) != essence(&case.output)).then(|| case.id.clone()),
            Err(error) => Some(format!("{}: {error}", case.id)),
        })
        .collect();
    println!("{mode:?}: {} of {} cases apply", cases.len(), text.lines().count());
    assert!(wrong.is_empty(), "{} of {} differ from Java: {wrong:#?}", wrong.len(), cases.len());
}

/// Each key's results in order, across its windows, without tombstones for rows that are already absent.
fn results_by_key(output: &[Output]) -> BTreeMap<String, Vec<Output>> {
    let mut by_key = BTreeMap::<_, Vec<Output>>::new();
    for result @ (windowed_key, value, _) in output {
        let key = windowed_key.split_once('@').map_or(&**windowed_key, |(key, _)| key);
        if value.is_some() || by_key.get(key).and_then(|results| results.last()).is_some_and(|last| last.1.is_some()) {
            by_key.entry(key.to_owned()).or_default().push(result.clone());
        }
    }
    by_key
}

/// Each key's last value. A session that has merged into another is written as `gone`.
fn final_table(output: &[Output]) -> BTreeMap<String, String> {
    let last: BTreeMap<_, _> = output.iter().map(|(key, value, _)| (key.to_string(), value.as_deref())).collect();
    last.into_iter().filter_map(|(key, value)| Some((key, value.filter(|&value| value != "gone")?.into()))).collect()
}

/// Whether a node's result depends on updates that a cache may skip or delay. `toStream` makes an event of each,
/// `regroup` spells each out in its total, and `suppress` emits whichever is the latest when its time is up. `lookup`
/// sees into its table's cache, but a stored join trails the caches of the tables that it joins.
fn records_cached_history(node: &Value, nodes: &[Value]) -> bool {
    // A versioned store has no cache, and every other has one.
    let reads_cache = |node, side| origin(node, side, nodes)["history"].is_null();
    match node["op"].as_str() {
        Some("toStream" | "regroup" | "suppress") => reads_cache(node, "in"),
        Some("lookup") => {
            let table = origin(node, "other", nodes);
            table["op"] == "tableJoin" && (reads_cache(table, "in") || reads_cache(table, "other"))
        }
        _ => false,
    }
}

/// The node whose store holds the table that `node` reads on one side.
fn origin<'a>(node: &Value, side: &str, nodes: &'a [Value]) -> &'a Value {
    let table = &nodes[node[side].as_u64().unwrap() as usize];
    if table["op"] == "tableFilter" || table["op"] == "tableMapValues" { origin(table, "in", nodes) } else { table }
}
