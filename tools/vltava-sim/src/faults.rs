//! What goes wrong, to whom, and when.

use std::time::Duration;

use fastrand::Rng;
use vltava_wire::messages::*;

use crate::settings::Timeouts;
use crate::workload::Guarantee;
use crate::world::{Api, Death, Direction, Mishap, Time, draw_millis, pick};

/// How long a fault waits for the request that it is aimed at.
pub(crate) const AMBUSH: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Crash(Death, Absence),
    Close(Absence),
    PauseProcess(Duration),
    /// Any one of the threads, the I/O thread included.
    PauseThread(Duration),
    /// By the application's own `pause` and `resume`.
    Suspend(Duration),
    AddThread,
    RemoveThread,
    Partition(Direction, Duration),
    Congestion {
        latency: Duration,
        lasting: Duration,
    },
    Mishap(Api, Mishap),
    /// With `after_writes`, it comes in the middle of the broker's work on its disk.
    CrashBroker {
        death: Death,
        after_writes: Option<u32>,
        down: Duration,
    },
    PauseBroker(Duration),
}

/// What becomes of an instance that has ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Absence {
    /// `None` is for good.
    pub(crate) down: Option<Duration>,
    pub(crate) loses_state: bool,
}

/// A fault in its place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blow {
    pub(crate) at: Time,
    pub(crate) instance: usize,
    /// It waits until the instance sends such a request, and then for so many steps of the scheduler.
    pub(crate) cue: Option<(Api, u64)>,
    pub(crate) fault: Fault,
}

impl Fault {
    /// The longest that it goes on for.
    pub(crate) fn length(self) -> Duration {
        match self {
            Self::Crash(_, absence) | Self::Close(absence) => absence.down.unwrap_or_default(),
            Self::PauseProcess(length) | Self::PauseThread(length) | Self::PauseBroker(length) => length,
            Self::Suspend(length) | Self::Partition(_, length) | Self::Congestion { lasting: length, .. } => length,
            Self::AddThread | Self::RemoveThread => Duration::ZERO,
            Self::Mishap(_, Mishap::Delay(delay)) => AMBUSH + delay,
            Self::Mishap(..) => AMBUSH,
            Self::CrashBroker { down, .. } => AMBUSH + down,
        }
    }
}

impl Blow {
    pub(crate) fn over_by(&self) -> Time {
        self.at + self.cue.map_or(Duration::ZERO, |_| AMBUSH) + self.fault.length()
    }
}

/// Draws faults for one scenario.
pub(crate) struct Storm<'a> {
    pub(crate) rng: &'a mut Rng,
    pub(crate) instances: usize,
    pub(crate) guarantee: Guarantee,
    pub(crate) timeouts: Timeouts,
}

