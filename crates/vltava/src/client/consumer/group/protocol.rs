//! What consumers tell each other through their coordinator, in Java's formats.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use vltava_client::Client;
use vltava_wire::TopicPartition;
use vltava_wire::messages::*;

use super::assignor::{Applicant, Assignor};
use crate::{Error, ErrorKind, Result};

/// Each topic that some member wants, with its number of partitions. That is 0 if it does not exist.
pub(super) type Counts = BTreeMap<String, u32>;

pub(super) fn offers(
    assignors: &[Assignor],
    topics: &BTreeSet<String>,
    owned: &BTreeSet<TopicPartition>,
    generation_id: i32,
) -> Result<Vec<JoinGroupProtocol>> {
    let offer = |&assignor: &Assignor| {
        // Before Kafka 3.4, this is the only place where Java looks for the generation.
        let user_data =
            (assignor == Assignor::CooperativeSticky).then(|| Bytes::copy_from_slice(&generation_id.to_be_bytes()));
        let subscription = ConsumerSubscription {
            topics: topics.iter().cloned().collect(),
            user_data: user_data.unwrap_or_default(),
            owned_partitions: TopicPartitions::gather(owned),
            generation_id,
        };
        Ok(JoinGroupProtocol { name: assignor.name().into(), metadata: subscription.to_bytes().map_err(malformed)? })
    };
    assignors.iter().map(offer).collect()
}

/// The leader's work. It also gives the counts that the assignment rests on.
pub(super) async fn lead(
    client: &Client,
    name: &str,
    mut members: Vec<JoinedMember>,
) -> Result<(Vec<MemberAssignment>, Counts)> {
    let assignor = Assignor::named(name).ok_or_else(|| malformed(format_args!("no assignor is called {name:?}")))?;
    // Static members come first, by the names that outlast their restarts.
    members
        .sort_by_cached_key(|it| (it.group_instance_id.is_none(), it.group_instance_id.clone(), it.member_id.clone()));
    let applicants: Vec<_> = members.iter().map(applicant).collect();
    let counts =
        count(client, applicants.iter().flat_map(|applicant| applicant.topics.iter().cloned()).collect()).await?;
    let assignments = members.into_iter().zip(assignor.assign(&applicants, &counts)).map(|(member, share)| {
        let assignment = ConsumerAssignment { partitions: TopicPartitions::gather(&share), user_data: Bytes::new() };
        Ok(MemberAssignment { member_id: member.member_id, assignment: assignment.to_bytes().map_err(malformed)? })
    });
    Ok((assignments.collect::<Result<_>>()?, counts))
}

pub(super) async fn count(client: &Client, topics: BTreeSet<String>) -> Result<Counts> {
    let legal: Vec<_> =
        topics.iter().map(String::as_str).filter(|name| vltava_wire::check_topic_name(name).is_ok()).collect();
    let found = client.topics(&legal).await?;
    Ok(topics.iter().map(|topic| (topic.clone(), found.get(topic).map_or(0, |info| info.partitions.get()))).collect())
}

pub(super) fn partitions(assignment: Bytes) -> Result<BTreeSet<TopicPartition>> {
    if assignment.is_empty() {
        return Ok(BTreeSet::new());
    }
    Ok(TopicPartitions::flatten(&ConsumerAssignment::from_bytes(assignment).map_err(malformed)?.partitions).collect())
}

/// A member that cannot be understood gets nothing, and does not stop the others.
fn applicant(member: &JoinedMember) -> Applicant {
    let subscription = ConsumerSubscription::from_bytes(member.metadata.clone()).unwrap_or_else(|cause| {
        tracing::warn!("cannot read the subscription of member `{}`: {cause}", member.member_id);
        ConsumerSubscription::default()
    });
    let of_old = <[u8; 4]>::try_from(&subscription.user_data[..]).map_or(-1, i32::from_be_bytes);
    Applicant {
        generation: if subscription.generation_id >= 0 { subscription.generation_id } else { of_old },
        owned: TopicPartitions::flatten(&subscription.owned_partitions).collect(),
        topics: subscription.topics.into_iter().collect(),
    }
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Kafka, format!("cannot take part in the group's assignment: {cause}"))
}
