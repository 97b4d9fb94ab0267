//! Puts connectors in a topology, and keeps them going.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use vltava::service::{self, Drain, Post, Run, Supply};
use vltava::{Builder, Codable, Stream, Topic};

use crate::{Inlet, Outlet, Part, Result, SinkConnector, SourceConnector};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

mod sealed {
    pub trait Sealed {}
    impl Sealed for vltava::Builder {}
    impl<K, V> Sealed for vltava::Stream<K, V> {}
}

/// Connectors for a [`Builder`]. Their topics and their progress go by their names, as a store's do.
pub trait Connect: sealed::Sealed {
    /// A source's records. They are repartitioned before any operator that needs equal keys together.
    fn read_from<S: SourceConnector>(&self, name: &str, source: S) -> Stream<S::Key, S::Value>;

    /// Writes a topic's records to a sink, with no topic in between. Nothing else in the topology may read that topic.
    fn export<K: Send + 'static, V: Send + 'static>(
        &self,
        name: &str,
        topic: &Topic<K, V>,
        sink: impl SinkConnector<K, V>,
    );
}

/// Sinks for a [`Stream`].
pub trait WriteTo<K, V>: sealed::Sealed {
    /// Writes the records to a sink, once they are committed to the topic `APP-name-sink-topic`.
    fn write_to(self, name: &str, sink: impl SinkConnector<K, V>);
}

impl Connect for Builder {
    fn read_from<S: SourceConnector>(&self, name: &str, source: S) -> Stream<S::Key, S::Value> {
        let (parts, has_history, source) = (source.parts(), source.has_history(), Arc::new(source));
        service::stream_from(
            self,
            name,
            parts,
            has_history,
            Arc::new(move |supply| keep_reading(source.clone(), supply).boxed_local()),
        )
    }

    fn export<K: Send + 'static, V: Send + 'static>(
        &self,
        name: &str,
        topic: &Topic<K, V>,
        sink: impl SinkConnector<K, V>,
    ) {
        service::export(self, topic, name, writer(sink));
    }
}

impl<K: Codable + Send, V: Codable + Send> WriteTo<K, V> for Stream<K, V> {
    fn write_to(self, name: &str, sink: impl SinkConnector<K, V>) {
        service::export_stream(self, name, writer(sink));
    }
}

fn writer<K: 'static, V: 'static>(sink: impl SinkConnector<K, V>) -> Run<Drain<K, V>> {
    let sink = Arc::new(sink);
    Arc::new(move |drain| keep_writing(sink.clone(), drain).boxed_local())
}

async fn keep_reading<S: SourceConnector>(source: Arc<S>, mut supply: Supply<S::Key, S::Value>) -> vltava::Result<()> {
    let (post, positions) = (supply.post.clone(), std::mem::take(&mut supply.positions));
    let mut outlet = Outlet::new(part(&post), positions.into_iter().collect(), supply);
    persist(&post, async || (outlet.fill(&*source).await, std::mem::take(&mut outlet.has_progressed))).await
}

async fn keep_writing<K: 'static, V: 'static>(
    sink: Arc<impl SinkConnector<K, V>>,
    drain: Drain<K, V>,
) -> vltava::Result<()> {
    let (post, topic_id) = (drain.post.clone(), drain.topic_id().await?);
    let key = format!("{}+{}+{topic_id:032x}+{}", post.application_id, post.name, post.part);
    let mut inlet = Inlet::new(part(&post), key, drain.position(), drain);
    persist(&post, async || (inlet.empty_into(&*sink).await, std::mem::take(&mut inlet.has_progressed))).await
}

fn part(post: &Post) -> Part {
    Part { number: post.part, count: post.parts, is_draining: post.is_draining }
}

/// Repeats `attempt` after each failure that may pass. It also says whether it got anywhere, which shortens the pause.
async fn persist(post: &Post, mut attempt: impl AsyncFnMut() -> (Result<()>, bool)) -> vltava::Result<()> {
    let mut pause = Duration::ZERO;
    loop {
        match attempt().await {
            (Err(failure), has_progressed) if failure.is_retriable() => {
                pause = if has_progressed { FIRST_PAUSE } else { (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE) };
                tracing::warn!(
                    "part {} of connector `{}` will try again in {pause:?}: {failure}",
                    post.part,
                    post.name
                );
                post.failures.add(1);
                tokio::time::sleep(pause).await;
            }
            (outcome, _) => return outcome.map_err(crate::Failure::into_error),
        }
    }
}
