//! The driver's part in what needs more than one partition.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::TestDriver;
use crate::task::{Blueprint, Shared, Sounding};
use crate::{Error, ErrorKind, Notice, Result};

const MOST_PARTITIONS: u32 = 10_000;

impl TestDriver {
    /// Gives topics these numbers of partitions, and [restarts](TestDriver::restart). Each partition has a task, and
    /// the tasks take one record each in turn.
    ///
    /// Before the first record, this sets the cluster up. After it, the topics grow, and that can be refused.
    pub fn set_partitions<'a>(&mut self, topics: impl IntoIterator<Item = (&'a str, u32)>) -> Result<&mut Self> {
        let mut sizes = self.sizes.clone();
        for (topic, count) in topics {
            let is_known = self.blueprint.topology.has_patterns() || sizes.contains_key(topic);
            let least = sizes.get(topic).filter(|_| !self.logs.is_empty()).map_or(1, |count| count.get());
            match NonZeroU32::new(count).filter(|count| (least..=MOST_PARTITIONS).contains(&count.get())) {
                Some(count) if is_known => sizes.insert(topic.into(), count),
                Some(_) => {
                    return Err(Error::new(ErrorKind::MissingTopic, format!("the topology has no topic `{topic}`")));
                }
                None => {
                    let problem = format!("give topic `{topic}` from {least} to {MOST_PARTITIONS} partitions");
                    return Err(Error::new(ErrorKind::Config, problem));
                }
            };
        }
        let (earlier, existing) = (&self.blueprint, self.internal_sizes().into_iter().chain(sizes.clone()));
        // What was noticed about the cluster before it was set up is forgotten.
        let afresh = || {
            Shared::new(earlier.shared.settings.clone(), &earlier.shared.schemas, &earlier.topology, None).map(Arc::new)
        };
        let shared = if self.logs.is_empty() { afresh()? } else { earlier.shared.clone() };
        let blueprint = Blueprint::new(&earlier.topology, &shared, &existing.collect())?;
        if !self.logs.is_empty() {
            blueprint.refuse_moved_keys(earlier)?;
        }
        self.commit()?;
        (self.blueprint, self.sizes) = (blueprint, sizes);
        self.tasks.clear();
        self.restart()
    }

    /// What an application would have found out about its topics.
    pub fn notices(&self) -> Vec<Notice> {
        self.blueprint.shared.findings.notices.all()
    }

    /// Tells the tasks that follow others how far those have committed, and says whether that let any record go.
    pub(super) fn release_held(&mut self) -> Result<bool> {
        let ends =
            Sounding::partitions(&self.blueprint).into_keys().map(|at| (at.clone(), self.logs.end(&at))).collect();
        let mut any = false;
        for sounding in Sounding::all(&self.blueprint, &self.committed, &ends, self.wall_time) {
            let tasks = self.blueprint.tasks().enumerate().filter(|(_, id)| id.subtopology == sounding.subtopology);
            for index in Vec::from_iter(tasks.map(|(index, _)| index).take_while(|&index| index < self.tasks.len())) {
                any |= self.tasks[index].hear(&sounding) | self.tasks[index].release_held()?;
                self.after_work(index, self.commits_each_record)?;
            }
        }
        Ok(any)
    }

    /// The internal topics, which count as created once any record has been written.
    pub(super) fn internal_sizes(&self) -> BTreeMap<String, NonZeroU32> {
        let created =
            self.blueprint.partitions.iter().filter(|(topic, _)| topic.is_internal() && !self.logs.is_empty());
        created.map(|(topic, &count)| (self.blueprint.name(topic).to_string(), count)).collect()
    }

    pub(super) fn size(&self, topic: &str) -> NonZeroU32 {
        self.sizes.get(topic).copied().unwrap_or(NonZeroU32::MIN)
    }
}
