//! What a request for a store's rows can say.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use vltava::Origin;
use vltava::client::TopicPartition;
use vltava::query::{Query, Selection};

use crate::failure::{Code, Failure};

const LONGEST_WAIT_MS: u64 = 30_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Params {
    pub(crate) key: Option<String>,
    prefix: Option<String>,
    from: Option<String>,
    to: Option<String>,
    pub(crate) since: Option<i64>,
    until: Option<i64>,
    pub(crate) as_of: Option<i64>,
    reverse: Option<bool>,
    limit: Option<usize>,
    cursor: Option<String>,
    max_lag: Option<u64>,
    after: Option<String>,
    partition: Option<i32>,
    wait_ms: Option<u64>,
}

impl Params {
    /// The handle with the terms that it asks for.
    pub(crate) fn terms<K: 'static, V: 'static>(&self, query: &Query<K, V>) -> Result<Query<K, V>, Failure> {
        if self.wait_ms > Some(LONGEST_WAIT_MS) {
            return Err(refusal(format!("`wait_ms` is {LONGEST_WAIT_MS} at most")));
        }
        let mut query = self.max_lag.map_or_else(|| query.clone(), |offsets| query.max_lag(offsets));
        query = self.partition.into_iter().fold(query, |query, number| query.partition(number));
        query = self.wait_ms.into_iter().fold(query, |query, ms| query.patience(Duration::from_millis(ms)));
        self.after
            .iter()
            .flat_map(|list| list.split(','))
            .try_fold(query, |query, text| Ok(query.after(&origin(text)?)))
    }

    pub(crate) fn selection<K, V: 'static>(&self, query: &Query<K, V>) -> Result<Selection<K, V>, Failure>
    where
        K: DeserializeOwned + Clone + 'static,
    {
        let (query, edge) = (self.terms(query)?, |text: &Option<String>| text.as_deref().map(key::<K>).transpose());
        let mut selection = match (&self.key, &self.prefix, edge(&self.from)?, edge(&self.to)?) {
            (Some(only), None, None, None) => query.key(key::<K>(only)?),
            (None, Some(prefix), None, None) => query.prefix(prefix),
            (None, None, from, to) => query.range((inclusive(from), inclusive(to))),
            _ => return Err(refusal("give a key, or `prefix`, or `from` and `to`")),
        };
        selection = match (self.as_of, self.since, self.until) {
            (None, None, None) => selection,
            (None, since, until) => selection.during((inclusive(since), inclusive(until))),
            (Some(time), None, None) => selection.as_of(time),
            _ => return Err(refusal("give `as_of`, or `since` and `until`")),
        };
        selection = self.limit.into_iter().fold(selection, Selection::limit);
        selection = self.cursor.as_deref().map(str::parse).transpose()?.into_iter().fold(selection, Selection::resume);
        Ok(if self.reverse == Some(true) { selection.rev() } else { selection })
    }

    pub(crate) fn refuse_paging(&self) -> Result<(), Failure> {
        match (self.reverse, self.limit, &self.cursor) {
            (None, None, None) => Ok(()),
            _ => Err(refusal("`reverse`, `limit` and `cursor` are for pages, and this route gives none")),
        }
    }

    pub(crate) fn refuse_all_but_a_feeds(&self) -> Result<(), Failure> {
        let texts = [&self.prefix, &self.from, &self.to, &self.after].map(Option::is_some);
        let numbers = [self.since.or(self.until).or(self.as_of).is_some(), self.max_lag.is_some()];
        match texts.contains(&true) || numbers.contains(&true) {
            true => Err(refusal("a feed takes only `key`, `partition` and `wait_ms`")),
            false => self.refuse_paging(),
        }
    }
}

/// Text is taken as it is if the type reads from a string, and otherwise as JSON.
pub(crate) fn key<K: DeserializeOwned>(text: &str) -> Result<K, Failure> {
    let as_text = serde_json::from_value(text.into());
    as_text.or_else(|as_text| {
        serde_json::from_str(text).map_err(|as_json| {
            let cause = if as_json.is_data() { as_json } else { as_text };
            Failure::new(Code::BadKey, format_args!("the key will not parse: {cause}"))
        })
    })
}

fn origin(text: &str) -> Result<Origin, Failure> {
    let parsed = || {
        let [topic, partition, offset] = Vec::from_iter(text.split(':'))[..] else { return None };
        Some(Origin::new(TopicPartition::new(topic, partition.parse().ok()?), offset.parse().ok()?))
    };
    parsed().ok_or_else(|| refusal("`after` must be a list of `TOPIC:PARTITION:OFFSET`"))
}

fn inclusive<T>(edge: Option<T>) -> std::ops::Bound<T> {
    edge.map_or(std::ops::Bound::Unbounded, std::ops::Bound::Included)
}

pub(crate) fn refusal(message: impl std::fmt::Display) -> Failure {
    Failure::new(Code::BadRequest, message)
}
