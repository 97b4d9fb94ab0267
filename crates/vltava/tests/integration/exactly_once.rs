//! Outputs, changelogs and offsets are committed together or not at all.

use std::sync::{Arc, Mutex};
use std::thread;

use vltava::State;
use vltava_client::{Producer, ProducerOptions, TransactionOptions};
use vltava_wire::messages::*;

use crate::support::*;

/// With transactions that would hold a test up for good if it waited for one to time out.
fn exact(config: Config) -> Config {
    config.set("processing.guarantee", "exactly_once_v2").set("transaction.timeout.ms", 600_000)
}

/// Another program, with a transaction open in which it has written these words.
fn open_transaction(rig: &Rig, name: &str, partition: &TopicPartition, words: &str) -> Producer {
    let options = TransactionOptions::new(format!("{}-{name}", rig.id));
    let mut producer = block_on(Producer::transactional(&rig.client, ProducerOptions::default(), &options)).unwrap();
    block_on(producer.send([(partition.clone(), batch(words))])).unwrap();
    block_on(producer.flush()).unwrap();
    producer
}

/// The values that a reader of committed records sees, once it can see all.
fn counts(rig: &Rig, keys: &KeyCount) -> Vec<i64> {
    rig.await_settled(&keys.output);
    rig.records(&keys.output).into_iter().filter_map(|record| record.value).collect()
}

fn uncached(rig: &Rig) -> KeyCount {
    KeyCount { store: Store::new("counts").uncached(), ..KeyCount::new(rig, 1) }
}

/// Has clients follow the first version of the protocol, in which the epoch does not rise by itself.
fn offer_only_the_first_protocol(proxy: &Proxy) {
    proxy.intercept(|request: ApiVersionsRequest, forward| {
        forward(request).map(|response| ApiVersionsResponse { features: Vec::new(), ..response })
    });
}

#[test]
fn however_often_it_is_killed_every_count_is_exact() {
    in_child(|config| WordCount::of(&config).app_calling(exact(config), || thread::sleep(MILLISECOND)).run());
    let (rig, mut rng, mut text) = (Rig::new(), seeded(), String::new());
    let words = WordCount::new(&rig, 3);
    for _ in 0..6 {
        let more = prose(rng.u64(..), 600);
        words.send(&rig, &more);
        text += &more;
        let settings =
            [("state.checkpoint.interval.ms", "70"), ("num.stream.threads", "2"), ("group.instance.id", "one")];
        let (before, child) = (rig.ends(&words.counts), Child::spawn(&rig, &settings));
        eventually(|| rig.ends(&words.counts) != before);
        thread::sleep(Duration::from_millis(rng.u64(..200)));
        child.kill();
        if rng.u8(..3) == 0 {
            rig.wipe_state();
        }
    }
    let last = exact(rig.config()).set("num.stream.threads", 2).set("group.instance.id", "one");
    words.app(last).run_until_drained().unwrap();
    rig.await_settled(&words.counts);
    assert_eq!(rig.table(&words.counts), tally(&text));
}

#[test]
fn a_crash_inside_a_transaction_costs_neither_the_store_nor_a_timeout() {
    let keys_of = |config: &Config| KeyCount { store: Store::new("counts").uncached(), ..KeyCount::of(config) };
    in_child(|config| keys_of(&config).app(exact(config)).run());
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), uncached(&rig));
    keys.send(&rig, "a a");
    keys.app(exact(rig.config())).run_until_drained().unwrap();
    rig.await_settled(&keys.changelog);
    keys.send(&rig, "a");
    proxy.intercept(|_: EndTxnRequest, _| None);
    let written = rig.ends(&keys.changelog);
    let child = Child::spawn(&rig, &[("bootstrap.servers", &proxy.address), ("session.timeout.ms", "600000")]);
    eventually(|| rig.ends(&keys.changelog) != written);
    child.kill();

    let (watcher, from_start) = (Proxy::new(&rig), Counter::default());
    let (seen, changelog) = (from_start.clone(), block_on(rig.client.topic(keys.changelog.name())).unwrap().id);
    watcher.intercept(move |request: FetchRequest, forward| {
        let of_changelog = request.topics.iter().filter(|topic| topic.topic_id == changelog);
        seen.add(of_changelog.filter(|topic| topic.partitions[0].fetch_offset == 0).count());
        forward(request)
    });
    keys.app(exact(watcher.config(&rig))).run_until_drained().unwrap();
    assert_eq!((counts(&rig, &keys), from_start.get()), (vec![1, 2, 3], 0));
}

#[test]
fn aborted_input_is_not_read_and_open_input_is_waited_for() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    let input = first_partition(&keys.input);
    block_on(open_transaction(&rig, "aborts", &input, "never").abort()).unwrap();
    keys.send(&rig, "first");
    let mut open = open_transaction(&rig, "slow", &input, "second");
    keys.send(&rig, "third");
    let _running = keys.app(exact(rig.config())).start().unwrap();
    eventually(|| rig.table(&keys.output) == tally("first"));
    block_on(open.commit()).unwrap();
    eventually(|| rig.table(&keys.output) == tally("first second third"));
}

