//! The soak's input: a shop's events over a fixed set of keys, each later than the one before.

use std::fmt;

use fastrand::Rng;

pub(super) const MINUTE: u64 = 60_000;
/// The event time between two events.
const STEP: u64 = 10;
const CUSTOMERS: u32 = 10_000;
const PRODUCTS: u32 = 1000;
/// It makes the state larger than an instance's memory.
const PADDING: usize = 200;
/// Enough to reach every partition.
const CLOSING_KEYS: u32 = 64;

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    View,
    Click,
    Profile,
    Basket,
    Product,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub(super) key: u32,
    pub(super) time: u64,
    pub(super) kind: Kind,
    /// What is summed, or a basket's product. In a table, 0 deletes the row.
    pub(super) number: u32,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, time, kind, number } = self;
        let kind = match kind {
            Kind::View => "view",
            Kind::Click => "click",
            Kind::Profile => "profile",
            Kind::Basket => "basket",
            Kind::Product => "product",
        };
        write!(f, "k{key} {time} {kind} {number} {}", ".".repeat(PADDING))
    }
}

pub(super) struct Events {
    random: Rng,
    time: u64,
}

impl Events {
    pub(super) fn new(seed: u64, time: u64) -> Self {
        Self { random: Rng::with_seed(seed), time }
    }

    /// Fills the tables, so that they have their full size from the start.
    pub(super) fn opening(&mut self) -> Vec<Event> {
        let tables = [(Kind::Product, PRODUCTS), (Kind::Profile, CUSTOMERS), (Kind::Basket, CUSTOMERS)];
        let rows = tables.into_iter().flat_map(|(kind, keys)| (1..=keys).map(move |key| (kind, key)));
        rows.map(|(kind, key)| self.event(kind, key)).collect()
    }

    pub(super) fn draw(&mut self) -> Event {
        // Some customers are busy, and others rest for many windows.
        let bound = self.random.u32(1..=CUSTOMERS);
        let customer = self.random.u32(1..=bound);
        let (kind, key) = match self.random.u32(..100) {
            0..40 => (Kind::View, customer),
            40..80 => (Kind::Click, customer),
            80..90 => (Kind::Profile, customer),
            90..99 => (Kind::Basket, customer),
            _ => (Kind::Product, self.random.u32(1..=PRODUCTS)),
        };
        self.event(kind, key)
    }

    /// Closes every window so far. These events lie too near each other to close any of their own.
    pub(super) fn closing(&mut self) -> Vec<Event> {
        self.time = (self.time + 10 * MINUTE).next_multiple_of(MINUTE);
        (1..=CLOSING_KEYS).map(|key| self.event(Kind::View, key)).collect()
    }

    fn event(&mut self, kind: Kind, key: u32) -> Event {
        self.time += STEP;
        let is_deletion = !matches!(kind, Kind::View | Kind::Click) && self.random.u32(..20) == 0;
        Event { key, time: self.time, kind, number: if is_deletion { 0 } else { self.random.u32(1..=PRODUCTS) } }
    }
}
