//! The broker and the instances, and what each fault does to them.
//!
//! Dropping a `Broker` or a `Running` waits for its tasks, which nobody would poll meanwhile. So these handles are kept
//! out here, and a process's futures are always dropped first.

mod instance;
mod server;

use std::path::Path;
use std::sync::Arc;

use vltava::Running;

use self::instance::Instance;
pub(crate) use self::server::BROKER_ADDRESS;
use self::server::Server;
use crate::Verdict;
use crate::faults::{AMBUSH, Fault};
use crate::scenario::Scenario;
use crate::world::{Api, Executor, Time, World};

pub(crate) struct Cluster {
    /// First, so that it is dropped first.
    executor: Executor,
    world: Arc<World>,
    server: Server,
    instances: Vec<Instance>,
}

impl Cluster {
    /// Starts the broker. The instances wait for [`Cluster::open`].
    pub(crate) fn new(world: &Arc<World>, scenario: &Arc<Scenario>, state_dir: &Path) -> Self {
        let instance = |number| Instance::new(world, scenario, number, state_dir);
        Self {
            executor: Executor::new(world),
            world: world.clone(),
            server: Server::new(world, scenario),
            instances: (0..scenario.instances.len()).map(instance).collect(),
        }
    }

    /// Lets each instance start when its time comes.
    pub(crate) fn open(&mut self) {
        self.instances.iter_mut().for_each(Instance::open);
    }

    /// Asks every instance to close for good.
    pub(crate) fn close(&mut self) {
        self.instances.iter_mut().for_each(Instance::retire);
    }

    pub(crate) fn steps(&self) -> u64 {
        self.executor.steps()
    }

    /// Restarts whoever is due, and then takes one step or lets time pass until `limit` at most.
    pub(crate) fn step(&mut self, limit: Time) -> Verdict {
        self.server.tend(&mut self.executor)?;
        for instance in &mut self.instances {
            instance.tend(&mut self.executor)?;
        }
        let due = self.instances.iter().filter_map(Instance::due).chain(self.server.due());
        self.executor.step(due.fold(limit, Time::min));
        Ok(())
    }

    /// Whether no instance is on its way up or down.
    pub(crate) fn is_settled(&self) -> bool {
        self.instances.iter().all(Instance::is_settled)
    }

    /// The kinds of request that each instance has sent since the last call.
    pub(crate) fn take_sent(&self) -> impl Iterator<Item = (usize, Api)> {
        let sent = self.instances.iter().map(|instance| instance.link.take_sent()).enumerate();
        sent.flat_map(|(number, apis)| apis.into_iter().map(move |api| (number, api)))
    }

    pub(crate) fn strike(&mut self, number: usize, fault: Fault) -> Verdict {
        let (now, instance) = (self.world.now(), &mut self.instances[number]);
        let until = now + fault.length();
        tracing::info!("{} meets {fault:?}", instance.name);
        match fault {
            Fault::Crash(death, absence) => return instance.crash(&mut self.executor, death, absence),
            Fault::Close(absence) => instance.close(absence),
            Fault::Suspend(_) => instance.suspend(until),
            Fault::AddThread => _ = instance.running().map(Running::add_thread),
            Fault::RemoveThread => _ = instance.running().map(Running::remove_thread),
            Fault::PauseProcess(_) => instance.disturb(until).pause(until),
            Fault::PauseThread(_) => instance.disturb(until).pause_any_thread(&mut self.executor, until),
            Fault::Partition(direction, _) => instance.disturb(until).link.cut(direction, until),
            Fault::Congestion { latency, .. } => instance.disturb(until).link.congest(latency, until),
            Fault::Mishap(api, mishap) => instance.disturb(until).link.ambush(api, mishap, now + AMBUSH),
            Fault::CrashBroker { death, after_writes, down } => {
                self.disturb_all(until);
                self.server.crash(death, after_writes, down);
            }
            Fault::PauseBroker(_) => {
                self.disturb_all(until);
                self.server.pause(until);
            }
        }
        Ok(())
    }

    fn disturb_all(&mut self, until: Time) {
        for instance in &mut self.instances {
            instance.disturb(until);
        }
    }
}
