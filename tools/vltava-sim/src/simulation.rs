//! One run, from the first start to the last check.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use vltava_host::{Host, Task, block_on};

use crate::Verdict;
use crate::cluster::Cluster;
use crate::faults::{AMBUSH, Blow};
use crate::scenario::Scenario;
use crate::tester::{Reader, Tester};
use crate::world::{Link, MemoryDisk, Process, Time, World};

/// How long each stage may take once nothing more goes wrong. The timeouts that a recovery can have to wait for, one
/// after another, come to about half of it.
const BOUND: Duration = Duration::from_secs(60);

pub(crate) struct Simulation {
    cluster: Cluster,
    world: Arc<World>,
    scenario: Arc<Scenario>,
    /// The tester's.
    host: Host,
    reader: Option<Task<Verdict>>,
    coming: VecDeque<Blow>,
    /// Faults that wait for their cue. Once it has come, each has the step at which it strikes.
    lurking: Vec<(Blow, Option<u64>)>,
}

impl Simulation {
    pub(crate) fn new(world: &Arc<World>, scenario: Scenario, state_dir: &Path) -> Self {
        let scenario = Arc::new(scenario);
        let tester = Process::start(world, "tester".into(), &Link::new(scenario.latency), MemoryDisk::default());
        Self {
            cluster: Cluster::new(world, &scenario, state_dir),
            world: world.clone(),
            scenario,
            host: tester.host(),
            reader: None,
            coming: VecDeque::new(),
            lurking: Vec::new(),
        }
    }

    pub(crate) fn steps(&self) -> u64 {
        self.cluster.steps()
    }

    pub(crate) fn run(&mut self) -> Verdict {
        self.scenario.log();
        let (host, workload) = (self.host.clone(), self.scenario.workload.clone());
        let tester = self.finish("the topics were not created", BOUND, Tester::prepare(host, workload))?;

        let (follow_outputs, finish) = oneshot::channel();
        self.reader = Some(self.host.spawn(Reader::run(tester.clone(), finish)));
        self.cluster.open();
        self.coming = self.scenario.blows.iter().copied().collect();
        let deadline = self.scenario.calm + BOUND;
        self.finish("the input was not accepted", deadline, tester.clone().feed(self.world.clone()))?;

        tracing::info!("the faults are over");
        self.finish("the application has not caught up", deadline + 10 * BOUND, tester.await_catching_up(BOUND))?;
        let deadline = deadline.max(self.world.now() + BOUND);
        self.run_until("an instance has not started or closed", deadline, |this| this.cluster.is_settled())?;

        if self.scenario.workload.needs_silence() {
            let host = self.host.clone();
            let silence = async move {
                host.sleep(BOUND / 2).await;
                Ok(())
            };
            self.finish("the silence has not ended", self.world.now() + BOUND, silence)?;
        }

        tracing::info!("closing every instance");
        self.cluster.close();
        self.run_until("an instance has not closed", self.world.now() + BOUND, |this| this.cluster.is_settled())?;

        drop(follow_outputs);
        self.run_until("a transaction is still open", self.world.now() + BOUND, |this| this.reader.is_none())
    }

    /// Runs everything until some work of the tester's is done.
    fn finish<T: Send + 'static>(
        &mut self,
        failure: &str,
        deadline: Time,
        work: impl Future<Output = Verdict<T>> + Send + 'static,
    ) -> Verdict<T> {
        let task = self.host.spawn(work);
        self.run_until(failure, deadline, |_| task.is_finished())?;
        outcome(task)
    }

    fn run_until(&mut self, failure: &str, deadline: Time, is_done: impl Fn(&Self) -> bool) -> Verdict {
        while !is_done(self) {
            if self.world.now() >= deadline {
                return Err(format!("{failure}, {:.0?} after the last fault", deadline - self.scenario.calm).into());
            }
            self.strike()?;
            let ambushes_end = self.lurking.iter().map(|(blow, _)| blow.at + AMBUSH);
            let due = ambushes_end.chain(self.coming.front().map(|blow| blow.at)).fold(deadline, Time::min);
            self.cluster.step(due)?;
            self.reader.take_if(|reader| reader.is_finished()).map_or(Ok(()), outcome)?;
        }
        Ok(())
    }

    /// Lets those faults strike whose moment has come.
    fn strike(&mut self) -> Verdict {
        let (now, steps) = (self.world.now(), self.cluster.steps());
        while let Some(blow) = self.coming.pop_front_if(|blow| blow.at <= now) {
            self.lurking.push((blow, blow.cue.is_none().then_some(steps)));
        }
        for (instance, sent) in self.cluster.take_sent() {
            for (blow, step) in self.lurking.iter_mut().filter(|(blow, _)| blow.instance == instance) {
                *step = step.or(blow.cue.filter(|&(api, _)| api == sent).map(|(_, delay)| steps + delay));
            }
        }
        let is_due =
            |(blow, step): &mut (Blow, Option<u64>)| now >= blow.at + AMBUSH || step.is_some_and(|at| steps >= at);
        self.lurking.extract_if(.., is_due).try_for_each(|(blow, _)| self.cluster.strike(blow.instance, blow.fault))
    }
}

/// Of a task that has finished.
fn outcome<T>(task: Task<Verdict<T>>) -> Verdict<T> {
    block_on(task).ok_or("the tester was cancelled")?
}
