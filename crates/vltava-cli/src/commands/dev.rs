//! `vltava dev`.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use serde_json::json;
use vltava_broker::Broker;
use vltava_registry::Registry;

use crate::failure::{Exit, Result};
use crate::output::{self, Output};
use crate::signals::Signals;

pub(super) const EXAMPLES: &str = "\
It prints both addresses once it listens, and runs until Ctrl-C or SIGTERM. Topics are created on first use.

Examples:
  vltava dev --dir data --port 9092 --registry-port 8081
  vltava dev --port 0 --registry-port 0 > dev.properties";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the records and the schemas are kept
    #[arg(long, default_value = "vltava-data")]
    dir: PathBuf,

    /// The broker's port; 0 picks a free one
    #[arg(long, default_value_t = 9092)]
    port: u16,

    /// The schema registry's port; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 8081)]
    registry_port: u16,

    /// The address that both listen at. Anyone who can connect can read and delete everything
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    listen: IpAddr,

    /// Where clients are told to find the broker, if they are on other machines or in containers
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,

    /// Wait for the device before acknowledging a record
    #[arg(long)]
    sync: bool,
}

impl Args {
    pub(super) async fn run(self, out: &mut Output) -> Result {
        let signals = Signals::catch().await?;
        let address = |port| SocketAddr::new(self.listen, port).to_string();

        let options = vltava_registry::Options::new(self.dir.join("registry")).listen(address(self.registry_port));
        let registry = Registry::start(options).map_err(|error| Exit::Machine.because(error))?;

        // The broker has the directory itself, so that `embedded:DIR` finds the same records.
        let mut options =
            vltava_broker::Options::new(&self.dir).listen(address(self.port)).sync(self.sync).auto_create_topics(true);
        if let Some(advertised) = &self.advertise {
            options = options.advertise(advertised);
        }
        let broker = Broker::start(options).map_err(|error| Exit::Machine.because(error))?;

        if !self.listen.is_loopback() {
            output::warn(format_args!("anyone who can connect to {} can read and delete everything", self.listen));
        }
        out.report(
            json!({ "brokers": broker.address(), "registry": registry.url() }),
            [format!("bootstrap.servers={}", broker.address()), format!("schema.registry.url={}", registry.url())],
        )?;
        out.flush()?;
        signals.first().await;
        Ok(())
    }
}