type Draw = fn(&mut Storm<'_>, usize) -> Fault;

/// The likelier kinds are listed more than once.
const KINDS: &[Draw] = &[
    |storm, instance| Fault::Crash(storm.death(), storm.absence(instance)),
    |storm, instance| Fault::Crash(storm.death(), storm.absence(instance)),
    |storm, instance| Fault::Close(storm.absence(instance)),
    |storm, _| Fault::PauseProcess(storm.length()),
    |storm, _| Fault::PauseThread(storm.length()),
    |storm, _| Fault::PauseThread(storm.length()),
    |storm, _| Fault::Suspend(storm.length()),
    |storm, _| pick(storm.rng, [Fault::AddThread, Fault::RemoveThread]),
    |storm, _| {
        Fault::Partition(pick(storm.rng, [Direction::Inbound, Direction::Outbound, Direction::Both]), storm.length())
    },
    |storm, _| Fault::Congestion { latency: draw_millis(storm.rng, 20..=800), lasting: storm.length() },
    |storm, _| Fault::Mishap(storm.api(), Mishap::Delay(storm.length())),
    |storm, _| Fault::Mishap(storm.api(), Mishap::Delay(storm.timeouts.request + draw_millis(storm.rng, 0..=1500))),
    |storm, _| Fault::Mishap(storm.api(), Mishap::LoseRequest { reset: storm.rng.bool() }),
    |storm, _| Fault::Mishap(storm.api(), Mishap::LoseReply { reset: storm.rng.bool() }),
    |storm, _| {
        let after_writes = storm.rng.bool().then(|| storm.rng.u32(..12));
        Fault::CrashBroker { death: storm.death(), after_writes, down: storm.length() }
    },
    |storm, _| Fault::PauseBroker(storm.length()),
];

impl Storm<'_> {
    /// Faults that begin before `end`, in order. Each storm has only some of the kinds, since a steady mixture of all
    /// would seldom let one of them strike several times running.
    pub(crate) fn draw(&mut self, end: Time) -> Vec<Blow> {
        let mut kinds = KINDS.to_vec();
        self.rng.shuffle(&mut kinds);
        kinds.truncate(self.rng.usize(2..=KINDS.len()));
        let longest_gap = pick(self.rng, [1000, 3000, 6000]);
        let (mut blows, mut at) = (Vec::new(), draw_millis(self.rng, 0..=3000));
        while at < end {
            let instance = self.rng.usize(..self.instances);
            let fault = kinds[self.rng.usize(..kinds.len())](self, instance);
            let is_cued = !matches!(fault, Fault::Mishap(..)) && self.rng.u8(..3) > 0;
            let cue = is_cued.then(|| (self.api(), pick(self.rng, [0, 4, 16, 60])));
            let cue = cue.map(|(api, most_steps)| (api, self.rng.u64(..=most_steps)));
            blows.push(Blow { at, instance, cue, fault });
            at += draw_millis(self.rng, 0..=longest_gap);
        }
        blows
    }

    /// A hiccup, or about as long as one of the timeouts, or longer than all.
    fn length(&mut self) -> Duration {
        let Timeouts { request, session, transaction, poll } = self.timeouts;
        let longest = session.max(transaction).max(poll);
        let scale = pick(self.rng, [request / 10, request, session, session * 3 / 2, transaction, longest * 3 / 2]);
        scale * self.rng.u32(70..=130) / 100
    }

    fn death(&mut self) -> Death {
        pick(self.rng, [Death::Noticed, Death::Noticed, Death::Silent])
    }

    /// The first instance always comes back, so that someone is left to finish.
    fn absence(&mut self, instance: usize) -> Absence {
        let down = if self.rng.bool() { draw_millis(self.rng, 0..=300) } else { self.length() };
        Absence { down: (instance == 0 || self.rng.u8(..10) > 0).then_some(down), loses_state: self.rng.u8(..4) == 0 }
    }

    /// Mostly one of the requests that make up a commit.
    fn api(&mut self) -> Api {
        let produce = Api::named::<ProduceRequest>();
        let others = [
            Api::named::<JoinGroupRequest>(),
            Api::named::<SyncGroupRequest>(),
            Api::named::<HeartbeatRequest>(),
            Api::named::<LeaveGroupRequest>(),
            Api::named::<FetchRequest>(),
            Api::named::<OffsetFetchRequest>(),
            Api::named::<ListOffsetsRequest>(),
            Api::named::<InitProducerIdRequest>(),
        ];
        let (end, offsets) = (Api::named::<EndTxnRequest>(), Api::named::<TxnOffsetCommitRequest>());
        let (add, add_group) = (Api::named::<AddPartitionsRequest>(), Api::named::<AddOffsetsRequest>());
        match self.guarantee {
            _ if self.rng.u8(..3) == 0 => pick(self.rng, others),
            Guarantee::AtLeastOnce => pick(self.rng, [produce, Api::named::<OffsetCommitRequest>()]),
            Guarantee::ExactlyOnce => {
                pick(self.rng, [produce, produce, add, add_group, offsets, offsets, end, end, end])
            }
        }
    }
}
