//! The check of the results: each that the model calls for is owed until it comes, and nothing else may come.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::events::Event;
use super::model::Model;

#[derive(Default)]
pub(super) struct Ledger {
    model: Model,
    /// Each with when it fell due.
    owed: HashMap<String, Instant>,
    /// The foreign-key join's table, as its updates have left it.
    baskets: BTreeMap<String, String>,
    pub(super) events: u64,
    /// How many results have come, by operator.
    pub(super) results: BTreeMap<String, u64>,
}

impl Ledger {
    pub(super) fn sent(&mut self, event: Event) {
        self.events += 1;
        self.owed.extend(self.model.apply(event).into_iter().map(|result| (result, Instant::now())));
    }

    /// Takes `TOPIC PARTITION OFFSET KEY OPERATOR REST`.
    pub(super) fn received(&mut self, line: &str) -> Result<()> {
        let [_, partition, offset, key, operator, rest] = Vec::from_iter(line.splitn(6, ' '))[..] else {
            bail!("the relay wrote `{line}`, which is no result");
        };
        *self.results.entry(operator.into()).or_default() += 1;
        match (operator, rest) {
            ("basket", "none") => drop(self.baskets.remove(key)),
            ("basket", row) => drop(self.baskets.insert(key.into(), row.into())),
            _ => {
                let result = format!("{key} {operator} {rest}");
                ensure!(
                    self.owed.remove(&result).is_some(),
                    "doubled or wrong: `{result}` at offset {offset} of partition {partition}, where the model has {:?}",
                    Vec::from_iter(self.owed.keys().filter(|owed| owed.starts_with(&format!("{key} {operator} "))))
                );
            }
        }
        Ok(())
    }

    pub(super) fn owed(&self) -> usize {
        self.owed.len()
    }

    /// Fails if a result has been owed for `patience`.
    pub(super) fn audit_debts(&self, patience: Duration) -> Result<()> {
        match self.owed.iter().min_by_key(|(_, due)| **due).filter(|(_, due)| due.elapsed() >= patience) {
            Some((result, due)) => {
                bail!("lost: `{result}` fell due {:.0?} ago; {} are owed", due.elapsed(), self.owed())
            }
            None => Ok(()),
        }
    }

    /// Fails unless the foreign-key join has all that was sent.
    pub(super) fn audit_table(&self) -> Result<()> {
        let model = self.model.baskets();
        for key in model.keys().chain(self.baskets.keys()) {
            let (found, expected) = (self.baskets.get(key), model.get(key));
            ensure!(found == expected, "wrong table: the basket of {key} is {found:?}, and not {expected:?}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::events::Kind;
    use super::*;

    /// The click is as far from the first view as a pair allows, and the second view as far as a session does.
    const EVENTS: [(u64, Kind, u32); 7] = [
        (600_001, Kind::Product, 9),
        (600_002, Kind::Basket, 1),
        (600_003, Kind::Profile, 9),
        (610_000, Kind::View, 2),
        (640_000, Kind::Click, 3),
        (670_000, Kind::View, 5),
        (900_000, Kind::Profile, 0),
    ];
    const RIGHT: &str = "\
        basket 600002 600001
        tumbling 600000 660000 3
        lookup 640000 600003
        pair 610000 640000
        pair 670000 640000
        hopping 540000 660000 2
        hopping 600000 720000 7
        hopping 660000 780000 5
        session 610000 670000 7";

    fn audit(results: &str) -> Result<()> {
        let mut ledger = Ledger::default();
        EVENTS.into_iter().for_each(|(time, kind, number)| ledger.sent(Event { key: 1, time, kind, number }));
        for result in results.lines().map(str::trim).filter(|line| !line.is_empty()) {
            ledger.received(&format!("results 0 0 k1 {result}"))?;
        }
        ledger.audit_debts(Duration::ZERO).and_then(|()| ledger.audit_table())
    }

    #[test]
    fn right_results_pass() {
        audit(RIGHT).unwrap();
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        for (right, wrong, verdict) in [
            ("pair 610000 640000", "", "lost"),
            ("session 610000 670000 7", "", "lost"),
            ("pair 610000 640000", "pair 610000 640000\npair 610000 640000", "doubled or wrong"),
            ("pair 610000 640000", "pair 610000 none", "doubled or wrong"),
            ("720000 7", "720000 9", "doubled or wrong"),
            ("basket 600002 600001", "", "wrong table"),
            ("basket 600002 600001", "basket 600002 600001\nbasket none", "wrong table"),
        ] {
            let error = audit(&RIGHT.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.starts_with(verdict), "`{wrong}` for `{right}`: {error}");
        }
    }
}
