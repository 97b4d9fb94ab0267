//! A store's changes as server-sent events. Each is read only once the client has taken those before it.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;

use crate::failure::{Code, Failure};
use crate::site::Site;
use crate::stores::Asked;

const MOST_FEEDS: usize = 32;

pub(crate) fn slots() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(MOST_FEEDS))
}

pub(crate) async fn open(State(site): State<Arc<Site>>, asked: Asked) -> Result<impl IntoResponse, Failure> {
    let store = site.store(&asked)?;
    asked.params.refuse_all_but_a_feeds()?;
    let full = |_| Failure::new(Code::TooManyFeeds, format_args!("an instance serves {MOST_FEEDS} feeds at most"));
    let slot = site.feeds.clone().try_acquire_owned().map_err(full)?;
    let events = store.changes(asked.params).await?.map(move |answer| {
        let _held = &slot;
        match answer {
            Ok(row) => Event::default().data(row),
            Err(failure) => Event::default().event("error").json_data(failure).unwrap_or_default(),
        }
    });
    // It gets the headers through a proxy, and tells the client that no change from now on will be missed.
    let greeting = stream::iter([Event::default().comment("following")]);
    Ok(Sse::new(greeting.chain(events).map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()))
}
