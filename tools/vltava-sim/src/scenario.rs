//! All that a seed decides before the simulation starts.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use crate::faults::{Blow, Storm};
use crate::settings::Settings;
use crate::workload::{Guarantee, Release, Workload};
use crate::world::{Time, draw_millis, pick};

pub(crate) struct Scenario {
    pub(crate) workload: Arc<Workload>,
    pub(crate) settings: Settings,
    pub(crate) transaction_version: i16,
    /// The longest that a packet takes on a sound link.
    pub(crate) latency: Duration,
    pub(crate) instances: Vec<Debut>,
    pub(crate) blows: Vec<Blow>,
    /// When every fault is over.
    pub(crate) calm: Time,
}

/// How an instance first appears.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Debut {
    pub(crate) at: Time,
    pub(crate) threads: usize,
    /// When it is restarted into the second release, if there is one. From the first such time on, any start is of that.
    pub(crate) upgrades_at: Option<Time>,
}

impl Scenario {
    pub(crate) fn draw(rng: &mut Rng) -> Self {
        let guarantee = if rng.u8(..6) == 0 { Guarantee::AtLeastOnce } else { Guarantee::ExactlyOnce };
        let mut settings = Settings::draw(rng, guarantee);
        let storm_ends = draw_millis(rng, 8000..=30_000);
        let upgrades = rng.u8(..3) == 0;
        let debut = |number| {
            let is_late = number > 0 && rng.u8(..3) == 0;
            Debut {
                at: if is_late { storm_ends * rng.u32(..100) / 100 } else { Time::ZERO },
                threads: rng.usize(1..=3),
                upgrades_at: upgrades.then(|| storm_ends * rng.u32(..100) / 100),
            }
        };
        let mut instances: Vec<_> = (0..4).map(debut).collect();
        instances.truncate(pick(rng, [1, 2, 2, 3, 3, 4]));
        let blows = Storm { rng, instances: instances.len(), guarantee, timeouts: settings.timeouts }.draw(storm_ends);
        let calm = blows.iter().map(Blow::over_by).fold(storm_ends, Time::max);
        let workload = Arc::new(Workload::draw(rng, guarantee, storm_ends, calm));
        if workload.skips_failed_records() {
            settings.skip_failed_records();
        }
        Self {
            workload,
            settings,
            transaction_version: rng.i16(1..=2),
            latency: Duration::from_micros(pick(rng, [100, 2000, 20_000])),
            instances,
            blows,
            calm,
        }
    }

    /// What an instance runs if it starts at this time.
    pub(crate) fn release_at(&self, time: Time) -> Release {
        let has_begun = self.instances.iter().filter_map(|debut| debut.upgrades_at).any(|at| at <= time);
        if has_begun { Release::Second } else { Release::First }
    }

    pub(crate) fn log(&self) {
        tracing::info!("{}", self.workload);
        tracing::info!("{}", self.settings);
        tracing::info!("transaction version {}, latency {:?}", self.transaction_version, self.latency);
        tracing::info!("{:?}, with {} faults that are over by {:?}", self.instances, self.blows.len(), self.calm);
    }
}
