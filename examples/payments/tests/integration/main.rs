//! Two instances on a broker, replaced one at a time by the next release.

#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod rig;

use common::{LIMIT_CENTS, OPEN, card, payment};
use payments::model::{Alert, Payment, Verdict};
use payments::topology::BURST;
use rig::{Rig, await_eq, look_up};
use serde_json::{Value, json};
use vltava::{DeadLetter, Running, TaskRole, prelude::*};

const ACCOUNTS: i64 = 6;

/// Each account has two cards. Account `n` spends `n + 1` cents with each in a round.
fn cards() -> impl Iterator<Item = (Text, i64)> {
    (0..2 * ACCOUNTS).map(|card| (format!("card-{card}").into(), card / 2))
}

fn account(n: i64) -> Text {
    format!("account-{n}").into()
}

fn open_accounts(rig: &Rig) {
    rig.cluster.send(&rig.topics.cards, cards().map(|(id, n)| (id, card(&account(n))))).unwrap();
    rig.cluster.send(&rig.topics.accounts, (0..ACCOUNTS).map(|n| (account(n), OPEN))).unwrap();
}

fn pay(rig: &Rig, time: i64, payments: impl IntoIterator<Item = (Text, Payment)>) {
    let records = payments.into_iter().map(|(card, payment)| Record::new(card, payment, time));
    rig.cluster.send_records(&rig.topics.payments, records).unwrap();
}

/// Every card pays `merchant`. Doing so again only repeats those requests.
fn pay_round(rig: &Rig, time: i64, merchant: &str) {
    pay(rig, time, cards().map(|(card, n)| (card, payment(merchant, merchant, n + 1))));
}

/// Each decision's card, payment and verdict, in the order of the first two.
fn decisions(rig: &Rig) -> Vec<(Text, Text, Verdict)> {
    let read = rig.read(&rig.topics.decisions).into_iter();
    let mut all = Vec::from_iter(read.map(|record| (record.key, record.value.payment.id, record.value.verdict)));
    all.sort_by_key(|(card, id, _)| (card.clone(), id.clone()));
    all
}

/// Waits until both instances have work, and each gives every account's spending as `expected` has it.
#[track_caller]
fn await_spending(instances: [&Running; 2], expected: impl Fn(i64) -> Value) {
    let is_working = |instance: &Running| instance.tasks().iter().any(|task| task.role == TaskRole::Active);
    await_eq(|| instances.map(|instance| is_working(instance) && instance.servers().len() == 2), [true; 2]);
    for server in instances[0].servers() {
        for n in 0..ACCOUNTS {
            await_eq(|| look_up(&server, "spending", &account(n)), expected(2 * (n + 1)));
        }
    }
}

/// The start of the next minute, so that a broker's retention has not passed it and it is after the tables' rows.
fn next_minute() -> i64 {
    (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 / 60 + 1) * 60_000
}

#[test]
fn a_rolling_upgrade_decides_and_counts_each_payment_once() {
    let (rig, time) = (Rig::new(), next_minute());
    open_accounts(&rig);
    let (old_a, old_b) = (rig.start_first_release("a"), rig.start_first_release("b"));
    pay_round(&rig, time, "bakery");
    await_spending([&old_a, &old_b], |round| json!(round));

    pay_round(&rig, time, "butcher");
    old_a.close().unwrap();
    let a = rig.start("a");
    a.wait_ready(MINUTE).unwrap();
    pay_round(&rig, time, "cinema");
    await_eq(|| decisions(&rig).len(), 3 * cards().count());

    pay_round(&rig, time, "dentist");
    old_b.close().unwrap();
    let b = rig.start("b");
    await_eq(|| decisions(&rig).len(), 4 * cards().count());
    pay_round(&rig, time, "bakery");
    pay_round(&rig, time, "florist");
    await_spending([&a, &b], |round| json!({ "cents": 5 * round, "last_merchant": "florist" }));
    for server in a.servers() {
        await_eq(|| look_up(&server, "takings", "florist"), json!(cards().map(|(_, n)| n + 1).sum::<i64>()));
        assert_eq!(look_up(&server, "takings", "bakery")["error"], "no_row");
    }
    a.close().unwrap();
    b.close().unwrap();

    let mut ids = Vec::from_iter(cards().map(|(card, _)| card));
    ids.sort();
    let rounds: [_; BURST as usize] = ["bakery", "butcher", "cinema", "dentist", "florist"];
    let approvals = ids.iter().flat_map(|card| rounds.map(|id| (card.clone(), id.into(), Verdict::Approved)));
    assert_eq!(decisions(&rig), Vec::from_iter(approvals));

    // Each card's burst began under one release and ended under the other.
    let mut alerts = Vec::from_iter(rig.read(&rig.topics.alerts).into_iter().map(|alert| (alert.key, alert.value)));
    alerts.sort_by_key(|(card, _)| card.clone());
    assert_eq!(alerts, Vec::from_iter(ids.into_iter().map(|card| (card, Alert { from: time, until: time + 60_000 }))));
    assert!(rig.read(&rig.topics.dead_letters).is_empty());
}

#[test]
fn payments_that_are_older_than_their_accounts_wait_for_them() {
    let rig = Rig::new();
    pay_round(&rig, next_minute() - 120_000, "bakery");
    open_accounts(&rig);
    let _running = rig.start("a");
    let verdicts = || Vec::from_iter(decisions(&rig).into_iter().map(|(.., verdict)| verdict));
    await_eq(verdicts, vec![Verdict::Approved; cards().count()]);
}

#[test]
fn what_cannot_be_decided_is_set_aside_and_holds_up_nothing() {
    let (rig, time) = (Rig::new(), next_minute());
    open_accounts(&rig);
    let _running = rig.start("a");
    let card = Text::from("card-0");
    rig.cluster.send(&Topic::new(rig.topics.payments.name()), [(card.clone(), Text::from("not Avro"))]).unwrap();
    let payments = [payment("1", "outage", 100), payment("2", "casino", 100), payment("3", "yachts", LIMIT_CENTS + 1)];
    pay(&rig, time, payments.map(|payment| (card.clone(), payment)));

    let expected = vec![(card.clone(), "2".into(), Verdict::TooRisky), (card, "3".into(), Verdict::OverLimit)];
    await_eq(|| decisions(&rig), expected);
    let letters = rig.read(&rig.topics.dead_letters);
    let inputs = rig.read(&Topic::<Option<Bytes>, Option<Bytes>>::new(rig.topics.payments.name()));
    assert_eq!(Vec::from_iter(letters.iter().map(|letter| &letter.value)), [&inputs[0].value, &inputs[1].value]);
    let failure = DeadLetter::of(&letters[1].headers).unwrap();
    assert!(failure.message.contains("the risk service answered 503"), "{failure:?}");
}
