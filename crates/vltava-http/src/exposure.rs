//! A typed store, seen as JSON.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use vltava::query::{Query, Row, StoreKind};

use crate::failure::{Code, Failure};
use crate::params::{self, Params};

/// JSON, as text.
pub(crate) type Answer = Result<String, Failure>;

pub(crate) trait Exposed: Send + Sync {
    fn kind(&self) -> StoreKind;
    fn has_feed(&self) -> bool;
    fn row(&self, params: Params) -> BoxFuture<'_, Answer>;
    fn page(&self, params: Params) -> BoxFuture<'_, Answer>;
    /// The stream ends after an error.
    fn changes(&self, params: Params) -> BoxFuture<'_, Result<BoxStream<'static, Answer>, Failure>>;
}

pub(crate) struct Exposure<K, V, F> {
    query: Query<K, V>,
    show: Arc<F>,
}

impl<K, V, F> Exposure<K, V, F> {
    pub(crate) fn new(query: &Query<K, V>, show: F) -> Self {
        Self { query: query.clone(), show: Arc::new(show) }
    }
}

impl<K, V, F, S> Exposed for Exposure<K, V, F>
where
    K: Serialize + DeserializeOwned + Clone + Send + Sync + 'static,
    V: Send + 'static,
    F: Fn(V) -> S + Send + Sync + 'static,
    S: Serialize,
{
    fn kind(&self) -> StoreKind {
        self.query.kind()
    }

    fn has_feed(&self) -> bool {
        self.query.has_feed()
    }

    fn row(&self, params: Params) -> BoxFuture<'_, Answer> {
        async move {
            let row = params.selection(&self.query)?.rev().first().await?;
            let missing = || Failure::new(Code::NoRow, format_args!("store `{}` has no such row", self.query.name()));
            Ok(serde_json::to_string(&Shown::new(row.ok_or_else(missing)?, &*self.show))?)
        }
        .boxed()
    }

    fn page(&self, params: Params) -> BoxFuture<'_, Answer> {
        async move {
            let page = params.selection(&self.query)?.page().await?;
            let rows = page.rows.into_iter().map(|row| Shown::new(row, &*self.show)).collect();
            Ok(serde_json::to_string(&ShownPage {
                rows,
                next: page.next.map(|cursor| cursor.to_string()),
                standby_lag: page.standby_lag,
            })?)
        }
        .boxed()
    }

    fn changes(&self, params: Params) -> BoxFuture<'_, Result<BoxStream<'static, Answer>, Failure>> {
        async move {
            let query = params.terms(&self.query)?;
            let changes = match params.key.as_deref().map(params::key::<K>).transpose()? {
                Some(key) => query.changes_of(key).await?,
                None => query.changes().await?,
            };
            let step = |state: Option<(vltava::query::Changes<K, V>, Arc<F>)>| async {
                let (mut changes, show) = state?;
                // A feed with a backlog would otherwise keep the thread from everyone else.
                tokio::task::yield_now().await;
                let answer = changes.next().await.map_err(Failure::from).and_then(|row| {
                    let deleted = Some(row.value.is_none());
                    Ok(serde_json::to_string(&Shown { deleted, ..Shown::new(row, |value| value.map(&*show)) })?)
                });
                let state = answer.is_ok().then_some((changes, show));
                Some((answer, state))
            };
            Ok(stream::unfold(Some((changes, self.show.clone())), step).boxed())
        }
        .boxed()
    }
}

#[derive(Serialize)]
struct ShownPage<K, S> {
    rows: Vec<Shown<K, S>>,
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    standby_lag: Option<u64>,
}

#[derive(Serialize)]
struct Shown<K, S> {
    key: K,
    value: S,
    timestamp: i64,
    partition: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<ShownWindow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    standby_lag: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted: Option<bool>,
}

#[derive(Serialize)]
struct ShownWindow {
    start: i64,
    end: i64,
}

impl<K, S> Shown<K, S> {
    fn new<V>(
        Row { key, value, timestamp, window, until, partition, standby_lag, .. }: Row<K, V>,
        show: impl FnOnce(V) -> S,
    ) -> Self {
        let window = window.map(|window| ShownWindow { start: window.start, end: window.end });
        Self { key, value: show(value), timestamp, partition, window, until, standby_lag, deleted: None }
    }
}
