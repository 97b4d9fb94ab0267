//! Loopback in the place of a network of containers.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, Result};

use crate::cluster::free_addresses;

/// The host with which a program listens on all of its container's addresses.
const ANY: &str = "0.0.0.0";

/// Where each `host:port` really is.
pub(super) struct Network(BTreeMap<String, SocketAddr>);

impl Network {
    /// Gives a free port to each `host:port` at which something is going to listen.
    pub(super) fn new(listeners: impl IntoIterator<Item = String>) -> Result<Self> {
        let listeners: Vec<_> = listeners.into_iter().collect();
        let addresses = free_addresses(listeners.len())?;
        Ok(Self(listeners.into_iter().zip(addresses).collect()))
    }

    pub(super) fn add(&mut self, name: String, address: SocketAddr) {
        self.0.insert(name, address);
    }

    pub(super) fn resolve(&self, name: &str) -> Result<SocketAddr> {
        self.0.get(name).copied().with_context(|| format!("nothing listens at {name}"))
    }

    /// Replaces each address in `text`, as `host` would understand it. One at which nothing listens is an error.
    pub(super) fn translate(&self, host: &str, text: &str) -> Result<String> {
        words(text)
            .map(|word| match as_address(word) {
                Some((ANY, port)) => Ok(self.resolve(&format!("{host}:{port}"))?.to_string()),
                Some(_) => Ok(self.resolve(word)?.to_string()),
                None => Ok(word.to_owned()),
            })
            .collect()
    }
}

/// The addresses that a setting opens to other containers.
pub(super) fn listeners<'a>(host: &'a str, setting: &'a str) -> impl Iterator<Item = String> + 'a {
    words(setting)
        .filter_map(as_address)
        .filter(|&(name, _)| name == ANY)
        .map(move |(_, port)| format!("{host}:{port}"))
}

/// Runs of the characters that an address can have, and the runs between them.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    let fits = |letter: char| letter.is_ascii_alphanumeric() || ".-:".contains(letter);
    std::iter::from_fn(move || {
        let kind = fits(text.chars().next()?);
        let word;
        (word, text) = text.split_at(text.find(|letter| fits(letter) != kind).unwrap_or(text.len()));
        Some(word)
    })
}

fn as_address(word: &str) -> Option<(&str, u16)> {
    let (host, port) = word.split_once(':')?;
    Some((host, port.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_and_those_who_name_it_get_the_same_port() {
        let network = Network::new(listeners("kafka", "A://0.0.0.0:9092,B://localhost:9093")).unwrap();
        let real = network.resolve("kafka:9092").unwrap();
        assert_eq!(network.translate("kafka", "A://0.0.0.0:9092").unwrap(), format!("A://{real}"));
        assert_eq!(network.translate("app", "1@kafka:9092, A:B").unwrap(), format!("1@{real}, A:B"));
    }

    #[test]
    fn an_address_without_a_listener_is_refused() {
        let network = Network::new(listeners("kafka", "0.0.0.0:9092,localhost:9093")).unwrap();
        for address in ["kafka:9093", "kafak:9092", "0.0.0.0:9092"] {
            assert!(network.translate("app", address).is_err(), "{address}");
        }
    }
}
