//! Calls that go on in the background until the registry answers, so that a codec need not wait for them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use vltava_host::{Backoff, Host, Task};

use super::Error;

/// How long a refusal is remembered. A schema that was missing may have reached this server since.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(10);

/// Records of another format can claim any id, so beyond this many questions the refused ones are forgotten.
const CROWD: usize = 10_000;

/// The error of a codec that is waiting for the registry. It is no record's fault.
#[derive(Clone, Debug)]
pub struct Pending {
    /// Its sender is dropped with the answer, and nothing is ever sent.
    answered: watch::Receiver<()>,
    last_failure: Arc<Mutex<Option<Error>>>,
}

impl Pending {
    /// Completes once it is worth trying again.
    pub async fn wait(mut self) {
        let _ = self.answered.changed().await;
    }

    /// Whether that is so already.
    pub fn is_over(&self) -> bool {
        self.answered.has_changed().is_err()
    }
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.last_failure.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(failure) => failure.fmt(f),
            None => f.write_str("the schema registry has not answered yet"),
        }
    }
}

impl std::error::Error for Pending {}

pub(super) struct Questions<Q, A>(Mutex<BTreeMap<Q, Question<A>>>);

struct Question<A> {
    answer: Arc<OnceLock<Result<A, Error>>>,
    /// When its refusal was first heard. The asker may come back for it much later.
    refused_at: Option<Instant>,
    pending: Pending,
    _call: Task<()>,
}

impl<Q, A> Default for Questions<Q, A> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Q: Ord + Clone, A: Clone + Send + Sync + 'static> Questions<Q, A> {
    /// The answer, if it has come. However many ask, one call is made, and repeated for as long as it fails passingly.
    pub(super) fn ask<F: Future<Output = Result<A, Error>> + Send>(
        &self,
        host: &Host,
        question: &Q,
        call: impl Fn() -> F + Send + 'static,
    ) -> Result<Result<A, Error>, Pending> {
        let (mut all, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), host.now());
        if all.get(question).and_then(|asked| asked.refused_at).is_some_and(|at| now - at > REFUSAL_LIFETIME) {
            all.remove(question);
        }
        if all.len().is_multiple_of(CROWD) {
            all.retain(|_, asked| asked.refused_at.is_none());
        }
        let asked = all.entry(question.clone()).or_insert_with(|| Question::new(host, call));
        let answer = asked.answer.get().ok_or_else(|| asked.pending.clone())?;
        if answer.is_err() {
            asked.refused_at.get_or_insert(now);
        }
        Ok(answer.clone())
    }
}

impl<A: Send + Sync + 'static> Question<A> {
    fn new<F: Future<Output = Result<A, Error>> + Send>(host: &Host, call: impl Fn() -> F + Send + 'static) -> Self {
        let ((unanswered, answered), answer) = (watch::channel(()), Arc::new(OnceLock::new()));
        let pending = Pending { answered, last_failure: Arc::default() };
        let (timer, slot, last_failure) = (host.clone(), answer.clone(), pending.last_failure.clone());
        let keep_calling = async move {
            let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
            for failures in 1u64.. {
                match call().await {
                    Err(failure) if failure.is_retriable() => {
                        if failures.is_power_of_two() {
                            tracing::warn!("{failure}; the records that need it wait");
                        }
                        *last_failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(failure);
                    }
                    outcome => {
                        slot.get_or_init(|| outcome);
                        break;
                    }
                }
                timer.sleep(backoff.next(timer.random())).await;
            }
            drop(unanswered);
        };
        Self { answer, refused_at: None, pending, _call: host.spawn(keep_calling) }
    }
}
