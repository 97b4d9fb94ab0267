//! Enrichment from outside, through a cache whose answers expire.

use std::cell::RefCell;
use std::hash::{Hash, RandomState};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use hashlink::LinkedHashMap;
use tokio::sync::OnceCell;

use super::Calls;
use crate::time::millis;
use crate::{BoxError, Codable, Stream};

/// A service that answers by key, and how long its answers are good for. See [`Stream::look_up_async`].
#[must_use]
pub struct Lookup<F> {
    fetch: F,
    kept_ms: i64,
    capacity: usize,
}

impl<F> Lookup<F> {
    /// Keeps each answer of `fetch` for `kept_for`, by the wall clock from when it was asked for. Errors are not kept.
    pub fn new<Key, Answer>(kept_for: Duration, fetch: F) -> Self
    where
        F: AsyncFn(&Key) -> Result<Answer, BoxError> + Send + Sync + 'static,
    {
        Self { fetch, kept_ms: millis(kept_for), capacity: 10_000 }
    }

    /// How many answers each task keeps, outside `memory.max.bytes`. The default is 10,000.
    pub fn capacity(self, answers: usize) -> Self {
        Self { capacity: answers, ..self }
    }
}

/// Each key's time of expiry and its answer, once that has come. The oldest is first.
struct Answers<Key, Answer>(LinkedHashMap<Key, (i64, Rc<OnceCell<Answer>>), RandomState>);

impl<Key: Hash + Eq + Clone, Answer> Answers<Key, Answer> {
    fn of<F>(&mut self, key: &Key, now: i64, lookup: &Lookup<F>) -> Rc<OnceCell<Answer>> {
        while self.0.front().is_some_and(|(_, &(until, _))| until <= now) || self.0.len() > lookup.capacity {
            self.0.pop_front();
        }
        if let Some((_, answer)) = self.0.get(key) {
            return answer.clone();
        }
        let answer = Rc::new(OnceCell::new());
        self.0.insert(key.clone(), (now.saturating_add(lookup.kept_ms), answer.clone()));
        answer
    }
}

impl<K: Codable, V: Codable> Stream<K, V> {
    /// Joins each value with the answer for the key that `select` picks. Records that want the same key at the same
    /// time share one call.
    pub fn look_up_async<Key: Hash + Eq + Clone + 'static, Answer: 'static, R: 'static>(
        self,
        calls: impl Into<Calls>,
        select: impl Fn(&K, &V) -> Key + Send + Sync + 'static,
        lookup: Lookup<impl AsyncFn(&Key) -> Result<Answer, BoxError> + Send + Sync + 'static>,
        join: impl Fn(V, &Answer) -> R + Send + Sync + 'static,
    ) -> Stream<K, R> {
        let shared = Arc::new((select, lookup, join));
        self.call(calls.into(), move |scope| {
            let (shared, scope) = (shared.clone(), scope.clone());
            let answers = RefCell::new(Answers(LinkedHashMap::default()));
            super::one_by_one(async move |key: &K, value: V| {
                let (select, lookup, join) = &*shared;
                let wanted = select(key, &value);
                let answer = answers.borrow_mut().of(&wanted, scope.wall_time.get(), lookup);
                Ok(join(value, answer.get_or_try_init(|| (lookup.fetch)(&wanted)).await?))
            })
        })
    }
}
