//! Whom to ask when any broker will do.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A broker that is cut off from its cluster still answers, with what it last knew. So once one has given this many
/// answers, over this much time, the next is asked.
const TURN: (u32, Duration) = (3, Duration::from_secs(2));

/// The known brokers, in the order in which to ask them.
///
/// The bootstrap addresses never leave the list, and a name is resolved each time that it is dialled. So a cluster
/// whose brokers have all moved is found again.
#[derive(Debug)]
pub(crate) struct Candidates {
    bootstrap: BTreeSet<Arc<str>>,
    order: VecDeque<Arc<str>>,
    /// How many answers the one in front has given, and when it gave the first.
    turn: Option<(u32, Instant)>,
    has_been_answered: bool,
}

impl Candidates {
    pub(crate) fn new(bootstrap: &[String]) -> Self {
        let order: VecDeque<Arc<str>> = bootstrap.iter().map(|address| address.as_str().into()).collect();
        Self { bootstrap: order.iter().cloned().collect(), order, turn: None, has_been_answered: false }
    }

    pub(crate) fn in_order(&self) -> Vec<Arc<str>> {
        self.order.iter().cloned().collect()
    }

    pub(crate) fn has_been_answered(&self) -> bool {
        self.has_been_answered
    }

    /// Counts an answer towards the turn of the broker in front. A late one from another changes nothing.
    pub(crate) fn answered(&mut self, address: &Arc<str>, now: Instant) {
        self.has_been_answered = true;
        if self.order.front() != Some(address) {
            return;
        }
        let (answers, since) = self.turn.unwrap_or((0, now));
        self.turn = Some((answers.saturating_add(1), since));
        if answers >= TURN.0 - 1 && now - since >= TURN.1 {
            self.pass_over(address);
        }
    }

    /// Sends the broker to the back, if it is in front.
    pub(crate) fn pass_over(&mut self, address: &Arc<str>) {
        if self.order.front() == Some(address) {
            self.order.rotate_left(1);
            self.turn = None;
        }
    }

    /// Takes in the cluster's own list of its brokers.
    pub(crate) fn learn<'a>(&mut self, brokers: impl Iterator<Item = &'a Arc<str>>) {
        let mut known: BTreeSet<_> = brokers.cloned().chain(self.bootstrap.iter().cloned()).collect();
        self.order.retain(|address| known.remove(address));
        self.order.extend(known);
    }
}
