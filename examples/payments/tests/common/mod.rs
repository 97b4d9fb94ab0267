//! What both suites need: sample records, and the release before this one.

use payments::model::{Account, Card, Payment};
use payments::risk::Risk;
use payments::topics::Topics;
use payments::topology::{approved_by_account, bursts, decide};
use vltava::prelude::*;

pub(crate) const LIMIT_CENTS: i64 = 50_000;
pub(crate) const OPEN: Account = Account { limit_cents: LIMIT_CENTS, frozen: false };

pub(crate) fn card(account: &str) -> Card {
    Card { account: account.into() }
}

pub(crate) fn payment(id: &str, merchant: &str, cents: i64) -> Payment {
    Payment { id: id.into(), merchant: merchant.into(), cents }
}

/// It kept an account's spending as a bare number, and no merchant's takings.
pub(crate) fn first_release(builder: &Builder, topics: &Topics, risk: impl Risk) {
    let decisions = decide(builder, topics, risk);
    decisions.clone().to(&topics.decisions);
    bursts(decisions.clone()).to(&topics.alerts);
    approved_by_account(decisions).group_by_key().aggregate(
        "spending",
        || 0,
        |total: &mut i64, payment| {
            *total += payment.cents;
        },
    );
}
