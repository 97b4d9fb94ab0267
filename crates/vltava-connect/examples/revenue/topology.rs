//! Orders from a topic and customers from PostgreSQL, to each minute's revenue by country.

use serde::{Deserialize, Serialize};
use vltava::codec::Schema;
use vltava::prelude::*;
use vltava_connect::WriteTo;
use vltava_connect::folder::{Columns, Folder, Parquet};
use vltava_connect::postgres::Postgres;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) customer: i64,
    pub(crate) cents: i64,
}

/// The table's other columns are not needed here.
#[derive(Clone, Serialize, Deserialize)]
struct Customer {
    country: Text,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Total {
    orders: i64,
    cents: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Revenue {
    country: Text,
    minute: jiff::Timestamp,
    orders: i64,
    cents: i64,
}

impl Codable for Order {
    type Codec = Json;
}

impl Codable for Customer {
    type Codec = Json;
}

impl Codable for Total {
    type Codec = Json;
}

impl Codable for Revenue {
    type Codec = Json;
}

/// From the Rust type, `minute` would be a column of text.
const REVENUE_COLUMNS: &str = r#"{"type": "record", "name": "Revenue", "fields": [
    {"name": "country", "type": "string"},
    {"name": "minute", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "orders", "type": "long"},
    {"name": "cents", "type": "long"}
]}"#;

pub(crate) fn describe(builder: &Builder, orders: &Topic<Text, Order>, shop: &Postgres, lake: Folder) {
    let customers = shop.table("customers").changes::<i64, Customer>("revenue").to_table(builder, "customers");

    let revenue = builder
        .stream(orders)
        .select_key(|_, order| order.customer)
        .left_join("buyers", customers.when_loaded(), |order, customer| {
            (customer.map_or("unknown".into(), |customer| customer.country.clone()), order.cents)
        })
        .map(|_, (country, cents)| (country, cents))
        .group_by_key()
        .windowed_by(Tumbling::of(MINUTE).grace(10 * SECOND).close_when_idle(10 * SECOND))
        .emit_on_close()
        .aggregate("totals", Total::default, |total, cents| {
            total.orders += 1;
            total.cents += cents;
        })
        .to_stream()
        .flat_map(|Windowed { key: country, window }, total| {
            let (Total { orders, cents }, minute) = (total?, jiff::Timestamp::from_millisecond(window.start).ok()?);
            Some(((), Revenue { country, minute, orders, cents }))
        });

    let columns = Columns::of_schema(Schema::avro(REVENUE_COLUMNS));
    revenue.clone().write_to("lake", lake.by_time("day=%Y-%m-%d").parquet(Parquet::default(), columns));
    revenue.write_to("database", shop.table("revenue").append());
}
