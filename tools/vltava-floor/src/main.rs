//! The least that a workload could cost: `vltava-floor BOOTSTRAP OUTPUT_TOPIC` moves bytes, and reads no record.
//!
//! Each line of its input is a job, `RATIO TOPIC:PARTITION:FROM:TO...`. It fetches those ranges, verifies their
//! checksums, and writes `RATIO` bytes of filler for each byte, with a checksum, idempotently and with `acks=all`. It
//! answers with a line once all is acknowledged.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;

use vltava_client::{BatchOptions, Client, ClientOptions, Consumer, ConsumerOptions, Producer, ProducerOptions};
use vltava_host::{Host, block_on};
use vltava_wire::TopicPartition;
use vltava_wire::records::{BatchBuilder, Compression, RawRecord, SealedBatch};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let [_, bootstrap, output] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: vltava-floor BOOTSTRAP OUTPUT_TOPIC".into());
    };
    let client = block_on(Client::connect(&Host::system()?, ClientOptions::new(bootstrap.split(','))))?;
    let partitions = block_on(client.topic(output))?.partitions.get() as i32;
    let mut mover = Mover {
        consumer: Consumer::new(&client, ConsumerOptions::default()),
        producer: Producer::new(&client, ProducerOptions::default()),
        outputs: (0..partitions).map(|partition| TopicPartition::new(output.as_str(), partition)).collect(),
        client,
    };
    for job in io::stdin().lines() {
        block_on(mover.run(&job?))?;
        println!("done");
    }
    Ok(())
}

struct Mover {
    client: Client,
    consumer: Consumer,
    producer: Producer,
    /// The first is the next to be written.
    outputs: Vec<TopicPartition>,
}

impl Mover {
    async fn run(&mut self, job: &str) -> Result<()> {
        let (ratio, ranges) = job.split_once(' ').ok_or("a job needs a ratio and a range")?;
        let (ratio, mut ends) = (ratio.parse::<f64>()?, self.assign(ranges)?);
        let full = self.filler(BatchOptions::default().batch_bytes - 100)?;
        let mut owed = 0;
        while !ends.is_empty() {
            let mut chunk = self.consumer.poll().await?;
            owed += (chunk.size() as f64 * ratio) as usize;
            while chunk.next_batch(self.client.buffers())?.is_some() {}
            if ends.get(chunk.partition()).is_some_and(|&end| chunk.next_offset() >= end) {
                ends.remove(chunk.partition());
                self.consumer.unassign(chunk.partition());
            }
            while owed >= full.size() {
                owed -= full.size();
                self.send(full.clone()).await?;
            }
        }
        self.send(self.filler(owed)?).await?;
        Ok(self.producer.flush().await?)
    }

    /// Returns where each range that has records ends.
    fn assign(&mut self, ranges: &str) -> Result<BTreeMap<TopicPartition, i64>> {
        let mut ends = BTreeMap::new();
        for range in ranges.split(' ') {
            let [topic, partition, from, to] = Vec::from_iter(range.split(':'))[..] else {
                return Err(format!("`{range}` is not TOPIC:PARTITION:FROM:TO").into());
            };
            let (partition, from, to) = (TopicPartition::new(topic, partition.parse()?), from.parse()?, to.parse()?);
            if from < to {
                self.consumer.assign(partition.clone(), from);
                ends.insert(partition, to);
            }
        }
        Ok(ends)
    }

    fn filler(&self, size: usize) -> Result<SealedBatch> {
        let mut batch = BatchBuilder::default();
        batch.push(&RawRecord { value: Some(&vec![b'x'; size]), ..RawRecord::default() });
        Ok(batch.seal(Compression::None, self.client.buffers())?)
    }

    async fn send(&mut self, batch: SealedBatch) -> Result<()> {
        self.outputs.rotate_left(1);
        Ok(self.producer.send([(self.outputs[0].clone(), batch)]).await?)
    }
}
