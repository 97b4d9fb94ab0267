//! What the service does with each record.

use vltava::BoxError;
use vltava::prelude::*;

use crate::model::{Alert, Decision, Funding, Payment, Spending, Verdict};
use crate::risk::Risk;
use crate::topics::Topics;

/// A payment with this score, or a higher one, is declined.
pub const RISKY_SCORE: u8 = 80;

/// So many payments with one card, in one minute of the clock, raise an alert.
pub const BURST: i64 = 5;

/// Describes the whole service.
pub fn define(builder: &Builder, topics: &Topics, risk: impl Risk) {
    let decisions = decide(builder, topics, risk);
    decisions.clone().to(&topics.decisions);
    bursts(decisions.clone()).to(&topics.alerts);

    let approved = approved_by_account(decisions);
    approved.clone().group_by_key().aggregate(spending(), Spending::default, |spending, payment| {
        spending.cents = spending.cents.saturating_add(payment.cents);
        spending.last_merchant = Some(payment.merchant);
    });
    approved
        .map(|_, payment| (payment.merchant, payment.cents))
        .group_by_key()
        .reduce(takings(), |total, cents| *total = total.saturating_add(cents));
}

/// What each account has spent. The first release kept only the cents, and its rows are converted as they are restored.
pub fn spending() -> Store<Text, Spending> {
    Store::<Text, i64>::new("spending").migrate(|cents| Spending { cents, last_merchant: None })
}

/// The cents that each merchant has taken since the second release, which added this store.
pub fn takings() -> Store<Text, i64> {
    Store::new("takings").starts_empty()
}

/// One decision for each payment, by card.
pub fn decide(builder: &Builder, topics: &Topics, risk: impl Risk) -> Stream<Text, Decision> {
    let funding = builder.table(&topics.cards, "cards").join_by_foreign_key(
        "funding",
        builder.table(&topics.accounts, "accounts"),
        |_, card| Some(card.account.clone()),
        |card, terms| Funding { account: card.account.clone(), terms: terms.clone() },
    );

    // The call comes first so that its dead letters can be replayed: they are still the input's records, and the
    // deduplication has not seen them.
    builder
        .stream(&topics.payments)
        .try_map_values(validate)
        .map_values_async(Calls::named("risk").timeout(2 * SECOND), async move |card, payment| {
            let score = risk.score(card, &payment).await?;
            Ok((payment, score))
        })
        .deduplicate_by("seen", DAY, |_, (payment, _)| payment.id.clone())
        .left_join("decide", funding.when_loaded(), |(payment, score), funding| Decision {
            payment: payment.clone(),
            account: funding.map(|funding| funding.account.clone()),
            verdict: judge(payment, *score, funding),
        })
}

fn validate(payment: Payment) -> Result<Payment, BoxError> {
    if payment.cents <= 0 {
        return Err(format!("payment {} is for {} cents", payment.id, payment.cents).into());
    }
    Ok(payment)
}

fn judge(payment: &Payment, score: u8, funding: Option<&Funding>) -> Verdict {
    match funding {
        None => Verdict::UnknownCard,
        Some(Funding { terms, .. }) if terms.frozen => Verdict::Frozen,
        Some(Funding { terms, .. }) if payment.cents > terms.limit_cents => Verdict::OverLimit,
        Some(_) if score >= RISKY_SCORE => Verdict::TooRisky,
        Some(_) => Verdict::Approved,
    }
}

/// An alert as soon as a card has a [`BURST`] of payments, approved or not, and only one for that minute.
pub fn bursts(decisions: Stream<Text, Decision>) -> Stream<Text, Alert> {
    decisions
        .group_by_key()
        .windowed_by(Tumbling::of(MINUTE).grace(5 * MINUTE))
        // A cache would pass on only the last count before each commit, and could skip the one that matters.
        .count(Store::new("attempts").uncached())
        .to_stream()
        .filter(|_, attempts| *attempts == Some(BURST))
        .map(|Windowed { key, window }, _| (key, Alert { from: window.start, until: window.end }))
}

/// The payments that go ahead, by account.
pub fn approved_by_account(decisions: Stream<Text, Decision>) -> Stream<Text, Payment> {
    decisions
        .filter(|_, decision| decision.verdict == Verdict::Approved)
        .flat_map(|_, decision| Some((decision.account?, decision.payment)))
}
