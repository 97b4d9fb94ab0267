//! A commit's order: outputs, then changelogs, then offsets.

use std::sync::{Arc, Mutex};

use vltava_wire::messages::{MetadataRequest, OffsetCommitRequest, ProduceRequest};

use crate::support::*;

#[test]
fn each_step_waits_until_the_one_before_is_acknowledged() {
    let rig = Rig::new();
    let (proxy, keys, steps) = (Proxy::new(&rig), KeyCount::new(&rig, 1), Arc::new(Mutex::new(Vec::new())));
    let (id, written, committed) = (format!("{}-", rig.id), steps.clone(), steps.clone());
    let refusals = Mutex::new(BTreeMap::<String, u8>::new());
    // Each topic refuses twice, so a step that did not wait would overtake the one before.
    proxy.intercept(move |request: ProduceRequest, forward| {
        let topics = Vec::from_iter(request.topics.iter().map(|topic| topic.name.replace(&id, ""))).join(" and ");
        if *refusals.lock().unwrap().entry(topics.clone()).and_modify(|count| *count += 1).or_default() < 2 {
            written.lock().unwrap().push(topics);
            return Some(refusal(&request, ErrorCode::NOT_ENOUGH_REPLICAS));
        }
        forward(request).inspect(|_| written.lock().unwrap().push(topics))
    });
    proxy.intercept(move |request: OffsetCommitRequest, forward| {
        if request.topics[0].partitions[0].offset > 0 {
            committed.lock().unwrap().push("offsets".into());
        }
        forward(request)
    });
    keys.send(&rig, "a");
    drain(proxy.config(&rig), |builder| {
        let first = builder.stream(&keys.input).group_by_key().count("first").to_stream();
        first.group_by_key().count("second").to_stream().to(&keys.output);
    });
    let mut steps = steps.lock().unwrap().clone();
    steps.dedup();
    assert_eq!(steps, ["out", "second-changelog", "first-changelog", "offsets"]);
}

#[test]
fn offsets_wait_for_every_piece_of_a_split_batch() {
    let rig = Rig::new();
    let (proxy, input) = (Proxy::new(&rig), rig.topic::<i32, Text>("in", 1));
    let output = rig.topic_with("out", 1, &[("max.message.bytes", "1000"), ("retention.ms", "-1")]);
    let (acknowledged, commits, early) = (Counter::default(), Counter::default(), Counter::default());
    let (counted, all, too_early) = (acknowledged.clone(), commits.clone(), early.clone());
    proxy.intercept(move |request: ProduceRequest, forward| {
        let batch = vltava_wire::records::Batches::new(request.topics[0].partitions[0].records.join()).next();
        let response = forward(request)?;
        if response.topics[0].partitions[0].error_code == ErrorCode::NONE {
            counted.add(batch.unwrap().unwrap().header().count as usize);
        }
        Some(response)
    });
    proxy.intercept(move |request: OffsetCommitRequest, forward| {
        all.add(1);
        too_early.add((request.topics[0].partitions[0].offset as usize > acknowledged.get()).into());
        forward(request)
    });
    rig.send(&input, (0..1000).map(|key| (key, "a small record", 0)));
    drain(proxy.config(&rig), |builder| builder.stream(&input).to(&output));
    assert_eq!(rig.read(&output), rig.read(&input));
    assert!(commits.get() > 0 && early.get() == 0);
}

#[test]
fn an_output_that_is_refused_for_good_commits_neither_state_nor_offsets() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    let output = keys.output.name().to_owned();
    proxy.intercept(move |request: ProduceRequest, forward| match request.topics[0].name == output {
        true => Some(refusal(&request, ErrorCode::TOPIC_AUTHORIZATION_FAILED)),
        false => forward(request),
    });
    keys.send(&rig, "a");
    let outcome = keys.app(proxy.config(&rig)).run_until_drained();
    assert_fails(outcome, ErrorKind::Kafka, &[&first_partition(&keys.output).to_string(), "denied"]);
    assert_eq!([rig.ends(&keys.changelog), rig.committed(&keys.input)], [[0], [0]]);

    keys.count(&rig, "a");
    assert_eq!(rig.table(&keys.output), tally("a a"));
}

#[test]
fn lost_responses_to_writes_and_commits_change_no_count() {
    let (rig, text) = (Rig::new(), prose(1, 300));
    let (proxy, words) = (Proxy::new(&rig), WordCount::new(&rig, 2));
    let (writes, commits) = (Counter::default(), Counter::default());
    proxy.intercept(move |request: ProduceRequest, forward| forward(request).filter(|_| writes.add(1) % 4 > 0));
    proxy.intercept(move |request: OffsetCommitRequest, forward| forward(request).filter(|_| commits.add(1) % 2 > 0));
    words.send(&rig, &text);
    words.app(proxy.config(&rig).set("batch.size", 1000)).run_until_drained().unwrap();
    assert_eq!(rig.table(&words.counts), tally(&text));
}

#[test]
fn a_batch_that_was_damaged_on_the_way_is_sent_again() {
    let rig = Rig::new();
    let (proxy, keys, requests) = (Proxy::new(&rig), KeyCount::new(&rig, 1), Counter::default());
    proxy.intercept(move |request: ProduceRequest, forward| match requests.add(1) {
        0 => Some(refusal(&request, ErrorCode::CORRUPT_MESSAGE)),
        _ => forward(request),
    });
    keys.send(&rig, "a");
    keys.app(proxy.config(&rig)).run_until_drained().unwrap();
    assert_eq!(rig.table(&keys.output), tally("a"));
}

#[test]
fn a_store_notes_a_leader_epoch_that_rose_without_the_producers_hearing() {
    let rig = Rig::new();
    let (proxy, keys, written) = (Proxy::new(&rig), KeyCount::new(&rig, 1), Counter::default());
    let (changelog, has_written) = (keys.changelog.name().to_owned(), written.clone());
    proxy.intercept(move |request: MetadataRequest, forward| {
        let mut response = forward(request)?;
        let risen = response.topics.iter_mut().filter(|topic| topic.name == changelog && has_written.get() > 0);
        risen.flat_map(|topic| &mut topic.partitions).for_each(|partition| partition.leader_epoch = 7);
        Some(response)
    });
    let running = keys.app(proxy.config(&rig)).start().unwrap();
    for _ in 0..2 {
        keys.send(&rig, "a");
        rig.await_committed(&keys.input);
        written.add(1);
    }
    running.close().unwrap();
    let state = vltava_state::StateDir::open(&rig.path("state").join(&rig.id), 1 << 20).unwrap();
    assert_eq!(state.store("counts", 0).unwrap().position().unwrap().epoch, 7);
}
