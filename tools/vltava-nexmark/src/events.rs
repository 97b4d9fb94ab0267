//! What happens on the auction site. Times are milliseconds since the Unix epoch, and prices are cents.

use serde::{Deserialize, Serialize};
use vltava::prelude::*;

pub(crate) type PersonId = i64;
pub(crate) type AuctionId = i64;

/// The input, by kind.
pub(crate) struct Events {
    pub(crate) persons: Stream<PersonId, Person>,
    pub(crate) auctions: Stream<AuctionId, Auction>,
    pub(crate) bids: Stream<AuctionId, Bid>,
}

impl Events {
    pub(crate) fn of(events: Stream<i64, Event>) -> Self {
        let mut kinds = events.split();
        let bids = kinds.branch("bids", |_, event| matches!(event, Event::Bid(_)));
        let auctions = kinds.branch("auctions", |_, event| matches!(event, Event::Auction(_)));
        let persons = kinds.otherwise("persons");
        Self {
            persons: persons.filter_map_values(|event| if let Event::Person(it) = event { Some(it) } else { None }),
            auctions: auctions.filter_map_values(|event| if let Event::Auction(it) = event { Some(it) } else { None }),
            bids: bids.filter_map_values(|event| if let Event::Bid(it) = event { Some(it) } else { None }),
        }
    }
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Event {
    Person(Person),
    Auction(Auction),
    Bid(Bid),
}

impl Codable for Event {
    type Codec = Json;
}

/// Someone registers.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Person {
    pub(crate) id: PersonId,
    pub(crate) name: Text,
    pub(crate) email_address: Text,
    pub(crate) credit_card: Text,
    pub(crate) city: Text,
    pub(crate) state: Text,
    pub(crate) date_time: i64,
    pub(crate) extra: Text,
}

/// An item is put up for sale.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Auction {
    pub(crate) id: AuctionId,
    pub(crate) item_name: Text,
    pub(crate) description: Text,
    pub(crate) initial_bid: i64,
    pub(crate) reserve: i64,
    pub(crate) date_time: i64,
    pub(crate) expires: i64,
    pub(crate) seller: PersonId,
    pub(crate) category: i64,
    pub(crate) extra: Text,
}

/// Someone bids, perhaps before the auction has opened or after it has expired.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Bid {
    pub(crate) auction: AuctionId,
    pub(crate) bidder: PersonId,
    pub(crate) price: i64,
    pub(crate) channel: Text,
    pub(crate) url: Text,
    pub(crate) date_time: i64,
    pub(crate) extra: Text,
}
