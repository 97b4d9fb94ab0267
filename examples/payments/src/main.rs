//! Runs one instance until Ctrl-C or SIGTERM. `RISK_URL`, `TOPIC_PREFIX` and the `VLTAVA_` variables configure it.

use std::env;

use payments::{risk::RiskClient, service, topics::Topics};
use vltava::{BoxError, Cluster};

const PARTITIONS: u32 = 4;

fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let risk_url = env::var("RISK_URL").map_err(|_| "set RISK_URL to the risk service's address")?;
    let topics = Topics::with_prefix(&env::var("TOPIC_PREFIX").unwrap_or_default());
    let config = service::config(&topics).with_env()?;

    topics.create(&Cluster::connect(&config)?, PARTITIONS)?;
    Ok(service::instance(config, &topics, RiskClient::new(risk_url.parse()?))?.run()?)
}
