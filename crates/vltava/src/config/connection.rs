//! The settings that say how to reach a cluster.

use std::path::PathBuf;

use vltava_client::ClientOptions;

use super::registry::Registry;
use super::security;
use super::values::{BOOLEANS, Values, millis, one_of, text};
use crate::Result;

#[derive(Clone, Debug)]
pub(crate) struct Connection {
    pub(crate) bootstrap: Bootstrap,
    /// Without the addresses, which an embedded broker has only once it runs.
    pub(crate) client: ClientOptions,
    pub(crate) registry: Registry,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Bootstrap {
    Brokers(Vec<String>),
    Embedded(Embedded),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Embedded {
    pub(crate) dir: PathBuf,
    pub(crate) listen: String,
    pub(crate) sync: bool,
}

impl Connection {
    pub(super) fn new(values: &Values<'_>, default_client_id: &str) -> Result<Self> {
        let mut client = ClientOptions::new(Vec::<String>::new());
        client.client_id = values.optional("client.id", text)?.unwrap_or_else(|| default_client_id.into());
        client.connect_timeout = values.required("socket.connection.setup.timeout.ms", millis(1))?;
        client.request_timeout = values.required("request.timeout.ms", millis(1))?;
        client.retry_backoff = values.required("retry.backoff.ms", millis(1))?;
        client.retry_backoff_max = values.required("retry.backoff.max.ms", millis(1))?;
        let bootstrap = bootstrap(values)?;
        security::apply(values, &bootstrap, &mut client)?;
        Ok(Self { bootstrap, client, registry: Registry::new(values)? })
    }
}

fn bootstrap(values: &Values<'_>) -> Result<Bootstrap> {
    let (listen, sync) =
        (values.required("embedded.listen", text)?, values.required("embedded.sync", one_of(BOOLEANS))?);
    values.required("bootstrap.servers", |servers| {
        text(servers)?;
        let bootstrap = match servers.strip_prefix("embedded:") {
            Some("") => None,
            Some(dir) => Some(Bootstrap::Embedded(Embedded { dir: dir.into(), listen: listen.clone(), sync })),
            None => {
                let listed = servers.split(',').map(str::trim).filter(|server| !server.is_empty());
                listed.map(address).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).map(Bootstrap::Brokers)
            }
        };
        bootstrap.ok_or("`host:port`, several of those with commas between, or `embedded:DIR`")
    })
}

/// As in Java, a listener's name may come first, and means nothing.
fn address(server: &str) -> Option<String> {
    let address = server.split_once("://").map_or(server, |(_, address)| address);
    let (host, port) = address.rsplit_once(':')?;
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]%".contains(&byte);
    (!host.is_empty() && host.bytes().all(legal) && port.parse::<u16>().is_ok()).then(|| address.into())
}
