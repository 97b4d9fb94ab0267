//! Runs tasks against a cluster.
//!
//! | Thread | Owns |
//! |---|---|
//! | [`supervisor`] | Membership of the group, and which task is where |
//! | [`keeper`] | The stores of tasks that are not running |
//! | [`globals`], if there are any | The writing of global stores |
//! | [`worker`], one for each stream thread | Running tasks, with a consumer and a producer |
//!
//! They talk through channels, and share nothing that changes but the global stores and the [`Bridge`].

mod assignor;
#[cfg(test)]
mod assignor_tests;
mod bridge;
mod bulletin;
mod changelogs;
mod chores;
mod commit;
mod crew;
mod globals;
mod identity;
mod intake;
mod internal_topics;
mod keeper;
mod leader;
mod outbox;
mod outline;
mod pace;
mod protocol;
mod pulse;
mod report;
mod room;
mod soundings;
mod supervisor;
mod upgrade;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use vltava_client::{Client, Group, TopicInfo};
use vltava_host::Task;
use vltava_state::StateDir;
use vltava_wire::check_topic_name;

pub(crate) use self::assignor::{Holding, Policy as Placement};
pub(crate) use self::bridge::{Bridge, Wishes};
pub(crate) use self::pulse::Watch;
pub(crate) use self::report::Thread;
use self::supervisor::{Ending, Supervisor};
pub(crate) use self::upgrade::{Journal, move_state};
use crate::config::{Budget, Settings};
use crate::query::Atlas;
use crate::task::{Blueprint, Shared, TaskId};
use crate::{Error, ErrorKind, Manifest, Result, State, Topology};

/// How long closing may take, unless the caller says otherwise.
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);

/// An application outlasts any outage, but a call that starts one must return.
const START_TIMEOUT: Duration = Duration::from_secs(300);

/// One stream thread's tasks.
type Tasks = BTreeMap<TaskId, crate::task::Task>;

/// When an application ends, short of an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    Stopped,
    Drained,
}

/// What every part of a running application is given.
#[derive(Clone)]
struct Site {
    client: Client,
    group: Group,
    blueprint: Arc<Blueprint>,
    /// The inputs and the changelogs, as they were at the start. Offsets and stores hold for no later namesake.
    logs: Arc<BTreeMap<String, TopicInfo>>,
    /// What it recorded, or found recorded, at the start. `None` if the topology has nothing to record.
    manifest: Option<Arc<Manifest>>,
    until: Until,
    bridge: Arc<Bridge>,
}

impl Site {
    async fn prepare(client: &Client, blueprint: Blueprint, until: Until, bridge: Arc<Bridge>) -> Result<Self> {
        let group = Group::new(client, &blueprint.settings().application_id);
        let manifest = internal_topics::prepare(client, &group, &blueprint).await?.map(Arc::new);
        let logs = Arc::new(describe_logs(client, &blueprint).await?);
        bridge.board.describe(&blueprint.topology);
        bridge.board.desk.open(Some(Atlas::new(client, &group, &blueprint)));
        Ok(Self { client: client.clone(), group, blueprint: Arc::new(blueprint), logs, manifest, until, bridge })
    }

    /// The same application on the topics as they are now, or `None` if they have not changed.
    async fn refit(&self) -> Result<Option<Self>> {
        let blueprint = fit(&self.client, &self.blueprint.topology, &self.blueprint.shared).await?;
        if blueprint.partitions == self.blueprint.partitions {
            return Ok(None);
        }
        blueprint.refuse_moved_keys(&self.blueprint)?;
        Self::prepare(&self.client, blueprint, self.until, self.bridge.clone()).await.map(Some)
    }

    /// Whether the error may only mean that one of a pattern's topics is gone.
    fn may_get_past(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::MissingTopic && self.blueprint.topology.has_patterns()
    }

    fn settings(&self) -> &Settings {
        self.blueprint.settings()
    }

    /// One stream thread's share of the memory, among as many as there are now.
    fn budget(&self) -> Budget {
        self.settings().budget.reshared(self.settings().threads, self.bridge.wished().threads)
    }

