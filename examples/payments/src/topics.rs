//! The topics that the service shares with others.

use vltava::prelude::*;

use crate::model::{Account, Alert, Card, Decision, Payment};

/// Each topic, with the types of its keys and values.
#[derive(Clone, Debug)]
pub struct Topics {
    /// Input, by card.
    pub payments: Topic<Text, Payment>,
    /// Input: a table, by card.
    pub cards: Topic<Text, Card>,
    /// Input: a table, by account.
    pub accounts: Topic<Text, Account>,
    /// Output, by card.
    pub decisions: Topic<Text, Decision>,
    /// Output, by card.
    pub alerts: Topic<Text, Alert>,
    /// Output: the records that failed, as they were read.
    pub dead_letters: Topic<Option<Bytes>, Option<Bytes>>,
}

impl Topics {
    /// The topics, with `prefix` before each name, so that several environments can share a cluster.
    pub fn with_prefix(prefix: &str) -> Self {
        Self {
            payments: Topic::new(format!("{prefix}payments")),
            cards: Topic::new(format!("{prefix}cards")),
            accounts: Topic::new(format!("{prefix}accounts")),
            decisions: Topic::new(format!("{prefix}decisions")),
            alerts: Topic::new(format!("{prefix}alerts")),
            dead_letters: Topic::new(format!("{prefix}dead-letters")),
        }
    }

    /// Creates those that do not exist.
    pub fn create(&self, cluster: &Cluster, partitions: u32) -> vltava::Result<()> {
        cluster.create_topic(&self.payments, partitions)?;
        cluster.create_table_topic(&self.cards, partitions)?;
        cluster.create_table_topic(&self.accounts, partitions)?;
        cluster.create_topic(&self.decisions, partitions)?;
        cluster.create_topic(&self.alerts, partitions)?;
        cluster.create_topic(&self.dead_letters, 1)
    }
}
