//! A consumer's side of its group. The [`Agent`] does the talking, and the consumer hears from it in each poll.

mod agent;
mod assignor;
mod protocol;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use agent::Agent;
pub(crate) use assignor::Assignor;
use regex_lite::Regex;
use tokio::sync::{mpsc, oneshot, watch};
use vltava_client::{Client, Committed, Generation, Group};
use vltava_host::{Host, Task};
use vltava_wire::TopicPartition;

use crate::config::ConsumerSettings;
use crate::{Error, Result};

pub(super) type Commits = BTreeMap<TopicPartition, Committed>;

/// A consumer's positions and its standing in its group, for [`Producer::commit_with`](crate::client::Producer).
#[derive(Clone, Debug)]
pub struct Progress {
    pub(in crate::client) group: Group,
    pub(in crate::client) generation: Option<Generation>,
    pub(in crate::client) offsets: Commits,
}

pub(super) enum Interest {
    Listed(BTreeSet<String>),
    Matching(Regex),
}

pub(super) enum Notice {
    Assigned(Vec<TopicPartition>),
    /// The rebalance waits for [`Liaison::release`].
    Revoked(Vec<TopicPartition>),
    Lost,
    Failed(Error),
}

enum Order {
    Subscribe(Interest),
    Claim(Claim),
    Release(Claim),
    Leave(oneshot::Sender<()>),
}

/// Offsets that the consumer has reached.
struct Claim {
    offsets: Commits,
    /// How many losses the consumer had heard of.
    losses: u64,
    /// If not, a transaction will commit them.
    commits: bool,
    reply: oneshot::Sender<vltava_client::Result<Progress>>,
}

type Answer = oneshot::Receiver<vltava_client::Result<Progress>>;

/// The consumer's line to its agent.
pub(super) struct Liaison {
    pub(super) group: Group,
    host: Host,
    orders: mpsc::UnboundedSender<Order>,
    notices: mpsc::UnboundedReceiver<Notice>,
    unheard: VecDeque<Notice>,
    polled: watch::Sender<Option<Instant>>,
    losses: u64,
    /// The last commit that nobody waits for.
    in_background: Option<Task<()>>,
    _agent: Task<()>,
}

/// Says that a poll is under way, for as long as it lives.
pub(super) struct Polling {
    host: Host,
    polled: watch::Sender<Option<Instant>>,
}

impl Liaison {
    pub(super) fn new(client: &Client, settings: &Arc<ConsumerSettings>, group_id: &str) -> Self {
        let (host, group) = (client.host().clone(), Group::new(client, group_id));
        let ((orders, inbox), (outbox, notices)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (polled, polls) = watch::channel(Some(host.now()));
        let agent = host.spawn(Agent::new(client, settings, group.clone(), outbox, polls).run(inbox));
        Self {
            group,
            host,
            orders,
            notices,
            unheard: VecDeque::new(),
            polled,
            losses: 0,
            in_background: None,
            _agent: agent,
        }
    }

    pub(super) fn subscribe(&self, interest: Interest) {
        self.order(Order::Subscribe(interest));
    }

    pub(super) fn polling(&self) -> Polling {
        self.polled.send_replace(None);
        Polling { host: self.host.clone(), polled: self.polled.clone() }
    }

    /// Waits until [`Liaison::try_next`] has something. Cancelling the call loses nothing.
    pub(super) async fn news(&mut self) {
        let notice = self.notices.recv().await.unwrap_or_else(|| Notice::Failed(vltava_client::Error::Closed.into()));
        self.unheard.push_back(notice);
    }

    pub(super) fn try_next(&mut self) -> Option<Notice> {
        self.unheard.extend(std::iter::from_fn(|| self.notices.try_recv().ok()));
        // It is too late to give up in good order what has been lost since.
        if let Some(loss) = self.unheard.iter().rposition(|notice| matches!(notice, Notice::Lost)) {
            let later = self.unheard.split_off(loss);
            self.unheard.retain(|notice| !matches!(notice, Notice::Assigned(_) | Notice::Revoked(_)));
            self.unheard.extend(later);
        }
        self.unheard.pop_front().inspect(|notice| self.losses += u64::from(matches!(notice, Notice::Lost)))
    }

    /// The offsets are on their way once this returns, and commits happen in the order of the calls.
    pub(super) fn claim(&self, offsets: Commits, commits: bool) -> impl Future<Output = Result<Progress>> + use<> {
        let answer = self.send(Order::Claim, offsets, commits);
        async { Ok(answer.await.unwrap_or(Err(vltava_client::Error::Closed))?) }
    }

    /// Commits without waiting, and logs a failure.
    pub(super) fn commit_in_background(&mut self, offsets: Commits) {
        let commit = self.claim(offsets, true);
        self.in_background = Some(self.host.spawn(async {
            if let Err(error) = commit.await {
                tracing::warn!("a commit in the background failed: {error}");
            }
        }));
    }

    pub(super) fn is_committing(&self) -> bool {
        self.in_background.as_ref().is_some_and(|commit| !commit.is_finished())
    }

    /// Answers [`Notice::Revoked`], with the last offsets to commit.
    pub(super) fn release(&self, offsets: Commits) {
        self.send(Order::Release, offsets, true);
    }

    pub(super) async fn leave(self) {
        let (done, left) = oneshot::channel();
        self.order(Order::Leave(done));
        let _ = left.await;
    }

    fn send(&self, order: fn(Claim) -> Order, offsets: Commits, commits: bool) -> Answer {
        let (reply, answer) = oneshot::channel();
        self.order(order(Claim { offsets, losses: self.losses, commits, reply }));
        answer
    }

    fn order(&self, order: Order) {
        // If the agent has ended, so has any reply.
        let _ = self.orders.send(order);
    }
}

impl Drop for Polling {
    fn drop(&mut self) {
        self.polled.send_replace(Some(self.host.now()));
    }
}
