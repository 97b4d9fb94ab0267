//! A task's side of a connector, whose own code runs on another thread.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use tokio::sync::{mpsc, oneshot};

use super::meters::NodeMeter;
use super::{Assembly, Task};
use crate::metrics::catalog;
use crate::service::Post;
use crate::service::connector::{Line, Message};
use crate::{Clock, Error, ErrorKind, Result};

/// How many messages may wait for a task.
const LINE_LENGTH: usize = 2;

/// Ends the name of the mark that has the time at which a source last came to its end.
pub(crate) const ENDED: &str = "/ended";

/// Ends the name of the mark that says that a source has given all that was there when it began.
pub(crate) const CAUGHT_UP: &str = "/caught up";

pub(crate) trait Connector {
    /// Deals with one message, if there is any.
    fn pump(&mut self) -> Result<Option<Pumped>>;

    /// Notes that all that it has pumped is committed.
    fn committed(&mut self);
}

#[derive(Default)]
pub(crate) struct Pumped {
    pub(crate) records: u64,
    pub(crate) timestamp: i64,
    /// For a sink: what the group may now commit.
    pub(crate) offset: Option<i64>,
}

/// A connector, its meter, and the topic that stands for it among its task's inputs.
pub(super) struct Connected {
    pub(super) connector: Box<dyn Connector>,
    pub(super) meter: NodeMeter,
    pub(super) topic: Arc<str>,
}

/// The task's end of the line to a connector's thread. Dropping it ends that thread at its next wait.
pub(crate) struct Tether<T> {
    name: Arc<str>,
    /// `None` once the thread has ended.
    messages: Option<mpsc::Receiver<Message<T>>>,
    waker: Waker,
    /// Whom to tell of the next commit.
    pub(crate) receipts: Vec<oneshot::Sender<()>>,
    _thread: vltava_host::Task<()>,
}

impl Assembly<'_> {
    /// Starts a connector's thread, unless there is no cluster, as in a test.
    pub(crate) fn tether<T: Send + 'static, F: Future<Output = Result<()>> + 'static>(
        &self,
        name: &Arc<str>,
        parts: u32,
        body: impl FnOnce(Post, Line<T>, vltava_client::Client) -> F + Send + 'static,
    ) -> Result<Option<Tether<T>>> {
        let (shared, part) = (&self.scope.shared, self.scope.partition as u32);
        let Some((client, is_draining)) = shared.cluster.clone().filter(|_| part < parts) else { return Ok(None) };
        let failures = shared.findings.metrics.counter(catalog::CONNECTOR_FAILURES, &[("connector", name)]);
        let application_id = shared.settings.application_id.clone();
        let post = Post { application_id, name: name.clone(), part, parts, is_draining, failures };
        let ((line, messages), runtime, host) =
            (mpsc::channel(LINE_LENGTH), shared.reactor.handle()?, client.host().clone());
        let run = move || async move {
            let _inside = runtime.enter();
            let outcome = body(post, Line(line.clone()), client).await;
            // If its task has stopped, nobody needs to know.
            let _ = line.send(Message::Ended(outcome)).await;
        };
        let thread = host.spawn_thread(&format!("vltava-connector-{name}-{part}"), run);
        let thread =
            thread.map_err(|cause| Error::new(ErrorKind::Runtime, format!("cannot start a thread: {cause}")))?;
        let waker = self.scope.outbox.exchange.waker();
        Ok(Some(Tether { name: name.clone(), messages: Some(messages), waker, receipts: Vec::new(), _thread: thread }))
    }
}

pub(crate) enum Heard<T> {
    Nothing,
    News(T),
    /// The thread has ended well. This comes once.
    End,
}

impl<T> Tether<T> {
    /// If there is nothing, the stream thread is woken when there is something.
    pub(crate) fn hear(&mut self) -> Result<Heard<T>> {
        let Some(messages) = &mut self.messages else { return Ok(Heard::Nothing) };
        let ending = match messages.poll_recv(&mut Context::from_waker(&self.waker)) {
            Poll::Pending => return Ok(Heard::Nothing),
            Poll::Ready(Some(Message::News(news))) => return Ok(Heard::News(news)),
            Poll::Ready(Some(Message::Ended(outcome))) => outcome,
            Poll::Ready(None) => Err(Error::new(ErrorKind::Panic, "the connector panicked")),
        };
        self.messages = None;
        ending.map(|()| Heard::End).map_err(|error| error.in_operator(&self.name))
    }

    pub(crate) fn committed(&mut self) {
        self.receipts.drain(..).for_each(|receipt| _ = receipt.send(()));
    }
}

impl Task {
    /// Takes one message from each connector, and says whether there was any.
    pub(crate) fn pump_connectors(&mut self) -> Result<bool> {
        let mut any = false;
        for index in 0..self.connectors.len() {
            if !self.scope.is_blocked.get() && self.scope.outbox.releases.get() > 0 {
                any |= self.guarded(|task| task.pump(index)).inspect_err(|_| self.broken = true)?;
            }
        }
        self.worked |= any;
        Ok(any)
    }

    fn pump(&mut self, index: usize) -> Result<bool> {
        self.scope.trigger.set(super::Trigger::none(self.scope.stream_time.get().max(0)));
        let Connected { connector, meter, topic } = &mut self.connectors[index];
        let Some(Pumped { records, timestamp, offset }) = connector.pump()? else { return Ok(false) };
        meter.add(records);
        for input in self.inputs.iter_mut().filter(|input| input.queue.partition().topic == *topic) {
            (input.meter.records, input.meter.timestamp) = (records, timestamp);
            input.meter.end_slice(self.scope.wall_time.get());
            offset.into_iter().for_each(|offset| input.queue.pass(offset));
        }
        self.punctuate(Clock::Stream, self.scope.stream_time.get()).map(|_| true)
    }
}
