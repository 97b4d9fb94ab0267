//! Whatever goes wrong, the error names the cause, nothing beyond it is committed, and nothing hangs.

use std::io::Write;
use std::net::TcpListener;

use vltava_wire::records::{BatchHeader, Batches, Compression, SealedBatch};

use crate::support::*;

fn place<K: 'static, V: 'static>(topic: &Topic<K, V>, offset: i64) -> String {
    format!("{} offset {offset}", first_partition(topic))
}

fn connect_to(address: &str) -> vltava::Result<Cluster> {
    Cluster::connect(
        &Config::new("app").set("bootstrap.servers", address).set("socket.connection.setup.timeout.ms", 200),
    )
}

#[test]
fn a_broker_that_refuses_connections() {
    // Bound, so that nobody else has the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    assert_fails(connect_to(&address), ErrorKind::Kafka, &["cannot reach", &address]);
}

#[test]
fn a_broker_that_never_answers() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    assert_fails(connect_to(&address), ErrorKind::Kafka, &[&address, "no answer"]);
}

#[test]
fn a_server_that_is_no_broker_and_seems_to_announce_a_huge_frame() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let greet = |mut socket: std::net::TcpStream| socket.write_all(b"HTTP/1.1 400\r\n\r\n").map(|()| socket);
    std::thread::spawn(move || Vec::from_iter(listener.incoming().flatten().map(greet)));
    assert_fails(connect_to(&address), ErrorKind::Kafka, &[&address, "exceeds the limit"]);
}

#[test]
fn a_broker_that_goes_away() {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    keys.send(&rig, "a");
    let running = keys.app(proxy.config(&rig).set("task.timeout.ms", 1500)).start().unwrap();
    rig.await_committed(&keys.input);
    proxy.cut_off();
    assert_fails(running.wait(), ErrorKind::Kafka, &["gave up", "cannot reach", &proxy.address]);
}

#[test]
fn missing_topics() {
    let rig = Rig::new();
    let keys = KeyCount::of(&rig.config());
    let phrases = [keys.input.name(), keys.output.name(), "does not exist"];
    assert_fails(keys.app(rig.config()).start(), ErrorKind::MissingTopic, &phrases);
    let cluster = Cluster::connect(&rig.config().set("task.timeout.ms", 100)).unwrap();
    assert_fails(cluster.send(&keys.input, []), ErrorKind::MissingTopic, &[keys.input.name()]);
    assert_fails(cluster.read(&keys.input), ErrorKind::MissingTopic, &[keys.input.name()]);
}

#[test]
fn an_output_that_is_deleted_under_a_running_task() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.send(&rig, "a");
    let running = keys.app(rig.config().set("delivery.timeout.ms", 500)).start().unwrap();
    rig.await_committed(&keys.input);
    rig.delete(&keys.output);
    keys.send(&rig, "a");
    assert_fails(running.wait(), ErrorKind::MissingTopic, &[keys.output.name()]);
    assert_eq!(rig.committed(&keys.input), [1]);
}

#[test]
fn input_trimmed_past_the_committed_offset_unless_the_source_has_a_reset_policy() {
    for (policy, counted) in [(OffsetReset::Earliest, "a kept"), (OffsetReset::Latest, "a")] {
        let rig = Rig::new();
        let keys = KeyCount::new(&rig, 1);
        keys.count(&rig, "a");
        keys.send(&rig, "lost lost kept");
        rig.trim(&keys.input, 3);
        let phrases = [&format!("{} has no offset 1", first_partition(&keys.input)), "reset policy"];
        assert_fails(keys.app(rig.config()).run_until_drained(), ErrorKind::DataLoss, &phrases);
        assert_eq!(rig.committed(&keys.input), [1]);

        drain(rig.config(), |builder| {
            let stream = builder.stream(Source::new(&keys.input).reset(policy));
            stream.group_by_key().count("counts").to_stream().to(&keys.output);
        });
        assert_eq!((rig.table(&keys.output), rig.committed(&keys.input)), (tally(counted), vec![4]));
    }
}

