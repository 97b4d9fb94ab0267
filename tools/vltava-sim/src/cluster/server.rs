//! The broker's machine.

use std::sync::Arc;
use std::time::Duration;

use vltava_broker::{Broker, Options};

use crate::Verdict;
use crate::faults::AMBUSH;
use crate::scenario::Scenario;
use crate::world::{Death, Executor, Link, MemoryDisk, Process, Time, World};

pub(crate) const BROKER_ADDRESS: &str = "broker:9092";

pub(super) struct Server {
    world: Arc<World>,
    link: Arc<Link>,
    options: Options,
    life: Life,
}

enum Life {
    Down { until: Time, disk: MemoryDisk },
    Up { process: Arc<Process>, doom: Option<Doom>, _broker: Broker },
}

/// A crash that comes when the disk stops, or else at a time.
#[derive(Clone, Copy)]
struct Doom {
    at: Time,
    death: Death,
    down: Duration,
}

impl Server {
    pub(super) fn new(world: &Arc<World>, scenario: &Scenario) -> Self {
        Self {
            world: world.clone(),
            link: Link::new(Duration::ZERO),
            options: Options::new("/broker")
                .listen(BROKER_ADDRESS)
                .cleanup_interval(Duration::from_secs(4))
                .transaction_version(scenario.transaction_version),
            life: Life::Down { until: Time::ZERO, disk: MemoryDisk::default() },
        }
    }

    pub(super) fn due(&self) -> Option<Time> {
        match &self.life {
            Life::Down { until, .. } => Some(*until),
            Life::Up { doom, .. } => doom.map(|doom| doom.at),
        }
    }

    pub(super) fn tend(&mut self, executor: &mut Executor) -> Verdict {
        let now = self.world.now();
        match &self.life {
            Life::Down { until, disk } if now >= *until => {
                tracing::info!("the broker starts");
                let process = Process::start(&self.world, "broker".into(), &self.link, disk.clone());
                let started = Broker::start_on(&process.host(), self.options.clone());
                let _broker = started.map_err(|error| format!("the broker cannot start: {error}"))?;
                self.life = Life::Up { process, doom: None, _broker };
            }
            Life::Up { process, doom: Some(doom), .. } if now >= doom.at || process.disk().has_stopped() => {
                tracing::info!("the broker crashes");
                let disk = process.disk().remains();
                executor.kill(process, doom.death);
                self.life = Life::Down { until: now + doom.down, disk };
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn crash(&mut self, death: Death, after_writes: Option<u32>, down: Duration) {
        if let Life::Up { process, doom: doom @ None, .. } = &mut self.life {
            after_writes.inspect(|&writes| process.disk().stop_after(writes));
            *doom = Some(Doom { at: self.world.now() + after_writes.map_or(Duration::ZERO, |_| AMBUSH), death, down });
        }
    }

    pub(super) fn pause(&self, until: Time) {
        if let Life::Up { process, .. } = &self.life {
            process.pause(until);
        }
    }
}
