//! Checks that the keys in changelogs are the codecs' own, where no manifest can tell: those that Java has written, and
//! those that carry a schema registry's id.
//!
//! A row is found by its key's bytes. A codec that reads Java's key and writes it otherwise would miss every such row
//! without any error, and start each total afresh.

use std::sync::Arc;

use vltava_codec::registry::Schemas;
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use super::scan::Scanner;
use super::{Topics, Upgrade};
use crate::store::StoreDef;
use crate::{Error, ErrorKind, Result};

/// How many rows of each changelog are looked at.
const SAMPLE: usize = 100;

/// How many bytes of a key an error shows.
const SHOWN: usize = 200;

impl Upgrade<'_> {
    pub(in crate::runtime) async fn refuse_other_keys(&self, topics: &Topics) -> Result<()> {
        let schemas = self.blueprint.shared.impatient_schemas();
        let is_in_doubt = |store: &StoreDef| self.head.manifest.is_none() || store.contents.has_registered_keys();
        for store in self.blueprint.topology.stores().filter(|store| store.logged && is_in_doubt(store)) {
            let (changelog, mut left) = (self.blueprint.log_of(store), SAMPLE);
            for number in 0..topics.get(&*changelog).map_or(0, |found| found.partitions.get() as i32) {
                let mut scanner = Scanner::of_all(self.client, &TopicPartition::new(changelog.clone(), number));
                while left > 0 {
                    let visit =
                        |_, record: &RawRecord<'_>| match record.key.filter(|_| record.value.is_some() && left > 0) {
                            Some(row) => check(store, &changelog, &schemas, row).map(|()| left -= 1),
                            None => Ok(()),
                        };
                    if !scanner.visit_more(visit).await? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

fn check(store: &StoreDef, changelog: &Arc<str>, schemas: &Schemas, row: &[u8]) -> Result<()> {
    let Some(key) = store.key_of(row)? else { return Ok(()) };
    let shown = |bytes: &[u8]| bytes[..bytes.len().min(SHOWN)].escape_ascii().to_string();
    let outcome = match store.recode_key((changelog, schemas), key) {
        Ok(own) if own.as_deref() == Some(key) => return Ok(()),
        Ok(own) => format!("writes it as `{}`", shown(&own.unwrap_or_default())),
        Err(error) if error.kind() == ErrorKind::SchemaRegistry => return Err(error),
        Err(error) => format!("fails on it ({error})"),
    };
    let problem = format!(
        "store `{}` would not find its rows: `{changelog}` has the key `{}`, and the store's codec {outcome}; give it a \
         codec for keys that writes the same bytes",
        store.title(),
        shown(key)
    );
    Err(Error::new(ErrorKind::Incompatible, problem))
}
