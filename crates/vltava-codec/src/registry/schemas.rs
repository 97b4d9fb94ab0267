//! What the codecs of one application or client know of its registry.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use vltava_host::block_on;

use super::error::Cause;
use super::memo::Memo;
use super::memory::Memory;
use super::questions::{Pending, Questions};
use super::{Client, Error, Policy, SchemaChoice};
use crate::{CodecError, Destination, Schema};

/// A registry, with all that has been learnt from it. Clones share that.
///
/// A codec that lacks an answer fails with [`Pending`], and one whose question is refused with [`Error`].
#[derive(Clone, Default)]
pub struct Schemas {
    shared: Option<Arc<Shared>>,
    /// How long a codec blocks for an answer first.
    patience: Duration,
}

struct Shared {
    source: Source,
    policy: Policy,
    /// The schemas that have been written in, which need no fetching to be read.
    chosen: Mutex<BTreeMap<u32, Schema>>,
    /// Whatever codecs have worked out from the answers.
    plans: Memo<Box<dyn Any + Send + Sync>>,
}

enum Source {
    Remote { client: Client, written: Questions<u32, Schema>, chosen: Questions<(String, Schema), (u32, Schema)> },
    Memory(Mutex<Memory>),
}

impl Schemas {
    /// Those of a server.
    pub fn remote(client: Client, policy: Policy) -> Self {
        Self::new(Source::Remote { client, written: Questions::default(), chosen: Questions::default() }, policy)
    }

    /// Those of a test, with no server.
    pub fn in_memory(policy: Policy) -> Self {
        Self::new(Source::Memory(Mutex::default()), policy)
    }

    fn new(source: Source, policy: Policy) -> Self {
        let shared = Shared { source, policy, chosen: Mutex::default(), plans: Memo::default() };
        Self { shared: Some(Arc::new(shared)), patience: Duration::ZERO }
    }

    #[inline]
    pub(crate) fn none() -> &'static Self {
        static NONE: Schemas = Schemas { shared: None, patience: Duration::ZERO };
        &NONE
    }

    /// The same, for codecs that may block their thread for this long.
    #[must_use]
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { shared: self.shared.clone(), patience }
    }

    /// The plan that `key` leads to and `is_wanted` accepts. It is made the first time, and then read without a lock.
    #[inline]
    pub(super) fn plan<P: Any + Send + Sync>(
        &self,
        key: impl Hash,
        is_wanted: impl Fn(&P) -> bool,
        make: impl Fn() -> Result<P, CodecError>,
    ) -> Result<&P, CodecError> {
        let (plans, hash) = (&self.shared()?.plans, foldhash::fast::FixedState::default().hash_one(key));
        loop {
            match plans.find(hash, |plan| plan.downcast_ref().filter(|plan| is_wanted(plan))) {
                Some(plan) => return Ok(plan),
                None => plans.add(hash, Box::new(make()?)),
            }
        }
    }

    /// The schema that a record's id stands for. Only if the registry has none is that the record's fault.
    pub(super) fn written(&self, id: u32) -> Result<Schema, CodecError> {
        if let Some(schema) = lock(&self.shared()?.chosen).get(&id) {
            return Ok(schema.clone());
        }
        let answer = match &self.shared()?.source {
            Source::Memory(memory) => lock(memory).schema(id),
            Source::Remote { client, written, .. } => self.patiently(client, || {
                let asker = client.clone();
                written.ask(&client.host, &id, move || fetch(asker.clone(), id))
            })?,
        };
        answer.map_err(|error| match error.is_not_found() {
            true => CodecError::new(format_args!("its schema's id, {id}, is unknown to {error}")),
            false => error.into(),
        })
    }

    pub(super) fn subject(&self, to: &Destination<'_>, record: Option<&str>) -> Result<String, Error> {
        self.shared()?.policy.subject(to, record)
    }

    /// The schema of `subject` in which to write a type whose own is `own`, and its id.
    pub(super) fn chosen(&self, subject: &str, own: &Schema) -> Result<(u32, Schema), CodecError> {
        let Shared { source, policy: Policy { choice, .. }, .. } = self.shared()?;
        let (id, schema) = match source {
            Source::Memory(memory) => lock(memory).choose(*choice, subject, own),
            Source::Remote { client, chosen, .. } => self.patiently(client, || {
                let (asker, choice, question) = (client.clone(), *choice, (subject.to_owned(), own.clone()));
                chosen.ask(&client.host, &question.clone(), move || choose(asker.clone(), choice, question.clone()))
            })?,
        }?;
        if schema.kind() != own.kind() {
            return Err(misfit(subject, format_args!("it is {}, and not {}", schema.kind(), own.kind())).into());
        }
        lock(&self.shared()?.chosen).insert(id, schema.clone());
        Ok((id, schema))
    }

    fn patiently<T>(&self, client: &Client, ask: impl Fn() -> Result<T, Pending>) -> Result<T, Pending> {
        ask().or_else(|pending| {
            if self.patience.is_zero() {
                return Err(pending);
            }
            block_on(client.host.within(self.patience, pending.wait()));
            ask()
        })
    }

    #[inline]
    fn shared(&self) -> Result<&Shared, Error> {
        self.shared.as_deref().ok_or_else(|| Error::new(Cause::Lasting, "its codec needs `schema.registry.url`"))
    }
}

async fn fetch(client: Client, id: u32) -> Result<Schema, Error> {
    client.schema(id).await.map_err(|error| match error.is_not_found() {
        true => error,
        false => error.context(format_args!("cannot fetch schema {id}")),
    })
}

async fn choose(
    client: Client,
    choice: SchemaChoice,
    (subject, own): (String, Schema),
) -> Result<(u32, Schema), Error> {
    let (action, outcome) = match choice {
        SchemaChoice::Register => ("register the schema in", client.register(&subject, &own).await.map(|id| (id, own))),
        SchemaChoice::LookUp => ("find the schema in", client.look_up(&subject, &own).await.map(|it| (it.id, own))),
        SchemaChoice::Latest => {
            ("fetch the latest schema of", client.version(&subject, None).await.map(|it| (it.id, it.schema)))
        }
    };
    outcome.map_err(|error| error.context(format_args!("cannot {action} subject `{subject}`")))
}

/// No value of the type could be written, so this is no one record's fault.
pub(super) fn misfit(subject: &str, why: impl fmt::Display) -> Error {
    Error::new(Cause::Lasting, format_args!("the schema of subject `{subject}` does not fit the type: {why}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Schemas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schemas").finish_non_exhaustive()
    }
}
