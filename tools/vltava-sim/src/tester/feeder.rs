//! Writes the input.

use std::sync::Arc;
use std::time::Duration;

use vltava_client::{Accumulator, BatchOptions, Producer, ProducerOptions, TransactionOptions};
use vltava_wire::TopicPartition;
use vltava_wire::records::{RawRecord, SealedBatch};

use super::{PATIENCE, Tester};
use crate::Verdict;
use crate::workload::{Event, INPUT};
use crate::world::{Time, World};

/// No event has it, so the checks notice a decoy that gets through.
const DECOY_ID: i64 = -1;

impl Tester {
    pub(crate) async fn feed(self, world: Arc<World>) -> Verdict {
        tokio::try_join!(biased; self.write_events(&world), self.write_decoys(&world)).map(drop)
    }

    async fn write_events(&self, world: &World) -> Verdict {
        let mut producer = Producer::new(&self.client, patient());
        for burst in self.workload.events.chunk_by(|one, next| one.sent_at == next.sent_at) {
            self.sleep_until(world, burst[0].sent_at).await;
            producer.send(self.batches(burst)?).await?;
        }
        Ok(producer.flush().await?)
    }

    async fn write_decoys(&self, world: &World) -> Verdict {
        let decoys: Vec<_> =
            self.workload.events.iter().take(5).map(|event| Event { id: DECOY_ID, ..*event }).collect();
        let mut whose = TransactionOptions::new("decoys");
        whose.timeout = Duration::from_secs(600);
        for open in &self.workload.decoys {
            let mut producer = Producer::transactional(&self.client, patient(), &whose).await?;
            self.sleep_until(world, open.start).await;
            producer.send(self.batches(&decoys)?).await?;
            self.sleep_until(world, open.end).await;
            producer.abort().await?;
        }
        Ok(())
    }

    fn batches(&self, events: &[Event]) -> Verdict<Vec<(TopicPartition, SealedBatch)>> {
        let mut batches = Accumulator::new(BatchOptions::default(), self.client.buffers().clone());
        let slot = batches.slot(&INPUT.into(), self.workload.input_partitions);
        for event in events {
            let (key, mut value) = (event.key.to_be_bytes(), event.id.to_be_bytes().to_vec());
            value.resize(value.len() + self.workload.padding, 0);
            let record = RawRecord { timestamp: event.timestamp, key: Some(&key), value: Some(&value), headers: &[] };
            batches.append_to(slot, event.partition, &record)?;
        }
        Ok(batches.take_all()?)
    }

    async fn sleep_until(&self, world: &World, time: Time) {
        self.client.host().sleep(time.saturating_sub(world.now())).await;
    }
}

fn patient() -> ProducerOptions {
    let mut options = ProducerOptions::default();
    options.delivery_timeout = PATIENCE;
    options
}
