//! Runs tasks against a cluster.
//!
//! | Thread | Owns |
//! |---|---|
//! | [`supervisor`] | Membership of the group, and which task is where |
//! | [`restorer`] | Tasks whose stores are not ready |
//! | [`globals`], if there are any | The writing of global stores |
//! | [`worker`], one for each stream thread | Running tasks, with a consumer and a producer |
//!
//! They talk through channels, and share nothing that changes but the global stores.

mod assignor;
mod changelogs;
mod chores;
mod commit;
mod globals;
mod intake;
mod internal_topics;
mod protocol;
mod report;
mod restorer;
mod supervisor;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::oneshot;
use vltava_client::{Client, Group, TopicInfo};
use vltava_host::Task;
use vltava_state::StateDir;

use self::supervisor::{Ending, Supervisor};
use crate::task::{Blueprint, Shared, TaskId};
use crate::{Error, ErrorKind, Result, Topology};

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
    until: Until,
}

impl Site {
    async fn prepare(client: &Client, blueprint: Blueprint, until: Until) -> Result<Self> {
        let group = Group::new(client, &blueprint.settings.application_id);
        internal_topics::prepare(client, &group, &blueprint).await?;
        let logs = Arc::new(describe_logs(client, &blueprint).await?);
        Ok(Self { client: client.clone(), group, blueprint: Arc::new(blueprint), logs, until })
    }

    fn spawn_thread<F: Future<Output = Result<()>> + 'static>(
        &self,
        name: &str,
        body: impl FnOnce(Self) -> F + Send + 'static,
    ) -> Result<Task<Result<()>>> {
        let site = self.clone();
        let spawned = self.client.host().spawn_thread(name, move || body(site));
        spawned.map_err(|cause| Error::new(ErrorKind::Runtime, format!("cannot start thread {name}: {cause}")))
    }
}

/// Prepares the topics, and starts the application. It stops when `stop`'s sender is dropped.
pub(crate) async fn start(
    client: &Client,
    topology: Topology,
    shared: Arc<Shared>,
    state_dir: StateDir,
    until: Until,
    mut stop: oneshot::Receiver<()>,
) -> Result<Task<Result<()>>> {
    let site = Site::prepare(client, fit(client, &topology, &shared).await?, until).await?;
    site.spawn_thread("vltava-group", move |mut site| async move {
        let state_dir = Arc::new(state_dir);
        loop {
            let outcome = Supervisor::start(site.clone(), state_dir.clone())?.run(&mut stop).await;
            // A pattern's topics have changed, or may have: one is gone, or the group knows one that we do not.
            let may_go_on = match &outcome {
                Ok(ending) => *ending == Ending::TopicsChanged,
                Err(error) => {
                    topology.has_patterns() && matches!(error.kind(), ErrorKind::MissingTopic | ErrorKind::Topology)
                }
            };
            if !may_go_on || stop.is_terminated() {
                return outcome.map(drop);
            }
            let blueprint = fit(&site.client, &topology, &shared).await?;
            if blueprint.partitions == site.blueprint.partitions {
                outcome?;
            }
            site = Site::prepare(&site.client, blueprint, until).await?;
        }
    })
}

/// Fits a topology to the cluster as it is now.
async fn fit(client: &Client, topology: &Topology, shared: &Arc<Shared>) -> Result<Blueprint> {
    let named = topology.user_topics();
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
    let mut logs = BTreeMap::new();
    for name in BTreeSet::from_iter(inputs.chain(changelogs)) {
        logs.insert(name.to_string(), client.topic(&name).await?);
    }
    Ok(logs)
}