#[test]
fn a_restore_finishes_although_the_changelog_ends_in_a_marker_or_where_one_was() {
    for is_compacted_away in [false, true] {
        let rig = Rig::new();
        let (proxy, keys) = (Proxy::new(&rig), uncached(&rig));
        keys.send(&rig, "a");
        keys.app(exact(rig.config())).run_until_drained().unwrap();
        eventually(|| rig.ends(&keys.changelog) == [2]);
        // The cleaner leaves an empty batch in the place of a log's last marker.
        proxy.alter_fetched(&rig, &keys.changelog, move |fetched| {
            let batches = vltava_wire::records::Batches::new(fetched.records.join()).map(Result::unwrap);
            let pieces = batches.map(|found| match *found.header() {
                header if is_compacted_away && header.is(vltava_wire::records::BatchHeader::CONTROL) => {
                    let mut empty = batch("");
                    empty.header = vltava_wire::records::BatchHeader { count: 0, ..header };
                    empty.to_pieces().join()
                }
                _ => found.bytes().clone(),
            });
            fetched.records = vltava_wire::Pieces(pieces.collect());
        });
        rig.wipe_state();
        keys.send(&rig, "a");
        keys.app(exact(proxy.config(&rig))).run_until_drained().unwrap();
        assert_eq!(counts(&rig, &keys), [1, 2]);
    }
}

#[test]
fn a_restore_waits_for_an_open_transaction_and_misses_nothing_behind_it() {
    let rig = Rig::new();
    let (keys, changelog) = (KeyCount::new(&rig, 1), rig.topic::<Text, i64>("counts-changelog", 1));
    rig.send(&changelog, (0..5).map(|count| ("before", count, 0)));
    let mut open = open_transaction(&rig, "zombie", &first_partition(&changelog), "abandoned");
    rig.send(&changelog, (6..10).map(|count| ("behind", count, 0)));
    keys.send(&rig, "before behind");
    let running = keys.app(exact(rig.config())).start().unwrap();
    eventually(|| running.restore_progress().iter().any(|store| (store.offset, store.end_offset) == (5, 10)));
    assert_eq!(running.state(), State::Restoring);
    block_on(open.abort()).unwrap();
    eventually(|| rig.table(&keys.output) == [("before".into(), 5), ("behind".into(), 10)].into());
}

#[test]
fn one_record_that_is_too_large_fails_the_whole_transaction() {
    let rig = Rig::new();
    let input = rig.topic::<i32, Text>("in", 1);
    let output = rig.topic_with("out", 1, &[("max.message.bytes", "1000"), ("retention.ms", "-1")]);
    rig.send(&input, [(1, "small".to_owned(), 0), (2, "x".repeat(2000), 0), (3, "small".into(), 0)]);
    let config = exact(rig.config()).set("commit.interval.ms", 300_000);
    let outcome = app(config, |builder| builder.stream(&input).to(&output)).run_until_drained();
    assert_fails(outcome, ErrorKind::Kafka, &["max.message.bytes"]);
    rig.await_settled(&output);
    assert_eq!((rig.read(&output), rig.committed(&input)), (vec![], vec![0]));
}

struct Ticker;

impl Processor<Text, Text> for Ticker {
    type Key = Text;
    type Value = Text;

    fn init(&mut self, context: &mut Context<Text, Text>) -> vltava::Result<()> {
        context.schedule(20 * MILLISECOND, Clock::Wall);
        Ok(())
    }

    fn process(&mut self, _: Record<Text, Text>, _: &mut Context<Text, Text>) -> vltava::Result<()> {
        Ok(())
    }

    fn punctuate(&mut self, _: &Schedule, now: i64, context: &mut Context<Text, Text>) -> vltava::Result<()> {
        context.forward(Record::new("tick".into(), "".into(), now))
    }
}

#[test]
fn what_a_schedule_emits_without_any_input_is_committed_and_fenced() {
    let rig = Rig::new();
    let (proxy, input, output) = (Proxy::new(&rig), rig.topic("in", 1), rig.topic::<Text, Text>("out", 1));
    let (checked, unfenced) = (Counter::default(), Counter::default());
    let (offsets, ends) = (checked.clone(), unfenced.clone());
    proxy.intercept(move |request: TxnOffsetCommitRequest, forward| {
        offsets.add((request.generation_id > 0 && !request.member_id.is_empty()).into());
        forward(request)
    });
    let commits = Counter::default();
    proxy.intercept(move |request: EndTxnRequest, forward| {
        ends.add((commits.get() >= checked.get()).into());
        forward(request).inspect(|response| _ = commits.add((response.error_code == ErrorCode::NONE).into()))
    });
    let ticking = app(exact(proxy.config(&rig)), |builder| builder.stream(&input).process((), |()| Ticker).to(&output));
    let _running = ticking.start().unwrap();
    eventually(|| rig.records(&output).len() > 20);
    assert_eq!(unfenced.get(), 0);
}

