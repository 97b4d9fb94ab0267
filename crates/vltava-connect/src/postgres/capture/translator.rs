//! Turns the log's changes into puts and deletes, asking the table for what the log does not say.

use std::time::Duration;

use super::Captured;
use super::emitter::Emitter;
use super::pgoutput::{Change, Transaction, Tuple};
use super::slot::broken;
use crate::Result;
use crate::postgres::catalog::{Column, Session, Table, placeholders, quoted};
use crate::postgres::fault::Fault;
use crate::postgres::values::Shape;

/// The log has only the last 32 bits of a transaction's id. The whole is the one nearest to the present.
const IS_VISIBLE: &str = "
    SELECT FROM pg_current_snapshot() AS now, CAST(pg_snapshot_xmax(now)::text AS int8) AS next
    WHERE pg_visible_in_snapshot((next + (($1::int8 - next) << 32 >> 32))::text::xid8, now)";

const UNDEFINED_COLUMN: &str = "42703";

pub(super) struct Translator {
    pub(super) session: Session,
    pub(super) table: Table,
    /// The columns as they were at this place in the log.
    shape: Shape,
    /// The last transaction that other sessions are known to see.
    visible: Option<u32>,
}

impl Translator {
    pub(super) fn new(session: Session, table: Table) -> Result<Self> {
        Ok(Self { session, shape: Shape::new(table.columns.clone(), &table.key)?, table, visible: None })
    }

    pub(super) async fn reshape(&mut self, mut columns: Vec<Column>, identity: &[&str]) -> Result<()> {
        let key = &self.table.key;
        let has_key = key.iter().all(|name| identity.contains(&name.as_str()));
        if !has_key || identity.len() != key.len() && identity.len() != columns.len() {
            return Err(broken(format!("the primary key or the replica identity of {} has changed", self.table.name)));
        }
        self.session.classify(&mut columns).await?;
        self.shape = Shape::new(columns, key)?;
        Ok(())
    }

    /// A change of key is a delete and a put.
    pub(super) async fn translate<K: Captured, V: Captured>(
        &mut self,
        Change { old, mut new }: Change<'_>,
        transaction: Transaction,
        emitter: &mut Emitter<'_, K, V>,
    ) -> Result<()> {
        if let Some(old) = old {
            new.iter_mut().for_each(|new| new.fill_from(&old));
            let is_gone = new.as_ref().is_none_or(|new| self.shape.key(&old.cells).ne(self.shape.key(&new.cells)));
            if is_gone && !self.is_after(emitter.position.seam_after(transaction.commit), &old).await? {
                emitter.delete(&self.shape, &old.cells);
            }
        }
        match new {
            Some(new) if self.is_after(emitter.position.seam_after(transaction.commit), &new).await? => {}
            Some(new) if new.omitted.is_empty() => emitter.put(&self.shape, &new.cells),
            Some(new) => Box::pin(self.complete(new, transaction, emitter)).await?,
            None => {}
        }
        Ok(())
    }

    /// Whether a row's key comes after a seam, in an order that only the server knows.
    async fn is_after(&mut self, seam: Option<&[String]>, row: &Tuple<'_>) -> Result<bool, Fault> {
        let Some(seam) = seam else { return Ok(false) };
        let (key, given, other) =
            (self.table.key_list(), self.table.given_keys(1), placeholders(seam.len(), seam.len()));
        let query = format!("SELECT FROM ({given}) AS given ({key}) WHERE ({key}) > ({other})");
        let keys = self.shape.key(&row.cells).chain(seam.iter().map(|part| Some(part.as_str())));
        self.session.connection.finds(&query, &Vec::from_iter(keys)).await
    }

    /// Puts a row with its omitted values as the table has them now. If those have changed since, or the row has gone,
    /// then the change that says so is still to come.
    async fn complete<K: Captured, V: Captured>(
        &mut self,
        row: Tuple<'_>,
        transaction: Transaction,
        emitter: &mut Emitter<'_, K, V>,
    ) -> Result<()> {
        self.wait_to_see(transaction).await?;
        let columns = quoted(row.omitted.iter().filter_map(|&place| Some(&self.shape.columns.get(place)?.name)));
        let query = format!("SELECT {columns} FROM {} WHERE {}", self.table.only(), self.table.key_is_given());
        match self.session.connection.query(&query, &Vec::from_iter(self.shape.key(&row.cells))).await {
            Ok(found) => {
                let Some(found) = found.first() else { return Ok(()) };
                let mut cells = row.cells;
                row.omitted.iter().zip(found.cells()?).for_each(|(&place, cell)| cells[place] = cell);
                emitter.put(&self.shape, &cells);
            }
            Err(fault) if fault.is_among(&[UNDEFINED_COLUMN]) => {
                self.session.connection.recover().await?;
                emitter.reject(&self.shape, &row.cells, &format!("has a large value that is gone: {fault}"));
            }
            Err(fault) => return Err(fault.into()),
        }
        Ok(())
    }

    /// A commit is in the log before other sessions see it: by a moment, or until a synchronous standby has it.
    async fn wait_to_see(&mut self, Transaction { id, .. }: Transaction) -> Result<(), Fault> {
        while self.visible != Some(id) && !self.session.connection.finds(IS_VISIBLE, &[Some(&id.to_string())]).await? {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.visible = Some(id);
        Ok(())
    }
}
