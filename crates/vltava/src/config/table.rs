//! The one table of an application's settings. The tables in `docs/configuration.md` are generated from it.
//!
//! Its words are Markdown, with links as from `docs/`.

use super::setting::Fallback::{Is, Said};
use super::setting::{Setting, setting};

/// Each heading of the page, with the settings under it.
pub(super) const SECTIONS: &[(&str, &[Setting])] = &[
    ("The application", APPLICATION),
    ("Several instances", INSTANCES),
    ("State and memory", STATE),
    ("Writing and reading", TRANSFER),
    ("Timeouts", TIMEOUTS),
    ("HTTP", HTTP),
    ("The embedded broker", EMBEDDED),
];

const APPLICATION: &[Setting] = &[
    setting("application.id", Said("required"), "Names the group, and begins the names of internal topics"),
    setting(
        "bootstrap.servers",
        Said("required"),
        "`host:port`, several with commas between, or `embedded:DIR` for the [embedded \
         broker](embedded-broker.md)",
    )
    .for_clients_too(),
    setting("client.id", Said("the application's id"), "The name in the broker's logs and quotas")
        .in_java("with a random suffix")
        .for_clients_too(),
    setting("num.stream.threads", Is("1"), "Threads that run tasks, at the start"),
    setting(
        "processing.guarantee",
        Is("at_least_once"),
        "Or `exactly_once_v2`; see [the guarantees](running.md#guarantees)",
    ),
    setting(
        "commit.interval.ms",
        Said("1000, or 100 under exactly-once"),
        "How long work stays uncommitted, and so how long a cache holds a result back",
    )
    .in_java("30000, or 100"),
    setting(
        "max.task.idle.ms",
        Is("0"),
        "How long a task with several inputs waits for one that is empty. With -1 it does not even wait for a \
         backlog to be fetched",
    ),
    setting(
        "auto.offset.reset",
        Said("none set"),
        "`earliest`, `latest` or `none`, for sources without a policy of their own. Unset, a new application \
         starts at the earliest record, and input trimmed past the committed offset is an error",
    )
    .in_java("`earliest`"),
    setting(
        "isolation.level",
        Said("by the guarantee"),
        "For inputs: `read_uncommitted`, or `read_committed`, which exactly-once requires. Restoring always reads \
         committed records",
    ),
    setting(
        "deserialization.exception.handler",
        Said("`fail`"),
        "Or `skip` or `dead_letter`; see [Bad records](bad-records.md)",
    )
    .in_java("A class"),
    setting("processing.exception.handler", Said("`fail`"), "The same").in_java("A class"),
    setting("production.exception.handler", Said("`fail`"), "The same").in_java("A class"),
    setting("default.deserialization.exception.handler", Said(""), "The older name"),
    setting("default.production.exception.handler", Said(""), "The older name"),
    setting("errors.dead.letter.queue.topic.name", Said("none"), "Where dead letters go")
        .in_java("Also written to before failing"),
    setting("replication.factor", Is("-1"), "For the topics that are created. -1 is the cluster's default"),
    setting(
        "windowstore.changelog.additional.retention.ms",
        Is("86400000"),
        "How much longer than its store a changelog of windows or sessions keeps its records",
    ),
    setting(
        "repartition.purge.interval.ms",
        Is("30000"),
        "How often committed records are deleted from repartition topics",
    ),
];

const INSTANCES: &[Setting] = &[
    setting("group.instance.id", Said("none"), "Makes the instance a static member. It is named as a topic is"),
    setting("num.standby.replicas", Is("0"), "Copies of each task's state on other instances"),
    setting(
        "max.warmup.replicas",
        Is("2"),
        "How many more copies the group may make at a time, in order to move tasks",
    ),
    setting(
        "acceptable.recovery.lag",
        Is("10000"),
        "How many changelog records a copy may lack and still be given its task",
    ),
    setting(
        "client.rack",
        Said("none"),
        "Keeps standbys out of their task's rack, and lets brokers serve fetches from this one",
    )
    .in_java("standbys only with `rack.aware.assignment.strategy`"),
    setting(
        "client.tag.",
        Said("none"),
        "With a name after it, something else that the instance may fail together with: `client.tag.zone=b`",
    ),
    setting(
        "rack.aware.assignment.tags",
        Said("none"),
        "The names of the tags by which standbys are spread, with commas between",
    ),
];

