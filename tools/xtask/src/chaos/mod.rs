//! Exactly-once under faults: real processes on three brokers are killed and paused while payments flow.
//!
//! A seed fixes a run's settings, faults and input, but not its timing. Java's own clients write the input and read the
//! results, so that a fault of our client cannot hide itself.

mod audit;
mod instance;
mod plan;
mod relay;
pub(crate) mod soak;
mod traffic;

use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

use self::instance::Instance;
use self::plan::{BROKERS, Outage, Plan};
use self::traffic::{Progress, Traffic};
use crate::cluster::Cluster;
use crate::java::Jars;
use crate::{process, workspace};

/// How long anything may take that must happen in the end. It is far more than a busy machine needs.
const PATIENCE: Duration = Duration::from_secs(240);

/// Failures are noticed, transactions time out and changelogs are compacted, all within a run.
const BROKER_SETTINGS: &str = "
    broker.heartbeat.interval.ms=1000
    broker.session.timeout.ms=4000
    replica.lag.time.max.ms=5000
    transaction.abort.timed.out.transaction.cleanup.interval.ms=500
    log.initial.task.delay.ms=1000
    log.cleaner.backoff.ms=2000
";

pub(crate) fn run(runs: u32, first_seed: u32) -> Result<()> {
    let jars = Jars::pinned()?;
    let class_path = env::join_paths([jars.compile_sources()?, jars.class_path()])?;
    process::run("build vltava-chaos", workspace::cargo().args(["build", "--package", "vltava-chaos"]))?;
    let program = &workspace::target_dir()?.join("debug/vltava-chaos");
    let mut cluster = Cluster::start_light(&Jars::chosen()?, BROKERS, BROKER_SETTINGS)?;

    for seed in (u64::from(first_seed)..).take(runs as usize) {
        let dir = TempDir::with_prefix(format!("vltava-chaos-{seed}-"))?;
        let application = format!("chaos-{seed}");
        let run = Run { application, program, topology: "payments", dir: dir.path(), began: Instant::now() };
        if let Err(error) = run.perform(Plan::draw(seed), &mut cluster, &class_path) {
            let dir = dir.keep();
            cluster.copy_logs(&dir)?;
            return Err(error.context(format!("seed {seed} failed, and its logs are in {}", dir.display())));
        }
    }
    println!("nothing was lost, doubled or out of order in {runs} run(s)");
    Ok(())
}

struct Run<'a> {
    application: String,
    /// A build of `vltava-chaos`, and which of its topologies to run.
    program: &'a Path,
    topology: &'a str,
    dir: &'a Path,
    began: Instant,
}

impl Run<'_> {
    fn perform(&self, plan: Plan, cluster: &mut Cluster, class_path: &OsStr) -> Result<()> {
        println!("{}: {plan}", self.application);
        let (bootstrap, progress) = (cluster.bootstrap(), &Progress::default());
        let mut traffic = Traffic::start(self, &bootstrap, class_path, plan.seed, progress)?;
        let mut instances = Vec::new();
        for number in 1..=plan.scripts.len() {
            instances.push(Instance::start(self, number, &bootstrap, &plan.settings(number))?);
        }
        // The internal topics cannot be created while a broker is down.
        process::wait_for("the first output", PATIENCE, || {
            instances.iter_mut().try_for_each(Instance::check)?;
            traffic.flow().map(|()| progress.outputs() > 0)
        })?;

        thread::scope(|scope| {
            let mut victims = vec![scope.spawn(|| self.afflict_brokers(cluster, &plan.outages))];
            for (instance, script) in instances.iter_mut().zip(&plan.scripts) {
                victims.push(scope.spawn(move || script.iter().try_for_each(|step| instance.suffer(step, progress))));
            }
            process::poll(|| traffic.flow().map(|()| victims.iter().all(|it| it.is_finished()).then_some(())))?;
            victims.into_iter().try_for_each(|victim| victim.join().map_err(|_| anyhow!("a thread panicked"))?)
        })?;

        let (calm, under_faults) = (Instant::now(), progress.outputs());
        self.note("the faults are over");
        traffic.pay_everyone()?;
        if let Err(error) = drain(&mut traffic, &mut instances, progress) {
            // What is missing tells more than that something is.
            return Err(traffic.audit().err().map_or(anyhow!("{error:#}"), |why| why.context(error)));
        }
        let settling = calm.elapsed();
        instances.iter_mut().try_for_each(Instance::stop)?;
        let payments = traffic.finish()?;
        self.note(&format!(
            "passed: {payments} payments, {under_faults} of them through before the calm, the rest in {settling:.1?}"
        ));
        Ok(())
    }

    /// One broker is down at a time, so a majority stays up.
    fn afflict_brokers(&self, cluster: &mut Cluster, outages: &[Outage]) -> Result<()> {
        for &Outage { after, broker, lasts } in outages {
            process::watch(after, || Ok(()))?;
            self.note(&format!("broker {}: killed", broker + 1));
            cluster.kill(broker);
            process::watch(lasts, || Ok(()))?;
            cluster.restart(broker)?;
            self.note(&format!("broker {}: back", broker + 1));
        }
        Ok(())
    }

    fn note(&self, event: &str) {
        println!("{:>7.1} s  {event}", self.began.elapsed().as_secs_f64());
    }

    /// Opens one of the run's logs for appending.
    fn log(&self, name: &str) -> Result<fs::File> {
        let path = self.dir.join(name);
        fs::File::options().create(true).append(true).open(&path).with_context(|| format!("{}", path.display()))
    }
}

/// Waits for the outputs of all payments. A slow machine may take its time, as long as they keep coming.
fn drain(traffic: &mut Traffic, instances: &mut [Instance], progress: &Progress) -> Result<()> {
    while !traffic.is_drained()? {
        let before = progress.outputs();
        process::wait_for("more output", PATIENCE, || {
            instances.iter_mut().try_for_each(Instance::check)?;
            Ok(traffic.is_drained()? || progress.outputs() > before)
        })?;
    }
    Ok(())
}
