//! What the tests share. `use crate::support::*` brings in all of it, and the library's prelude.

mod authority;
mod issuer;
mod rigged;
mod stub;

use std::io::Write;
pub(crate) use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
pub(crate) use std::sync::{Arc, Mutex};
pub(crate) use std::time::{Duration, Instant};

pub(crate) use vltava::ErrorKind;
pub(crate) use vltava::prelude::*;
pub(crate) use vltava_client::{Client, ClientOptions};
pub(crate) use vltava_host::{Host, block_on};
pub(crate) use vltava_wire::ErrorCode;
pub(crate) use vltava_wire::messages::*;

pub(crate) use self::authority::*;
pub(crate) use self::issuer::*;
pub(crate) use self::rigged::*;
pub(crate) use self::stub::*;

/// Every password and token of these tests has this in it, so that one that leaks is noticed.
pub(crate) const SECRET: &str = "hunter2";

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        eprint!("{}", String::from_utf8_lossy(line));
        LOG.lock().unwrap().write(line)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(crate) fn config(address: &str, protocol: &str) -> Config {
    let _ = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(|| Log).try_init();
    Config::new("shop").set("bootstrap.servers", address).set("security.protocol", protocol).set("retry.backoff.ms", 10)
}

/// Adds a mechanism, and its login module with these options.
pub(crate) fn log_in(config: Config, mechanism: &str, options: &str) -> Config {
    let module = match mechanism {
        "PLAIN" => "plain.PlainLoginModule",
        "OAUTHBEARER" => "oauthbearer.OAuthBearerLoginModule",
        _ => "scram.ScramLoginModule",
    };
    let login = format!("org.apache.kafka.common.security.{module} required {options};");
    config.set("sasl.mechanism", mechanism).set("sasl.jaas.config", login)
}

#[track_caller]
pub(crate) fn assert_connects(config: &Config) -> Cluster {
    let cluster = Cluster::connect(config).unwrap();
    assert_discreet(format!("{config:?} {cluster:?}"));
    cluster
}

/// Asserts that connecting fails without being tried again, with a message that has each of the phrases.
#[track_caller]
pub(crate) fn assert_refused(config: &Config, phrases: &[&str]) -> vltava::Error {
    let error = Cluster::connect(config).unwrap_err();
    assert_says(&error, phrases);
    assert!(!error.to_string().contains("gave up"), "{error}");
    assert_discreet(format!("{config:?} {error:?}"));
    error
}

#[track_caller]
pub(crate) fn assert_says(message: &impl ToString, phrases: &[&str]) {
    let message = message.to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "{phrase:?} is not in: {message}");
    }
}

/// Asserts that no secret is in the text, or in anything that has been logged.
#[track_caller]
pub(crate) fn assert_discreet(text: String) {
    let all = text + &String::from_utf8_lossy(&LOG.lock().unwrap());
    assert!(!all.contains(SECRET), "{all}");
}

pub(crate) fn connect(address: &str, change: impl FnOnce(&mut ClientOptions)) -> Client {
    let mut options = ClientOptions::new([address]);
    options.retry_backoff = Duration::from_millis(10);
    change(&mut options);
    block_on(Client::connect(&Host::system().unwrap(), options)).unwrap()
}

/// Waits until `condition` holds.
#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "the condition did not hold within a minute");
        std::thread::sleep(Duration::from_millis(10));
    }
}
