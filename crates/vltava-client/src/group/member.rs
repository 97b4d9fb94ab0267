//! Drives a [`Membership`] in the background, where no user code can delay a heartbeat.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use vltava_host::Task;
use vltava_wire::ErrorCode;
use vltava_wire::messages::{JoinGroupProtocol, JoinGroupResponse, MemberAssignment};

use super::Group;
use super::membership::{Call, MemberEvent, MemberOptions, Membership, Reply, Round};
use crate::connection::Terms;
use crate::{Client, Error, Result};

/// Leaving only spares the others the session timeout, so it is not worth a long wait.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);

type Order = Box<dyn FnOnce(&mut Membership) + Send>;

/// A member of a group. It stays one, by heartbeats, until it leaves or is dropped.
#[derive(Debug)]
pub struct Member {
    orders: mpsc::UnboundedSender<Order>,
    events: mpsc::UnboundedReceiver<Result<MemberEvent>>,
    leave: oneshot::Sender<()>,
    task: Task<()>,
}

impl Member {
    /// Sets out to join a group. The first event is a [`MemberEvent::Rebalance`].
    pub fn new(client: &Client, group_id: &str, options: MemberOptions) -> Self {
        let (orders, inbox) = mpsc::unbounded_channel();
        let (outbox, events) = mpsc::unbounded_channel();
        let (leave, leaving) = oneshot::channel();
        let patience = client.patience(client.options().retry_timeout);
        let mut driver = Driver {
            group: Group::new(client, group_id),
            rebalance_timeout: options.rebalance_timeout,
            membership: Membership::new(group_id.into(), options, patience, client.host().now()),
        };
        let task = client.host().spawn(async move {
            tokio::select! {
                biased;
                _ = leaving => {}
                Err(error) = driver.run(inbox, &outbox) => drop(outbox.send(Err(error))),
            }
            driver.leave().await;
        });
        Self { orders, events, leave, task }
    }

    /// The next event. An error is final. Cancelling the call loses nothing.
    pub async fn next(&mut self) -> Result<MemberEvent> {
        self.events.recv().await.unwrap_or(Err(Error::Closed))
    }

    /// Answers [`MemberEvent::Rebalance`] with each assignor that will do, best first, and what it is to be told.
    pub fn join(&self, round: Round, offers: Vec<JoinGroupProtocol>) {
        self.order(move |membership| membership.join(round, offers));
    }

    /// Answers [`MemberEvent::Assign`].
    pub fn assign(&self, round: Round, assignments: Vec<MemberAssignment>) {
        self.order(move |membership| membership.assign(round, assignments));
    }

    /// Starts a rebalance, unless one is under way.
    pub fn rebalance(&self) {
        self.order(Membership::rebalance);
    }

    /// Leaves the group, so that the others take over at once. A member that is dropped instead keeps its place until
    /// its session ends, or a namesake with the same `group.instance.id` takes it.
    pub async fn leave(self) {
        drop(self.leave);
        self.task.await;
    }

    fn order(&self, order: impl FnOnce(&mut Membership) + Send + 'static) {
        // If the membership has ended, `next` says why.
        let _ = self.orders.send(Box::new(order));
    }
}

struct Driver {
    group: Group,
    rebalance_timeout: Duration,
    membership: Membership,
}

impl Driver {
    async fn run(
        &mut self,
        mut orders: mpsc::UnboundedReceiver<Order>,
        events: &mpsc::UnboundedSender<Result<MemberEvent>>,
    ) -> Result<Infallible> {
        let host = self.group.coordinator.client.host().clone();
        loop {
            while let Ok(order) = orders.try_recv() {
                order(&mut self.membership);
            }
            while let Some(event) = self.membership.next_event() {
                events.send(Ok(event)).map_err(|_| Error::Closed)?;
            }
            let now = host.now();
            if let Some(call) = self.membership.next_call(now) {
                let outcome = self.call(call).await;
                self.membership.handle(outcome, host.now(), host.random())?;
                continue;
            }
            tokio::select! {
                biased;
                order = orders.recv() => order.ok_or(Error::Closed)?(&mut self.membership),
                () = host.sleep_until_some(self.membership.wake_at(now)) => {}
            }
        }
    }

    async fn call(&self, call: Call) -> Result<Reply> {
        let (group, held) = (&self.group, Terms { held_for: self.rebalance_timeout, ..Terms::USUAL });
        match call {
            Call::Join(request) => {
                let read = |response: JoinGroupResponse| match response.error_code {
                    ErrorCode::MEMBER_ID_REQUIRED => Ok(Reply::Joined(response)),
                    code => group.check(code).map(|()| Reply::Joined(response)),
                };
                group.coordinator.call(request, held, read).await
            }
            Call::Sync(request) => {
                group
                    .coordinator
                    .call(request, held, |sync| group.check(sync.error_code).map(|()| Reply::Synced(sync.assignment)))
                    .await
            }
            Call::Heartbeat(request) => {
                group
                    .coordinator
                    .call(request, Terms::USUAL, |beat| group.check(beat.error_code).map(|()| Reply::Alive))
                    .await
            }
        }
    }

    async fn leave(&self) {
        let member_id = self.membership.member_id().to_owned();
        if member_id.is_empty() {
            return;
        }
        // On a new connection, since the broker may be holding a join on the old one.
        let client = &self.group.coordinator.client;
        if let Some(Err(error)) =
            client.host().within(LEAVE_TIMEOUT, Group::new(client, self.group.id()).evict(&member_id)).await
        {
            tracing::debug!("could not leave the group: {error}");
        }
    }
}
