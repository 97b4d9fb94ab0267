//! Membership of a classic group.

use bytes::Bytes;

use crate::{ErrorCode, Field, Reader, Result, TopicPartition, Writer};

request!(11 "JoinGroup": JoinGroupRequest -> JoinGroupResponse, versions 0..=7, flexible 6);
request!(12 "Heartbeat": HeartbeatRequest -> HeartbeatResponse, versions 0..=4, flexible 4);
request!(13 "LeaveGroup": LeaveGroupRequest -> LeaveGroupResponse, versions 0..=4, flexible 4);
request!(14 "SyncGroup": SyncGroupRequest -> SyncGroupResponse, versions 0..=5, flexible 4);

structures! {
    JoinGroupRequest {
        group_id: String,
        session_timeout_ms: i32,
        [1..] rebalance_timeout_ms: i32 = -1,
        member_id: String,
        [5..] group_instance_id: Option<String>,
        protocol_type: String,
        protocols: Vec<JoinGroupProtocol>,
    }
    JoinGroupProtocol {
        name: String,
        metadata: Bytes,
    }
    JoinGroupResponse {
        [2..] throttle_time_ms: i32,
        error_code: ErrorCode,
        generation_id: i32 = -1,
        [7..] protocol_type: Option<String>,
        protocol_name: String,
        leader: String,
        member_id: String,
        members: Vec<JoinedMember>,
    }
    JoinedMember {
        member_id: String,
        [5..] group_instance_id: Option<String>,
        metadata: Bytes,
    }

    SyncGroupRequest {
        group_id: String,
        generation_id: i32,
        member_id: String,
        [3..] group_instance_id: Option<String>,
        [5..] protocol_type: Option<String>,
        [5..] protocol_name: Option<String>,
        assignments: Vec<MemberAssignment>,
    }
    MemberAssignment {
        member_id: String,
        assignment: Bytes,
    }
    SyncGroupResponse {
        [1..] throttle_time_ms: i32,
        error_code: ErrorCode,
        [5..] protocol_type: Option<String>,
        [5..] protocol_name: Option<String>,
        assignment: Bytes,
    }

    HeartbeatRequest {
        group_id: String,
        generation_id: i32,
        member_id: String,
        [3..] group_instance_id: Option<String>,
    }
    HeartbeatResponse {
        [1..] throttle_time_ms: i32,
        error_code: ErrorCode,
    }

    LeaveGroupRequest {
        group_id: String,
        [0..=2] member_id: String,
        [3..] members: Vec<LeavingMember>,
    }
    LeavingMember {
        member_id: String,
        group_instance_id: Option<String>,
    }
    LeaveGroupResponse {
        [1..] throttle_time_ms: i32,
        error_code: ErrorCode,
        [3..] members: Vec<LeftMember>,
    }
    LeftMember {
        member_id: String,
        group_instance_id: Option<String>,
        error_code: ErrorCode,
    }

    ConsumerSubscription {
        topics: Vec<String>,
        user_data: Bytes,
        [1..] owned_partitions: Vec<TopicPartitions>,
        [2..] generation_id: i32 = -1,
    }
    ConsumerAssignment {
        partitions: Vec<TopicPartitions>,
        user_data: Bytes,
    }
    TopicPartitions {
        name: String,
        partitions: Vec<i32>,
    }
}

impl TopicPartitions {
    /// Gathers neighbouring partitions of one topic.
    pub fn gather<'a>(partitions: impl IntoIterator<Item = &'a TopicPartition>) -> Vec<Self> {
        let mut topics = Vec::<Self>::new();
        for TopicPartition { topic, partition } in partitions {
            match topics.last_mut() {
                Some(last) if last.name == **topic => last.partitions.push(*partition),
                _ => topics.push(Self { name: topic.to_string(), partitions: vec![*partition] }),
            }
        }
        topics
    }

    /// Each partition of each topic.
    pub fn flatten(topics: &[Self]) -> impl Iterator<Item = TopicPartition> {
        topics.iter().flat_map(|Self { name, partitions }| {
            let topic = std::sync::Arc::<str>::from(name.as_str());
            partitions.iter().map(move |&partition| TopicPartition::new(topic.clone(), partition))
        })
    }
}

/// What members of the `consumer` protocol type tell each other through the broker: a version, then the structure.
/// Later versions only add fields at the end.
pub trait ConsumerProtocol: Field {
    /// The bytes for a join's metadata or a sync's assignment.
    fn to_bytes(&self) -> Result<Bytes> {
        let mut writer = Writer::new(2, false);
        writer.version().write(&mut writer);
        self.write(&mut writer);
        Ok(writer.finish()?.join())
    }

    /// Reads any version.
    fn from_bytes(bytes: Bytes) -> Result<Self> {
        let mut reader = Reader::new(bytes, 0, false);
        let version = i16::read(&mut reader)?;
        Self::read(&mut Reader::new(reader.into_rest(), version, false))
    }
}

impl ConsumerProtocol for ConsumerSubscription {}
impl ConsumerProtocol for ConsumerAssignment {}
