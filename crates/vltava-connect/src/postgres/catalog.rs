//! What the database says of a table and its types.

use std::collections::HashMap;

use postgres_protocol::escape::escape_identifier;
use serde::Deserialize;

use super::address::Address;
use super::values::Kind;
use super::wire::Connection;
use crate::{Failure, Result};

const TABLE: &str = "
    SELECT class.oid::int8 AS id, quote_ident(nspname) AS schema, format('%I.%I', nspname, relname) AS name,
        relkind = 'p' AS is_partitioned,
        ARRAY(
            SELECT json_build_object(
                'name', attname, 'type_id', atttypid::int8, 'modifier', atttypmod,
                'is_generated', attgenerated <> '', 'is_identity', attidentity <> '')
            FROM pg_attribute WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        ) AS columns,
        ARRAY(
            SELECT attname FROM pg_index, unnest(indkey) WITH ORDINALITY AS part (number, place), pg_attribute
            WHERE indrelid = class.oid AND indisprimary AND indimmediate AND place <= indnkeyatts
                AND attrelid = class.oid AND attnum = number
            ORDER BY place
        ) AS key
    FROM pg_class AS class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE class.oid = to_regclass($1)";

/// Of a domain or an array, what it is made of.
const INNER_TYPE: &str = "
    SELECT inside.oid::int8 AS id, it.typtypmod AS modifier, it.typtype = 'd' AS is_domain, inside.typdelim AS delimiter
    FROM pg_type AS it JOIN pg_type AS inside
        ON inside.oid = it.typbasetype OR inside.oid = it.typelem AND inside.typarray = it.oid
    WHERE it.oid = $1";

#[derive(Deserialize)]
pub(super) struct Table {
    pub(super) id: u32,
    /// Quoted for SQL.
    pub(super) schema: String,
    /// With its schema, and quoted for SQL.
    pub(super) name: String,
    is_partitioned: bool,
    pub(super) columns: Vec<Column>,
    /// The names of its primary key's columns, unless it has none or a deferrable one.
    pub(super) key: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) type_id: u32,
    /// Such as a length or a scale, in its type's own code.
    pub(super) modifier: i32,
    pub(super) is_generated: bool,
    pub(super) is_identity: bool,
    #[serde(skip)]
    pub(super) kind: Kind,
}

#[derive(Deserialize)]
struct InnerType {
    id: u32,
    modifier: i32,
    is_domain: bool,
    delimiter: char,
}

impl Table {
    pub(super) fn require_key(&self) -> Result<()> {
        let problem = || Failure::fatal(format!("{} needs a primary key, and one that is not deferrable", self.name));
        if self.key.is_empty() { Err(problem()) } else { Ok(()) }
    }

    /// Its name for a query that must see the rows of its partitions, but not those of tables that inherit from it.
    pub(super) fn only(&self) -> String {
        if self.is_partitioned { self.name.clone() } else { format!("ONLY {}", self.name) }
    }

    /// The primary key's columns, for SQL.
    pub(super) fn key_list(&self) -> String {
        quoted(&self.key)
    }

    /// The condition that a row has the key that the first parameters give.
    pub(super) fn key_is_given(&self) -> String {
        format!("({}) = ({})", self.key_list(), placeholders(0, self.key.len()))
    }

    /// A `VALUES` list of so many keys, which the first parameters give. A row of nulls before them lends them their
    /// columns' types and collations.
    pub(super) fn given_keys(&self, count: usize) -> String {
        let nulls = list(self.key.iter().map(|name| format!("(NULL::{}).{}", self.name, escape_identifier(name))));
        let keys = (0..count).map(|index| format!("({})", placeholders(index * self.key.len(), self.key.len())));
        format!("VALUES ({nulls}), {}", list(keys))
    }
}

/// A connection for SQL, and the types that it has met.
pub(super) struct Session {
    pub(super) connection: Connection,
    table: String,
    kinds: HashMap<(u32, i32), Kind>,
}

impl Session {
    pub(super) async fn open(address: &Address) -> Result<Self> {
        let unnamed =
            || Failure::fatal("no table is named: end PostgreSQL's address with ?table=NAME, or call `table`");
        let table = address.table.clone().ok_or_else(unnamed)?;
        Ok(Self { connection: Connection::open(address).await?, table, kinds: HashMap::new() })
    }

    /// The address's table, as it is now.
    pub(super) async fn table(&mut self) -> Result<Table> {
        let found = self.connection.fetch::<Table>(TABLE, &[Some(&self.table)]).await?;
        let mut table = found.ok_or_else(|| Failure::fatal(format!("PostgreSQL has no table {}", self.table)))?;
        self.classify(&mut table.columns).await?;
        Ok(table)
    }

    /// Gives columns their kinds.
    pub(super) async fn classify(&mut self, columns: &mut [Column]) -> Result<()> {
        for column in columns {
            column.kind = self.kind(column.type_id, column.modifier).await?;
        }
        Ok(())
    }

    async fn kind(&mut self, id: u32, modifier: i32) -> Result<Kind> {
        if let Some(kind) = Kind::built_in(id, modifier).or_else(|| self.kinds.get(&(id, modifier)).cloned()) {
            return Ok(kind);
        }
        let kind = match self.connection.fetch::<InnerType>(INNER_TYPE, &[Some(&id.to_string())]).await? {
            Some(base) if base.is_domain => Box::pin(self.kind(base.id, base.modifier)).await?,
            Some(InnerType { id, delimiter, .. }) => {
                Kind::Array { element: Box::new(Box::pin(self.kind(id, modifier)).await?), delimiter }
            }
            None => Kind::Other,
        };
        self.kinds.insert((id, modifier), kind.clone());
        Ok(kind)
    }
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

pub(super) fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    list(names.into_iter().map(|name| escape_identifier(name)))
}

/// So many parameters, after the first few.
pub(super) fn placeholders(after: usize, count: usize) -> String {
    list((after + 1..=after + count).map(|number| format!("${number}")))
}
