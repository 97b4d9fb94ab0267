//! The rules, in the test driver: no broker, no registry and no network.

mod common;

use common::{LIMIT_CENTS, OPEN, card, first_release, payment};
use payments::model::{Account, Alert, Payment, Spending, Verdict};
use payments::topology::{BURST, RISKY_SCORE, define, spending, takings};
use payments::{risk::Risk, service, topics::Topics};
use vltava::{BoxError, DeadLetter, Result, Topology, prelude::*, testing::TestDriver};

/// Gives every payment this score, or fails if there is none.
struct Always(Option<u8>);

const SAFE: Always = Always(Some(RISKY_SCORE - 1));

impl Risk for Always {
    async fn score(&self, _: &str, _: &Payment) -> Result<u8, BoxError> {
        Ok(self.0.ok_or("the risk service is down")?)
    }
}

/// Starts a release, in which the account `ada` has the cards `visa` and `amex`.
fn start<R>(release: fn(&Builder, &Topics, R), risk: R) -> Result<(TestDriver, Topics)> {
    let topics = Topics::with_prefix("");
    let topology = Topology::of(|builder| release(builder, &topics, risk))?;
    let mut driver = TestDriver::with_config(topology, &service::config(&topics))?;
    driver.pipe(&topics.accounts, "ada", OPEN)?;
    driver.pipe(&topics.cards, "visa", card("ada"))?.pipe(&topics.cards, "amex", card("ada"))?;
    Ok((driver, topics))
}

fn verdicts(driver: &mut TestDriver, topics: &Topics) -> Result<Vec<Verdict>> {
    Ok(driver.read_values(&topics.decisions)?.iter().map(|decision| decision.verdict).collect())
}

#[test]
fn a_payment_needs_a_known_card_and_an_amount_within_the_limit() -> Result<()> {
    let (mut driver, topics) = start(define, SAFE)?;
    driver.pipe(&topics.payments, "visa", payment("1", "bakery", LIMIT_CENTS))?;
    driver.pipe(&topics.payments, "visa", payment("2", "bakery", LIMIT_CENTS + 1))?;
    driver.pipe(&topics.payments, "forged", payment("3", "bakery", 100))?;
    assert_eq!(verdicts(&mut driver, &topics)?, [Verdict::Approved, Verdict::OverLimit, Verdict::UnknownCard]);
    Ok(())
}

#[test]
fn a_risky_payment_is_declined_and_not_counted() -> Result<()> {
    let (mut driver, topics) = start(define, Always(Some(RISKY_SCORE)))?;
    driver.pipe(&topics.payments, "visa", payment("1", "bakery", 100))?;
    assert_eq!(verdicts(&mut driver, &topics)?, [Verdict::TooRisky]);
    assert_eq!(driver.store(spending())?.get(&"ada".into())?, None);
    Ok(())
}

#[test]
fn freezing_an_account_stops_all_its_cards() -> Result<()> {
    let (mut driver, topics) = start(define, SAFE)?;
    driver.pipe(&topics.accounts, "ada", Account { frozen: true, ..OPEN })?;
    driver.pipe(&topics.payments, "visa", payment("1", "bakery", 100))?;
    driver.pipe(&topics.payments, "amex", payment("2", "bakery", 100))?;
    assert_eq!(verdicts(&mut driver, &topics)?, [Verdict::Frozen, Verdict::Frozen]);
    Ok(())
}

#[test]
fn a_repeated_request_is_charged_once() -> Result<()> {
    let (mut driver, topics) = start(define, SAFE)?;
    driver.pipe(&topics.payments, "visa", payment("1", "bakery", 100))?;
    driver.pipe(&topics.payments, "visa", payment("1", "bakery", 100))?;
    assert_eq!(verdicts(&mut driver, &topics)?, [Verdict::Approved]);
    Ok(())
}

#[test]
fn a_burst_raises_one_alert_even_within_one_commit() -> Result<()> {
    let (mut driver, topics) = start(define, SAFE)?;
    driver.commit_by_hand();
    for (card, attempts) in [("visa", BURST + 2), ("amex", BURST - 1)] {
        for n in 0..attempts {
            driver.pipe_at(&topics.payments, card, payment(&n.to_string(), "bakery", 100), 60_000 + n)?;
        }
    }
    driver.pipe_at(&topics.payments, "amex", payment("next minute", "bakery", 100), 120_000)?.commit()?;
    assert_eq!(driver.read_pairs(&topics.alerts)?, [("visa".into(), Alert { from: 60_000, until: 120_000 })]);
    Ok(())
}

#[test]
fn a_payment_for_nothing_is_a_dead_letter() -> Result<()> {
    let (mut driver, topics) = start(define, SAFE)?;
    driver.pipe(&topics.payments, "visa", payment("1", "bakery", 0))?;
    let letters = driver.read(&topics.dead_letters)?;
    let failures = Vec::from_iter(letters.iter().filter_map(|letter| DeadLetter::of(&letter.headers)));
    assert!(matches!(&failures[..], [it] if it.message.contains("payment 1 is for 0 cents")), "{failures:?}");
    assert_eq!(verdicts(&mut driver, &topics)?, []);
    Ok(())
}

#[test]
fn a_payment_that_could_not_be_scored_can_be_replayed() -> Result<()> {
    let (mut driver, topics) = start(define, Always(None))?;
    driver.pipe(&topics.payments, "visa", payment("1", "bakery", 100))?;
    assert_eq!(verdicts(&mut driver, &topics)?, []);

    driver.upgrade(|builder| define(builder, &topics, SAFE))?;
    for letter in driver.read(&topics.dead_letters)? {
        driver.pipe_record(&Topic::new(topics.payments.name()), letter)?;
    }
    assert_eq!(verdicts(&mut driver, &topics)?, [Verdict::Approved]);
    Ok(())
}

#[test]
fn the_upgrade_keeps_spending_and_begins_takings() -> Result<()> {
    let (mut driver, topics) = start(first_release, SAFE)?;
    driver.pipe(&topics.payments, "visa", payment("1", "bakery", 100))?;

    driver.upgrade(|builder| define(builder, &topics, SAFE))?;
    assert_eq!(driver.store(spending())?.get(&"ada".into())?, Some(Spending { cents: 100, last_merchant: None }));

    driver.pipe(&topics.payments, "amex", payment("2", "bakery", 20))?;
    let expected = Spending { cents: 120, last_merchant: Some("bakery".into()) };
    assert_eq!(driver.store(spending())?.get(&"ada".into())?, Some(expected));
    assert_eq!(driver.store(takings())?.get(&"bakery".into())?, Some(20));
    Ok(())
}

#[test]
fn this_build_can_replace_the_deployed_one() -> Result<()> {
    let topology = Topology::of(|builder| define(builder, &Topics::with_prefix(""), SAFE))?;
    topology.check_upgrade(include_str!("../deployed.manifest"))
}
