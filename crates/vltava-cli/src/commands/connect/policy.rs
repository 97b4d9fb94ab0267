//! What becomes of a bad record.

use vltava::Config;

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

    /// The topic for dead letters, if there is one.
    pub(super) fn topic_beside(&self, connected: &str) -> Result<Option<&str>> {
        match self.dead_letters.as_deref() {
            Some(topic) if topic == connected => Err(Exit::Usage.because("dead letters need a topic of their own")),
            topic => Ok(topic),
        }
    }
}
