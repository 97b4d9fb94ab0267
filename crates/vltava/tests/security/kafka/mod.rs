//! Each way to secure a connection, on the Apache Kafka that `cargo xtask interop` starts.

mod acls;
mod admin;
mod quota;
mod sasl;
mod tls;

use crate::support::*;

/// A listener's address, or the certificates' directory.
fn variable(name: &str) -> String {
    std::env::var(format!("TEST_KAFKA_{name}")).expect("`cargo xtask interop` runs this test")
}

fn file(name: &str) -> String {
    format!("{}/{name}", variable("CERTIFICATES"))
}

/// Settings for a listener, with the broker's authority trusted.
fn on(listener: &str, protocol: &str) -> Config {
    let config = config(&variable(listener), protocol).set("socket.connection.setup.timeout.ms", 60_000);
    if protocol.ends_with("SSL") { config.set("ssl.truststore.location", file("ca.crt")) } else { config }
}

fn unique(name: &str) -> String {
    format!("{name}-{:08x}", fastrand::u32(..))
}

/// Writes records that take many of TLS's own to carry, and reads them back.
#[track_caller]
fn assert_works(config: &Config) {
    let (cluster, topic) = (assert_connects(config), Topic::<i64, String>::new(unique("secured")));
    let pairs: Vec<_> = (0..3).map(|key| (key, key.to_string().repeat(200_000))).collect();
    cluster.create_topic(&topic, 1).unwrap();
    cluster.send(&topic, pairs.clone()).unwrap();
    let read = cluster.read(&topic).unwrap().map(|record| record.map(|record| (record.key, record.value)).unwrap());
    assert!(read.eq(pairs));
}
