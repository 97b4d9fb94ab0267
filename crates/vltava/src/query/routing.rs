//! Gets each partition's part of an answer from whoever can give it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::atlas::Whereabouts;
use super::excerpt::PAGE_BYTES;
use super::handle::stopped;
use super::messages::{self, NONE, Part, Request, Response};
use super::{Atlas, Directory};
use crate::monitor::Board;
use crate::store::StoreDef;
use crate::{Error, ErrorKind, Result};

/// How long another instance has for one answer.
pub(super) const PEER_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// Another instance, or with `None` this one.
type Source = Option<Arc<str>>;

pub(super) struct Errand<'a> {
    pub(super) board: &'a Board,
    pub(super) atlas: &'a Atlas,
    pub(super) store: &'a StoreDef,
    pub(super) whereabouts: &'a Whereabouts,
    /// No new round begins after it.
    pub(super) deadline: Instant,
}

/// What has come of the asking so far.
#[derive(Default)]
struct Harvest {
    parts: Vec<Part>,
    /// The partitions without an answer, and what each source has said.
    missing: BTreeMap<i32, Vec<(Source, Part)>>,
}

impl Errand<'_> {
    /// A part for each of the partitions. One that is not needed is left out if nobody can answer for it just now.
    pub(super) async fn gather(
        &self,
        request: &mut Request,
        partitions: &[i32],
        is_needed: impl Fn(i32) -> bool,
    ) -> Result<Vec<Part>> {
        request.criteria.most_bytes = (PAGE_BYTES / partitions.len().max(1)) as i32;
        let (host, mut harvest) = (self.atlas.client.host(), Harvest::default());
        let mut partitions = partitions.to_vec();
        loop {
            // Most often this is all that there is to do.
            let max_lag = std::mem::replace(&mut request.max_lag, NONE);
            for &partition in &partitions {
                harvest.add(&None, self.board.answer(self.store, partition, request)?);
            }
            request.max_lag = max_lag;
            self.ask_around(request, &mut harvest, &is_needed).await?;
            harvest.missing.retain(|&partition, said| is_needed(partition) || said.iter().any(|it| it.1.is_behind));
            if harvest.missing.is_empty() {
                return Ok(harvest.parts);
            }
            if self.board.state.borrow().is_final() {
                return Err(stopped());
            }
            if host.now() >= self.deadline {
                return Err(harvest.failure(self.store));
            }
            partitions = std::mem::take(&mut harvest.missing).into_keys().collect();
            host.sleep(RETRY_PAUSE).await;
        }
    }

    /// Asks the first source of each missing partition, then the second, and so on.
    async fn ask_around(
        &self,
        request: &Request,
        harvest: &mut Harvest,
        is_needed: impl Fn(i32) -> bool,
    ) -> Result<()> {
        if harvest.missing.is_empty() {
            return Ok(());
        }
        let directory = self.board.desk.directory();
        let suspects = self.board.desk.suspects(self.atlas.client.host().now());
        let sources = |&partition: &i32| {
            let sources = self.sources(&directory, partition, request.max_lag != NONE).into_iter();
            let (last, mut first): (Vec<_>, Vec<_>) =
                sources.partition(|it| it.as_ref().is_some_and(|it| suspects.contains(it)));
            first.extend(last.into_iter().filter(|_| is_needed(partition)));
            (partition, first)
        };
        let sources = Vec::from_iter(harvest.missing.keys().map(sources));
        for rank in 0..sources.iter().map(|(_, sources)| sources.len()).max().unwrap_or(0) {
            let mut loads = BTreeMap::<&Source, Vec<i32>>::new();
            for (partition, sources) in sources.iter().filter(|(partition, _)| harvest.missing.contains_key(partition))
            {
                sources.get(rank).into_iter().for_each(|source| loads.entry(source).or_default().push(*partition));
            }
            let password = &directory.password;
            let asked = loads.into_iter().map(|(source, partitions)| async move {
                (source, self.ask(source, Request { password: password.clone(), partitions, ..request.clone() }).await)
            });
            for (source, parts) in join_all(asked).await {
                parts?.into_iter().for_each(|part| harvest.add(source, part));
            }
        }
        Ok(())
    }

    /// The owner, and if a standby will do, this instance and then the others that have one.
    fn sources(&self, directory: &Directory, partition: i32, accepts_standby: bool) -> Vec<Source> {
        let (desk, Some(task)) = (&self.board.desk, self.whereabouts.task(partition)) else { return Vec::new() };
        let others = || directory.members.iter().filter(|member| Some(&*member.server) != desk.server());
        let owners = others().filter(|member| member.active.contains(&task)).map(|member| Some(member.server.clone()));
        let standbys =
            others().filter(|member| member.standby.contains(&task)).map(|member| Some(member.server.clone()));
        owners.chain([None].into_iter().chain(standbys).filter(|_| accepts_standby)).collect()
    }

    async fn ask(&self, source: &Source, request: Request) -> Result<Vec<Part>> {
        let (host, Some((server, (_, peers)))) =
            (self.atlas.client.host(), source.as_ref().zip(self.board.desk.line.get()))
        else {
            return request
                .partitions
                .iter()
                .map(|&partition| self.board.answer(self.store, partition, &request))
                .collect();
        };
        let asked = BTreeSet::from_iter(request.partitions.iter().copied());
        let problem = match host.within(PEER_TIMEOUT, peers.send(server, messages::pack(&request)?)).await {
            Some(Ok(bytes)) => match messages::unpack::<Response>(bytes) {
                Ok(Response { parts }) if parts.iter().map(|part| &part.partition).eq(&asked) => {
                    self.board.desk.note_answer(server);
                    return Ok(parts);
                }
                _ => "its answer makes no sense".into(),
            },
            Some(Err(error)) => error.to_string(),
            None => format!("it gave no answer within {PEER_TIMEOUT:?}"),
        };
        self.board.desk.note_failure(server, host.now());
        Ok(asked
            .into_iter()
            .map(|partition| Part { partition, obstacle: Some(problem.clone()), ..Part::default() })
            .collect())
    }
}

impl Harvest {
    fn add(&mut self, source: &Source, part: Part) {
        if part.obstacle.is_some() {
            self.missing.entry(part.partition).or_default().push((source.clone(), part));
        } else {
            self.missing.remove(&part.partition);
            self.parts.push(part);
        }
    }

    fn failure(mut self, store: &StoreDef) -> Error {
        let (partition, said) = self.missing.pop_first().unwrap_or_default();
        let kind = if said.iter().any(|(_, part)| part.is_behind) { ErrorKind::Behind } else { ErrorKind::InMotion };
        let last_words: BTreeMap<_, _> =
            said.into_iter().map(|(source, part)| (source, part.obstacle.unwrap_or_default())).collect();
        let words =
            last_words.iter().map(|(source, why)| format!("{}: {why}", source.as_deref().unwrap_or("this instance")));
        let problem = format!(
            "partition {} of store `{}` cannot be read just now ({})",
            partition.max(0),
            store.title(),
            Vec::from_iter(words).join("; ")
        );
        Error::new(kind, problem)
    }
}
