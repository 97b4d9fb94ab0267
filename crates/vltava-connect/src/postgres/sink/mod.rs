//! Writes records to a table, in transactions that also move their offset.
//!
//! When the server refuses a transaction, half as many records are tried, and so on until the one to blame is alone. It is
//! rejected between transactions, so that no lock is held while its dead letter is committed.

mod edit;
mod offset;
mod statements;

use serde::Serialize;
use vltava::Record;

use self::edit::Edit;
use self::offset::Offset;
use super::address::Address;
use super::catalog::{Session, Table};
use super::fault::Fault;
use crate::{Batch, Guarantee, Inlet, Result, SinkConnector};

const MOST_RECORDS: usize = 2000;

/// The server's limit for one statement.
const MOST_PARAMETERS: usize = 65_535;

/// An owner that freezes loses its locks, and a commit is on disk before Kafka hears of it.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '60s'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct Append(pub(super) Address);

impl<K: 'static, V: Serialize + 'static> SinkConnector<K, V> for Append {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    async fn write(&self, inlet: &mut Inlet<K, V>) -> Result<()> {
        let writer = Writer::open(&self.0, inlet.key()).await?;
        writer.empty(inlet, |_| Ok(()), |table, record| Edit::append(table, &record.value)).await
    }
}

pub(super) struct Mirror(pub(super) Address);

impl<K: Serialize + 'static, V: Serialize + 'static> SinkConnector<K, Option<V>> for Mirror {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    async fn write(&self, inlet: &mut Inlet<K, Option<V>>) -> Result<()> {
        let writer = Writer::open(&self.0, inlet.key()).await?;
        writer.empty(inlet, Table::require_key, |table, it| Edit::mirror(table, &it.key, it.value.as_ref())).await
    }
}

struct Writer {
    session: Session,
    table: Table,
    offset: Offset,
}

impl Writer {
    async fn open(address: &Address, key: &str) -> Result<Self> {
        let mut session = Session::open(address).await?;
        session.connection.run(SETTINGS).await?;
        let table = session.table().await?;
        let offset = Offset::load(&mut session.connection, &table.schema, key).await?;
        Ok(Self { session, table, offset })
    }

    async fn empty<K: 'static, V: 'static>(
        mut self,
        inlet: &mut Inlet<K, V>,
        check: impl Fn(&Table) -> Result<()>,
        edit: impl Fn(&Table, &Record<K, V>) -> Result<Edit, String>,
    ) -> Result<()> {
        inlet.resume(self.offset.stored).await?;
        loop {
            let mut batch = inlet.next().await?;
            // It may have been altered.
            self.table = self.session.table().await?;
            check(&self.table)?;
            let edits = batch.records.iter().map(|(_, record)| edit(&self.table, record)).collect();
            self.write(inlet, &mut batch, edits).await?;
            inlet.done(batch.end).await?;
        }
    }

    async fn write<K: 'static, V: 'static>(
        &mut self,
        inlet: &mut Inlet<K, V>,
        batch: &mut Batch<K, V>,
        mut edits: Vec<Result<Edit, String>>,
    ) -> Result<()> {
        let limit = MOST_RECORDS.min(MOST_PARAMETERS / self.table.columns.len().max(1));
        let (mut next, mut most) = (0, limit);
        while self.offset.stored != Some(batch.end) {
            while let (Some(Err(why)), Some((offset, record))) = (edits.get(next), batch.records.get_mut(next)) {
                inlet.reject(*offset, record, why.as_str()).await?;
                next += 1;
            }
            let some = Vec::from_iter(edits[next..].iter().take(most).map_while(|edit| edit.as_ref().ok()));
            let end = batch.records.get(next + some.len()).map_or(batch.end, |&(offset, _)| offset);
            match (self.commit(&some, end).await?, some.len()) {
                (Ok(()), count) => (next, most) = (next + count, limit.min(2 * most)),
                (Err(refusal), 0) => return Err(refusal.into()),
                (Err(refusal), 1) => edits[next] = Err(refusal.to_string()),
                (Err(_), count) => most = count / 2,
            }
        }
        Ok(())
    }

    /// The inner error is the refusal of one of the edits, after which none is made.
    async fn commit(&mut self, edits: &[&Edit], end: i64) -> Result<Result<(), Fault>> {
        let connection = &mut self.session.connection;
        connection.queue("BEGIN", &[])?;
        self.offset.advance(connection, end).await?;
        statements::queue(connection, &self.table, edits)?;
        match connection.query("COMMIT", &[]).await {
            Ok(_) => self.offset.stored = Some(end),
            Err(refusal) if refusal.is_refusal() => return Ok(connection.recover().await.map(|()| Err(refusal))?),
            Err(fault) => return Err(fault.into()),
        }
        Ok(Ok(()))
    }
}