#[test]
fn a_reset_keeps_the_records_that_were_fetched_before_it() {
    let rig = Rig::new();
    let (proxy, input, processed) = (Proxy::new(&rig), rig.topic::<i32, ()>("in", 1), Counter::default());
    rig.send(&input, [(0, (), 0)]);
    drain(rig.config(), |builder| builder.stream(&input).for_each(|_, ()| {}));
    rig.send(&input, (0..200).map(|key| (key, (), 0)));
    let fetches = Counter::default();
    proxy.alter_fetched(&rig, &input, move |fetched| {
        if fetches.add(1) == 1 {
            fetched.error_code = ErrorCode::OFFSET_OUT_OF_RANGE;
        }
    });
    let counted = processed.clone();
    drain(proxy.config(&rig).set("fetch.max.wait.ms", 1), |builder| {
        builder.stream(Source::new(&input).reset(OffsetReset::Latest)).for_each(move |_, ()| {
            std::thread::sleep(Duration::from_millis(1));
            counted.add(1);
        });
    });
    assert_eq!(processed.get(), 200);
}

#[test]
fn no_offset_where_the_reset_policy_is_none() {
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    keys.send(&rig, "a");
    let outcome = keys.app(rig.config().set("auto.offset.reset", "none")).run_until_drained();
    assert_fails(outcome, ErrorKind::DataLoss, &["no offset", &first_partition(&keys.input).to_string()]);
}

#[test]
fn a_misspelt_setting() {
    in_child(|config| Cluster::connect(&config).map(drop));
    let complaint = Child::spawn(&Rig::new(), &[("comit.interval.ms", "1")]).wait().unwrap_err();
    assert_says(complaint, &["Config: ", "VLTAVA_COMIT_INTERVAL_MS", "did you mean `commit.interval.ms`?"]);
}

#[test]
fn a_state_directory_that_another_process_has() {
    in_child(|config| KeyCount::of(&config).app(config).run_until_drained());
    let rig = Rig::new();
    let running = KeyCount::new(&rig, 1).app(rig.config()).start().unwrap();
    let complaint = Child::spawn(&rig, &[]).wait().unwrap_err();
    assert_says(complaint, &["State: ", rig.path("state").to_str().unwrap(), "locked"]);
    running.close().unwrap();
    assert_eq!(Child::spawn(&rig, &[]).wait(), Ok(()));
}

#[test]
fn a_state_directory_that_cannot_be_written() {
    let rig = Rig::new();
    // Permissions would not stop the superuser, but a file in the way stops everyone.
    std::fs::write(rig.path("state"), "").unwrap();
    let outcome = KeyCount::new(&rig, 1).app(rig.config()).start();
    assert_fails(outcome, ErrorKind::State, &[rig.path("state").to_str().unwrap(), "Not a directory"]);
}

#[test]
fn a_full_disk_under_the_stores() {
    in_child(|config| KeyCount::of(&config).app(config).run());
    let rig = Rig::new();
    let keys = KeyCount::new(&rig, 1);
    let text = String::from_iter((0..4000).map(|_| format!("{:032x} ", fastrand::u128(..))));
    keys.send(&rig, &text);
    let complaint = Child::spawn_on_small_disk(&rig, &[("state.checkpoint.interval.ms", "200")]).wait().unwrap_err();
    assert_says(complaint, &["State: ", rig.path("state").to_str().unwrap(), "File too large"]);

    keys.count(&rig, &text);
    assert_eq!(rig.table(&keys.output), tally(&text.repeat(2)));
}

/// Counts the batches `a`, `b c` and `d` through a proxy that replaces the bytes of the second.
fn count_with_damage(damage: fn(&[u8]) -> Vec<u8>, cause: &str) {
    let rig = Rig::new();
    let (proxy, keys) = (Proxy::new(&rig), KeyCount::new(&rig, 1));
    produce(&rig.client, &first_partition(&keys.input), ["a", "b c", "d"].map(batch)).unwrap();
    proxy.alter_fetched(&rig, &keys.input, move |fetched| {
        let batches = Batches::new(fetched.records.join()).map(Result::unwrap);
        let pieces = batches.map(|batch| match batch.header().base_offset {
            1 => damage(batch.bytes()).into(),
            _ => batch.bytes().clone(),
        });
        fetched.records.0 = pieces.collect();
    });
    let outcome = keys.app(proxy.config(&rig)).run_until_drained();
    assert_fails(outcome, ErrorKind::BadRecord, &[&place(&keys.input, 1), cause]);
    assert_eq!((rig.table(&keys.output), rig.committed(&keys.input)), (tally("a"), vec![1]));
}

#[test]
fn a_bad_checksum() {
    count_with_damage(|batch| [&batch[..batch.len() - 1], b"!"].concat(), "bad checksum");
}

