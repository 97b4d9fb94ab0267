//! Brokers that throttle, move, hang, lag or are too old.

use vltava_wire::frame;

use crate::support::*;

/// Two brokers that list each other, and a client that knows only the first.
fn pair() -> (Stub, Stub, Client) {
    let (first, second) = (Stub::new(), Stub::new());
    first.advertise(&[&first.address, &second.address]);
    let response = metadata(&[&first.address, &second.address], &["news"]);
    second.on(move |_: MetadataRequest| Some(response.clone()));
    let client = connect(&first.address, |options| options.request_timeout = Duration::from_secs(3600));
    (first, second, client)
}

#[test]
fn nothing_is_sent_while_a_quota_is_exhausted_and_the_wait_is_no_time_out() {
    const PAUSE: Duration = Duration::from_secs(3);
    let (stub, arrivals) = (Stub::new(), Arc::<Mutex<Vec<Instant>>>::default());
    let recorded = arrivals.clone();
    stub.on(move |beat: HeartbeatRequest| {
        recorded.lock().unwrap().push(Instant::now());
        // Like Kafka, it is slow to answer what was sent before the client knew of the pause.
        std::thread::sleep(if beat.generation_id == 1 { PAUSE / 3 * 2 } else { Duration::ZERO });
        let throttle_time_ms = if beat.generation_id == 0 { PAUSE.as_millis() as i32 } else { 0 };
        Some(HeartbeatResponse { throttle_time_ms, ..Default::default() })
    });
    let client = connect(&stub.address, |options| options.request_timeout = PAUSE / 2);
    let beat = |generation_id| client.send(&stub.address, HeartbeatRequest { generation_id, ..Default::default() });
    // Queued on the I/O thread, so that both are written before the first is answered.
    let (sender, address) = (client.clone(), stub.address.clone());
    let both = client.host().spawn(async move {
        [0, 1].map(|generation_id| sender.send(&address, HeartbeatRequest { generation_id, ..Default::default() }))
    });
    let [first, second] = block_on(both).unwrap();
    block_on(first).unwrap();
    let third = beat(2);
    block_on(second).and(block_on(third)).unwrap();
    let arrivals = arrivals.lock().unwrap();
    assert!(arrivals[2] - arrivals[0] >= PAUSE, "{arrivals:?}");
}

#[test]
fn the_bootstrap_name_is_resolved_again_when_every_known_broker_has_gone() {
    let (old, new, machine) = (Stub::new(), Stub::new(), Rigged::new());
    let response = metadata(&[&new.address], &["news"]);
    new.on(move |_: MetadataRequest| Some(response.clone()));
    let names = machine.names.clone();
    names.lock().unwrap().insert("kafka.test:9092", old.address.clone());
    let client = block_on(Client::connect(&Host::new(machine), ClientOptions::new(["kafka.test:9092"]))).unwrap();

    old.rebuff(usize::MAX);
    old.hang_up();
    names.lock().unwrap().insert("kafka.test:9092", new.address.clone());
    block_on(client.topic("news")).unwrap();
}

#[test]
fn a_broker_whose_metadata_is_stale_is_not_the_only_one_asked() {
    let (_first, _second, client) = pair();
    eventually(|| block_on(client.all_topics()).unwrap().contains_key("news"));
}

#[test]
fn a_broker_that_hangs_is_not_waited_for() {
    let (first, _second, client) = pair();
    first.on(move |_: MetadataRequest| {
        loop {
            std::thread::park();
        }
    });
    block_on(client.host().within(Duration::from_secs(30), client.topic("news"))).unwrap().unwrap();
}

#[test]
fn an_address_that_has_become_a_strangers_is_passed_over() {
    let (first, _second, client) = pair();
    first.offer(|_| 3);
    first.hang_up();
    // Twice, since the first may only find the old connection closed.
    (0..2).for_each(|_| assert!(block_on(client.topic("news")).is_ok()));
}

#[test]
fn a_broker_older_than_kafka_2_8_is_refused() {
    let stub = Stub::new();
    stub.offer(|key| if key == MetadataRequest::KEY { 9 } else { 20 });
    assert_refused(&config(&stub.address, "PLAINTEXT"), &["Metadata", "Kafka 2.8 or later"]);

    stub.on_frame(ApiVersionsRequest::KEY, |header, _| {
        let refusal = ApiVersionsResponse { error_code: ErrorCode::UNSUPPORTED_VERSION, ..Default::default() };
        Some(frame::write_response::<ApiVersionsRequest>(&refusal, 0, header.correlation_id).unwrap().join())
    });
    assert_refused(&config(&stub.address, "PLAINTEXT"), &["ApiVersions", "Kafka 2.8 or later"]);
}
