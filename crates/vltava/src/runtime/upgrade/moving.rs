//! Moves stores to another number of partitions, while the application is stopped.
//!
//! A row moves within its changelog: it is written to its new partition and deleted from its old one. All rows and the
//! manifest that says so are one transaction. Until that commits, the manifest has the old numbers, so no instance
//! starts, and a move that has failed is simply run again.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use vltava_client::{Accumulator, Client, Group, Producer, TransactionOptions};
use vltava_wire::records::RawRecord;

use super::scan::Scanner;
use super::{Topics, Upgrade, has_members, spans, unprocessed};
use crate::manifest::Waiver;
use crate::store::{Layout, Segments, StoreDef};
use crate::task::{Blueprint, Hash, Shared};
use crate::topology::TopicName;
use crate::{Error, ErrorKind, Result, Topology};

/// The longest transaction that a broker allows by default (`transaction.max.timeout.ms`).
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(900);

/// An internal topic whose keys are spread over another number of partitions than the topology needs.
struct Move<'a> {
    topic: &'a TopicName,
    name: Arc<str>,
    /// The store, if the topic is a changelog.
    store: Option<&'a StoreDef>,
    from: NonZeroU32,
    to: NonZeroU32,
}

pub(crate) async fn move_state(client: &Client, topology: &Topology, shared: &Arc<Shared>) -> Result<()> {
    let (blueprint, settings) = (crate::runtime::fit(client, topology, shared).await?, &shared.settings);
    let (group, mut producer) = (Group::new(client, &settings.application_id), None);
    // Each round takes one step, from what the cluster then holds.
    while let Some(upgrade) = Upgrade::begin(client, &group, &blueprint).await? {
        let topics = upgrade.topics().await?;
        let moves = moves(&upgrade, &topics);
        if moves.is_empty() {
            break;
        }
        refuse_members(client, &group).await?;
        let Some(producer) = &mut producer else {
            // This shuts out any other move, and undoes one that did not end.
            let mut whose = TransactionOptions::new(format!("{}-move-state", settings.application_id));
            whose.timeout = TRANSACTION_TIMEOUT;
            producer = Some(Producer::transactional(client, settings.producer.clone(), &whose).await?);
            continue;
        };
        if !upgrade.refuse(&topics, |obstacle| obstacle.waiver != Waiver::Moved).await? {
            continue;
        }
        // Once a changelog has grown, only the manifest knows where its rows are.
        if moves.iter().any(|it| it.store.is_some() && upgrade.spread(it.topic, &topics).is_none()) {
            let mut present = upgrade.next(&topics);
            for it in &moves {
                present.entries.entry(it.topic.clone()).and_modify(|entry| entry.partitions = Some(it.from));
            }
            upgrade.open_journal().await?;
            upgrade.journal.replace(&upgrade.head, &present).await?;
            continue;
        }
        let mut hashes = Vec::new();
        for it in &moves {
            hashes.push(it.hash(client, &blueprint).await?);
        }
        refuse_misplaced_input(&upgrade, &topics, &moves).await?;
        for (it, hash) in moves.iter().zip(hashes) {
            tracing::info!("moving `{}` from {} to {} partitions", it.name, it.from, it.to);
            if topics.get(&*it.name).is_some_and(|found| found.partitions < it.to) {
                client.create_partitions(&it.name, it.to.get()).await?;
            }
            if let Some(hash) = hash {
                it.move_rows(client, &blueprint, hash, producer).await?;
            }
        }
        upgrade.open_journal().await?;
        refuse_members(client, &group).await?;
        if upgrade.journal.replace_with(producer, &upgrade.head, &upgrade.next(&topics)).await? {
            producer.commit().await?;
            // The commit's markers are written after its answer, and a start that came before them would be refused.
            return await_markers(&upgrade).await;
        }
        producer.abort().await?;
    }
    Ok(())
}

async fn await_markers(upgrade: &Upgrade<'_>) -> Result<()> {
    while upgrade.journal.read().await?.end.unwrap_or(i64::MAX) <= upgrade.head.end.unwrap_or(0) {
        upgrade.client.host().sleep(super::RETRY_PAUSE).await;
    }
    Ok(())
}

fn moves<'a>(upgrade: &Upgrade<'a>, topics: &Topics) -> Vec<Move<'a>> {
    let blueprint = upgrade.blueprint;
    let needed = |(topic, &to): (&'a TopicName, &NonZeroU32)| {
        let name = blueprint.name(topic);
        let from = upgrade.spread(topic, topics).unwrap_or(topics.get(&*name)?.partitions);
        let store = blueprint.topology.stores().find(|store| store.changelog() == *topic).map(|store| &**store);
        (topic.is_internal() && from != to).then_some(Move { topic, name, store, from, to })
    };
    blueprint.partitions.iter().filter_map(needed).collect()
}

async fn refuse_members(client: &Client, group: &Group) -> Result<()> {
    if has_members(client, group).await? {
        return Err(cannot(format!(
            "group `{}` has members; stop every instance, and retire static ones or let their sessions end",
            group.id()
        )));
    }
    Ok(())
}

