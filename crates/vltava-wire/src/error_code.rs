//! The error codes in Kafka's responses.

use std::fmt;

/// An error code from a broker. Codes that this crate has no name for are kept as they are.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ErrorCode(pub i16);

macro_rules! error_codes {
    ($($number:literal $name:ident $kind:ident $meaning:literal,)*) => {
        impl ErrorCode {
            $(#[doc = concat!("Means that ", $meaning, ".")] pub const $name: Self = Self($number);)*

            fn facts(self) -> Option<(&'static str, Kind, &'static str)> {
                match self.0 {
                    $($number => Some((stringify!($name), Kind::$kind, $meaning)),)*
                    _ => None,
                }
            }
        }
    };
}

#[derive(PartialEq)]
enum Kind {
    /// The same request may succeed later, perhaps on another broker.
    Passing,
    /// Repeating the request will not help.
    Final,
}

error_codes! {
    -1 UNKNOWN_SERVER_ERROR Final "the broker met an unexpected error",
    0 NONE Final "nothing is wrong",
    1 OFFSET_OUT_OF_RANGE Final "the offset is outside the log",
    2 CORRUPT_MESSAGE Final "a batch failed its checksum or is malformed",
    3 UNKNOWN_TOPIC_OR_PARTITION Passing "the broker does not have this topic or partition",
    5 LEADER_NOT_AVAILABLE Passing "the partition has no leader at present",
    6 NOT_LEADER_OR_FOLLOWER Passing "this broker does not lead the partition",
    7 REQUEST_TIMED_OUT Passing "the broker could not finish in time",
    8 BROKER_NOT_AVAILABLE Passing "the broker is not available",
    9 REPLICA_NOT_AVAILABLE Passing "the replica is not available",
    10 MESSAGE_TOO_LARGE Final "the batch exceeds the topic's max.message.bytes",
    12 OFFSET_METADATA_TOO_LARGE Final "the offset's metadata is too long",
    13 NETWORK_EXCEPTION Passing "the broker lost a connection",
    14 COORDINATOR_LOAD_IN_PROGRESS Passing "the coordinator is still loading",
    15 COORDINATOR_NOT_AVAILABLE Passing "the coordinator is not available",
    16 NOT_COORDINATOR Passing "this broker is not the coordinator",
    17 INVALID_TOPIC_EXCEPTION Final "the topic's name is illegal",
    18 RECORD_LIST_TOO_LARGE Final "the batch exceeds the topic's segment.bytes",
    19 NOT_ENOUGH_REPLICAS Passing "too few replicas are in sync",
    20 NOT_ENOUGH_REPLICAS_AFTER_APPEND Passing "the batch was written, but to too few replicas",
    21 INVALID_REQUIRED_ACKS Final "acks must be 0, 1 or all",
    22 ILLEGAL_GENERATION Final "the group has moved on to another generation",
    23 INCONSISTENT_GROUP_PROTOCOL Final "the group's members use another protocol or assignor",
    24 INVALID_GROUP_ID Final "the group's id is illegal",
    25 UNKNOWN_MEMBER_ID Final "the group does not know this member",
    26 INVALID_SESSION_TIMEOUT Final "session.timeout.ms is outside the range that the broker allows",
    27 REBALANCE_IN_PROGRESS Final "the group is rebalancing",
    28 INVALID_COMMIT_OFFSET_SIZE Final "the commit is too large",
    29 TOPIC_AUTHORIZATION_FAILED Final "access to the topic is denied",
    30 GROUP_AUTHORIZATION_FAILED Final "access to the group is denied",
    31 CLUSTER_AUTHORIZATION_FAILED Final "access to the cluster is denied",
    32 INVALID_TIMESTAMP Final "a record's timestamp is outside the range that the topic allows",
    33 UNSUPPORTED_SASL_MECHANISM Final "the broker does not offer this sasl.mechanism",
    34 ILLEGAL_SASL_STATE Final "the listener does not expect authentication at this point",
    35 UNSUPPORTED_VERSION Final "the broker does not speak this version of the request",
    36 TOPIC_ALREADY_EXISTS Final "the topic exists already",
    37 INVALID_PARTITIONS Final "the number of partitions is illegal",
    38 INVALID_REPLICATION_FACTOR Final "the replication factor is illegal or exceeds the number of brokers",
    39 INVALID_REPLICA_ASSIGNMENT Final "the assignment of replicas is illegal",
    40 INVALID_CONFIG Final "a setting is unknown or has an illegal value",
    41 NOT_CONTROLLER Passing "this broker is not the controller",
    42 INVALID_REQUEST Final "the request is malformed",
    43 UNSUPPORTED_FOR_MESSAGE_FORMAT Final "the record format does not allow this",
    44 POLICY_VIOLATION Final "the cluster's policy forbids this",
    45 OUT_OF_ORDER_SEQUENCE_NUMBER Final "the batch does not follow the producer's last one",
    46 DUPLICATE_SEQUENCE_NUMBER Final "the broker has this batch already",
    47 INVALID_PRODUCER_EPOCH Final "the producer's epoch is stale",
    48 INVALID_TXN_STATE Final "the transaction is not in a state that allows this",
    49 INVALID_PRODUCER_ID_MAPPING Final "the transactional id has expired, or has another producer id",
    50 INVALID_TRANSACTION_TIMEOUT Final "transaction.timeout.ms exceeds the broker's transaction.max.timeout.ms",
    51 CONCURRENT_TRANSACTIONS Passing "the previous transaction is still ending",
    52 TRANSACTION_COORDINATOR_FENCED Final "another broker has become the transaction's coordinator",
    53 TRANSACTIONAL_ID_AUTHORIZATION_FAILED Final "access to the transactional id is denied",
    55 OPERATION_NOT_ATTEMPTED Passing "another part of the request failed",
    56 KAFKA_STORAGE_ERROR Passing "the broker's disk is full, failing or damaged",
    58 SASL_AUTHENTICATION_FAILED Final "the broker refused the credentials",
    59 UNKNOWN_PRODUCER_ID Final "the broker has no state for this producer",
    68 NON_EMPTY_GROUP Final "the group still has members",
    69 GROUP_ID_NOT_FOUND Final "the group does not exist",
    70 FETCH_SESSION_ID_NOT_FOUND Passing "the fetch session is unknown",
    73 TOPIC_DELETION_DISABLED Final "the cluster does not allow topics to be deleted",
    74 FENCED_LEADER_EPOCH Passing "the partition has a newer leader epoch",
    75 UNKNOWN_LEADER_EPOCH Passing "the broker has not seen this leader epoch yet",
    76 UNSUPPORTED_COMPRESSION_TYPE Final "this version of the request does not allow the compression",
    78 OFFSET_NOT_AVAILABLE Passing "the new leader has not caught up yet",
    79 MEMBER_ID_REQUIRED Final "the member must join again with the id that it was given",
    81 GROUP_MAX_SIZE_REACHED Final "the group is full",
    82 FENCED_INSTANCE_ID Final "another member has taken this group.instance.id",
    86 GROUP_SUBSCRIBED_TO_TOPIC Final "the group still subscribes to the topic",
    87 INVALID_RECORD Final "the broker refused a record",
    88 UNSTABLE_OFFSET_COMMIT Passing "a transaction that commits offsets is still open",
    89 THROTTLING_QUOTA_EXCEEDED Passing "a quota is exhausted",
    90 PRODUCER_FENCED Final "a newer producer has this transactional id, or the transaction timed out",
    100 UNKNOWN_TOPIC_ID Passing "the broker does not have a topic with this id",
    103 INCONSISTENT_TOPIC_ID Passing "the topic has another id",
    120 TRANSACTION_ABORTABLE Final "the transaction cannot go on, and must be aborted",
}

impl ErrorCode {
    /// Whether the same request may succeed later, once metadata has been refreshed.
    pub fn is_retriable(self) -> bool {
        self.facts().is_some_and(|(_, kind, _)| kind == Kind::Passing)
    }

    /// `Ok` for [`ErrorCode::NONE`], and the code otherwise.
    pub fn ok(self) -> Result<(), Self> {
        if self == Self::NONE { Ok(()) } else { Err(self) }
    }
}

impl fmt::Debug for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.facts() {
            Some((name, ..)) => f.write_str(name),
            None => write!(f, "Kafka error code {}", self.0),
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.facts() {
            Some((name, _, meaning)) => write!(f, "{meaning} ({name})"),
            None => fmt::Debug::fmt(self, f),
        }
    }
}

impl std::error::Error for ErrorCode {}
