//! The check: what a `read_committed` reader saw, against a model made from the input topic.
//!
//! A payment is keyed by its account, and reads `ID MERCHANT CENTS`. The application adds its number among the
//! account's payments and writes it to `by-account`; adds its number among the merchant's and writes it to
//! `by-merchant`; and keeps each merchant's sum in `takings`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result, bail, ensure};

pub(super) const PAYMENTS: &str = "payments";
pub(super) const BY_ACCOUNT: &str = "by-account";
pub(super) const BY_MERCHANT: &str = "by-merchant";
pub(super) const TAKINGS: &str = "takings";

type Table<'a> = BTreeMap<&'a str, i64>;

pub(super) struct Record {
    topic: String,
    partition: u32,
    offset: u64,
    key: String,
    words: Vec<String>,
}

impl Record {
    fn word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", String::as_str)
    }

    fn id(&self) -> &str {
        self.word(0)
    }

    fn merchant(&self) -> &str {
        self.word(1)
    }

    fn cents(&self) -> i64 {
        self.word(2).parse().unwrap_or(0)
    }

    /// A running count, or a table's value. Neither is ever 0.
    fn last_number(&self) -> i64 {
        self.words.last().and_then(|word| word.parse().ok()).unwrap_or(0)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { topic, partition, offset, key, words } = self;
        write!(f, "`{key} {}` at offset {offset} of {topic}-{partition}", words.join(" "))
    }
}

/// Each topic's committed records, those of one partition in order.
#[derive(Default)]
pub(super) struct Transcript(BTreeMap<String, Vec<Record>>);

impl Transcript {
    /// Takes `TOPIC PARTITION OFFSET KEY VALUE`.
    pub(super) fn add(&mut self, line: &str) -> Result<()> {
        let [topic, partition, offset, key, words @ ..] = &Vec::from_iter(line.split(' '))[..] else {
            bail!("the relay wrote `{line}`, which is no record");
        };
        self.0.entry(topic.to_string()).or_default().push(Record {
            topic: topic.to_string(),
            partition: partition.parse().with_context(|| format!("`{line}` has no partition"))?,
            offset: offset.parse().with_context(|| format!("`{line}` has no offset"))?,
            key: key.to_string(),
            words: words.iter().map(ToString::to_string).collect(),
        });
        Ok(())
    }

    pub(super) fn topic(&self, name: &str) -> &[Record] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether there is as much output as the input calls for, right or wrong.
    pub(super) fn is_complete(&self) -> bool {
        let ids = |topic| self.topic(topic).iter().map(Record::id).collect::<BTreeSet<_>>().len();
        let cents = self.topic(PAYMENTS).iter().map(Record::cents).sum();
        ids(BY_ACCOUNT).min(ids(BY_MERCHANT)) >= ids(PAYMENTS) && self.table(TAKINGS).values().sum::<i64>() >= cents
    }

    pub(super) fn audit_outputs(&self) -> Result<()> {
        self.audit_stream(PAYMENTS, BY_ACCOUNT, |payment| &payment.key)?;
        self.audit_stream(BY_ACCOUNT, BY_MERCHANT, Record::merchant)?;
        self.audit_table(TAKINGS, Record::merchant, Record::cents)
    }

    /// What a successor would restore must be right too.
    pub(super) fn audit_changelogs(&self) -> Result<()> {
        self.audit_table("accounts-changelog", |payment| &payment.key, |_| 1)?;
        self.audit_table("merchants-changelog", Record::merchant, |_| 1)?;
        self.audit_table("takings-changelog", Record::merchant, Record::cents)
    }

    /// Each record of `from` must be in `to` once, in the order of its partition, with the next number for its key.
    ///
    /// The input and `by-account` are partitioned alike, so this is the order of the source partitions in both steps.
    fn audit_stream(&self, from: &str, to: &str, key: fn(&Record) -> &str) -> Result<()> {
        let sources: BTreeMap<_, _> = self.topic(from).iter().map(|source| (source.id(), source)).collect();
        ensure!(sources.len() == self.topic(from).len(), "the ids in {from} are not unique");
        let (mut seen, mut latest, mut counts) = (BTreeMap::new(), BTreeMap::new(), Table::new());
        for record in self.topic(to) {
            let Some(&source) = sources.get(record.id()) else { bail!("invented: {record} is not in {from}") };
            if let Some(first) = seen.insert(record.id(), record) {
                bail!("doubled: {first}, and again as {record}");
            }
            let is_faithful = record.key == key(source) && record.words[..record.words.len() - 1] == source.words;
            ensure!(is_faithful, "changed: {source} became {record}");
            if let Some(before) = latest.insert((source.partition, record.partition), source) {
                ensure!(before.offset < source.offset, "out of order: {record} follows the output of {before}");
            }
            let count = counts.entry(&record.key).or_default();
            *count += 1;
            ensure!(record.last_number() == *count, "miscounted: {record} is number {count} for its key");
        }
        match self.topic(from).iter().find(|source| !seen.contains_key(source.id())) {
            Some(first) => bail!("lost: {to} lacks {} record(s), the first being {first}", sources.len() - seen.len()),
            None => Ok(()),
        }
    }

