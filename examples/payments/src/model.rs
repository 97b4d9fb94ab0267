//! What the topics and stores hold. Whatever other teams read or write is Avro; the service's own state is JSON.

use serde::{Deserialize, Serialize};
use vltava::{prelude::*, registered_avro};

/// A request to charge a card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Payment {
    /// The same each time that a terminal repeats the request.
    pub id: Text,
    /// Who is to be paid.
    pub merchant: Text,
    /// How much.
    pub cents: i64,
}

/// A card, of which an account can have several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    /// The account that it draws on.
    pub account: Text,
}

/// The terms of an account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    /// The most that one payment may be.
    pub limit_cents: i64,
    /// Whether all payments are to be declined.
    pub frozen: bool,
}

/// The answer to a payment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// What was asked.
    pub payment: Payment,
    /// The card's account, if it has one.
    pub account: Option<Text>,
    /// Whether to pay.
    pub verdict: Verdict,
}

/// An approval, or the reason for a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    /// The payment goes ahead.
    Approved,
    /// There is no such card, or its account is gone.
    UnknownCard,
    /// The account is frozen.
    Frozen,
    /// The amount is above the account's limit.
    OverLimit,
    /// The risk service advises against it.
    TooRisky,
}

/// A stretch of time in which a card was tried suspiciously often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// Its start, in milliseconds since the epoch.
    pub from: i64,
    /// Its end, which is not part of it.
    pub until: i64,
}

/// A card's account, with its present terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Funding {
    /// The account's id.
    pub account: Text,
    /// Its terms.
    pub terms: Account,
}

/// What an account has spent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    /// The sum of its approved payments.
    pub cents: i64,
    /// Who was paid last. The first release did not record it.
    pub last_merchant: Option<Text>,
}

registered_avro!(Payment, include_str!("../schemas/payment.avsc"));
registered_avro!(Card, include_str!("../schemas/card.avsc"));
registered_avro!(Account, include_str!("../schemas/account.avsc"));
registered_avro!(Decision, include_str!("../schemas/decision.avsc"), "payments.Payment" => Payment);
registered_avro!(Alert, include_str!("../schemas/alert.avsc"));

impl Codable for Funding {
    type Codec = Json;
}

impl Codable for Spending {
    type Codec = Json;
}
