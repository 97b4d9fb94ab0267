//! Looking at groups from outside, and deleting them.

use bytes::Bytes;

use crate::ErrorCode;

request!(15 "DescribeGroups": DescribeGroupsRequest -> DescribeGroupsResponse, versions 0..=6, flexible 5);
request!(16 "ListGroups": ListGroupsRequest -> ListGroupsResponse, versions 0..=5, flexible 3);
request!(42 "DeleteGroups": DeleteGroupsRequest -> DeleteGroupsResponse, versions 0..=2, flexible 2);

structures! {
    DescribeGroupsRequest {
        group_ids: Vec<String>,
        [3..] include_authorized_operations: bool,
    }
    DescribeGroupsResponse {
        [1..] throttle_time_ms: i32,
        groups: Vec<DescribedGroup>,
    }
    DescribedGroup {
        error_code: ErrorCode,
        [6..] error_message: Option<String>,
        group_id: String,
        state: String,
        protocol_type: String,
        protocol_name: String,
        members: Vec<DescribedMember>,
        [3..] authorized_operations: i32 = i32::MIN,
    }
    DescribedMember {
        member_id: String,
        [4..] group_instance_id: Option<String>,
        client_id: String,
        client_host: String,
        metadata: Bytes,
        assignment: Bytes,
    }

    ListGroupsRequest {
        [4..] states: Vec<String>,
        [5..] group_types: Vec<String>,
    }
    ListGroupsResponse {
        [1..] throttle_time_ms: i32,
        error_code: ErrorCode,
        groups: Vec<ListedGroup>,
    }
    ListedGroup {
        group_id: String,
        protocol_type: String,
        [4..] state: String,
        [5..] group_type: String,
    }

    DeleteGroupsRequest {
        group_ids: Vec<String>,
    }
    DeleteGroupsResponse {
        throttle_time_ms: i32,
        groups: Vec<GroupOutcome>,
    }
    GroupOutcome {
        group_id: String,
        error_code: ErrorCode,
    }
}