    /// The topic must end with the sum of `amount` over the payments with each `key`.
    fn audit_table(&self, topic: &str, key: fn(&Record) -> &str, amount: fn(&Record) -> i64) -> Result<()> {
        let (table, mut model) = (self.table(topic), Table::new());
        for payment in self.topic(PAYMENTS) {
            *model.entry(key(payment)).or_default() += amount(payment);
        }
        for key in model.keys().chain(table.keys()) {
            let (found, expected) = (table.get(key), model.get(key));
            ensure!(found == expected, "wrong table: {topic} ends with {found:?} for {key}, and not {expected:?}");
        }
        Ok(())
    }

    fn table(&self, topic: &str) -> Table<'_> {
        self.topic(topic).iter().map(|record| (record.key.as_str(), record.last_number())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two source partitions meet at one merchant, in another order than their ids'.
    const RIGHT: &str = "\
        payments 0 0 a0 0 m0 10
        payments 1 0 a1 1 m0 20
        payments 0 1 a2 2 m0 30
        by-account 0 0 a0 0 m0 10 1
        by-account 0 1 a2 2 m0 30 1
        by-account 1 0 a1 1 m0 20 1
        by-merchant 3 0 m0 1 m0 20 1 1
        by-merchant 3 1 m0 0 m0 10 1 2
        by-merchant 3 2 m0 2 m0 30 1 3
        takings 3 0 m0 20
        takings 3 1 m0 60
        accounts-changelog 0 0 a0 1
        accounts-changelog 0 1 a2 1
        accounts-changelog 1 0 a1 1
        merchants-changelog 3 0 m0 3
        takings-changelog 3 0 m0 60";

    fn transcript(text: &str) -> Transcript {
        let mut transcript = Transcript::default();
        text.lines().map(str::trim).filter(|line| !line.is_empty()).for_each(|line| transcript.add(line).unwrap());
        transcript
    }

    fn audit(text: &str) -> Result<()> {
        let transcript = transcript(text);
        transcript.audit_outputs().and_then(|()| transcript.audit_changelogs())
    }

    #[test]
    fn a_right_run_is_complete_and_passes() {
        assert!(transcript(RIGHT).is_complete());
        audit(RIGHT).unwrap();
    }

    #[test]
    fn a_run_is_incomplete_while_any_output_is_missing() {
        for line in ["by-account 1 0 a1 1 m0 20 1", "by-merchant 3 2 m0 2 m0 30 1 3", "takings 3 1 m0 60"] {
            assert!(!transcript(&RIGHT.replace(line, "")).is_complete(), "{line}");
        }
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        for (right, wrong, verdict) in [
            ("by-account 1 0 a1 1 m0 20 1", "", "lost"),
            ("by-merchant 3 2 m0 2 m0 30 1 3", "", "lost"),
            ("takings 3 0 m0 20", "by-merchant 3 3 m0 2 m0 30 1 4", "doubled"),
            ("takings 3 0 m0 20", "by-merchant 3 3 m0 7 m0 30 1 4", "invented"),
            ("m0 2 m0 30 1 3", "m0 2 m0 31 1 3", "changed"),
            ("by-account 0 0 a0 0 m0 10 1", "by-account 0 0 a2 2 m0 30 1\nby-account 0 1 a0 0 m0 10 1", "out of order"),
            ("m0 2 m0 30 1 3", "m0 2 m0 30 1 4", "miscounted"),
            ("takings 3 1 m0 60", "takings 3 1 m0 90", "wrong table"),
            ("takings 3 0 m0 20", "takings 3 0 m9 20", "wrong table"),
            ("accounts-changelog 1 0 a1 1", "", "wrong table"),
            ("merchants-changelog 3 0 m0 3", "merchants-changelog 3 0 m0 2", "wrong table"),
            ("takings-changelog 3 0 m0 60", "takings-changelog 3 0 m0 20", "wrong table"),
        ] {
            let error = audit(&RIGHT.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.starts_with(verdict), "`{wrong}` for `{right}`: {error}");
        }
    }
}
