//! The names of our own metrics, and what each means.

/// A name and its help.
pub(crate) type Family = (&'static str, &'static str);

macro_rules! families {
    ($($constant:ident $name:literal: $help:literal;)*) => {
        $(pub(crate) const $constant: Family = (concat!("vltava_", $name), $help);)*

        #[test]
        fn the_names_are_those_of_the_baseline() {
            let mut names = [$($constant.0),*];
            names.sort_unstable();
            vltava_baseline::assert_promises("api/metrics.txt", names);
        }
    };
}

families! {
    STATE "state": "1 for the state that the instance is in, and 0 for the others.";
    READY "ready": "1 from the time that the instance has restored its state, until it closes.";
    LIVE "live": "0 if a thread is stuck, or the instance has failed.";
    THREADS "threads": "Stream threads.";
    THREAD_FAILURES "thread_failures_total": "Errors that have ended a stream thread.";
    TASKS "tasks": "Tasks that the group has given to this instance.";
    REBALANCES "rebalances_total": "Rebalances that this instance has come through.";
    CONSUMED "records_consumed_total": "Input records processed.";
    PRODUCED "records_produced_total": "Records that have reached a sink.";
    OPERATOR_RECORDS "operator_records_total": "Records that have entered an operator.";
    LAG "lag_records": "Offsets between a running task and the end of its input.";
    LATENCY "record_latency_seconds": "The wall clock minus the timestamps of records as they are processed.";
    COMMITS "commit_duration_seconds": "The time that commits take.";
    RESTORE_REMAINING "restore_remaining_records": "Offsets between a store and the end of its changelog.";
    RESTORED "restored_records_total": "Offsets of changelogs that have been read into stores.";
    STORE_MEMORY "store_memory_bytes": "The memory that a store's encoded rows take.";
    STORE_DISK "store_disk_bytes": "The space that a store's files take.";
    MEMORY_USED "memory_used_bytes": "The memory in use that counts against the budget.";
    MEMORY_BUDGET "memory_budget_bytes": "The setting memory.max.bytes.";
    DROPPED "dropped_records_total": "Records that were dropped on purpose.";
    JOIN_MATCHES "join_matches_total": "Pairs that a join has found.";
    JOIN_MISSES "join_misses_total": "Records for which a join has found no match.";
    CALLS "async_calls_total": "Tries of async calls that have ended.";
    CALLS_IN_FLIGHT "async_calls_in_flight": "Async calls that are under way.";
    CLIENT_ERRORS "client_errors_total": "Failures of requests to Kafka, most of which are tried again.";
    CONNECTOR_FAILURES "connector_failures_total": "Failures after which a connector has tried again.";
    QUERIES "queries_total": "Queries that were put to this instance.";
}

/// In seconds.
pub(crate) const COMMIT_BOUNDS: &[f64] =
    &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
pub(crate) const LATENCY_BOUNDS: &[f64] =
    &[0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 3600.0, 86400.0];
