//! A case as JSON has it.

use serde::Deserialize;
use vltava::testing::TestDriver;
use vltava::{Result, Text, Topic, Topology};

use crate::scenario::{self, Mode};

/// A key, a value or a tombstone, and a timestamp.
pub type Output = (Text, Option<Text>, i64);

/// A topology, what goes into it, and what Java put in the topic `out`.
#[derive(Debug, Deserialize)]
pub struct Case {
    /// The family, the seed and a number, with slashes between.
    #[serde(default)]
    pub id: String,
    pub(crate) nodes: Vec<Node>,
    /// Each record's topic, key, value and timestamp.
    #[serde(default)]
    pub input: Vec<(String, Text, Option<Text>, i64)>,
    /// Java's answer, if the case comes with it.
    #[serde(default)]
    pub output: Vec<Output>,
}

/// One operator. Which fields count depends on `op`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Node {
    pub(crate) op: String,
    #[serde(rename = "in")]
    pub(crate) input: usize,
    pub(crate) other: usize,
    pub(crate) topic: String,
    pub(crate) kind: String,
    pub(crate) with: String,
    pub(crate) emit: String,
    #[serde(rename = "mod")]
    pub(crate) modulus: u32,
    pub(crate) max_records: Option<usize>,
    pub(crate) every: u64,
    pub(crate) size: u64,
    pub(crate) advance: u64,
    pub(crate) before: u64,
    pub(crate) after: u64,
    pub(crate) wait: u64,
    pub(crate) grace: Option<u64>,
    pub(crate) history: Option<u64>,
    /// Whether a table has no changelog, as all have none in Java under `topology.optimization`.
    pub(crate) reuses_source: bool,
    /// What Java calls its stores and topics, if it is to have no name there.
    pub(crate) java_names: Vec<String>,
}

impl Case {
    /// The topology that its nodes describe.
    pub fn topology(&self, mode: Mode) -> Result<Topology> {
        scenario::build(&self.nodes, mode)
    }

    /// What reaches `out` when each input record is processed to the end before the next.
    pub fn answer(&self, mode: Mode) -> Result<Vec<Output>> {
        let mut driver = TestDriver::new(self.topology(mode)?)?;
        if mode == Mode::Cached {
            driver.commit_by_hand();
        }
        for (topic, key, value, timestamp) in &self.input {
            driver.pipe_at(&Topic::<Text, Option<Text>>::new(topic), key.clone(), value.clone(), *timestamp)?;
            if mode == Mode::Restarting {
                driver.restart()?;
            }
        }
        let records = driver.commit()?.read(&Topic::<Text, Option<Text>>::new("out"))?;
        Ok(records.into_iter().map(|record| (record.key, record.value, record.timestamp)).collect())
    }
}
