//! An instance's side of queries: whom it can ask, and how it answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use subtle::ConstantTimeEq;
use vltava_host::Host;

use super::copies::{Copy, Standing};
use super::excerpt::Excerpt;
use super::messages::{self, NONE, Part, Request, Response};
use super::{Atlas, refusal};
use crate::Result;
use crate::error::catching;
use crate::monitor::Board;
use crate::service::Peers;
use crate::store::StoreDef;
use crate::task::TaskId;

/// How long a member that gave no answer is asked only after the others.
const SUSPICION: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Desk {
    /// This instance's address, and the way to the others.
    pub(crate) line: OnceLock<(Arc<str>, Box<dyn Peers>)>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// There is one while the application runs.
    atlas: Option<Arc<Atlas>>,
    /// There is one while it is starting.
    timer: Option<Host>,
    directory: Arc<Directory>,
    failed_at: BTreeMap<Arc<str>, Instant>,
}

/// The members that answer queries, as of the last rebalance.
#[derive(Default)]
pub(crate) struct Directory {
    /// Only members have it, so nobody else can read the stores this way, and no other group's instance answers.
    pub(crate) password: Bytes,
    pub(crate) members: Vec<Member>,
}

pub(crate) struct Member {
    pub(crate) server: Arc<str>,
    pub(crate) active: BTreeSet<TaskId>,
    pub(crate) standby: BTreeSet<TaskId>,
}

impl Desk {
    pub(crate) fn server(&self) -> Option<&str> {
        self.line.get().map(|(server, _)| &**server)
    }

    pub(crate) fn open(&self, atlas: Option<Atlas>) {
        let mut known = self.known();
        (known.atlas, known.timer) = (atlas.map(Arc::new), None);
    }

    /// Lets queries wait for the start.
    pub(crate) fn prepare(&self, host: &Host) {
        self.known().timer = Some(host.clone());
    }

    pub(super) fn timer(&self) -> Option<Host> {
        let known = self.known();
        known.timer.as_ref().or(known.atlas.as_ref().map(|atlas| atlas.client.host())).cloned()
    }

    pub(crate) fn atlas(&self) -> Option<Arc<Atlas>> {
        self.known().atlas.clone()
    }

    pub(crate) fn learn(&self, directory: Directory) {
        let mut known = self.known();
        (known.directory, known.failed_at) = (Arc::new(directory), BTreeMap::new());
    }

    pub(crate) fn directory(&self) -> Arc<Directory> {
        self.known().directory.clone()
    }

    pub(super) fn note_failure(&self, server: &Arc<str>, now: Instant) {
        self.known().failed_at.insert(server.clone(), now);
    }

    pub(super) fn note_answer(&self, server: &str) {
        self.known().failed_at.remove(server);
    }

    /// The members to ask last. Now and then one caller is not told of one, and so finds out for all whether it is back.
    pub(super) fn suspects(&self, now: Instant) -> BTreeSet<Arc<str>> {
        let mut suspects = BTreeSet::new();
        for (server, tried_at) in &mut self.known().failed_at {
            match now.saturating_duration_since(*tried_at) < SUSPICION {
                true => _ = suspects.insert(server.clone()),
                false => *tried_at = now,
            }
        }
        suspects
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Board {
    /// Answers another member, from this instance's copies alone. So no query is forwarded twice.
    pub(crate) fn answer_peer(&self, request: Bytes) -> Result<Bytes> {
        let (request, password): (Request, _) = (messages::unpack(request)?, self.desk.directory().password.clone());
        if password.is_empty() || !bool::from(password.ct_eq(&request.password)) {
            return Err(refusal("the two instances do not know each other as members of one group"));
        }
        let store =
            self.findings.copies.wanted(&request.store).filter(|store| fingerprint(store) == request.fingerprint);
        let store =
            store.ok_or_else(|| refusal("it runs a version that does not query this store, or writes it otherwise"))?;
        let partitions = BTreeSet::from_iter(&request.partitions);
        let parts = partitions.into_iter().map(|&partition| self.answer(&store, partition, &request));
        messages::pack(&Response { parts: parts.collect::<Result<_>>()? })
    }

    pub(super) fn answer(&self, store: &StoreDef, partition: i32, request: &Request) -> Result<Part> {
        let obstacle = |why: &str| Part { partition, obstacle: Some(why.into()), ..Part::default() };
        let Some(Copy { view, standing, horizon }) = self.findings.copies.get(&store.name, partition) else {
            return Ok(obstacle("it has not restored it"));
        };
        let lag = match standing {
            Standing::Active(committed) => {
                let unmet = committed.iter().find(|(at, offset)| {
                    let mut demands = request.demands.iter();
                    demands.any(|it| *it.topic == *at.topic && it.partition == at.partition && it.offset > *offset)
                });
                if let Some((at, offset)) = unmet {
                    return Ok(Part {
                        is_behind: true,
                        ..obstacle(&format!("it has committed {at} only up to offset {offset}"))
                    });
                }
                NONE
            }
            Standing::Behind(lag) if request.max_lag >= 0 && lag <= request.max_lag as u64 => lag as i64,
            Standing::Behind(lag) if request.max_lag >= 0 => return Ok(obstacle(&format!("its copy is {lag} behind"))),
            Standing::Behind(_) | Standing::Unknown => return Ok(obstacle("it is not running its task")),
        };
        let (layout, criteria) = (store.layout, &request.criteria);
        // A custom engine is the user's code.
        let read = view.read(|entries| catching(|| Excerpt { entries, layout, partition, horizon, criteria }.read()));
        Ok(read.transpose()?.map_or_else(|| obstacle("it has given it up"), |part| Part { lag, ..part }))
    }
}

/// Differs between versions of a store that could not read each other's rows.
pub(super) fn fingerprint(store: &StoreDef) -> i64 {
    let id = store.log_id(0);
    (id ^ id >> 64) as i64
}