/// A record that waits in the partition that its key used to have would reach a task that no longer has its row.
async fn refuse_misplaced_input(upgrade: &Upgrade<'_>, topics: &Topics, moves: &[Move<'_>]) -> Result<()> {
    let Upgrade { client, group, blueprint, .. } = upgrade;
    let is_moving = |topic: &TopicName| moves.iter().any(|it| it.topic == topic);
    let parts = blueprint.topology.subtopologies.iter();
    let parts = parts.filter(|part| part.stores.iter().any(|store| is_moving(&store.changelog())));
    let sources = parts.flat_map(|part| &part.sources);
    for (source, topic) in sources.flat_map(|source| blueprint.topics(source).iter().map(move |topic| (source, topic)))
    {
        let Some(&count) = blueprint.partitions.get(topic) else { continue };
        let (name, hash) = (blueprint.name(topic), blueprint.hash(source, topic));
        let present = if topic.is_internal() { topics.get(&*name).map(|found| found.partitions) } else { Some(count) };
        let Some(present) = present else { continue };
        for (partition, span) in unprocessed(client, group, &name, present).await? {
            let check = |offset, record: &RawRecord<'_>| match record.key.map(|key| hash.partition(key, count) as i32) {
                Some(proper) if proper != partition.partition => Err(cannot(format!(
                    "{partition} offset {offset} is yet to be processed, and its key will belong to partition {proper}; {}",
                    match topic.is_internal() {
                        true => "run the old version until it has drained the topic",
                        false => "send such records again, and move the group's offset past them",
                    }
                ))),
                _ => Ok(()),
            };
            let mut scanner = Scanner::of_span(client, &partition, span);
            while scanner.visit_more(check).await? {}
        }
    }
    Ok(())
}

impl Move<'_> {
    /// The partitions that a changelog record's key has before and after, if its store is keyed as records are.
    fn places(&self, row: &[u8], hash: Hash<'_>) -> Result<Option<[u32; 2]>> {
        let key = self.store.map(|store| store.key_of(row)).transpose()?.flatten();
        Ok(key.map(|key| [self.from, self.to].map(|count| hash.partition(key, count))))
    }

    /// The hash to move a store's rows by. They can be moved by their keys only if it was their keys that placed them.
    async fn hash<'a>(&self, client: &Client, blueprint: &'a Blueprint) -> Result<Option<Hash<'a>>> {
        let Some(store) = self.store else {
            let problem = format!("`{}` cannot shrink to {} partitions; give it another name", self.name, self.to);
            return if self.from < self.to { Ok(None) } else { Err(cannot(problem)) };
        };
        let afresh = |why: &str| {
            let (title, name) = (store.title(), &store.name);
            cannot(format!(
                "store `{title}` {why}; start afresh under a new name, with `Store::starts_empty` and \
                 `builder.drop_store(\"{name}\")`"
            ))
        };
        let counts = matches!(store.layout, Layout::Segmented(Segments { duplicates, emits_on_close, .. }) if duplicates || emits_on_close);
        if counts || store.contents.is_buffer {
            return Err(afresh("depends on its task's own clock or counter"));
        }
        let hash = blueprint.hash_of_input(store).ok_or_else(|| afresh("has keys that no one hash has placed"))?;
        // In a single partition, the rows cannot show what placed them.
        if self.from == NonZeroU32::MIN && !blueprint.keeps_input_keys(store) {
            return Err(afresh("has other keys than the records that its task reads"));
        }
        for (partition, span) in spans(client, &self.name, self.from).await? {
            // An earlier move leaves such rows behind too, but each is followed by its deletion.
            let mut strays = BTreeSet::new();
            let mut note = |_, record: &RawRecord<'_>| {
                let Some(row) = record.key else { return Ok(()) };
                match (self.places(row, hash)?.is_some_and(|[old, _]| old as i32 == partition.partition), record.value)
                {
                    (true, _) => {}
                    (false, Some(_)) => drop(strays.insert(row.to_vec())),
                    (false, None) => drop(strays.remove(row)),
                }
                Ok(())
            };
            let mut scanner = Scanner::of_span(client, &partition, span);
            while scanner.visit_more(&mut note).await? {}
            if !strays.is_empty() {
                return Err(afresh(&format!(
                    "has {} rows in {partition} that the hash of their keys would not put there",
                    strays.len()
                )));
            }
        }
        Ok(Some(hash))
    }

    /// Each record is deleted at its own timestamp, which removes just that version from a versioned store.
    async fn move_rows(
        &self,
        client: &Client,
        blueprint: &Blueprint,
        hash: Hash<'_>,
        producer: &mut Producer,
    ) -> Result<()> {
        let mut batches = Accumulator::new(blueprint.settings().batch, client.buffers().clone());
        let slot = batches.slot(&self.name, self.from.max(self.to));
        for (partition, span) in spans(client, &self.name, self.from).await? {
            let mut scanner = Scanner::of_span(client, &partition, span);
            let relocate = |batches: &mut Accumulator, record: &RawRecord<'_>| {
                let Some([old, new]) = record.key.map_or(Ok(None), |row| self.places(row, hash))? else {
                    return Ok(());
                };
                if old as i32 == partition.partition && old != new {
                    batches.append_to(slot, new, record)?;
                    batches.append_to(slot, old, &RawRecord { value: None, headers: &[], ..*record })?;
                }
                Ok(())
            };
            while scanner.visit_more(|_, record| relocate(&mut batches, record)).await? {
                producer.send(batches.take_all()?).await?;
            }
        }
        Ok(())
    }
}

fn cannot(problem: String) -> Error {
    Error::new(ErrorKind::Incompatible, format!("cannot move the state: {problem}"))
}