#[test]
fn a_batch_that_claims_to_decompress_to_gigabytes() {
    let inflate = |batch: &[u8]| {
        let header =
            BatchHeader { attributes: Compression::Snappy as i16, ..BatchHeader::read(batch).unwrap().unwrap().0 };
        SealedBatch { header, body: Bytes::from_static(&[0xff, 0xff, 0xff, 0xff, 0x0f]) }.to_pieces().join().into()
    };
    count_with_damage(inflate, "exceeds the limit");
}

#[test]
fn a_record_that_will_not_decode() {
    for (bad, cause) in [(Some(&b"\xff"[..]), "cannot decode the value"), (None, "declare the value as `Option<Text>`")]
    {
        let rig = Rig::new();
        let keys = KeyCount::new(&rig, 1);
        let values = [Some(&b""[..]), Some(b""), bad, Some(b"")].map(|value| value.map(Bytes::from_static));
        rig.send(&rig.named::<Text, Option<Bytes>>("in"), values.map(|value| ("a", value, 0)));
        // A restart meets the same record again.
        for _ in 0..2 {
            let outcome = keys.app(rig.config()).run_until_drained();
            assert_fails(outcome, ErrorKind::BadRecord, &[&place(&keys.input, 2), cause]);
            assert_eq!((rig.table(&keys.output), rig.committed(&keys.input)), (tally("a a"), vec![2]));
        }
    }
}

#[test]
fn a_record_too_large_to_write() {
    let rig = Rig::new();
    let (input, output) = (rig.topic::<Text, Text>("in", 1), rig.topic("out", 1));
    rig.send(&input, [("small", String::new(), 0), ("large", "x".repeat(2000), 0)]);
    let copy = app(rig.config().set("max.request.size", 1000), |builder| builder.stream(&input).to(&output));
    assert_fails(copy.run_until_drained(), ErrorKind::Kafka, &[&place(&input, 1), output.name(), "max.request.size"]);
    assert!(rig.committed(&input) <= vec![1]);
}

/// Fails in one way or another at the key `bad`.
struct Fragile(fn() -> vltava::Result<()>);

impl Processor<Text, Option<i64>> for Fragile {
    type Key = ();
    type Value = ();

    fn process(&mut self, record: Record<Text, Option<i64>>, _: &mut Context<(), ()>) -> vltava::Result<()> {
        if record.key == "bad" { (self.0)() } else { Ok(()) }
    }
}

/// The failure comes after a store has been changed: at once, or when its cache is flushed.
fn fail_after_counting(failure: fn() -> vltava::Result<()>, kind: ErrorKind) {
    for store in [Store::new("counts"), Store::new("counts").uncached()] {
        let rig = Rig::new();
        let keys = KeyCount::new(&rig, 1);
        keys.count(&rig, "a");
        keys.send(&rig, "a bad a");
        let fragile = app(rig.config().set("commit.interval.ms", NEVER), |builder| {
            let counts = builder.stream(&keys.input).group_by_key().count(&store).to_stream();
            counts.process((), move |()| Fragile(failure)).for_each(|(), ()| {});
        });
        assert_fails(fragile.run_until_drained(), kind, &[&place(&keys.input, 2), "out of cheese"]);
        assert_eq!((rig.table(&keys.changelog), rig.committed(&keys.input)), (tally("a"), vec![1]));

        keys.count(&rig, "");
        assert_eq!(rig.table(&keys.output), tally("a a bad a"));
    }
}

#[test]
fn a_panic_in_the_users_code() {
    fail_after_counting(|| panic!("out of cheese"), ErrorKind::Panic);
}

#[test]
fn an_error_from_the_users_code() {
    fail_after_counting(|| Err(vltava::Error::custom("out of cheese")), ErrorKind::Processor);
}

#[test]
fn an_operator_that_never_returns() {
    let rig = Rig::new();
    let (words, operator) = (WordCount::new(&rig, 1), Gate::default());
    words.send(&rig, "a");
    let stuck = operator.clone();
    let running =
        words.app_calling(rig.config().set("max.poll.interval.ms", 1000), move || stuck.pass()).start().unwrap();
    operator.await_arrival();
    assert_fails(running.close(), ErrorKind::Runtime, &["max.poll.interval.ms", "stuck"]);
    assert_eq!(rig.committed(&words.lines), [0]);
    operator.open();
}
