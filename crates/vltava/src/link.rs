//! A client, with the schema registry and the embedded broker that it may need.

use std::sync::Arc;

use vltava_client::Client;
use vltava_codec::registry::Schemas;
use vltava_host::Host;

use crate::config::{Bootstrap, Connection};
use crate::embedded::Lease;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub(crate) client: Client,
    pub(crate) schemas: Schemas,
    _embedded: Option<Arc<Lease>>,
}

impl Link {
    /// Connects, after starting the embedded broker if `bootstrap.servers` asks for it.
    pub(crate) async fn open(host: &Host, connection: &Connection) -> Result<Self> {
        let (mut options, mut embedded) = (connection.client.clone(), None);
        options.bootstrap = match &connection.bootstrap {
            Bootstrap::Brokers(addresses) => addresses.clone(),
            Bootstrap::Embedded(broker) => vec![embedded.insert(Arc::new(Lease::take(broker)?)).address.clone()],
        };
        let (client, schemas) = (Client::connect(host, options).await?, connection.registry.schemas(host));
        Ok(Self { client, schemas, _embedded: embedded })
    }
}

/// The real machine.
pub(crate) fn system_host() -> Result<Host> {
    Host::system().map_err(|cause| Error::new(ErrorKind::Runtime, cause))
}
