//! The process that writes the input and reads the results. It suffers only the broker's faults.

mod feeder;
mod reader;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use vltava::testing::holds_records;
use vltava_client::{Client, ClientOptions, Group, Isolation, NewTopic, OffsetQuery};
use vltava_host::Host;
use vltava_wire::TopicPartition;

pub(crate) use self::reader::Reader;
use crate::Verdict;
use crate::cluster::BROKER_ADDRESS;
use crate::workload::{APPLICATION_ID, FEED, Guarantee, INPUT, Workload};

/// Longer than any simulation.
const PATIENCE: Duration = Duration::from_secs(3600);
const LAG_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Tester {
    client: Client,
    workload: Arc<Workload>,
    outputs_are_whole: Arc<AtomicBool>,
}

impl Tester {
    /// Connects, and creates the input and the outputs.
    pub(crate) async fn prepare(host: Host, workload: Arc<Workload>) -> Verdict<Self> {
        let mut options = ClientOptions::new([BROKER_ADDRESS]);
        (options.request_timeout, options.connect_timeout) = (Duration::from_secs(3), Duration::from_secs(3));
        options.retry_timeout = PATIENCE;
        let client = Client::connect(&host, options).await?;
        client.create_topic(&NewTopic::new(INPUT, workload.input_partitions.get())).await?;
        for topic in workload.output_topics() {
            client.create_topic(&NewTopic::new(topic, workload.output_partitions)).await?;
        }
        if workload.has_feed() {
            client.create_topic(&NewTopic::new(FEED, workload.output_partitions).set("retention.ms", -1)).await?;
        }
        Ok(Self { client, workload, outputs_are_whole: Arc::default() })
    }

    /// Returns once the application has committed all of its input, through every repartition.
    ///
    /// Under at-least-once, a commit that was delayed can take an offset back until the next record comes. So there it
    /// is also enough that the outputs are whole.
    pub(crate) async fn await_catching_up(self, bound: Duration) -> Verdict {
        let is_enough = || self.workload.guarantee == Guarantee::AtLeastOnce && self.outputs_are_whole.load(Relaxed);
        let (host, mut best) = (self.client.host(), (-1, self.client.host().now()));
        loop {
            let (lagging, reached) = self.lagging().await?;
            if is_enough() || lagging.is_empty() {
                return Ok(());
            }
            best = if reached > best.0 { (reached, host.now()) } else { best };
            if host.now() - best.1 > bound {
                return Err(format!("the application has committed nothing more for {bound:?}").into());
            }
            host.sleep(LAG_INTERVAL).await;
        }
    }

    /// The partitions that are behind, and the sum of all committed offsets.
    async fn lagging(&self) -> Verdict<(Vec<TopicPartition>, i64)> {
        let inputs = self.partitions(|topic| [INPUT, FEED].contains(&topic) || topic.ends_with("-repartition")).await?;
        // In this order: whatever the committed input led to is then within the ends.
        let committed = Group::new(&self.client, APPLICATION_ID).committed(&inputs).await?;
        let ends = self.client.offsets(&inputs, OffsetQuery::End(Isolation::ReadUncommitted)).await?;
        let reached = |partition: &TopicPartition| committed.get(partition).map_or(0, |committed| committed.offset);
        let holds = |partition| committed.get(partition).is_some_and(|committed| holds_records(&committed.metadata));
        let lagging: Vec<_> =
            ends.iter().filter(|(at, end)| reached(at) < end.offset || holds(at)).map(|(at, _)| at.clone()).collect();
        for partition in &lagging {
            tracing::debug!("{partition} is committed up to {} of {}", reached(partition), ends[partition].offset);
        }
        Ok((lagging, inputs.iter().map(reached).sum()))
    }

    async fn partitions(&self, is_wanted: impl Fn(&str) -> bool) -> Verdict<Vec<TopicPartition>> {
        let topics = self.client.all_topics().await?.into_iter().filter(|(name, _)| is_wanted(name));
        let partitions = topics.flat_map(|(name, topic)| {
            (0..topic.partitions.get() as i32).map(move |number| TopicPartition::new(name.as_str(), number))
        });
        Ok(partitions.collect())
    }
}
