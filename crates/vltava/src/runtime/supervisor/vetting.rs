//! Keeps an instance from taking on a task that a later version may have run.
//!
//! That version recorded its manifest before it joined. So after each rebalance the supervisor reads the manifest, and
//! starts no task that it has gained until it has the answer. The task's stores are restored meanwhile.

use vltava_host::Task;

use super::Supervisor;
use crate::runtime::keeper::Tenure;
use crate::runtime::upgrade;
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Vetting {
    pub(super) is_outdated: bool,
    /// The tenures up to this one began before the manifest was last found to be this instance's.
    cleared: Tenure,
    question: Option<Task<Result<bool>>>,
}

impl Vetting {
    pub(super) fn allows(&self, tenure: Tenure) -> bool {
        tenure <= self.cleared
    }

    /// Completes, with whether the instance is outdated, only if that has been asked.
    pub(super) async fn answer(&mut self) -> Result<bool> {
        let Some(question) = &mut self.question else { return std::future::pending().await };
        let answer = question.await;
        self.question = None;
        answer.unwrap_or_else(|| Err(Error::internal("the manifest was not read")))
    }

    pub(super) fn cancel(&mut self) {
        self.question = None;
    }
}

impl Supervisor {
    /// Asks about the verdict that has just been adopted.
    pub(super) fn vet(&mut self) {
        match self.site.manifest.clone() {
            None => self.vetting.cleared = self.last_tenure,
            Some(own) => {
                let question = upgrade::is_outdated(self.site.clone(), own);
                self.vetting.question = Some(self.site.client.host().spawn(question));
            }
        }
    }

    pub(super) fn heed(&mut self, is_outdated: bool) {
        let mut verdict = self.verdict.clone();
        if is_outdated {
            let is_allowed =
                |&index: &usize| self.active.get(&self.tasks[index]).is_some_and(|&it| self.vetting.allows(it));
            verdict.share.active.retain(is_allowed);
            (verdict.share.standby, verdict.share.awaited) = Default::default();
        } else {
            self.vetting.cleared = self.last_tenure;
        }
        if is_outdated && !self.vetting.is_outdated {
            tracing::warn!(
                "another version has recorded its manifest; this instance keeps its tasks, and takes no others"
            );
        }
        if is_outdated != self.vetting.is_outdated || verdict != self.verdict {
            self.vetting.is_outdated = is_outdated;
            self.adopt(Some(verdict));
            self.member.rebalance();
        }
    }
}
