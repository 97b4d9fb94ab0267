//! Follows a record from the topic that it was written to, through any repartitions, to the inputs of a store's tasks.
//!
//! Nothing in a repartitioned record says where it came from. But a task commits its input only with or after its
//! results, so once the group's offset has passed a record, all that it has caused lies before the outputs' ends.

use vltava_client::{Isolation, OffsetQuery};

use super::messages::Demand;
use super::refusal;
use super::routing::{Errand, PEER_TIMEOUT, RETRY_PAUSE};
use crate::client::{Offsets, TopicPartition};
use crate::{Error, ErrorKind, Result};

impl Errand<'_> {
    /// The offsets that the store's tasks must have reached, for the store to reflect all that lies before `offsets`.
    pub(super) async fn demands(&self, offsets: &Offsets) -> Result<Vec<Demand>> {
        let (inputs, upstream) = (&self.whereabouts.inputs, &self.whereabouts.upstream);
        let feeds = |at| inputs.contains(at) || upstream.iter().any(|stage| stage.inputs.contains(at));
        if let Some(stranger) = offsets.keys().find(|&at| !feeds(at)) {
            return Err(refusal(format!("no record of {stranger} can reach store `{}`", self.store.title())));
        }
        let (mut all, mut front) = (offsets.clone(), offsets.clone());
        // That is as many steps as the longest way can have.
        for _ in upstream {
            let stages = Vec::from_iter(upstream.iter().filter(|it| it.inputs.iter().any(|at| front.contains_key(at))));
            front.retain(|at, _| stages.iter().any(|stage| stage.inputs.contains(at)));
            if front.is_empty() {
                break;
            }
            let outputs = Vec::from_iter(stages.iter().flat_map(|stage| stage.outputs.iter().cloned()));
            let step = self.step(&front, &outputs);
            // The cluster is asked once at least, however little patience there is.
            let host = self.atlas.client.host();
            front =
                host.before(self.deadline + PEER_TIMEOUT, step).await.unwrap_or_else(|| Err(self.behind(&front)))?;
            all.extend(front.clone());
        }
        let demand = |(at, offset): (TopicPartition, i64)| Demand {
            topic: at.topic.to_string(),
            partition: at.partition,
            offset,
        };
        Ok(all.into_iter().filter(|(at, _)| inputs.contains(at)).map(demand).collect())
    }

    /// Waits for the group to commit `offsets`, and gives where `outputs` then end.
    async fn step(&self, offsets: &Offsets, outputs: &[TopicPartition]) -> Result<Offsets> {
        let (client, mut awaited) = (&self.atlas.client, offsets.clone());
        loop {
            let committed = self.atlas.group.committed_so_far(&Vec::from_iter(awaited.keys().cloned())).await?;
            awaited.retain(|at, offset| committed.get(at).map_or(0, |it| it.offset) < *offset);
            if awaited.is_empty() {
                let ends = client.offsets(outputs, OffsetQuery::End(Isolation::ReadUncommitted)).await?;
                return Ok(ends.into_iter().map(|(at, end)| (at, end.offset)).collect());
            }
            if client.host().now() >= self.deadline {
                return Err(self.behind(&awaited));
            }
            client.host().sleep(RETRY_PAUSE).await;
        }
    }

    fn behind(&self, awaited: &Offsets) -> Error {
        let places =
            Vec::from_iter(awaited.iter().map(|(at, offset)| format!("{at} up to offset {offset}"))).join(", ");
        Error::new(
            ErrorKind::Behind,
            format!("on the way to store `{}`, the group has yet to commit {places}", self.store.title()),
        )
    }
}
