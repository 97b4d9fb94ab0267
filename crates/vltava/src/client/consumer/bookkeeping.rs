//! What a [`Consumer`] does for its group between records: taking and giving up partitions, and committing.

use std::time::{Duration, Instant};

use super::group::{Commits, Interest, Liaison, Notice};
use super::{Consumer, misuse};
use crate::client::admin::check_offsets;
use crate::client::{Offsets, Place, TopicPartition, committed};
use crate::{ErrorKind, Result};

/// An idle poll wakes no more often than this to commit, however short the interval.
const SHORTEST_COMMIT_PAUSE: Duration = Duration::from_millis(50);

impl<K: 'static, V: 'static> Consumer<K, V> {
    pub(super) fn follow(&mut self, interest: Interest) -> Result<()> {
        self.liaison()?.subscribe(interest);
        self.is_subscribed = true;
        Ok(())
    }

    pub(super) fn heed(&mut self, notice: Notice) -> Result<()> {
        match notice {
            Notice::Assigned(partitions) => self.take_on(&partitions),
            Notice::Revoked(mut partitions) => {
                partitions.retain(|partition| self.reader.has(partition));
                let last = self.give_up(&partitions);
                self.liaison()?.release(last.as_ref().cloned().unwrap_or_default());
                last.map(drop)
            }
            Notice::Lost => {
                let partitions = self.assignment();
                partitions.iter().for_each(|partition| self.reader.remove(partition));
                if partitions.is_empty() { Ok(()) } else { self.listener.lost(&partitions) }
            }
            Notice::Failed(error) => {
                self.is_subscribed &= error.kind() != ErrorKind::Fenced;
                Err(error)
            }
        }
    }

    fn take_on(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        for partition in partitions {
            match self.codecs.get(&partition.topic).or(self.pattern_codecs.as_ref()) {
                Some(codecs) => self.reader.add(partition.clone(), codecs.bind(&partition.topic, &self.link.schemas)),
                None => tracing::warn!("the group's leader assigned {partition}, which is not subscribed to"),
            }
        }
        let starts = self.listener.assigned(partitions)?;
        starts.iter().try_for_each(|(partition, &offset)| self.seek(partition, Place::Offset(offset)))
    }

    /// Stops reading the partitions, and gives their last offsets to commit.
    pub(super) fn give_up(&mut self, partitions: &[TopicPartition]) -> Result<Commits> {
        let mut last = self.positions(partitions);
        let wishes = match self.is_subscribed && !partitions.is_empty() {
            true => self.listener.revoked(partitions, last.iter().map(|(at, it)| (at.clone(), it.offset)).collect()),
            false => Ok(Offsets::new()),
        };
        let wishes = wishes.and_then(|wishes| self.commits(&wishes));
        partitions.iter().for_each(|partition| self.reader.remove(partition));
        if self.settings.auto_commit_interval.is_none() {
            last.clear();
        }
        last.extend(wishes?);
        Ok(last)
    }

    /// Makes the automatic commit if its time has come, and says when to look again.
    pub(super) fn commit_if_due(&mut self, now: Instant) -> Option<Instant> {
        let interval = self.settings.auto_commit_interval?;
        if self.committed_at + interval <= now && !self.liaison.as_ref()?.is_committing() {
            let positions = self.positions(&self.assignment());
            self.liaison.as_mut()?.commit_in_background(positions);
            self.committed_at = now;
        }
        Some((self.committed_at + interval).max(now + SHORTEST_COMMIT_PAUSE))
    }

    /// Those that are known.
    pub(super) fn positions(&self, partitions: &[TopicPartition]) -> Commits {
        let position = |at: &TopicPartition| {
            self.reader.position(at).map(|(offset, epoch)| (at.clone(), committed(offset, epoch)))
        };
        partitions.iter().filter_map(position).collect()
    }

    /// Checks offsets that the user has chosen.
    pub(super) fn commits(&self, offsets: &Offsets) -> Result<Commits> {
        check_offsets(offsets)?;
        let commit = |(at, &offset): (&TopicPartition, &i64)| {
            self.check_read(at)?;
            let epoch =
                self.reader.position(at).filter(|&(reached, _)| offset <= reached).map_or(-1, |(_, epoch)| epoch);
            Ok((at.clone(), committed(offset, epoch)))
        };
        offsets.iter().map(commit).collect()
    }

    pub(super) fn liaison(&self) -> Result<&Liaison> {
        self.liaison.as_ref().ok_or_else(|| misuse("subscribing and committing need `group.id`"))
    }

    pub(super) fn check_subscribable(&self) -> Result<()> {
        match self.is_subscribed || self.assignment().is_empty() {
            true => self.liaison().map(drop),
            false => Err(misuse("a consumer that has assigned itself partitions cannot subscribe")),
        }
    }

    pub(super) fn check_assignable(&self) -> Result<()> {
        if self.is_subscribed {
            Err(misuse("a consumer that has subscribed gets its partitions from its group"))
        } else {
            Ok(())
        }
    }

    pub(super) fn check_read(&self, partition: &TopicPartition) -> Result<()> {
        if self.reader.has(partition) {
            Ok(())
        } else {
            Err(misuse(format!("{partition} is not assigned to this consumer")))
        }
    }
}
