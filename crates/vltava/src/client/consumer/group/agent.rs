//! Acts for a consumer in its group, in the background.
//!
//! It joins, leads and commits without the consumer, which it needs only to let go of partitions. Commits wait while a
//! join is under way, so that they carry the generation that comes of it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use vltava_client::{Client, Generation, Group, Member, MemberEvent, Round};
use vltava_wire::{ErrorCode, TopicPartition};

use super::protocol::{self, Counts};
use super::{Assignor, Claim, Interest, Notice, Order, Progress};
use crate::client::refusal;
use crate::config::ConsumerSettings;
use crate::{ErrorKind, Result};

/// How soon a leader looks again for a topic that was missing.
const MISSING_TOPIC_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Agent {
    client: Client,
    settings: Arc<ConsumerSettings>,
    group: Group,
    notices: mpsc::UnboundedSender<Notice>,
    /// When the consumer's last poll ended, or `None` during one.
    polled: watch::Receiver<Option<Instant>>,
    interest: Option<Interest>,
    /// How many times the consumer has lost all its partitions.
    losses: u64,
    seat: Option<Seat>,
    /// Claims that wait for the end of a join.
    held: Vec<Claim>,
}

/// One spell of membership.
struct Seat {
    member: Member,
    topics: BTreeSet<String>,
    owned: BTreeSet<TopicPartition>,
    generation: Option<Generation>,
    /// The round to join, once the consumer has let go of what it must.
    round: Option<Round>,
    is_revoking: bool,
    is_joining: bool,
    /// Whether the last join no longer says what this member wants or owns.
    is_outdated: bool,
    /// What the assignment rests on, if this member made it.
    counts: Counts,
    review_at: Instant,
}

impl Agent {
    pub(super) fn new(
        client: &Client,
        settings: &Arc<ConsumerSettings>,
        group: Group,
        notices: mpsc::UnboundedSender<Notice>,
        polled: watch::Receiver<Option<Instant>>,
    ) -> Self {
        let (client, settings) = (client.clone(), settings.clone());
        Self { client, settings, group, notices, polled, interest: None, losses: 0, seat: None, held: Vec::new() }
    }

