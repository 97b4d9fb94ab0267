//! PostgreSQL's tables as sources, sinks and look-ups. Rows pass to and from your types as JSON objects would.
//!
//! ```no_run
//! use vltava::prelude::*;
//! use vltava_connect::WriteTo;
//! use vltava_connect::postgres::Postgres;
//!
//! #[derive(Clone, serde::Serialize, serde::Deserialize)]
//! struct Customer {
//!     name: Text,
//! }
//!
//! impl Codable for Customer {
//!     type Codec = Json;
//! }
//!
//! let (builder, shop) = (Builder::new(), Postgres::at("postgres://app:secret@db/shop")?);
//! let customers = shop.table("customers").changes::<i64, Customer>("shop_customers").to_table(&builder, "customers");
//! customers.to_stream().write_to("names", shop.table("names").mirror());
//! # Ok::<(), vltava::Error>(())
//! ```

mod address;
mod capture;
mod catalog;
mod fault;
mod lookup;
mod sink;
mod values;
mod wire;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use vltava::{BoxError, Lookup};

use self::address::{Address, Password};
pub use self::capture::Changes;
use crate::SinkConnector;

/// A database, and one of its tables. Nothing connects to it until the application runs.
#[derive(Clone, Debug)]
pub struct Postgres {
    address: Address,
}

impl Postgres {
    /// The database at `postgres://user:password@host:port/database`. After a `?` may come `table`, and libpq's `user`,
    /// `password`, `application_name`, `sslmode`, `sslrootcert`, `sslcert` and `sslkey`. No error repeats the address.
    pub fn at(address: &str) -> vltava::Result<Self> {
        let unfit = |problem| vltava::service::misconfigured(format!("PostgreSQL's address {problem}"));
        Ok(Self { address: Address::parse(address).map_err(unfit)? })
    }

    /// The password, in place of the address's.
    #[must_use]
    pub fn password(mut self, password: impl Into<String>) -> Self {
        self.address.password = Some(Password(password.into()));
        self
    }

    /// The table, in place of the address's. It is named as in SQL: `orders`, `sales.orders` or `"Order Lines"`.
    #[must_use]
    pub fn table(&self, name: impl Into<String>) -> Self {
        Self { address: Address { table: Some(name.into()), ..self.address.clone() } }
    }

    /// Inserts each value as a row, exactly once. Keys are not written.
    pub fn append<K: 'static, V: Serialize + 'static>(self) -> impl SinkConnector<K, V> {
        sink::Append(self.address)
    }

    /// Keeps one row for each key, exactly once: a value replaces it, and `None` deletes it. The key is the table's
    /// primary key: a bare value for one column, and an object for several.
    pub fn mirror<K: Serialize + 'static, V: Serialize + 'static>(self) -> impl SinkConnector<K, Option<V>> {
        sink::Mirror(self.address)
    }

    /// The table's rows and then its changes, by primary key, exactly once.
    ///
    /// `slot` names a replication slot and a publication, which are made if they are not there, and which nothing else
    /// may read. It has up to 63 lower-case letters, digits and `_`. The server keeps its log until the slot is read or
    /// dropped.
    pub fn changes<K, V>(self, slot: impl Into<String>) -> Changes<K, V> {
        Changes::new(self.address, slot.into())
    }

    /// The row that has a primary key, if there is one, for [`look_up_async`](vltava::Stream::look_up_async). Each
    /// answer is used for as long as `kept_for`.
    pub fn lookup<K: Serialize + 'static, V: DeserializeOwned + 'static>(
        self,
        kept_for: Duration,
    ) -> Lookup<impl AsyncFn(&K) -> Result<Option<V>, BoxError> + Send + Sync + 'static> {
        let pool = lookup::Pool::new(self.address);
        Lookup::new(kept_for, async move |key: &K| pool.find(key).await.map_err(|failure| failure.to_string().into()))
    }
}

/// Has the manual's code compiled with the doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../../docs/postgres.md")]
mod manual {}
