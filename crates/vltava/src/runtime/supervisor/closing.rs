//! How a supervisor stops: the stream threads commit, the keeper saves the stores, and the process leaves its group.
//!
//! Each step gets a part of the time that is left, so one that the cluster holds up does not cost the others theirs.

use std::time::Instant;

use super::{Ending, Supervisor};
use crate::runtime::identity::fence;
use crate::runtime::{CLOSE_TIMEOUT, chores, keeper};
use crate::{Error, ErrorKind, Result, State};

impl Supervisor {
    /// Returns the first error.
    pub(super) async fn close(mut self, mut outcome: Result<Ending>) -> Result<Ending> {
        let (site, host) = (self.site.clone(), self.site.client.host().clone());
        let goes_on = matches!(outcome, Ok(Ending::TopicsChanged));
        site.bridge.ledger().failure =
            outcome.as_ref().err().filter(|error| !site.may_get_past(error)).map(Error::to_string);
        site.bridge.enter(if goes_on { State::Rebalancing } else { State::Closing });
        let deadline = site.bridge.wished().close_by.unwrap_or(host.now() + CLOSE_TIMEOUT);
        let part = |numerator: u32| host.now() + deadline.saturating_duration_since(host.now()) / 10 * numerator;
        self.is_closing = true;
        let _ = self.keeper.send(keeper::Order::Roles(None));

        // Without the outcome of a rebalance that is under way, the next owner repeats the uncommitted work.
        if outcome.is_ok() {
            let may_commit = |this: &Self| this.crew.may_commit() || this.crew.running().next().is_none();
            match host.before(part(3), self.supervise(may_commit)).await {
                Some(followed) => outcome = followed.and(outcome),
                None => tracing::warn!("stopping without a last commit, since the group is still rebalancing"),
            }
        }

        let is_idle = |this: &Self| this.crew.numbers().next().is_none();
        self.crew.finish_from(1);
        if !self.drain(&mut outcome, part(8), is_idle).await {
            let problem = "the time to close ran out before the last commit; the work since the one before is redone";
            outcome = outcome
                .and_then(|ending| if goes_on { Ok(ending) } else { Err(Error::new(ErrorKind::Timeout, problem)) });
            self.errands.extend(self.crew.numbers().filter_map(|thread| fence(&site, &self.identity.name, thread)));
            self.crew.dismiss();
            self.drain(&mut outcome, part(3), is_idle).await;
        }

        // The stores are saved while the group is told.
        std::mem::take(&mut self.ready)
            .into_iter()
            .for_each(|(_, start)| self.give_back([(start.id, start.stores)].into()));
        let _ = self.keeper.send(keeper::Order::Finish);
        self.keep_following_globals = None;
        if self.stops_all {
            self.loading = 0;
            self.adopt(None);
            self.member.rebalance();
            let is_alone = |this: &Self| this.verdict.stops_all && this.verdict.wards.is_empty();
            if !matches!(host.before(part(7), self.supervise(is_alone)).await, Some(Ok(()))) {
                tracing::warn!("some instances may not have heard that they are to stop");
            }
        }
        if !self.drain(&mut outcome, part(8), |this| this.helpers.is_empty()).await {
            tracing::warn!("the time to close ran out while stores were being saved");
        }

        let is_static = site.settings().member.instance_id.is_some();
        let leaves = !is_static || self.must_leave || self.stops_all || site.bridge.wished().is_for_good;
        let Self { member, errands, sweep, .. } = self;
        let purges = outcome.is_ok();
        let take_leave = async {
            if purges {
                host.before(part(5), chores::purge(&site)).await;
            }
            // Fencing comes first, so that the tasks move only after it.
            let fenced_by = part(5);
            for errand in errands.into_iter().chain(sweep) {
                host.before(fenced_by, errand).await;
            }
            if leaves {
                member.leave().await;
            }
        };
        host.before(deadline, take_leave).await;
        outcome
    }

    /// Hears the threads, but not the group, until `is_done`. Says whether that was in time.
    async fn drain(
        &mut self,
        outcome: &mut Result<Ending>,
        deadline: Instant,
        is_done: impl Fn(&Self) -> bool,
    ) -> bool {
        let host = self.site.client.host().clone();
        while !is_done(self) {
            let step = tokio::select! {
                biased;
                Some(report) = self.reports.recv() => self.hear(report),
                () = host.sleep_until(deadline) => return false,
                () = host.sleep_until(self.check_pulses_at) => self.check_pulses(),
            };
            if let (Err(error), Ok(_)) = (step, &outcome) {
                *outcome = Err(error);
            }
        }
        true
    }
}
