//! The requests, one file for each. A file opens with how its answers differ from Kafka's, if they do.
//!
//! Every version that `vltava-wire` declares is served. A request that is unknown, malformed or too large has no
//! answer, and closes its connection.

mod add_offsets;
mod add_partitions;
mod alter_configs;
mod api_versions;
mod create_partitions;
mod create_topics;
mod delete_groups;
mod delete_records;
mod delete_topics;
mod describe_configs;
mod describe_groups;
mod end_txn;
mod epoch_end;
mod fetch;
mod find_coordinator;
mod heartbeat;
mod init_producer_id;
mod join_group;
mod leave_group;
mod list_groups;
mod list_offsets;
mod metadata;
mod offset_commit;
mod offset_fetch;
mod produce;
mod sync_group;
mod txn_offset_commit;

use std::collections::BTreeSet;
use std::io;

use bytes::Bytes;
use vltava_wire::frame::{self, RequestHeader};
use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, Pieces};

use crate::limits;
use crate::node::Node;

/// A request's circumstances.
struct Call<'a> {
    node: &'a Node,
    header: &'a RequestHeader,
    peer: &'a str,
}

impl Call<'_> {
    /// `code` as the client knows it, if the request has had `PRODUCER_FENCED` since `first_version`.
    fn fenced_since(&self, first_version: i16, code: ErrorCode) -> ErrorCode {
        match code {
            ErrorCode::PRODUCER_FENCED if self.header.version < first_version => ErrorCode::INVALID_PRODUCER_EPOCH,
            other => other,
        }
    }
}

/// A request that this broker answers.
trait Handler: Request {
    /// How many topics, partitions, groups or the like it names. Each costs work, and room in the response.
    fn items(&self) -> usize {
        0
    }

    /// Whether the client reads a response.
    fn is_awaited(&self) -> bool {
        true
    }

    /// Whether a response reports a failure. A client that reads none learns of it from the closed connection.
    fn has_failed(_response: &Self::Response) -> bool {
        false
    }

    async fn answer(self, call: &Call<'_>) -> Self::Response;
}

macro_rules! served {
    ($($request:ident),* $(,)?) => {
        fn served_versions() -> Vec<ApiVersion> {
            vec![$(ApiVersion {
                api_key: $request::KEY,
                min_version: *$request::VERSIONS.start(),
                max_version: *$request::VERSIONS.end(),
            }),*]
        }

        async fn dispatch(call: &Call<'_>, body: Bytes) -> io::Result<Pieces> {
            match call.header.api_key {
                $($request::KEY => serve::<$request>(call, body).await,)*
                key => Err(invalid(format!("request {key} is not supported"))),
            }
        }
    };
}

served![
    ProduceRequest,
    FetchRequest,
    ListOffsetsRequest,
    MetadataRequest,
    OffsetCommitRequest,
    OffsetFetchRequest,
    FindCoordinatorRequest,
    JoinGroupRequest,
    HeartbeatRequest,
    LeaveGroupRequest,
    SyncGroupRequest,
    DescribeGroupsRequest,
    ListGroupsRequest,
    ApiVersionsRequest,
    CreateTopicsRequest,
    DeleteTopicsRequest,
    DeleteRecordsRequest,
    InitProducerIdRequest,
    EpochEndRequest,
    AddPartitionsRequest,
    AddOffsetsRequest,
    EndTxnRequest,
    TxnOffsetCommitRequest,
    DescribeConfigsRequest,
    CreatePartitionsRequest,
    DeleteGroupsRequest,
    AlterConfigsRequest,
];

/// The bytes to send back for a frame, or the reason to hang up.
pub(crate) async fn answer(node: &Node, peer: &str, frame: Bytes) -> io::Result<Pieces> {
    let (header, body) = frame::read_request_header(frame).map_err(invalid)?;
    if header.api_key == ApiVersionsRequest::KEY && !ApiVersionsRequest::VERSIONS.contains(&header.version) {
        return api_versions::refuse(node, header.correlation_id).map_err(invalid);
    }
    dispatch(&Call { node, header: &header, peer }, body).await
}

async fn serve<R: Handler>(call: &Call<'_>, body: Bytes) -> io::Result<Pieces> {
    let RequestHeader { version, correlation_id, .. } = *call.header;
    let refuse = |problem: &dyn std::fmt::Display| invalid(format!("{} version {version}: {problem}", R::NAME));
    if !R::VERSIONS.contains(&version) {
        return Err(refuse(&"this version is not supported"));
    }
    let request: R = frame::read_request(body, version).map_err(|cause| refuse(&cause))?;
    if request.items() > limits::REQUEST_ITEMS {
        return Err(refuse(&format_args!("it names more than {} items", limits::REQUEST_ITEMS)));
    }
    let is_awaited = request.is_awaited();
    let response = request.answer(call).await;
    if is_awaited {
        frame::write_response::<R>(&response, version, correlation_id).map_err(|cause| refuse(&cause))
    } else if R::has_failed(&response) {
        Err(refuse(&"it failed, and asks for no response"))
    } else {
        Ok(Pieces::default())
    }
}

fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

/// Counts the elements of a list, and those of the list inside each.
fn count_nested<T>(outer: &[T], inner: impl Fn(&T) -> usize) -> usize {
    outer.iter().map(|element| 1 + inner(element)).sum()
}

/// Gives `code` to every partition that has no error of its own.
fn fail_the_rest(topics: &mut [TopicOutcomes], code: ErrorCode) {
    let outcomes = topics.iter_mut().flat_map(|topic| &mut topic.partitions);
    outcomes.filter(|one| one.error_code == ErrorCode::NONE).for_each(|one| one.error_code = code);
}

/// The values that occur more than once.
fn repeated<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> BTreeSet<T> {
    let mut seen = BTreeSet::new();
    values.into_iter().filter(|&value| !seen.insert(value)).collect()
}
