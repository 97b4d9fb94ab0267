//! Making the journal and the logs agree at a start.

use std::collections::BTreeMap;

use super::{Ledger, Participant, State};
use crate::lock;
use crate::log::Marker;
use crate::topics::Place;

impl Ledger<'_> {
    /// Adds to each transaction the participants that hold its writes, and finishes those that were ending or are late.
    ///
    /// Writes that belong to no transaction would hold up readers for ever, so they are aborted. Only a loss of power
    /// without syncing, or a repair by hand, leaves any.
    pub(crate) fn recover(&mut self) {
        let found = self.open_writes();
        let State { by_id, strays, .. } = &mut *self.state;
        let mut by_writer: BTreeMap<_, _> =
            by_id.values_mut().filter_map(|one| Some((one.writer_id()?, one))).collect();
        for (participant, marker) in found {
            if let Some(transaction) = by_writer.get_mut(&marker.producer_id) {
                transaction.participants.insert(participant);
            } else {
                tracing::warn!("aborting a transaction of producer {} whose end is lost", marker.producer_id);
                strays.push((participant, marker));
            }
        }
        self.advance();
    }

    /// Wherever a producer's writes wait for an end, with the marker that would abort them.
    fn open_writes(&self) -> Vec<(Participant, Marker)> {
        let abort = |producer_id, epoch| Marker { producer_id, epoch, commit: false };
        let mut found = Vec::new();
        for topic in self.node.topics.all() {
            for (number, partition) in (0..).zip(&topic.partitions) {
                let (log, place) = (lock(&partition.log), Place { topic_id: topic.id.0, partition: number });
                let markers = log.transactions().open().map(|id| abort(id, log.producers().epoch(id).unwrap_or(0)));
                found.extend(markers.map(|marker| (Participant::Partition(place), marker)));
            }
        }
        let offsets = &self.node.coordinator.lock().offsets;
        found.extend(offsets.open_transactions().map(|(group, id)| (Participant::Group(group.into()), abort(id, 0))));
        found
    }
}
