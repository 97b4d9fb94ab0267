//! The latest idempotency keys. Each is a position, and so is committed with the records of its request.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use vltava::Text;

use crate::{Outlet, Result, SourceConnector};

/// What is kept of the request that first had a key.
#[derive(Serialize, Deserialize)]
pub(super) struct Taken {
    /// Its place in the order in which keys are forgotten.
    number: u64,
    /// That of its body.
    pub(super) fingerprint: String,
    pub(super) records: usize,
}

/// Unlike the outlet, it also knows those that are not yet flushed.
pub(super) struct Keys {
    taken: HashMap<Text, Taken>,
    oldest_first: VecDeque<Text>,
    most: usize,
}

impl Keys {
    pub(super) fn load(outlet: &Outlet<impl SourceConnector<Position = Taken>>, most: usize) -> Result<Self> {
        let mut taken = HashMap::new();
        for key in outlet.position_names() {
            taken.extend(outlet.position(key)?.map(|request| (Text::from(key), request)));
        }
        let mut oldest_first = Vec::from_iter(taken.keys().cloned());
        oldest_first.sort_by_cached_key(|key| taken.get(key).map(|request| request.number));
        Ok(Self { taken, oldest_first: oldest_first.into(), most })
    }

    pub(super) fn get(&self, key: &Text) -> Option<&Taken> {
        self.taken.get(key)
    }

    /// Adds a key that it does not have, and forgets any for which there is then no room.
    pub(super) fn remember(
        &mut self,
        outlet: &mut Outlet<impl SourceConnector<Position = Taken>>,
        key: Text,
        fingerprint: String,
        records: usize,
    ) -> Result<()> {
        let newest = self.oldest_first.back().and_then(|key| self.get(key));
        let request = Taken { number: newest.map_or(0, |it| it.number.saturating_add(1)), fingerprint, records };
        outlet.note(&key, &request)?;
        self.taken.insert(key.clone(), request);
        self.oldest_first.push_back(key);
        for key in self.oldest_first.drain(..self.oldest_first.len().saturating_sub(self.most)) {
            self.taken.remove(&key);
            outlet.forget(&key);
        }
        Ok(())
    }
}

#[test]
fn a_position_of_format_1_is_read_whole() {
    let taken: Taken = serde_json::from_str(r#"{"number":4,"fingerprint":"ab","records":2}"#).unwrap();
    assert_eq!((taken.number, &*taken.fingerprint, taken.records), (4, "ab", 2));
}
