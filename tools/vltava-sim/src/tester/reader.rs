//! Reads what is committed, and holds it to the workload's promises.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::oneshot;
use vltava_client::{Chunk, Consumer, ConsumerOptions, Isolation, OffsetQuery};
use vltava_wire::TopicPartition;

use super::Tester;
use crate::Verdict;
use crate::workload::{Ledger, Promise, Row};

pub(crate) struct Reader {
    tester: Tester,
    consumer: Consumer,
    ledgers: BTreeMap<String, Ledger>,
    positions: BTreeMap<TopicPartition, i64>,
}

impl Reader {
    /// Follows the outputs while they are written, so that it fails as soon as they are wrong. Once `finish` is
    /// dropped, it reads them and the changelogs to their ends, and checks that nothing is missing.
    pub(crate) async fn run(tester: Tester, mut finish: oneshot::Receiver<()>) -> Verdict {
        let mut options = ConsumerOptions::default();
        options.isolation = Isolation::ReadCommitted;
        let consumer = Consumer::new(&tester.client, options);
        let mut reader = Self { tester, consumer, ledgers: BTreeMap::new(), positions: BTreeMap::new() };

        reader.follow(reader.tester.workload.outputs()).await?;
        loop {
            tokio::select! {
                biased;
                _ = &mut finish => break,
                chunk = reader.consumer.poll() => reader.enter(chunk?)?,
            }
            reader.tester.outputs_are_whole.store(reader.ledgers.values().all(Ledger::has_every_id), Relaxed);
        }
        reader.follow(reader.tester.workload.changelogs()).await?;
        reader.read_to_the_end().await?;
        for (topic, ledger) in &reader.ledgers {
            ledger.close().map_err(|breach| format!("topic `{topic}`: {breach}"))?;
        }
        Ok(())
    }

    async fn follow(&mut self, topics: Vec<(String, Promise)>) -> Verdict {
        for (topic, promise) in topics {
            for partition in self.tester.partitions(|name| name == topic).await? {
                self.consumer.assign(partition.clone(), 0);
                self.positions.insert(partition, 0);
            }
            self.ledgers.insert(topic, Ledger::new(promise, &self.tester.workload.events));
        }
        Ok(())
    }

    /// The end is that of all that was written, so a transaction that stays open for ever keeps this from returning.
    async fn read_to_the_end(&mut self) -> Verdict {
        let partitions: Vec<_> = self.positions.keys().cloned().collect();
        let ends = self.tester.client.offsets(&partitions, OffsetQuery::End(Isolation::ReadUncommitted)).await?;
        while ends.iter().any(|(partition, end)| self.positions[partition] < end.offset) {
            let chunk = self.consumer.poll().await?;
            self.enter(chunk)?;
        }
        Ok(())
    }

    fn enter(&mut self, mut chunk: Chunk) -> Verdict {
        let at = chunk.partition().clone();
        let ledger = self.ledgers.get_mut(&*at.topic).ok_or_else(|| format!("{at} was not asked for"))?;
        while let Some(mut records) = chunk.next_batch(self.tester.client.buffers())? {
            let mut records = records.reader();
            while let Some((offset, record)) = records.read()? {
                let (key, value) = (numbers(record.key).collect(), numbers(record.value).next());
                let row = Row { partition: at.partition, key, value };
                tracing::debug!("{at} offset {offset}: {:?} is {value:?}", row.key);
                ledger.enter(row).map_err(|breach| format!("{at} offset {offset}: {breach}"))?;
            }
        }
        self.positions.insert(at, chunk.next_offset());
        Ok(())
    }
}

/// This leaves out the shorter sequence number that ends a window's key in a changelog.
fn numbers(bytes: Option<&[u8]>) -> impl Iterator<Item = i64> {
    bytes.unwrap_or_default().as_chunks().0.iter().map(|number| i64::from_be_bytes(*number))
}
