//! Bounds on what clients can ask for. The manual lists them too.

use std::ops::RangeInclusive;

use vltava_wire::frame::MAX_FRAME_BYTES;

/// Open connections. Further ones are closed at once.
pub(crate) const CONNECTIONS: usize = 4096;
/// One request's size, as Kafka's `socket.request.max.bytes`.
pub(crate) const REQUEST_BYTES: usize = 100 << 20;
/// The topics, partitions, groups or members that one request may name.
pub(crate) const REQUEST_ITEMS: usize = 200_000;
/// The decompressed records in one Produce request, after which its other batches have to be sent again.
pub(crate) const PRODUCE_PLAIN_BYTES: usize = 1 << 30;
/// The records in one Fetch response, as Kafka's `fetch.max.bytes`. The first batch is exempt.
pub(crate) const FETCH_BYTES: usize = 55 << 20;
/// A name or a setting's value: what every version of a response can carry.
pub(crate) const NAME_BYTES: usize = i16::MAX as usize;

/// The partitions of one topic, and of one CreateTopics request.
pub(crate) const TOPIC_PARTITIONS: usize = 10_000;
/// The partitions of all topics.
pub(crate) const BROKER_PARTITIONS: usize = 100_000;
/// A segment's size, whatever `segment.bytes` says, unless it is one batch.
pub(crate) const SEGMENT_BYTES: u64 = 64 << 20;
/// The idempotent producers that a partition remembers after a cleanup.
pub(crate) const PARTITION_PRODUCERS: usize = 10_000;
/// The keys that one round of compaction holds in memory, at 25 bytes each in a table of 2^20.
pub(crate) const COMPACTION_KEYS: usize = 900_000;

/// Groups, with members or without.
pub(crate) const GROUPS: usize = 100_000;
/// The members of one group.
pub(crate) const GROUP_MEMBERS: usize = 10_000;
/// The protocols that one member offers.
pub(crate) const MEMBER_PROTOCOLS: usize = 32;
/// A member's session timeout.
pub(crate) const SESSION_TIMEOUT_MS: RangeInclusive<i32> = 1000..=1_800_000;
/// The metadata of one committed offset.
pub(crate) const OFFSET_METADATA_BYTES: usize = 4096;
/// One write to a journal, such as all the offsets in a commit.
pub(crate) const COMMIT_BYTES: usize = 32 << 20;

/// Transactional ids, in use or not yet expired.
pub(crate) const TRANSACTIONAL_IDS: usize = 100_000;
/// A transaction's timeout, as Kafka's `transaction.max.timeout.ms`.
pub(crate) const TRANSACTION_TIMEOUT_MS: RangeInclusive<i32> = 1..=900_000;

const _: () = assert!(REQUEST_BYTES < MAX_FRAME_BYTES && COMMIT_BYTES < MAX_FRAME_BYTES);
const _: () = assert!(2 * BROKER_PARTITIONS <= REQUEST_ITEMS, "a request can name every topic and partition");
