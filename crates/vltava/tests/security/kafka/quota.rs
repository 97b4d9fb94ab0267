//! A quota that the broker enforces.

use vltava_wire::records::{BatchBuilder, Compression, RawRecord};

use super::*;

#[test]
#[ignore = "needs Apache Kafka"]
fn a_pause_longer_than_the_request_timeout_fails_nothing() {
    const TIMEOUT: Duration = Duration::from_secs(3);
    let (name, address) = (unique("throttled"), Arc::from(variable("BOOTSTRAP")));
    admin::limit_writes(name.clone(), 10_000.0);
    let cluster = assert_connects(&on("BOOTSTRAP", "PLAINTEXT"));
    cluster.create_topic(&Topic::<(), ()>::new(&name), 1).unwrap();
    let client = connect(&address, |options| (options.client_id, options.request_timeout) = (name.clone(), TIMEOUT));

    // The broker averages over ten seconds, so this is five seconds' worth too much.
    let mut batch = BatchBuilder::default();
    batch.push(&RawRecord { timestamp: 0, key: None, value: Some(&[0; 150_000]), headers: &[] });
    let records = batch.seal(Compression::None, client.buffers()).unwrap().to_pieces();
    let topics = vec![ProduceTopic { name, partitions: vec![ProducePartition { partition: 0, records }] }];
    let request = ProduceRequest { transactional_id: None, acks: -1, timeout_ms: 10_000, topics };
    let start = Instant::now();
    let pause = Duration::from_millis(block_on(client.send(&address, request)).unwrap().throttle_time_ms as u64);
    assert!(pause > TIMEOUT, "{pause:?}");
    block_on(client.send(&address, MetadataRequest { topics: Some(vec![]), ..Default::default() })).unwrap();
    assert!(start.elapsed() >= pause);
}
