//! Quotas. A broker answers a client that has exceeded one at once, says for how long it will ignore the connection,
//! and expects nothing to be sent meanwhile (KIP-219).

use std::time::Duration;

use vltava_wire::frame::read_response;
use vltava_wire::messages::{ApiVersionsRequest, ProduceRequest, Request};
use vltava_wire::{Field, Reader, Result};

use super::Answer;

/// So that a nonsensical figure cannot silence a connection for weeks.
const LONGEST: Duration = Duration::from_secs(600);

/// The pause that a response asks for. One that is malformed asks for none, and its receiver will report it.
pub(super) fn of<R: Request>(answer: &Answer) -> Duration {
    Duration::from_millis(millis::<R>(answer).unwrap_or(0).try_into().unwrap_or(0)).min(LONGEST)
}

fn millis<R: Request>(answer: &Answer) -> Result<i32> {
    let Answer { version, correlation_id, ref frame } = *answer;
    match R::KEY {
        ProduceRequest::KEY => {
            Ok(read_response::<ProduceRequest>(frame.clone(), version, correlation_id)?.throttle_time_ms)
        }
        ApiVersionsRequest::KEY => {
            Ok(read_response::<ApiVersionsRequest>(frame.clone(), version, correlation_id)?.throttle_time_ms)
        }
        key if begins_with_pause_since(key).is_some_and(|since| version >= since) => {
            let mut reader = Reader::new(frame.clone(), version, version >= R::FLEXIBLE);
            i32::read(&mut reader)?;
            reader.end_structure()?;
            i32::read(&mut reader)
        }
        _ => Ok(0),
    }
}

/// The first version in which a request's response begins with a pause that is the client's to keep. Before it, the
/// broker has delayed the response instead.
fn begins_with_pause_since(key: i16) -> Option<i16> {
    Some(match key {
        1 => 8,                 // Fetch
        3 => 6,                 // Metadata
        8 | 9 => 4,             // OffsetCommit, OffsetFetch
        2 | 11 | 19 => 3,       // ListOffsets, JoinGroup, CreateTopics
        10 | 12..=16 => 2,      // FindCoordinator, and Heartbeat to ListGroups
        20 | 23 | 32 => 2,      // DeleteTopics, OffsetForLeaderEpoch, DescribeConfigs
        21 | 37 | 42 => 1,      // DeleteRecords, CreatePartitions, DeleteGroups
        22 | 24..=26 | 28 => 1, // Transactions
        44 => 0,                // IncrementalAlterConfigs
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use vltava_wire::frame::write_response;
    use vltava_wire::messages::*;

    use super::*;

    fn pause<R: Request>(response: R::Response, version: i16) -> u128 {
        let frame = write_response::<R>(&response, version, 7).unwrap().join().slice(4..);
        of::<R>(&Answer { version, correlation_id: 7, frame }).as_millis()
    }

    #[test]
    fn the_pause_is_found_in_each_kind_of_response() {
        macro_rules! check {
            ($($request:ty),*) => {$(
                let mut response = <$request as Request>::Response::default();
                response.throttle_time_ms = 250;
                assert_eq!(pause::<$request>(response, *<$request>::VERSIONS.end()), 250, "{}", <$request>::NAME);
            )*};
        }
        check!(ApiVersionsRequest, MetadataRequest, FindCoordinatorRequest, ProduceRequest, FetchRequest);
        check!(ListOffsetsRequest, EpochEndRequest, OffsetCommitRequest, OffsetFetchRequest, JoinGroupRequest);
        check!(SyncGroupRequest, HeartbeatRequest, LeaveGroupRequest, DescribeGroupsRequest, ListGroupsRequest);
        check!(DeleteGroupsRequest, CreateTopicsRequest, DeleteTopicsRequest, DeleteRecordsRequest);
        check!(CreatePartitionsRequest, DescribeConfigsRequest, AlterConfigsRequest, InitProducerIdRequest);
        check!(AddPartitionsRequest, AddOffsetsRequest, EndTxnRequest, TxnOffsetCommitRequest);
    }

    #[test]
    fn a_pause_that_is_negative_endless_or_kept_by_the_broker_is_not_obeyed() {
        let fetched = |throttle_time_ms| FetchResponse { throttle_time_ms, ..Default::default() };
        assert_eq!(pause::<FetchRequest>(fetched(-1), 12), 0);
        assert_eq!(pause::<FetchRequest>(fetched(i32::MAX), 12), LONGEST.as_millis());
        assert_eq!(pause::<FetchRequest>(fetched(250), 7), 0);
    }
}