    pub(super) async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>) {
        let (host, patience) = (self.client.host().clone(), self.settings.member.rebalance_timeout);
        loop {
            let polled = *self.polled.borrow_and_update();
            let wake_at = self.seat.as_ref().map(|seat| seat.review_at.min(polled.unwrap_or(host.now()) + patience));
            let awaits_poll = self.seat.is_none() && self.interest.is_some();
            let step = tokio::select! {
                biased;
                Some(event) = async { Some(self.seat.as_mut()?.member.next().await) } => self.handle(event).await,
                order = orders.recv() => match order {
                    Some(order) => self.obey(order).await,
                    None => return,
                },
                Ok(()) = async { if polled.is_some() { self.polled.changed().await } else { Ok(()) } }, if awaits_poll => {
                    self.take_seat().await
                }
                () = host.sleep_until_some(wake_at) => self.review().await,
            };
            if let Err(error) = step.and_then(|()| self.advance()) {
                // Joining again would shut out the namesake that has taken this member's place.
                self.interest.take_if(|_| error.kind() == ErrorKind::Fenced);
                self.lose();
                self.vacate().await;
                self.notify(Notice::Failed(error));
                host.sleep(self.settings.connection.client.retry_backoff_max).await;
            }
            if !self.seat.as_ref().is_some_and(|seat| seat.is_joining) {
                for claim in std::mem::take(&mut self.held) {
                    self.honour(claim).await;
                }
            }
        }
    }

    async fn take_seat(&mut self) -> Result<()> {
        self.seat = Some(Seat {
            topics: self.wanted_topics().await?,
            member: Member::new(&self.client, self.group.id(), self.settings.member.clone()),
            owned: BTreeSet::new(),
            generation: None,
            round: None,
            is_revoking: false,
            is_joining: false,
            is_outdated: false,
            counts: Counts::new(),
            review_at: self.client.host().now() + self.settings.metadata_max_age,
        });
        Ok(())
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Subscribe(interest) => {
                self.interest = Some(interest);
                self.seat.iter_mut().for_each(|seat| seat.review_at = self.client.host().now());
            }
            Order::Claim(claim) => self.held.push(claim),
            Order::Release(claim) => {
                let is_current = claim.losses == self.losses;
                self.honour(claim).await;
                self.seat.iter_mut().filter(|_| is_current).for_each(|seat| seat.is_revoking = false);
            }
            Order::Leave(done) => {
                self.interest = None;
                self.vacate().await;
                let _ = done.send(());
            }
        }
        Ok(())
    }

    async fn handle(&mut self, event: vltava_client::Result<MemberEvent>) -> Result<()> {
        let Some(seat) = &mut self.seat else { return Ok(()) };
        match event? {
            MemberEvent::Rebalance(round) => {
                (seat.round, seat.is_joining) = (Some(round), false);
                let is_eager = self.settings.assignors.iter().any(|&assignor| assignor != Assignor::CooperativeSticky);
                if is_eager && !seat.owned.is_empty() {
                    seat.is_revoking = true;
                    let revoked = std::mem::take(&mut seat.owned).into_iter().collect();
                    self.notify(Notice::Revoked(revoked));
                }
            }
            MemberEvent::Assign(round, assignor, members) => {
                let (assignments, counts) = protocol::lead(&self.client, &assignor, members).await?;
                seat.member.assign(round, assignments);
                if counts.values().any(|&count| count == 0) {
                    seat.review_at = self.client.host().now() + MISSING_TOPIC_PAUSE;
                }
                seat.counts = counts;
            }
            MemberEvent::Assigned(generation, assignment) => {
                let before = std::mem::replace(&mut seat.owned, protocol::partitions(assignment)?);
                let revoked: Vec<_> = before.difference(&seat.owned).cloned().collect();
                let added = seat.owned.difference(&before).cloned().collect();
                (seat.generation, seat.is_joining) = (Some(generation), false);
                // A static leader that restarts is not told that it leads, and then nobody else would watch.
                if seat.counts.is_empty() && self.settings.member.instance_id.is_some() {
                    seat.counts = protocol::count(&self.client, seat.topics.clone()).await?;
                }
                if !revoked.is_empty() {
                    (seat.is_revoking, seat.is_outdated) = (true, true);
                    self.notify(Notice::Revoked(revoked));
                }
                self.notify(Notice::Assigned(added));
            }
            MemberEvent::Lost => self.lose(),
        }
        Ok(())
    }

    /// Joins, or asks for a round to join, as soon as the consumer has let go of what it must.
    fn advance(&mut self) -> Result<()> {
        let Some(seat) = self.seat.as_mut().filter(|seat| !seat.is_revoking) else { return Ok(()) };
        if let Some(round) = seat.round.take() {
            let generation = seat.generation.as_ref().map_or(-1, Generation::number);
            seat.member.join(round, protocol::offers(&self.settings.assignors, &seat.topics, &seat.owned, generation)?);
            (seat.is_joining, seat.is_outdated, seat.counts) = (true, false, Counts::new());
        } else if seat.is_outdated && !seat.is_joining {
            seat.member.rebalance();
        }
        Ok(())
    }

    /// Leaves the group if the consumer has stopped polling, and looks for topics and partitions that are new.
    async fn review(&mut self) -> Result<()> {
        let (now, polled) = (self.client.host().now(), *self.polled.borrow());
        if polled.is_some_and(|at| at + self.settings.member.rebalance_timeout <= now) {
            tracing::warn!("leaving group `{}`: there was no poll within max.poll.interval.ms", self.group.id());
            self.lose();
            self.vacate().await;
        }
        let Some(seat) = self.seat.as_ref().filter(|seat| seat.review_at <= now) else { return Ok(()) };
        let found =
            (self.wanted_topics().await, protocol::count(&self.client, seat.counts.keys().cloned().collect()).await);
        let Some(seat) = &mut self.seat else { return Ok(()) };
        let mut pause = self.settings.metadata_max_age;
        match found {
            (Ok(topics), Ok(counts)) => {
                seat.is_outdated |= topics != seat.topics || counts != seat.counts;
                seat.topics = topics;
                if counts.values().any(|&count| count == 0) {
                    pause = pause.min(MISSING_TOPIC_PAUSE);
                }
            }
            (Err(error), _) | (_, Err(error)) => self.notify(Notice::Failed(error)),
        }
        self.seat.iter_mut().for_each(|seat| seat.review_at = self.client.host().now() + pause);
        Ok(())
    }

    async fn wanted_topics(&self) -> Result<BTreeSet<String>> {
        Ok(match &self.interest {
            None => BTreeSet::new(),
            Some(Interest::Listed(topics)) => topics.clone(),
            Some(Interest::Matching(pattern)) => {
                self.client.all_topics().await?.into_keys().filter(|topic| pattern.is_match(topic)).collect()
            }
        })
    }

    /// Commits a claim's offsets, or vouches for them, unless their partitions were lost since they were read.
    async fn honour(&self, Claim { offsets, losses, commits, reply }: Claim) {
        let generation = self.seat.as_ref().and_then(|seat| seat.generation.clone());
        let outcome = match () {
            () if offsets.is_empty() => Ok(()),
            () if losses != self.losses => {
                let subject = format!("cannot commit for group `{}`", self.group.id());
                Err(refusal(subject, ErrorCode::UNKNOWN_MEMBER_ID, "the partitions may have gone to another member"))
            }
            () if commits => self.group.commit(generation.as_ref(), &offsets).await,
            () => Ok(()),
        };
        if let Err(Err(error)) =
            reply.send(outcome.map(|()| Progress { group: self.group.clone(), generation, offsets }))
        {
            tracing::warn!("a commit in the background failed: {error}");
        }
    }

    fn lose(&mut self) {
        if let Some(seat) = &mut self.seat {
            (seat.owned, seat.generation, seat.is_revoking) = (BTreeSet::new(), None, false);
            self.losses += 1;
            self.notify(Notice::Lost);
        }
    }

    /// A static member keeps its place for its successor.
    async fn vacate(&mut self) {
        if let Some(seat) = self.seat.take().filter(|_| self.settings.member.instance_id.is_none()) {
            seat.member.leave().await;
        }
    }

    fn notify(&self, notice: Notice) {
        // If the consumer is gone, the agent ends with it.
        let _ = self.notices.send(notice);
    }
}