    fn spawn_thread<T: Send + 'static, F: Future<Output = T> + 'static>(
        &self,
        name: &str,
        body: impl FnOnce(Self) -> F + Send + 'static,
    ) -> Result<Task<T>> {
        let site = self.clone();
        let spawned = self.client.host().spawn_thread(name, move || body(site));
        spawned.map_err(|cause| Error::new(ErrorKind::Runtime, format!("cannot start thread {name}: {cause}")))
    }
}

/// Prepares the topics, and starts the application.
pub(crate) async fn start(
    client: &Client,
    topology: Topology,
    shared: Arc<Shared>,
    state_dir: StateDir,
    until: Until,
    bridge: Arc<Bridge>,
) -> Result<Task<Result<()>>> {
    let prepare = async { Site::prepare(client, fit(client, &topology, &shared).await?, until, bridge).await };
    let site = client.host().within(START_TIMEOUT, prepare).await.ok_or_else(|| {
        Error::new(
            ErrorKind::Timeout,
            format!("the topics could not be checked within {START_TIMEOUT:?}; the log says why"),
        )
    })??;
    topology.dropped_stores.iter().try_for_each(|name| state_dir.remove_store(name))?;
    site.spawn_thread("vltava-group", move |site| async move {
        let bridge = site.bridge.clone();
        let outcome = run(site, Arc::new(state_dir)).await;
        bridge.board.note_end(outcome.as_ref().err());
        bridge.enter(if outcome.is_ok() { State::Closed } else { State::Failed });
        outcome
    })
}

/// Runs one supervisor after another, each for as long as the topics stay as they are.
async fn run(mut site: Site, state_dir: Arc<StateDir>) -> Result<()> {
    let mut wishes = site.bridge.wishes.subscribe();
    loop {
        let outcome = Supervisor::start(site.clone(), state_dir.clone())?.run().await;
        let may_have_changed = match &outcome {
            Ok(ending) => *ending == Ending::TopicsChanged,
            Err(error) => site.may_get_past(error),
        };
        if !may_have_changed {
            return outcome.map(drop);
        }
        let refitted = tokio::select! {
            biased;
            _ = wishes.wait_for(|wishes| wishes.close_by.is_some()) => return outcome.map(drop),
            refitted = site.refit() => refitted?,
        };
        match refitted {
            Some(refitted) => site = refitted,
            None => drop(outcome?),
        }
    }
}

/// Fits a topology to the cluster as it is now.
async fn fit(client: &Client, topology: &Topology, shared: &Arc<Shared>) -> Result<Blueprint> {
    let internal = topology.possible_internal_topics().map(|topic| topic.resolve(&shared.settings.application_id));
    let mut named = topology.user_topics();
    named.extend(internal.filter(|name| check_topic_name(name).is_ok()));
    let existing = match topology.has_patterns() {
        true => client.all_topics().await?,
        false => client.topics(&named.iter().map(|name| &**name).collect::<Vec<_>>()).await?,
    };
    Blueprint::new(topology, shared, &existing.into_iter().map(|(name, info)| (name, info.partitions)).collect())
}

async fn describe_logs(client: &Client, blueprint: &Blueprint) -> Result<BTreeMap<String, TopicInfo>> {
    let inputs = blueprint.tasks().flat_map(|task| blueprint.inputs(task)).map(|(input, _)| input.topic);
    let changelogs = blueprint
        .tasks()
        .flat_map(|task| blueprint.stores(task))
        .filter(|(_, store)| store.logged)
        .map(|(changelog, _)| changelog.topic);
    let names = BTreeSet::from_iter(inputs.chain(changelogs));
    let mut logs = client.topics(&Vec::from_iter(names.iter().map(|name| &**name))).await?;
    // A broker may not have heard yet of a topic that has just been created.
    for name in names {
        if !logs.contains_key(&*name) {
            logs.insert(name.to_string(), client.topic(&name).await?);
        }
    }
    Ok(logs)
}
