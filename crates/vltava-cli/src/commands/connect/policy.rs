//! What becomes of a bad record.

use vltava::Config;
use vltava::client::Admin;

use crate::commands::topics;
use crate::failure::{Exit, Result};

const HANDLERS: [&str; 2] = ["deserialization.exception.handler", "production.exception.handler"];

#[derive(clap::Args)]
pub(super) struct Policy {
    /// Warn of a record that cannot be read or written, and go on [default: stop there]
    #[arg(long)]
    skip_bad_records: bool,

    /// Write such a record to this topic, and go on. The topic is created if need be
    #[arg(long, value_name = "TOPIC", conflicts_with = "skip_bad_records")]
    dead_letters: Option<String>,
}

impl Policy {
    pub(super) fn apply(&self, config: Config) -> Config {
        let (config, policy) = match &self.dead_letters {
            Some(topic) => {
                (config.set_from("errors.dead.letter.queue.topic.name", topic, "from --dead-letters"), "dead_letter")
            }
            None if self.skip_bad_records => (config, "skip"),
            None => return config,
        };
        HANDLERS.iter().fold(config, |config, key| config.set(key, policy))
    }

    pub(super) async fn create_topic(&self, admin: &Admin, connected: &str) -> Result {
        match &self.dead_letters {
            Some(topic) if topic == connected => Err(Exit::Usage.because("dead letters need a topic of their own")),
            Some(topic) => topics::create_if_missing(admin, topic, 1).await,
            None => Ok(()),
        }
    }
}
