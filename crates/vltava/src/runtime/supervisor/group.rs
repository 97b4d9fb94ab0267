//! The supervisor's part in a rebalance: what it announces, what it rules if it leads, and how it obeys the verdict.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use vltava_client::{Generation, MemberEvent, Round};
use vltava_wire::messages::JoinGroupProtocol;

use super::Supervisor;
use crate::manifest::Status;
use crate::runtime::assignor::Candidate;
use crate::runtime::identity::{Process, fence};
use crate::runtime::keeper::{self, Role};
use crate::runtime::protocol::{ASSIGNOR, Announcement, Verdict, digest};
use crate::runtime::{leader, upgrade};
use crate::{Error, ErrorKind, Manifest, Result};

impl Supervisor {
    pub(super) fn follow(&mut self, event: MemberEvent) -> Result<()> {
        match event {
            MemberEvent::Rebalance(round) => {
                self.crew.prepare();
                (self.invitation, self.sweep) = (Some(round), None);
            }
            MemberEvent::Assign(round, _, members) => {
                let ruling = leader::lead(self.site.settings().placement, members)?;
                self.member.assign(round, ruling.assignments);
                for Process { name, threads } in ruling.departed {
                    self.errands.extend((1..=threads).filter_map(|thread| fence(&self.site, &name, thread)));
                }
                let has_dropped =
                    |own: &Arc<Manifest>| own.entries.values().any(|entry| entry.status == Status::Dropped);
                if let Some(own) = self.site.manifest.clone().filter(|own| ruling.is_of_one_version && has_dropped(own))
                {
                    self.sweep = Some(self.site.client.host().spawn(upgrade::sweep(self.site.clone(), own)));
                }
            }
            MemberEvent::Assigned(generation, verdict) => self.obey(&generation, verdict)?,
            MemberEvent::Lost => {
                tracing::warn!("the group went on without this instance; its uncommitted work is dropped");
                self.crew.dismiss();
                self.site.bridge.board.findings.copies.disown();
                self.adopt(None);
            }
        }
        Ok(())
    }

    pub(super) fn join(&mut self, round: Round, threads: usize) -> Result<()> {
        if self.announced.is_none() {
            self.errands.extend(self.identity.succeed(&self.site, threads));
        }
        let mut holdings = self.site.bridge.ledger().holdings.clone();
        let running = BTreeSet::from_iter(self.crew.running());
        holdings.iter_mut().for_each(|(task, holding)| holding.is_warm |= running.contains(task));
        let candidate = Candidate {
            threads,
            owned: self.verdict.share.active.clone(),
            generation: self.generation.unwrap_or(-1),
            holdings: holdings
                .into_iter()
                .filter_map(|(task, held)| Some((self.tasks.binary_search(&task).ok()?, held)))
                .collect(),
            zones: self.site.settings().zones.clone(),
        };
        let announcement = Announcement {
            candidate,
            process: Process { name: self.identity.name.clone(), threads },
            wards: self.verdict.wards.clone(),
            manifest: self.site.manifest.as_ref().map(|own| digest(own.essence())),
            is_outdated: self.vetting.is_outdated,
            stops_all: self.stops_all,
            server: self.site.bridge.board.desk.server().unwrap_or_default().into(),
            password: self.site.bridge.board.desk.directory().password.clone(),
        };
        self.announced = Some(self.protocol.digest(&announcement));
        let metadata = self.protocol.write_announcement(&announcement)?;
        self.member.join(round, vec![JoinGroupProtocol { name: ASSIGNOR.into(), metadata }]);
        Ok(())
    }

    fn obey(&mut self, generation: &Generation, verdict: Bytes) -> Result<()> {
        let verdict = self.protocol.read_verdict(verdict, self.announced.unwrap_or_default())?;
        if verdict.as_ref().is_none_or(|verdict| verdict.share.gives_up || self.stops_all && !verdict.stops_all) {
            self.member.rebalance();
        }
        self.generation = Some(generation.number());
        self.rebalances.add(1);
        self.adopt(verdict);
        self.vet();
        if self.verdict.tasks_differ {
            self.look_at_topics.notify_one();
        }
        let (active, standby) = (self.active.len(), self.verdict.share.standby.len());
        tracing::info!("generation {} gives this instance {active} tasks and {standby} standbys", generation.number());
        self.crew.resume(generation, |task| self.active.contains_key(task));
        self.ask_for_warm_tasks();

        let member_id = if self.site.settings().member.instance_id.is_some() { "" } else { generation.member_id() };
        self.identity.note(0, Some(member_id));
        if self.verdict.stops_all && !self.stops_all {
            self.must_leave = true;
            let problem = "a thread of another instance failed, and its policy was to stop them all; its log says why";
            return Err(Error::new(ErrorKind::StoppedByPeer, problem));
        }
        Ok(())
    }

    /// Tells the keeper what each task is to be. With no verdict, it holds on to all that it has until there is one.
    pub(super) fn adopt(&mut self, verdict: Option<Verdict>) {
        verdict.iter().for_each(|verdict| self.disclose_peers(verdict));
        let is_known = verdict.is_some() && !self.is_closing;
        self.verdict = verdict.unwrap_or_default();
        self.last_tenure += 1;
        self.vetting.cancel();
        let tasks = |indexes: &BTreeSet<usize>| Vec::from_iter(indexes.iter().map(|&index| self.tasks[index]));
        let tenure = |task| (task, self.active.get(&task).copied().unwrap_or(self.last_tenure));
        self.active = tasks(&self.verdict.share.active).into_iter().map(tenure).collect();
        let standbys = tasks(&self.verdict.share.standby).into_iter().map(|task| (task, Role::Standby));
        let roles = standbys.chain(self.active.iter().map(|(&task, &tenure)| (task, Role::Active(tenure))));
        let _ = self.keeper.send(keeper::Order::Roles(is_known.then(|| roles.collect())));
        self.disclose_tasks();
    }

    pub(super) fn ask_for_warm_tasks(&self) {
        let ledger = self.site.bridge.ledger();
        let is_warm = |&index: &usize| ledger.holdings.get(&self.tasks[index]).is_some_and(|held| held.is_warm);
        if self.crew.may_commit() && self.verdict.share.awaited.iter().any(is_warm) {
            self.member.rebalance();
        }
    }
}
