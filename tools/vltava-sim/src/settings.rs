//! The application's settings: small enough that whatever can fill up, expire or come due does so in every run.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use vltava::Config;

use crate::cluster::BROKER_ADDRESS;
use crate::workload::{APPLICATION_ID, Guarantee};
use crate::world::{draw_millis, pick};

/// The timeouts that faults are measured against.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    pub(crate) request: Duration,
    pub(crate) session: Duration,
    pub(crate) transaction: Duration,
    pub(crate) poll: Duration,
}

pub(crate) struct Settings {
    pub(crate) timeouts: Timeouts,
    has_static_members: bool,
    shared: BTreeMap<&'static str, String>,
}

impl Settings {
    pub(crate) fn draw(rng: &mut Rng, guarantee: Guarantee) -> Self {
        let timeouts = Timeouts {
            request: draw_millis(rng, 800..=3000),
            session: draw_millis(rng, 2000..=6000),
            transaction: draw_millis(rng, 2000..=10_000),
            poll: draw_millis(rng, 4000..=12_000),
        };
        let numbers = [
            ("request.timeout.ms", timeouts.request.as_millis()),
            ("session.timeout.ms", timeouts.session.as_millis()),
            ("transaction.timeout.ms", timeouts.transaction.as_millis()),
            ("max.poll.interval.ms", timeouts.poll.as_millis()),
            ("socket.connection.setup.timeout.ms", pick(rng, [2000, 10_000])),
            ("commit.interval.ms", pick(rng, [0, 100, 100, 400, 1000])),
            ("linger.ms", pick(rng, [0, 5, 100])),
            ("batch.size", pick(rng, [0, 100, 16_384])),
            ("buffer.memory", pick(rng, [600, 1 << 20])),
            ("max.in.flight.requests.per.connection", pick(rng, [1, 5, 5])),
            ("max.partition.fetch.bytes", pick(rng, [400, 1 << 20])),
            ("memory.max.bytes", 8 << 20),
            ("statestore.cache.max.bytes", pick(rng, [0, 500, 1 << 20])),
            ("state.checkpoint.interval.ms", pick(rng, [300, 1500, 5000, 60_000])),
            ("state.cleanup.delay.ms", pick(rng, [0, 2000, 600_000])),
            ("num.standby.replicas", pick(rng, [0, 0, 1, 2])),
            ("acceptable.recovery.lag", pick(rng, [0, 0, 10_000])),
            ("repartition.purge.interval.ms", pick(rng, [1000, 30_000])),
            // Segments are often rolled, so the broker compacts the changelogs and purges the repartition topics.
            ("topic.segment.ms", pick(rng, [2000, 3_600_000])),
        ];
        let guarantee = match guarantee {
            Guarantee::AtLeastOnce => "at_least_once",
            Guarantee::ExactlyOnce => "exactly_once_v2",
        };
        let words = [("processing.guarantee", guarantee), ("compression.type", pick(rng, ["none", "none", "lz4"]))];
        let numbers = numbers.into_iter().map(|(key, number)| (key, number.to_string()));
        let shared = numbers.chain(words.map(|(key, word)| (key, word.into()))).collect();
        Self { timeouts, has_static_members: rng.u8(..3) == 0, shared }
    }

    pub(crate) fn skip_failed_records(&mut self) {
        self.shared.insert("processing.exception.handler", "skip".into());
    }

    /// All but the state directory and the threads, for the instance with this name.
    pub(crate) fn config(&self, name: &str) -> Config {
        let config = Config::new(APPLICATION_ID).set("bootstrap.servers", BROKER_ADDRESS).set("client.id", name);
        let config = self.shared.iter().fold(config, |config, (key, value)| config.set(key, value));
        if self.has_static_members { config.set("group.instance.id", name) } else { config }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.has_static_members { "static members" } else { "dynamic members" })?;
        self.shared.iter().try_for_each(|(key, value)| write!(f, ", {key}={value}"))
    }
}
