//! The queries. Each table's final rows are the same however the partitions interleave.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use vltava::prelude::*;

use crate::events::{Auction, AuctionId, Bid, Person, PersonId};

/// How far out of order a partition of the input may be.
const DISORDER: Duration = Duration::from_secs(4);
/// A repartition mixes the input's partitions, and in a backlog one can be far ahead of another.
const SKEW: Duration = HOUR;
const LONGEST_AUCTION: Duration = SECOND;

/// Query 0: every bid.
pub(crate) fn pass_through(bids: Stream<AuctionId, Bid>) -> Stream<AuctionId, Offer> {
    bids.map_values(Offer::from)
}

/// Query 1: every bid, with its price converted from dollars.
pub(crate) fn in_euros(bids: Stream<AuctionId, Bid>) -> Stream<AuctionId, Offer> {
    bids.map_values(|bid| Offer { price: bid.price * 908 / 1000, ..bid.into() })
}

/// Query 2: the prices bid in every 123rd auction.
pub(crate) fn selection(bids: Stream<AuctionId, Bid>) -> Stream<AuctionId, Price> {
    bids.filter(|_, bid| bid.auction % 123 == 0).map_values(|bid| Price { auction: bid.auction, price: bid.price })
}

/// Query 3: who in Oregon, Idaho or California sells in category 10, by auction.
pub(crate) fn local_items(
    persons: Stream<PersonId, Person>,
    auctions: Stream<AuctionId, Auction>,
) -> Table<AuctionId, Seller> {
    let locals = persons
        .filter(|_, person| matches!(person.state.as_str(), "OR" | "ID" | "CA"))
        .map_values(|Person { name, city, state, .. }| Seller { name, city, state })
        .to_table("locals");
    auctions
        .filter(|_, auction| auction.category == 10)
        .map_values(|auction| auction.seller)
        .to_table("sellers")
        .join_by_foreign_key("local-items", locals, |_, seller| Some(*seller), |_, local| local.clone())
}

/// Query 4: the average winning price, by category.
pub(crate) fn average_prices(auctions: Stream<AuctionId, Auction>, bids: Stream<AuctionId, Bid>) -> Table<i64, i64> {
    let after_opening = JoinWindow::of(Duration::ZERO).after(LONGEST_AUCTION).grace(DISORDER);
    let bids = bids.map_values(|bid| (bid.price, bid.date_time)).within(after_opening);
    auctions
        .map_values(|auction| (auction.category, auction.expires))
        .join("auction-bids", bids, |&(category, expires), &(price, time)| {
            (time <= expires).then_some((category, price))
        })
        .filter_map_values(|in_time| in_time)
        .group_by_key()
        .reduce("winning-prices", keep_highest(|&(_, price)| price))
        .group_by(|_, (category, price)| (category, price))
        .aggregate(
            "category-totals",
            || (0, 0),
            |total, price| *total = (total.0 + price, total.1 + 1),
            |total, price| *total = (total.0 - price, total.1 - 1),
        )
        .map_values(|&(sum, count): &(i64, i64)| sum / count.max(1))
}

/// Query 5: the auction with the most bids in ten seconds, every two seconds, by the window's start.
pub(crate) fn hot_items(bids: Stream<AuctionId, Bid>) -> Table<i64, HotItem> {
    bids.map_values(|bid| bid.price)
        .group_by_key()
        .windowed_by(Hopping::of(10 * SECOND, 2 * SECOND).grace(DISORDER))
        .count("bid-counts")
        .to_stream()
        .flat_map(|Windowed { key: auction, window }, bids| bids.map(|bids| (window.start, HotItem { auction, bids })))
        .group_by_key()
        // Counts only grow, so the highest of all updates is the highest of the final counts.
        .reduce("hot-items", keep_highest(|item: &HotItem| (item.bids, Reverse(item.auction))))
}

/// Query 7: the highest bid of every ten seconds, by the window's start.
pub(crate) fn highest_bids(bids: Stream<AuctionId, Bid>) -> Table<i64, Offer> {
    let rank = |offer: &Offer| (offer.price, Reverse((offer.date_time, offer.auction, offer.bidder)));
    // Each auction's highest comes first, so that few bids cross the repartition.
    bids.map_values(Offer::from)
        .group_by_key()
        .windowed_by(Tumbling::of(10 * SECOND).grace(DISORDER))
        .reduce("highest-in-auction", keep_highest(rank))
        .to_stream()
        .flat_map(|Windowed { window, .. }, offer| offer.map(|offer| (window.start, offer)))
        .group_by_key()
        .reduce("highest-bids", keep_highest(rank))
}

/// Query 8: the names of those who registered and opened an auction in the same ten seconds.
pub(crate) fn new_sellers(
    persons: Stream<PersonId, Person>,
    auctions: Stream<AuctionId, Auction>,
) -> Stream<Text, Option<Text>> {
    let period = Tumbling::of(10 * SECOND).grace(SKEW);
    let newcomers = persons
        .map_values(|person| person.name)
        .group_by_key()
        .windowed_by(period.clone())
        .reduce("newcomers", |name, latest| *name = latest);
    let sellers = auctions.map(|id, auction| (auction.seller, id)).group_by_key().windowed_by(period).count("sellers");
    newcomers.join(sellers, |name, _| name.clone()).to_stream().select_key(|person, _| label(person))
}

/// Query 11: how many bids each person made in each session, which ten quiet seconds end.
pub(crate) fn bids_per_session(bids: Stream<AuctionId, Bid>) -> Stream<Text, Option<i64>> {
    bids.map(|auction, bid| (bid.bidder, auction))
        .group_by_key()
        .windowed_by(Sessions::with_gap(10 * SECOND).grace(SKEW))
        .count("sessions")
        .to_stream()
        .select_key(|session, _| label(session))
}

fn keep_highest<V, R: Ord>(rank: impl Fn(&V) -> R) -> impl Fn(&mut V, V) {
    move |highest, value| {
        if rank(&value) > rank(highest) {
            *highest = value;
        }
    }
}

/// `person@start/end`, a key that any engine can write.
fn label(person: &Windowed<PersonId>) -> Text {
    Text::format(format_args!("{person}"))
}

/// A bid, without where it came from.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Offer {
    auction: AuctionId,
    bidder: PersonId,
    price: i64,
    date_time: i64,
    extra: Text,
}

impl From<Bid> for Offer {
    fn from(Bid { auction, bidder, price, date_time, extra, .. }: Bid) -> Self {
        Self { auction, bidder, price, date_time, extra }
    }
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Price {
    auction: AuctionId,
    price: i64,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Seller {
    name: Text,
    city: Text,
    state: Text,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct HotItem {
    auction: AuctionId,
    bids: i64,
}

impl Codable for Offer {
    type Codec = Json;
}

impl Codable for Price {
    type Codec = Json;
}

impl Codable for Seller {
    type Codec = Json;
}

impl Codable for HotItem {
    type Codec = Json;
}