const STATE: &[Setting] = &[
    setting(
        "state.dir",
        Said("`vltava` in the temporary directory"),
        "Holds a directory for each application, which one instance locks",
    )
    .in_java("`kafka-streams` there"),
    setting(
        "state.checkpoint.interval.ms",
        Is("60000"),
        "How often stores are saved to disk, which bounds what is restored after a crash",
    )
    .in_java("no such key"),
    setting("state.cleanup.delay.ms", Is("600000"), "How long state stays on disk after its task has moved away"),
    setting(
        "memory.max.bytes",
        Said("256 MiB, or half a container's limit if that is less"),
        "The budget for the whole instance, at least 8 MiB",
    )
    .in_java("no such key"),
    setting("statestore.cache.max.bytes", Said("1/8 of the budget"), "The write-back caches. 0 turns them off")
        .in_java("10 MiB"),
    setting("buffer.memory", Said("1/8 of the budget"), "Output that is not yet acknowledged")
        .in_java("32 MiB for each thread"),
];

const TRANSFER: &[Setting] = &[
    setting("compression.type", Is("none"), "Or `gzip`, `snappy`, `lz4` or `zstd`"),
    setting("linger.ms", Is("100"), "How long output waits for its batch to fill"),
    setting("batch.size", Is("524288"), "A batch's size before compression. One that a topic refuses is split")
        .in_java("16384"),
    setting("max.request.size", Is("1048576"), "The largest record, and the size of a request"),
    setting("max.in.flight.requests.per.connection", Is("5"), "From 1 to 5"),
    setting("fetch.min.bytes", Is("1"), "What a broker waits for before it answers a fetch"),
    setting("fetch.max.wait.ms", Is("500"), "How long it waits for that"),
    setting("fetch.max.bytes", Said("1/4 of a thread's share for input"), "The size of a fetch's response")
        .in_java("50 MiB"),
    setting("max.partition.fetch.bytes", Is("1048576"), "One partition's part of it"),
];

const TIMEOUTS: &[Setting] = &[
    setting("session.timeout.ms", Is("45000"), "How long the group waits for an instance that has died"),
    setting(
        "heartbeat.interval.ms",
        Said("250, or a third of the session if that is less"),
        "Also how soon a rebalance is noticed, and so most of a failover's time",
    )
    .in_java("3000"),
    setting(
        "max.poll.interval.ms",
        Is("300000"),
        "How long an operator may block, and how long a rebalance waits for this instance",
    ),
    setting("transaction.timeout.ms", Is("10000"), "How long a transaction may stay open before the cluster aborts it"),
    setting(
        "socket.connection.setup.timeout.ms",
        Is("10000"),
        "For opening a connection. At the start, also how long an unreachable cluster is tried again",
    )
    .for_clients_too(),
    setting("request.timeout.ms", Is("30000"), "For one response").for_clients_too(),
    setting(
        "task.timeout.ms",
        Said("no limit"),
        "How long failures that may pass are retried before they count as errors",
    )
    .in_java("300000"),
    setting("delivery.timeout.ms", Said("`task.timeout.ms`"), "The same for writes").in_java("120000"),
    setting("retry.backoff.ms", Is("100"), "The first pause before a retry").for_clients_too(),
    setting("retry.backoff.max.ms", Is("1000"), "The longest").for_clients_too(),
    setting(
        "metadata.max.age.ms",
        Is("300000"),
        "How long the producer trusts what it knows of a leader, and how often new partitions and topics are \
         looked for",
    ),
];

/// `vltava-http` reads these, except for the last.
const HTTP: &[Setting] = &[
    setting(
        "application.server",
        Said("none"),
        "The `host:port` at which other instances reach this one. Port 0 picks a free one",
    ),
    setting("http.listen", Said("`application.server`"), "What to bind, such as `0.0.0.0:7070`"),
    setting("http.token", Said("none"), "The bearer tokens that are accepted, with commas between"),
    setting("http.allow.anonymous", Said("false"), "Whether stores may be exposed beyond loopback with no token"),
    setting("http.tls.certificate.location", Said("none"), "A PEM file with the certificate and its chain"),
    setting("http.tls.key.location", Said("none"), "A PEM file with its key, unencrypted"),
    setting(
        "http.tls.ca.location",
        Said("the system's"),
        "A PEM file with the authorities that vouch for other instances",
    ),
    setting("thread.stuck.ms", Is("60000"), "How long an operator may block before `/live` fails"),
];

const EMBEDDED: &[Setting] = &[
    setting("embedded.listen", Is("127.0.0.1:0"), "Where it listens. Port 0 picks a free one").for_clients_too(),
    setting("embedded.sync", Is("false"), "Whether a write reaches the device before it is acknowledged")
        .for_clients_too(),
];
