//! Starting and stopping on a directory.

use std::fs;

use vltava_broker::{Broker, Error, Options};
use vltava_wire::messages::*;

use crate::support::*;

#[test]
fn dropping_closes_connections_and_frees_the_port_and_the_directory_at_once() {
    let _no_spawning = SPAWNING.lock();
    let (mut rig, mut waiting) = Rig::with_topic(&[]);
    let cluster_id = waiting.call(MetadataRequest::default()).cluster_id;
    assert!(matches!(Broker::start_on(&rig.host, rig.options.clone()), Err(Error::Locked { .. })));
    rig.options = rig.options.clone().listen(rig.address());
    for _ in 0..10 {
        waiting.start_fetch(&FetchRequest { min_bytes: 1, max_wait_ms: i32::MAX, ..fetch_request(0) });
        let mut client = rig.restart();
        assert!(waiting.is_closed());
        assert_eq!(client.call(MetadataRequest::default()).cluster_id, cluster_id);
        waiting = client;
    }
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let mut rig = Rig::new();
    let later = rig.dir.path().join("later");
    fs::create_dir(&later).unwrap();
    fs::write(later.join("format"), "vltava-broker 2\n").unwrap();
    rig.options = Options::new(&later);
    assert!(matches!(rig.start(), Err(Error::NewerFormat { path, found: 2, supported: 1, .. }) if path == later));
    assert!(
        rig.start().is_err_and(|error| error
            .to_string()
            .ends_with("has format 2, but this release reads only up to format 1"))
    );
    assert_eq!(rig.files("later", ""), [later.join("format")]);
    assert_eq!(fs::read_to_string(later.join("format")).unwrap(), "vltava-broker 2\n");
}

#[test]
fn an_unusable_directory_or_address_is_named() {
    let rig = Rig::new();
    let refusal = |options| Broker::start_on(&rig.host, options).unwrap_err();
    let below_a_file = rig.dir.path().join("lock").join("data");
    assert!(matches!(refusal(Options::new(&below_a_file)), Error::Io { path, .. } if path.starts_with(&below_a_file)));
    let other = Options::new(rig.dir.path().join("other"));
    assert!(
        matches!(refusal(other.clone().listen(rig.address())), Error::Address { address, .. } if address == rig.address())
    );
    assert!(matches!(refusal(other.advertise("no-port")), Error::Address { address, .. } if address == "no-port"));
}

#[test]
fn clients_are_sent_to_the_advertised_address() {
    let rig = Rig::with(|options| options.advertise("broker.test:9092"));
    let broker = rig.client().call(MetadataRequest::default()).brokers.remove(0);
    let coordinator = rig.client().call(FindCoordinatorRequest { key: "g".into(), key_type: 0 });
    assert_eq!((broker.host.as_str(), broker.port), ("broker.test", 9092));
    assert_eq!((coordinator.host, coordinator.port, coordinator.node_id), (broker.host, 9092, broker.node_id));
}

#[test]
fn a_broker_can_be_shared_between_threads() {
    let rig = Rig::new();
    let broker = Broker::start_on(&rig.host, Options::new(rig.dir.path().join("other"))).unwrap();
    let address = std::thread::scope(|scope| scope.spawn(|| broker.address().to_owned()).join().unwrap());
    assert_eq!(std::thread::spawn(move || broker.address().to_owned()).join().unwrap(), address);
}
