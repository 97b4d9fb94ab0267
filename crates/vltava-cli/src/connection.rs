//! The options that say where the brokers and the registry are, and how to reach them.

use std::path::PathBuf;

use vltava::Config;
use vltava::client::Admin;
use vltava::codec::registry;

use crate::failure::{Exit, Result};

pub(crate) const HEADING: &str = "Global options";

const BROKERS: &str = "bootstrap.servers";
const REGISTRY: &str = "schema.registry.url";

/// Someone at a terminal gives up sooner than an application does, and reads what an application would.
const DEFAULTS: [(&str, &str); 9] = [
    ("client.id", "vltava-cli"),
    ("socket.connection.setup.timeout.ms", "5000"),
    ("default.api.timeout.ms", "10000"),
    ("max.block.ms", "10000"),
    ("request.timeout.ms", "15000"),
    ("delivery.timeout.ms", "30000"),
    ("batch.size", "262144"),
    ("isolation.level", "read_committed"),
    ("auto.offset.reset", "earliest"),
];

#[derive(clap::Args)]
pub(crate) struct Connection {
    /// The brokers, as HOST:PORT with commas between
    #[arg(short, long, global = true, help_heading = HEADING, value_name = "ADDR", alias = "bootstrap-server")]
    brokers: Option<String>,

    /// The schema registry
    #[arg(long, global = true, help_heading = HEADING, value_name = "URL")]
    registry: Option<String>,

    /// A properties file with TLS, SASL and other settings of Java's clients
    #[arg(long, global = true, help_heading = HEADING, value_name = "FILE", alias = "command-config")]
    config: Option<PathBuf>,
}

impl Connection {
    /// Settings that name brokers.
    pub(crate) fn kafka(&self) -> Result<Config> {
        self.application().map(for_clients)
    }

    /// Settings that name brokers, without the defaults that would have an application give up in an outage.
    pub(crate) fn application(&self) -> Result<Config> {
        let config = self.settings()?;
        if config.get(BROKERS).is_none() {
            return Err(Exit::Usage.because(format_args!("no brokers are named; give -b HOST:PORT, or set {BROKERS}")));
        }
        Ok(config)
    }

    pub(crate) async fn admin(&self) -> Result<Admin> {
        Ok(Admin::connect(&self.kafka()?).await?)
    }

    pub(crate) fn registry(&self) -> Result<registry::Client> {
        required(registry_in(&for_clients(self.settings()?))?.as_ref()).cloned()
    }

    /// The file may be a pipe, so a command calls this once.
    fn settings(&self) -> Result<Config> {
        let mut config = Config::default();
        if let Some(file) = &self.config {
            config = config.with_file(file)?;
        }
        config = config.with_env()?;
        for (key, value, source) in [(BROKERS, &self.brokers, "from -b"), (REGISTRY, &self.registry, "from --registry")]
        {
            if let Some(value) = value {
                config = config.set_from(key, value, source);
            }
        }
        Ok(config)
    }
}

pub(crate) fn for_clients(config: Config) -> Config {
    with_defaults(config, &DEFAULTS)
}

pub(crate) fn with_defaults(config: Config, defaults: &[(&str, &str)]) -> Config {
    defaults.iter().fold(config, |config, (key, value)| match config.get(key) {
        Some(_) => config,
        None => config.set_from(key, value, "by default"),
    })
}

/// The registry that the settings name, if they name one.
pub(crate) fn registry_in(config: &Config) -> Result<Option<registry::Client>> {
    Ok(config.get(REGISTRY).filter(|url| !url.is_empty()).map(|_| config.schema_registry()).transpose()?)
}

pub(crate) fn required(registry: Option<&registry::Client>) -> Result<&registry::Client> {
    registry.ok_or_else(|| {
        Exit::Usage.because(format_args!("no registry is named; give --registry URL, or set {REGISTRY}"))
    })
}
