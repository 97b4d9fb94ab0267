//! Each query on the test driver, against the same answer computed from all events at once.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Debug;

use serde_json::{Value, json};
use vltava::prelude::*;
use vltava::testing::TestDriver;

use crate::events::{Auction, Bid, Event, Person};

/// Few ids, few prices and coarse times, so that ties, matches and windows' edges are all common.
#[derive(Default)]
struct Site {
    persons: Vec<Person>,
    auctions: Vec<Auction>,
    bids: Vec<Bid>,
    /// With their keys and timestamps.
    events: Vec<(i64, Event, i64)>,
}

impl Site {
    fn random() -> Self {
        let (mut site, mut random, mut date_time) = (Self::default(), fastrand::Rng::with_seed(1), 100_000);
        for _ in 0..1500 {
            date_time += if random.u8(..40) == 0 { 1000 * random.i64(6..12) } else { 100 * random.i64(0..2) };
            let (next_person, next_auction) = (site.persons.len() as i64, 120 + site.auctions.len() as i64);
            let (person, auction) = (next_person + random.i64(-6..2), next_auction + random.i64(-4..2));
            let (key, event) = match random.u8(..10) {
                0 => {
                    let [name, state] = [&format!("P{next_person}"), ["OR", "ID", "CA", "WA"][random.usize(..4)]];
                    let (id, name, city, state) = (next_person, name.into(), "Bend".into(), state.into());
                    site.persons.push(Person { id, name, city, state, date_time, ..Person::default() });
                    (id, Event::Person(site.persons.last().unwrap().clone()))
                }
                1 | 2 => {
                    let (id, category, expires) =
                        (next_auction, random.i64(10..13), date_time + 100 * random.i64(0..10));
                    site.auctions.push(Auction {
                        id,
                        date_time,
                        expires,
                        seller: person,
                        category,
                        ..Auction::default()
                    });
                    (id, Event::Auction(site.auctions.last().unwrap().clone()))
                }
                _ => {
                    site.bids.push(Bid {
                        auction,
                        bidder: person,
                        price: 1001 * random.i64(1..20),
                        date_time,
                        ..Bid::default()
                    });
                    (auction, Event::Bid(site.bids.last().unwrap().clone()))
                }
            };
            site.events.push((key, event, date_time));
        }
        site
    }

    /// All that `query` writes.
    fn run<K: Codable, V: Codable>(self, query: &str) -> Vec<(K, Option<V>)> {
        let mut driver = TestDriver::new(crate::topology(query, "in", "out").unwrap()).unwrap();
        for (key, event, time) in self.events {
            driver.pipe_at(&Topic::<i64, Event>::new("in"), key, event, time).unwrap();
        }
        driver.read_pairs(&Topic::new("out").with_deletes()).unwrap()
    }

    fn check_stream(self, query: &str, expected: Vec<(i64, Value)>) {
        assert!(!expected.is_empty());
        let written = self.run::<i64, Text>(query).into_iter();
        assert_eq!(Vec::from_iter(written.map(|(key, json)| (key, parse(json.unwrap())))), expected);
    }

    fn check_table<K: Codable + Ord + Debug, V: Codable, R: PartialEq + Debug>(
        self,
        query: &str,
        view: impl Fn(V) -> R,
        expected: BTreeMap<K, R>,
    ) {
        assert!(!expected.is_empty());
        let mut rows = BTreeMap::new();
        for (key, value) in self.run(query) {
            match value {
                Some(value) => rows.insert(key, view(value)),
                None => rows.remove(&key),
            };
        }
        assert_eq!(rows, expected);
    }
}

fn parse(json: Text) -> Value {
    serde_json::from_str(&json).unwrap()
}

fn offer(bid: &Bid, price: i64) -> Value {
    json!({ "auction": bid.auction, "bidder": bid.bidder, "price": price, "dateTime": bid.date_time, "extra": "" })
}

fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> impl Iterator<Item = (K, Vec<V>)> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter()
}

fn floor(time: i64, step: i64) -> i64 {
    time - time % step
}

