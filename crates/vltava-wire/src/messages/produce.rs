//! Writing to logs.

use crate::{ErrorCode, Pieces};

request!(0 "Produce": ProduceRequest -> ProduceResponse, versions 3..=12, flexible 9);
request!(22 "InitProducerId": InitProducerIdRequest -> InitProducerIdResponse, versions 0..=4, flexible 2);

structures! {
    ProduceRequest {
        transactional_id: Option<String>,
        acks: i16,
        timeout_ms: i32,
        topics: Vec<ProduceTopic>,
    }
    ProduceTopic {
        name: String,
        partitions: Vec<ProducePartition>,
    }
    ProducePartition {
        partition: i32,
        records: Pieces,
    }
    ProduceResponse {
        topics: Vec<ProducedTopic>,
        throttle_time_ms: i32,
    }
    ProducedTopic {
        name: String,
        partitions: Vec<ProducedPartition>,
    }
    ProducedPartition {
        partition: i32,
        error_code: ErrorCode,
        base_offset: i64 = -1,
        log_append_time_ms: i64 = -1,
        [5..] log_start_offset: i64 = -1,
        [8..] record_errors: Vec<RecordError>,
        [8..] error_message: Option<String>,
    }
    RecordError {
        batch_index: i32,
        message: Option<String>,
    }

    InitProducerIdRequest {
        transactional_id: Option<String>,
        transaction_timeout_ms: i32,
        [3..] producer_id: i64 = -1,
        [3..] producer_epoch: i16 = -1,
    }
    InitProducerIdResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        producer_id: i64 = -1,
        producer_epoch: i16 = -1,
    }
}
