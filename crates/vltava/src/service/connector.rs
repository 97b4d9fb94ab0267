//! What a connector's thread and its task say to each other.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use crate::metrics::Counter;
use crate::task::Raw;
use crate::{Error, ErrorKind, Record, Result, Text};

/// Which task of which connector.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Post {
    /// The application's id.
    pub application_id: String,
    /// The connector's name.
    pub name: Arc<str>,
    /// The task's number, from 0.
    pub part: u32,
    /// How many tasks the connector has.
    pub parts: u32,
    /// Whether the application is to stop once all that is there has been processed.
    pub is_draining: bool,
    /// Counts the failures that the connector outlasts.
    pub failures: Counter,
}

/// What a task takes in at once, and so within one commit.
#[derive(Debug)]
#[non_exhaustive]
pub struct Consignment<K, V> {
    /// A source's records.
    pub records: Vec<Record<K, V>>,
    /// What it could not make records of, as bytes, and why. They follow `deserialization.exception.handler`.
    pub rejects: Vec<(Raw, Error)>,
    /// Changes to its positions. `None` forgets one.
    pub positions: Vec<(Text, Option<Bytes>)>,
    /// Whether the source has now given its whole history.
    pub is_caught_up: bool,
}

impl<K, V> Default for Consignment<K, V> {
    fn default() -> Self {
        Self { records: Vec::new(), rejects: Vec::new(), positions: Vec::new(), is_caught_up: false }
    }
}

/// Completes once something has been committed, or with an error if it never will be.
#[derive(Debug)]
pub struct Receipt(oneshot::Receiver<()>);

impl Receipt {
    pub(crate) fn new() -> (oneshot::Sender<()>, Self) {
        let (sender, receiver) = oneshot::channel();
        (sender, Self(receiver))
    }
}

impl Future for Receipt {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll(context).map_err(|_| stopped())
    }
}

pub(crate) enum Message<T> {
    News(T),
    Ended(Result<()>),
}

/// The thread's end of the line. The line is short, so a task that is busy or paused holds its connector back.
pub(crate) struct Line<T>(pub(crate) mpsc::Sender<Message<T>>);

impl<T> Line<T> {
    pub(crate) async fn reserve(&self) -> Result<mpsc::Permit<'_, Message<T>>> {
        self.0.reserve().await.map_err(|_| stopped())
    }
}

fn stopped() -> Error {
    Error::new(ErrorKind::Stopped, "the connector's task has stopped")
}

/// The way from a source's thread into its task.
pub struct Supply<K, V> {
    /// Which task.
    pub post: Post,
    /// The positions of the last commit.
    pub positions: Vec<(Text, Bytes)>,
    pub(crate) line: Line<Supplied<K, V>>,
}

pub(crate) struct Supplied<K, V> {
    pub(crate) consignment: Consignment<K, V>,
    pub(crate) receipt: oneshot::Sender<()>,
}

impl<K, V> Supply<K, V> {
    /// Waits for room, and only then takes the consignment, so it loses nothing if it is dropped unfinished.
    pub async fn send(&self, consignment: &mut Consignment<K, V>) -> Result<Receipt> {
        let (permit, (committed, receipt)) = (self.line.reserve().await?, Receipt::new());
        permit.send(Message::News(Supplied { consignment: std::mem::take(consignment), receipt: committed }));
        Ok(receipt)
    }
}
