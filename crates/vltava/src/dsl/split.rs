//! Dividing a stream into branches.

use super::Stream;
use super::port::Port;

/// A stream that is being divided. Each record goes to the first branch that wants it, or nowhere.
///
/// ```
/// # use vltava::prelude::*;
/// # let builder = Builder::new();
/// let mut payments = builder.stream(&Topic::<Text, i64>::new("payments")).split();
/// payments.branch("large", |_, cents| *cents >= 1_000_000).to(&Topic::new("to-review"));
/// payments.otherwise("small").to(&Topic::new("to-settle"));
/// ```
#[must_use = "a split does nothing until it has branches"]
pub struct Split<K, V> {
    rest: Stream<K, V>,
}

impl<K: 'static, V: 'static> Stream<K, V> {
    /// Divides the stream into named branches. No record is cloned.
    #[doc(alias = "branch")]
    pub fn split(self) -> Split<K, V> {
        Split { rest: self }
    }
}

impl<K: 'static, V: 'static> Split<K, V> {
    /// The records for which `wants` holds, of those that no earlier branch took.
    pub fn branch(&mut self, name: &str, wants: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Stream<K, V> {
        let nothing = Port::empty(&self.rest.port.graph);
        let choice = std::mem::replace(&mut self.rest.port, nothing).step("split", move |record, context| {
            context.forward_to_nth(if wants(&record.key, &record.value) { 0 } else { 1 }, record)
        });
        let [taken, rest] = choice.fork(["branch", "otherwise"]);
        self.rest.port = rest;
        Stream { port: taken.named(name), rekeyed: self.rest.rekeyed, repartition_name: None }
    }

    /// The records that no branch took.
    pub fn otherwise(self, name: &str) -> Stream<K, V> {
        self.rest.named(name)
    }
}
