//! Runs tasks against a cluster.
//!
//! | Thread | Owns |
//! |---|---|
//! | [`supervisor`] | Membership of the group, and which task is where |
//! | [`restorer`] | Tasks whose stores are not ready |
//! | [`worker`], one for each stream thread | Running tasks, with a consumer and a producer |
//!
//! They share nothing that changes, and talk through channels. Only workers run the user's code.

mod assignor;
mod chores;
mod commit;
mod intake;
mod internal_topics;
mod protocol;
mod restorer;
mod supervisor;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::oneshot;
use vltava_client::{Client, Group, TopicInfo};
use vltava_host::Task;
use vltava_state::StateDir;

use self::supervisor::Supervisor;
use crate::task::Blueprint;
use crate::{Cluster, Error, ErrorKind, Result, Topology};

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
    cluster: &Cluster,
    topology: Topology,
    state_dir: StateDir,
    until: Until,
    stop: oneshot::Receiver<()>,
) -> Result<Task<Result<()>>> {
    let (client, settings) = (cluster.client.clone(), cluster.settings.clone());
    let group = Group::new(&client, &settings.application_id);
    let blueprint = Arc::new(internal_topics::prepare(&client, &group, topology, settings).await?);
    let logs = Arc::new(describe_logs(&client, &blueprint).await?);
    let site = Site { client, group, blueprint, logs, until };
    site.spawn_thread("vltava-group", |site| async { Supervisor::start(site, state_dir)?.run(stop).await })
}

async fn describe_logs(client: &Client, blueprint: &Blueprint) -> Result<BTreeMap<String, TopicInfo>> {
    let inputs = blueprint.tasks().flat_map(|task| blueprint.inputs(task)).map(|(input, _)| input.topic);
    let changelogs = blueprint.tasks().flat_map(|task| blueprint.stores(task)).map(|(changelog, _)| changelog.topic);
    let mut logs = BTreeMap::new();
    for name in BTreeSet::from_iter(inputs.chain(changelogs)) {
        logs.insert(name.to_string(), client.topic(&name).await?);
    }
    Ok(logs)
}