#[test]
fn an_end_of_transaction_that_arrives_during_the_next_one_does_not_tear_it() {
    for is_first_protocol in [true, false] {
        let rig = Rig::new();
        let (proxy, topic) = (Proxy::new(&rig), rig.topic::<Text, Text>("out", 1));
        if is_first_protocol {
            offer_only_the_first_protocol(&proxy);
        }
        let stray = Arc::new(Mutex::new(None));
        let kept = stray.clone();
        proxy.intercept(move |request: EndTxnRequest, forward| {
            let is_first = kept.lock().unwrap().is_none();
            kept.lock().unwrap().get_or_insert(request.clone());
            if is_first { None } else { forward(request) }
        });
        let (partition, options) = (first_partition(&topic), TransactionOptions::new(&rig.id));
        block_on(async {
            let mut producer = Producer::transactional(&proxy.client(), Default::default(), &options).await?;
            producer.send([(partition.clone(), batch("kept"))]).await?;
            producer.commit().await?;
            producer.send([(partition.clone(), batch("dropped"))]).await?;
            producer.flush().await?;
            let late = stray.lock().unwrap().clone().unwrap();
            rig.client.send(&rig.bootstrap.as_str().into(), late).await?;
            producer.abort().await
        })
        .unwrap();
        rig.await_settled(&topic);
        assert_eq!(rig.read(&topic), ["kept=kept@0"]);
    }
}

#[test]
fn lost_responses_to_every_step_of_a_commit_change_no_count() {
    for is_first_protocol in [true, false] {
        let (rig, text) = (Rig::new(), prose(1, 300));
        let (proxy, words) = (Proxy::new(&rig), WordCount::new(&rig, 2));
        if is_first_protocol {
            offer_only_the_first_protocol(&proxy);
        }
        fn lose_every_other<R: Request>(proxy: &Proxy) {
            let seen = Counter::default();
            proxy.intercept(move |request: R, forward| forward(request).filter(|_| seen.add(1) % 2 > 0));
        }
        lose_every_other::<ProduceRequest>(&proxy);
        lose_every_other::<AddPartitionsRequest>(&proxy);
        lose_every_other::<AddOffsetsRequest>(&proxy);
        lose_every_other::<TxnOffsetCommitRequest>(&proxy);
        lose_every_other::<EndTxnRequest>(&proxy);
        words.send(&rig, &text);
        words.app(exact(proxy.config(&rig))).run_until_drained().unwrap();
        rig.await_settled(&words.counts);
        assert_eq!(rig.table(&words.counts), tally(&text));
    }
}

#[test]
fn a_commit_that_happened_but_was_reported_as_failed_is_not_repeated() {
    let rig = Rig::new();
    let (proxy, keys, commits) = (Proxy::new(&rig), uncached(&rig), Counter::default());
    proxy.intercept(move |request: EndTxnRequest, forward| {
        let response = forward(request)?;
        let lies = response.error_code == ErrorCode::NONE && commits.add(1) % 2 == 0;
        Some(if lies { EndTxnResponse { error_code: ErrorCode::PRODUCER_FENCED, ..response } } else { response })
    });
    let running = keys.app(exact(proxy.config(&rig))).start().unwrap();
    for _ in 0..4 {
        keys.send(&rig, "a");
        rig.await_committed(&keys.input);
    }
    running.close().unwrap();
    assert_eq!(counts(&rig, &keys), [1, 2, 3, 4]);
}

#[test]
fn the_leader_fences_a_member_that_has_gone_and_its_late_commit_counts_for_nothing() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), uncached(&rig));
    let zombie = keys.app(exact(proxy.config(&rig)).set("session.timeout.ms", 2000)).start().unwrap();
    keys.send(&rig, "a");
    rig.await_committed(&keys.input);
    let successor = keys.app(exact(rig.config()).set("state.dir", rig.path("successor").display())).start().unwrap();
    successor.wait_ready(MINUTE).unwrap();

    let (commit, heartbeats) = (proxy.hold::<EndTxnRequest>(), proxy.hold::<HeartbeatRequest>());
    keys.send(&rig, "a");
    commit.await_arrival();
    keys.send(&rig, "a");
    rig.await_committed(&keys.input);
    commit.open();
    heartbeats.open();
    successor.close().unwrap();
    keys.send(&rig, "a");
    rig.await_committed(&keys.input);
    zombie.close().unwrap();
    assert_eq!(counts(&rig, &keys), [1, 2, 3, 4]);
}

#[test]
fn a_transaction_that_times_out_is_done_again() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), uncached(&rig));
    let running = keys.app(exact(proxy.config(&rig)).set("transaction.timeout.ms", 1000)).start().unwrap();
    keys.send(&rig, "a");
    rig.await_committed(&keys.input);
    assert_eq!(counts(&rig, &keys), [1]);
    let offsets = proxy.hold::<TxnOffsetCommitRequest>();
    keys.send(&rig, "a");
    // The record, and the marker that aborts it.
    eventually(|| rig.ends(&keys.output) == [4]);
    offsets.open();
    rig.await_committed(&keys.input);
    running.close().unwrap();
    assert_eq!(counts(&rig, &keys), [1, 2]);
}
