//! Who a process is, from one run to the next, and how one that has died is put out of the way.
//!
//! A dead process leaves open transactions, which hold up whoever reads after them, and a place in the group, which
//! holds up the next rebalance. Both would time out. They are ended at once by a process that holds the same state
//! directory, and the transactions also by the group's leader.

use std::sync::Arc;

use vltava_client::{Producer, ProducerOptions, TransactionOptions};
use vltava_host::Task;
use vltava_state::StateDir;

use super::Site;
use crate::Result;
use crate::config::Settings;

/// A line each for the process's name, the most threads that it has had, and its member id.
const NOTE: &str = "process";

/// All that it takes to know a process's transactional ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Process {
    pub(super) name: String,
    pub(super) threads: usize,
}

pub(super) struct Identity {
    pub(super) name: String,
    most_threads: usize,
    /// The last member id, unless the member was static.
    member_id: String,
    state_dir: Arc<StateDir>,
}

impl Identity {
    /// A static member goes by its `group.instance.id`, which outlives even its disk.
    pub(super) fn load(site: &Site, state_dir: Arc<StateDir>) -> Result<Self> {
        let note = state_dir.note(NOTE)?;
        let mut lines = note.lines().map(str::trim);
        let noted = lines.next().filter(|name| !name.is_empty()).map(String::from);
        let fresh = || format!("{:016x}", site.client.host().random());
        let threads = lines.next().and_then(|threads| threads.parse().ok()).unwrap_or(0);
        let identity = Self {
            name: site.settings().member.instance_id.clone().or(noted).unwrap_or_else(fresh),
            most_threads: threads.clamp(site.settings().threads, Settings::MOST_THREADS),
            member_id: lines.next().unwrap_or_default().into(),
            state_dir,
        };
        identity.save().map(|()| identity)
    }

    /// Notes what a successor would have to clear away.
    pub(super) fn note(&mut self, threads: usize, member_id: Option<&str>) {
        let member_id = member_id.filter(|&id| id != self.member_id);
        if threads > self.most_threads || member_id.is_some() {
            self.most_threads = self.most_threads.max(threads);
            self.member_id = member_id.unwrap_or(&self.member_id).into();
            if let Err(error) = self.save() {
                tracing::warn!(
                    "a restart may have to wait for this instance's session and transactions to end: {error}"
                );
            }
        }
    }

    fn save(&self) -> Result<()> {
        Ok(self.state_dir.set_note(NOTE, &format!("{}\n{}\n{}\n", self.name, self.most_threads, self.member_id))?)
    }

    /// Clears away what the last run left. Each stream thread sees to its own transactional id.
    pub(super) fn succeed(&self, site: &Site, threads: usize) -> Vec<Task<()>> {
        let (group, member_id) = (site.group.clone(), self.member_id.clone());
        let evict = async move {
            if let Err(error) = group.evict(&member_id).await {
                tracing::warn!("could not remove this instance's predecessor from the group: {error}");
            }
        };
        let eviction = (!self.member_id.is_empty()).then(|| site.client.host().spawn(evict));
        (threads + 1..=self.most_threads).filter_map(|thread| fence(site, &self.name, thread)).chain(eviction).collect()
    }
}

/// Under exactly-once, how one of a process's threads writes its transactions.
pub(super) fn transactions(settings: &Settings, process: &str, thread: usize) -> Option<TransactionOptions> {
    let mut options = TransactionOptions::new(format!("{}-{process}-{thread}", settings.application_id));
    options.timeout = settings.transaction_timeout?;
    Some(options)
}

/// Sets about ending a thread's open transaction, for no longer than it would take to time out.
pub(super) fn fence(site: &Site, process: &str, thread: usize) -> Option<Task<()>> {
    let (client, options) = (site.client.clone(), transactions(site.settings(), process, thread)?);
    Some(site.client.host().spawn(async move {
        let fencing = Producer::transactional(&client, ProducerOptions::default(), &options);
        if let Some(Err(error)) = client.host().within(options.timeout, fencing).await {
            tracing::warn!("could not fence a thread that is gone: {error}");
        }
    }))
}
