//! What a cluster knows of an application.

use std::collections::BTreeSet;

use vltava::client::{GroupMember, Offsets};

use super::Kafka;
use super::journal::{Journal, Recorded};
use crate::failure::{Exit, Result};

pub(super) struct Application {
    pub(super) id: String,
    pub(super) members: Vec<GroupMember>,
    pub(super) committed: Offsets,
    pub(super) journal: Journal,
}

impl Application {
    /// One that has neither a group nor a manifest does not exist.
    pub(super) async fn find(kafka: &Kafka, id: &str) -> Result<Self> {
        let (group, journal) = (kafka.admin.describe_group(id).await?, Journal::read(kafka, id).await?);
        if group.is_none() && matches!(journal.recorded, Recorded::Nothing) {
            let problem = format!("application `{id}` does not exist: it has no group and no manifest");
            return Err(Exit::NotFound.because(problem));
        }
        let committed = kafka.admin.group_offsets(id).await?.into_iter().map(|(at, it)| (at, it.committed)).collect();
        Ok(Self { id: id.into(), members: group.map(|group| group.members).unwrap_or_default(), committed, journal })
    }

    /// Those of the cluster's `topics` that it reads, internal or not.
    ///
    /// The manifest has the inputs that it has committed nothing for, and the group has those that a pattern matched.
    pub(super) fn reads(&self, topics: &[String]) -> BTreeSet<String> {
        let partitions = self.committed.keys().chain(self.members.iter().flat_map(|member| &member.partitions));
        let mut named = BTreeSet::from_iter(partitions.map(|at| &*at.topic));
        match &self.journal.recorded {
            Recorded::Nothing => {}
            Recorded::Manifest(manifest) => named.extend(manifest.inputs()),
            Recorded::Reset(intent) => named.extend(intent.inputs.iter().map(String::as_str)),
        }
        topics.iter().filter(|topic| named.contains(topic.as_str())).cloned().collect()
    }
}
