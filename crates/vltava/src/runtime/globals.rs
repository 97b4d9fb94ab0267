//! Loads the global stores, and then keeps them up to date.

use std::collections::BTreeMap;
use std::convert::Infallible;

use tokio::sync::oneshot;
use vltava_client::{Consumer, Isolation};
use vltava_state::Position;
use vltava_wire::TopicPartition;

use super::changelogs::{describe, reachable, staleness};
use super::pulse::{Pulse, Watched};
use super::report::{Report, Reporter, Thread};
use super::{Site, room};
use crate::Result;
use crate::query::{Claim, Copies};
use crate::task::{GlobalDef, StoreMeter};

/// One partition of a global store's topic.
struct Followed<'a> {
    global: &'a GlobalDef,
    offset: i64,
    /// Where it ended at the start. Processing waits until it is reached.
    target: i64,
    /// The store's position: of its topic, and when it was last whole.
    position: Position,
}

/// Runs until `stop`'s sender is dropped, whatever it is waiting for then.
pub(super) async fn follow(site: Site, reporter: &Reporter, stop: oneshot::Receiver<()>) -> Result<()> {
    let watched = Watched::new(&site, Thread::Globals, Pulse::default());
    tokio::select! {
        biased;
        _ = stop => {}
        Err(error) = watched.pulse.over(keep_following(&site, reporter, &watched.pulse)) => return Err(error),
    }
    let mut stores = site.blueprint.topology.globals.iter().map(|global| &global.store.name);
    stores.try_for_each(|name| Ok(site.blueprint.shared.replica(name)?.write().checkpoint()?))
}

async fn keep_following(site: &Site, reporter: &Reporter, pulse: &Pulse) -> Result<Infallible> {
    let (host, shared, settings) = (site.client.host(), &site.blueprint.shared, site.settings());
    let mut options = settings.consumer.clone();
    options.isolation = Isolation::ReadCommitted;
    let (mut consumer, mut partitions) = (Consumer::new(&site.client, options), BTreeMap::new());
    for global in site.blueprint.topology.globals.iter() {
        partitions.extend(resume(site, global).await?);
    }
    partitions.iter().for_each(|(partition, followed)| consumer.assign(partition.clone(), followed.offset));

    let replicas = site.blueprint.topology.globals.iter().map(|global| shared.replica(&global.store.name));
    let replicas: Vec<_> = replicas.collect::<Result<_>>()?;
    let (mut is_loaded, mut checkpoint_at) = (false, host.now() + settings.checkpoint_interval);
    let globals = &site.blueprint.topology.globals;
    let mut meters = Vec::from_iter(globals.iter().map(|global| StoreMeter::new(shared, &global.store)));
    let mut claims: Vec<(&GlobalDef, Claim)> = Vec::new();
    loop {
        pulse.beat();
        let has_loaded = !is_loaded && partitions.values().all(|followed| followed.offset >= followed.target);
        for (global, replica) in globals.iter().zip(&replicas).filter(|_| has_loaded) {
            let claim = shared.findings.copies.claim(&global.store, Copies::GLOBAL, &mut replica.write())?;
            claims.extend(claim.map(|claim| (global, claim)));
        }
        for (global, claim) in &claims {
            let inputs = partitions.iter().filter(|(at, _)| at.topic == global.topic);
            claim.renew(inputs.map(|(at, followed)| (at.clone(), followed.offset)).collect(), 0);
        }
        meters.iter_mut().zip(&replicas).for_each(|(meter, replica)| meter.measure(&replica.read()));
        if has_loaded {
            is_loaded = true;
            reporter.send(Report::Loaded);
        }
        tokio::select! {
            biased;
            () = host.sleep_until(checkpoint_at) => {
                replicas.iter().try_for_each(|replica| replica.write().checkpoint())?;
                checkpoint_at = host.now() + settings.checkpoint_interval;
            }
            chunk = consumer.poll() => {
                let chunk = chunk?;
                let Some(Followed { global, offset, target, position }) = partitions.get_mut(chunk.partition()) else { continue };
                *target = reachable(&site.client, &chunk, *target).await?;
                let from = std::mem::replace(offset, chunk.next_offset());
                let time_ms = if is_loaded { host.unix_millis() } else { position.time_ms };
                global.apply(shared, chunk, from, Position { time_ms, ..*position }, site.client.buffers()).await?;
                room::make_room(replicas.iter().map(|replica| replica.write()).collect(), site.blueprint.shared.room_for_rows() / 2, 1)?;
            }
        }
    }
}

/// Finds where each partition goes on from. If the store is stale for any of them, it is wiped, and all start over.
async fn resume<'a>(site: &Site, global: &'a GlobalDef) -> Result<Vec<(TopicPartition, Followed<'a>)>> {
    let (replica, now_ms) = (site.blueprint.shared.replica(&global.store.name)?, site.client.host().unix_millis());
    let count = site.client.topic(&global.topic).await?.partitions.get() as i32;
    let partitions: BTreeMap<_, _> =
        (0..count).map(|number| (TopicPartition::new(global.topic.clone(), number), None)).collect();
    let mut logs = describe(site, &partitions).await?;
    // A task's store of the same name and topic would be laid out otherwise.
    logs.iter_mut().for_each(|log| log.id = !log.id);

    let (mut offsets, mut checkpoint) = (replica.offsets().unwrap_or_default(), replica.read().position());
    let reason = (0..).zip(&logs).find_map(|(number, log)| {
        staleness(Position { offset: offsets.get(&number).copied().unwrap_or(log.start), ..checkpoint? }, log, now_ms)
    });
    if let Some(reason) = reason {
        tracing::warn!("rebuilding global store `{}` from topic `{}`: {reason}", global.store.name, global.topic);
    }
    if reason.is_some() || offsets.is_empty() {
        replica.write().clear()?;
        (offsets, checkpoint) = Default::default();
    }
    let followed = partitions.into_keys().zip(logs).map(|(partition, log)| {
        let position = checkpoint.unwrap_or(Position { log_id: log.id, offset: 0, epoch: -1, time_ms: now_ms });
        let offset = offsets.get(&partition.partition).copied().unwrap_or(log.start);
        (partition, Followed { global, offset, target: log.end, position })
    });
    Ok(followed.collect())
}