#[test]
fn q0_passes_every_bid() {
    let site = Site::random();
    let expected = site.bids.iter().map(|bid| (bid.auction, offer(bid, bid.price))).collect();
    site.check_stream("q0", expected);
}

#[test]
fn q1_converts_prices() {
    let site = Site::random();
    let expected = site.bids.iter().map(|bid| (bid.auction, offer(bid, (bid.price as f64 * 0.908) as i64))).collect();
    site.check_stream("q1", expected);
}

#[test]
fn q2_selects_auctions() {
    let site = Site::random();
    let selected = site.bids.iter().filter(|bid| [123, 246, 369].contains(&bid.auction));
    let expected = selected.map(|bid| (bid.auction, json!({ "auction": bid.auction, "price": bid.price }))).collect();
    site.check_stream("q2", expected);
}

#[test]
fn q3_finds_sellers_who_register_before_or_after_their_auction() {
    let site = Site::random();
    let local_item = |auction: &Auction| {
        let seller = site.persons.iter().find(|person| person.id == auction.seller && person.state != "WA")?;
        Some((auction.id, json!({ "name": seller.name, "city": seller.city, "state": seller.state })))
    };
    let expected = site.auctions.iter().filter(|auction| auction.category == 10).filter_map(local_item).collect();
    site.check_table("q3", parse, expected);
}

#[test]
fn q4_averages_the_highest_bids_made_in_time() {
    let site = Site::random();
    let winners = site.auctions.iter().filter_map(|auction| {
        let open = auction.date_time..=auction.expires;
        let valid = site.bids.iter().filter(|bid| bid.auction == auction.id && open.contains(&bid.date_time));
        Some((auction.category, valid.map(|bid| bid.price).max()?))
    });
    let average = |prices: Vec<i64>| prices.iter().sum::<i64>() / prices.len() as i64;
    let expected = grouped(winners).map(|(category, prices)| (category, average(prices))).collect();
    site.check_table("q4", |average: i64| average, expected);
}

#[test]
fn q5_names_the_lowest_of_the_auctions_with_most_bids() {
    let site = Site::random();
    let hops = |bid: &Bid| [0, 2, 4, 6, 8].map(|back| (floor(bid.date_time, 2000) - back * 1000, (bid.auction, ())));
    let expected = grouped(site.bids.iter().flat_map(hops)).map(|(start, bids)| {
        let (auction, bids) = grouped(bids).min_by_key(|(_, bids)| Reverse(bids.len())).unwrap();
        (start, json!({ "auction": auction, "bids": bids.len() }))
    });
    let expected = expected.collect();
    site.check_table("q5", parse, expected);
}

#[test]
fn q7_names_the_earliest_of_the_highest_bids() {
    let site = Site::random();
    let expected = grouped(site.bids.iter().map(|bid| (floor(bid.date_time, 10_000), bid))).map(|(start, bids)| {
        let best = bids.into_iter().min_by_key(|bid| (-bid.price, bid.date_time, bid.auction, bid.bidder)).unwrap();
        (start, offer(best, best.price))
    });
    let expected = expected.collect();
    site.check_table("q7", parse, expected);
}

#[test]
fn q8_finds_those_who_sell_in_the_window_of_their_registration() {
    let site = Site::random();
    let new_seller = |person: &Person| {
        let start = floor(person.date_time, 10_000);
        let sells = site.auctions.iter().any(|it| it.seller == person.id && floor(it.date_time, 10_000) == start);
        sells.then(|| (format!("{}@{start}/{}", person.id, start + 10_000), person.name.clone()))
    };
    let expected = site.persons.iter().filter_map(new_seller).collect();
    site.check_table("q8", |name: Text| name, expected);
}

#[test]
fn q11_counts_each_session() {
    let site = Site::random();
    let mut expected = BTreeMap::new();
    for (bidder, times) in grouped(site.bids.iter().map(|bid| (bid.bidder, bid.date_time))) {
        for session in times.chunk_by(|earlier, later| later - earlier <= 10_000) {
            expected.insert(format!("{bidder}@{}/{}", session[0], session[session.len() - 1]), session.len() as i64);
        }
    }
    site.check_table("q11", |bids: i64| bids, expected);
}
