//! Tells a stream thread's outbox what only the cluster knows.

use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_wire::records::Compression;

use super::Site;
use crate::error::Stage;
use crate::task::Outbox;
use crate::{Error, ErrorKind, OnError, Result};

pub(super) async fn open(site: &Site) -> Result<Outbox> {
    let outbox = Outbox::new(site.settings().batch, site.client.buffers());
    outbox.exchange.run_on(site.client.host());
    if let Some(topic) = &site.settings().policies.dead_letters {
        learn(site, &outbox, topic.clone(), "it is the one for dead letters").await?;
    }
    for topic in site.blueprint.topology.subtopologies.iter().flat_map(|part| &part.sinks) {
        if let Some(&partitions) = site.blueprint.partitions.get(topic) {
            learn_limit(site, &outbox, &site.blueprint.name(topic), partitions).await?;
        }
    }
    Ok(outbox)
}

/// Looks up a topic that no sink names, and writes the records that were waiting for it.
pub(super) async fn learn(site: &Site, outbox: &Outbox, topic: Arc<str>, purpose: &str) -> Result<()> {
    let found = site.client.topic(&topic).await.map_err(|error| match error {
        vltava_client::Error::UnknownTopic { .. } => Error::new(
            ErrorKind::MissingTopic,
            format!("{error}, but {purpose}; create it, and start the application again"),
        ),
        error => error.into(),
    })?;
    learn_limit(site, outbox, &topic, found.partitions).await?;
    outbox.learn_topic(topic, found.partitions)
}

/// A record that the broker refuses fails its whole commit, so one that is to be diverted must be refused here. With
/// compression, only the broker can tell.
async fn learn_limit(site: &Site, outbox: &Outbox, topic: &Arc<str>, partitions: NonZeroU32) -> Result<()> {
    let settings = site.settings();
    if settings.policies.at(Stage::Producing) != OnError::Fail && settings.batch.compression == Compression::None {
        let limit = site.client.topic_settings(topic).await?.get("max.message.bytes").and_then(|it| it.parse().ok());
        let mut outputs = outbox.outputs.borrow_mut();
        let slot = outputs.slot(topic, partitions);
        outputs.limit(slot, limit.unwrap_or(usize::MAX));
    }
    Ok(())
}
