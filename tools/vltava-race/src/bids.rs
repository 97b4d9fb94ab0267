//! One record, in each of three formats.

use serde::{Deserialize, Serialize};
use vltava::codec::{HasSchema, Schema};
use vltava::prelude::*;

#[derive(Deserialize, Serialize)]
pub(crate) struct Bid {
    auction: i64,
    bidder: i64,
    price: i64,
    time: i64,
    channel: Text,
    url: Text,
}

/// What prost-build makes of `bid.proto`.
#[derive(prost::Message)]
pub(crate) struct BidMessage {
    #[prost(int64, tag = "1")]
    auction: i64,
    #[prost(int64, tag = "2")]
    bidder: i64,
    #[prost(int64, tag = "3")]
    price: i64,
    #[prost(int64, tag = "4")]
    time: i64,
    #[prost(string, tag = "5")]
    channel: String,
    #[prost(string, tag = "6")]
    url: String,
}

impl Bid {
    pub(crate) fn in_euros(self) -> Self {
        Self { price: self.price * 908 / 1000, ..self }
    }
}

impl BidMessage {
    pub(crate) fn in_euros(self) -> Self {
        Self { price: self.price * 908 / 1000, ..self }
    }
}

impl HasSchema for Bid {
    fn schema() -> Schema {
        Schema::avro(include_str!("../schemas/bid.avsc"))
    }
}

impl HasSchema for BidMessage {
    fn schema() -> Schema {
        Schema::protobuf(include_str!("../schemas/bid.proto"))
    }
}
