//! The service that says how likely a payment is to be fraud.

mod client;
pub mod mock;

pub use client::RiskClient;
use vltava::BoxError;

use crate::model::Payment;

/// A source of scores: [`RiskClient`] in production, and anything in a test.
pub trait Risk: Send + Sync + 'static {
    /// From 0 for safe to 100. It can be asked more than once about one payment.
    fn score(&self, card: &str, payment: &Payment) -> impl Future<Output = Result<u8, BoxError>>;
}
