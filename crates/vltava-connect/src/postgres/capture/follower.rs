//! Follows the log: flushes its changes, and tells the slot of each position once that is committed.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::Captured;
use super::emitter::Emitter;
use super::pgoutput::{self, Change, Event, Transaction};
use super::position::Lsn;
use super::slot::{Slot, broken};
use super::translator::Translator;
use crate::postgres::address::Address;
use crate::postgres::catalog::{Session, Table};
use crate::postgres::fault::Fault;
use crate::postgres::wire::Connection;
use crate::{Failure, Receipt, Result};

/// How often the slot is told how far it may go, and the position is moved past the changes of other tables.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// The log says nothing of a table that is dropped or no longer published, so the catalog is asked this often.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// The server sends each message alone. To wake for each would cost more than all else, so after a read of fewer bytes
/// than this they are left to gather for a moment.
const WORTHWHILE_READ: usize = 32 << 10;
const GATHERING: Duration = Duration::from_millis(3);

/// It takes a transaction id so that a commit follows, which has the server write out its log as far as this.
const LOG_END: &str = "SELECT pg_current_wal_insert_lsn() - '0/0' AS lsn, pg_current_xact_id()";

#[derive(Deserialize)]
struct LogEnd {
    lsn: Lsn,
}

pub(super) async fn follow<K: Captured, V: Captured>(
    address: &Address,
    slot: Slot<'_>,
    mut session: Session,
    table: Table,
    emitter: Emitter<'_, K, V>,
) -> Result<()> {
    let end = match emitter.is_draining() {
        true => session.connection.fetch::<LogEnd>(LOG_END, &[]).await?.ok_or_else(Fault::garbled)?.lsn,
        false => Lsn::MAX,
    };
    let mut stream = Connection::open_for_replication(address).await?;
    stream.run(&slot.start_at(emitter.position.lsn.unwrap_or_default())).await?;
    let (translator, receipts) = (Translator::new(session, table)?, VecDeque::new());
    let follower = Follower { slot, stream, translator, emitter, open: None, receipts, flushed: 0, committed: 0 };
    follower.run_to(end).await
}

struct Follower<'a, K: Captured, V: Captured> {
    slot: Slot<'a>,
    stream: Connection,
    translator: Translator,
    emitter: Emitter<'a, K, V>,
    /// The transaction that is being read, and how many of its changes have been.
    open: Option<(Transaction, u64)>,
    receipts: VecDeque<(Receipt, Lsn)>,
    flushed: Lsn,
    committed: Lsn,
}

impl<K: Captured, V: Captured> Follower<'_, K, V> {
    async fn run_to(mut self, end: Lsn) -> Result<()> {
        let [mut reports, mut checks] = [REPORT_INTERVAL, CHECK_INTERVAL].map(|period| {
            let mut ticks = interval(period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        });
        let mut was_read_small = false;
        loop {
            while self.lsn() < end
                && let Some(message) = self.stream.buffered()?
            {
                self.handle(Event::parse(&message, self.translator.table.id)?).await?;
            }
            if self.lsn() >= end {
                return self.finish().await;
            }
            if self.open.is_none() && !self.emitter.is_empty() {
                self.flush().await?;
            }
            if std::mem::take(&mut was_read_small) {
                sleep(GATHERING).await;
            }
            tokio::select! {
                biased;
                lsn = next_commit(&mut self.receipts) => self.committed = lsn?,
                _ = reports.tick() => {
                    if self.open.is_none() && self.flushed < self.lsn() {
                        self.flush().await?;
                    }
                    self.report().await?;
                }
                _ = checks.tick() => self.check().await?,
                count = self.stream.read() => was_read_small = count? < WORTHWHILE_READ,
            }
        }
    }

    async fn handle(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Keepalive { lsn, wants_reply } => {
                if self.open.is_none() {
                    self.emitter.position.pass(lsn);
                }
                if wants_reply {
                    self.report().await?;
                }
            }
            Event::Begin(transaction) => {
                self.open = Some((transaction, 0));
                self.emitter.timestamp = transaction.time_ms;
            }
            Event::Relation { columns, identity } => self.translator.reshape(columns, &identity).await?,
            Event::Change(change) => self.change(change).await?,
            Event::Commit { end } => {
                self.open = None;
                self.emitter.position.pass(end);
                if self.emitter.holds(1) {
                    self.flush().await?;
                }
            }
            Event::Truncate => {
                let cause = format!("{} was truncated, and the log does not name its rows", self.translator.table.name);
                return Err(broken(cause));
            }
            Event::End => return Err(Failure::retriable("PostgreSQL has ended the replication stream")),
            Event::Other => {}
        }
        Ok(())
    }

    /// A transaction is split only if it is larger than a flush by itself. The server can only send it again from its start.
    async fn change(&mut self, change: Change<'_>) -> Result<()> {
        let (transaction, count) = self.open.as_mut().ok_or_else(Fault::garbled)?;
        *count += 1;
        let place = Some((transaction.commit, *count));
        if place > self.emitter.position.partial {
            self.translator.translate(change, *transaction, &mut self.emitter).await?;
            if self.emitter.holds(2) {
                self.emitter.position.partial = place;
                self.flush().await?;
                self.report().await?;
            }
        }
        Ok(())
    }

    fn lsn(&self) -> Lsn {
        self.emitter.position.lsn.unwrap_or_default()
    }

    async fn flush(&mut self) -> Result<()> {
        self.flushed = self.lsn();
        self.receipts.push_back((self.emitter.flush().await?, self.flushed));
        Ok(())
    }

    async fn report(&mut self) -> Result<()> {
        Ok(self.stream.copy(&pgoutput::status(self.lsn(), self.committed)).await?)
    }

    /// What is amiss is final only if the next call finds it too, since that makes sure that this is still the owner.
    async fn check(&mut self) -> Result<()> {
        let outcome = self.slot.check(&mut self.translator.session, &self.emitter.position).await;
        outcome.map_err(|failure| Failure::retriable(failure.to_string()))
    }

    async fn finish(mut self) -> Result<()> {
        self.emitter.flush().await?.await?;
        self.committed = self.lsn();
        self.report().await?;
        Ok(self.stream.end_copy().await?)
    }
}

/// The position of the oldest flush, once that is committed. It loses nothing if it is dropped unfinished.
async fn next_commit(receipts: &mut VecDeque<(Receipt, Lsn)>) -> Result<Lsn> {
    let Some((receipt, lsn)) = receipts.front_mut() else { return std::future::pending().await };
    let outcome = receipt.await.map(|()| *lsn);
    receipts.pop_front();
    outcome
}
