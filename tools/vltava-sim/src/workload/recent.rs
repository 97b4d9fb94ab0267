//! A processor that keeps a list and a map.

use vltava::Result;
use vltava::prelude::*;

pub(super) const RECENT: usize = 3;

/// Forwards the sum of a key's last [`RECENT`] ids, plus the number of ids that it has had.
pub(super) struct Recent {
    pub(super) ids: ListStore<i64, i64>,
    /// How many ids have left each remainder.
    pub(super) residues: MapStore<i64, i64, i64>,
}

impl Processor<i64, i64> for Recent {
    type Key = i64;
    type Value = i64;

    fn process(&mut self, record: Record<i64, i64>, context: &mut Context<i64, i64>) -> Result<()> {
        let Record { key, value: id, .. } = record;
        self.ids.push(&key, id)?;
        if self.ids.iter(&key)?.count() > RECENT {
            self.ids.pop_front(&key)?;
        }
        self.residues.update(&key, &(id % 5), |count| *count.get_or_insert(0) += 1)?;
        let counts = self.residues.iter(&key)?.map(|entry| Ok(entry?.1));
        let sum = self.ids.iter(&key)?.chain(counts).sum::<Result<i64>>()?;
        context.forward(record.map_value(|_| sum))
    }
}
