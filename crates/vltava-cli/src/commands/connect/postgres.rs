//! A table of PostgreSQL's as an end.

use std::env;

use serde::de::{self, Deserialize, Deserializer};
use serde_json::value::RawValue;
use vltava::codec::{Codec, CodecError, Destination, Input};
use vltava::{Builder, Codable, Text, Topic};
use vltava_connect::Connect;
use vltava_connect::postgres::Postgres;
use xxhash_rust::xxh3::xxh3_64;

use super::address::Address;
use super::entry::{Entry, as_key};
use super::payload::PayloadCodec;
use crate::failure::{Exit, Result};

pub(super) const READING: &str = "Reading PostgreSQL";
pub(super) const WRITING: &str = "Writing to PostgreSQL";

const CONNECTOR: &str = "postgres";

#[derive(clap::Args)]
pub(super) struct PostgresOptions {
    /// The replication slot and the publication, which are made if need be [default: named after the application]
    #[arg(long, value_name = "NAME", help_heading = READING)]
    slot: Option<String>,

    /// Keep one row for each key, and delete it at a tombstone [default: insert each record]
    #[arg(long, help_heading = WRITING)]
    mirror: bool,
}

pub(super) fn table(address: &Address, password: Option<String>) -> Result<Postgres> {
    let table = Postgres::at(address.reveal())?;
    if address.parameter("table").is_none() {
        return Err(Exit::Usage.because("PostgreSQL's address names no table; end it with ?table=NAME"));
    }
    let password = password.or_else(|| env::var("PGPASSWORD").ok().filter(|_| !address.has_password()));
    Ok(password.into_iter().fold(table, Postgres::password))
}

impl PostgresOptions {
    /// A slot that is forgotten fills the server's disk.
    pub(super) fn reminder(&self, id: &str) -> String {
        let slot = self.slot(id);
        format!(
            "the server keeps its log for the next run; if there is none, SELECT pg_drop_replication_slot('{slot}')"
        )
    }

    fn slot(&self, id: &str) -> String {
        self.slot.clone().unwrap_or_else(|| format!("vltava_{:016x}", xxh3_64(id.as_bytes())))
    }

    pub(super) fn read(&self, builder: &Builder, table: Postgres, topic: &str, id: &str) {
        let changes = builder.read_from(CONNECTOR, table.changes::<PrimaryKey, Entry>(self.slot(id)));
        let keyed = changes.try_map(|PrimaryKey(key), row| match row.map(Entry::into_parts) {
            Some((Some(chosen), _)) if chosen != key => {
                Err("--key must name the primary key, since that is all that a delete has")
            }
            row => Ok((key, row.map(|(_, value)| value))),
        });
        keyed.to(&Topic::new(topic));
    }

    pub(super) fn write(&self, builder: &Builder, topic: &str, codec: PayloadCodec, table: Postgres) {
        match self.mirror {
            true => builder.export(CONNECTOR, &codec.changes_of(topic), table.mirror()),
            false => builder.export(CONNECTOR, &codec.values_of(topic), table.append()),
        }
    }
}

/// The text of one column, or the JSON of several.
struct PrimaryKey(Text);

impl<'de> Deserialize<'de> for PrimaryKey {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        as_key(<&RawValue>::deserialize(json)?.get()).map(Self).map_err(de::Error::custom)
    }
}

#[derive(Default)]
struct PrimaryKeyCodec;

impl Codable for PrimaryKey {
    type Codec = PrimaryKeyCodec;
}

impl Codec<PrimaryKey> for PrimaryKeyCodec {
    fn encode(&self, key: &PrimaryKey, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        out.extend_from_slice(key.0.as_bytes());
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<PrimaryKey, CodecError> {
        Ok(PrimaryKey(str::from_utf8(input.bytes())?.into()))
    }
}
