//! The shop's topics and topology.

use serde::{Deserialize, Serialize};
use vltava::Topology;
use vltava::prelude::*;

const PARTITIONS: u32 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Customer {
    pub(crate) city: String,
    pub(crate) discount_percent: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) product: String,
    pub(crate) quantity: i64,
    pub(crate) cents_each: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sale {
    product: String,
    city: String,
    cents: i64,
}

impl Codable for Customer {
    type Codec = Json;
}

impl Codable for Order {
    type Codec = Json;
}

impl Codable for Sale {
    type Codec = Json;
}

/// The key of each is the customer's name, except in `revenue`, where it is the city.
pub(crate) struct Topics {
    pub(crate) customers: Topic<Text, Customer>,
    pub(crate) orders: Topic<Text, Order>,
    pub(crate) rejected: Topic<Text, Order>,
    sales: Topic<Text, Sale>,
    revenue: Topic<Windowed<Text>, i64>,
}

impl Topics {
    pub(crate) fn new() -> Self {
        Self {
            customers: Topic::new("customers"),
            orders: Topic::new("orders"),
            rejected: Topic::new("rejected-orders"),
            sales: Topic::new("sales"),
            revenue: Topic::new("revenue-by-city"),
        }
    }

    pub(crate) fn create(&self, cluster: &Cluster) -> vltava::Result<()> {
        cluster.create_table_topic(&self.customers, PARTITIONS)?;
        cluster.create_topic(&self.orders, PARTITIONS)?;
        cluster.create_topic(&self.rejected, PARTITIONS)?;
        cluster.create_topic(&self.sales, PARTITIONS)?;
        cluster.create_topic(&self.revenue, PARTITIONS)
    }
}

pub(crate) fn topology(topics: &Topics) -> vltava::Result<Topology> {
    let builder = Builder::new();
    let customers = builder.table(&topics.customers, Store::new("customers").versioned(HOUR));
    let sales = builder
        .stream(&topics.orders)
        .try_map_values(|order| match order.quantity {
            1.. => Ok(order),
            quantity => Err(format!("cannot sell a quantity of {quantity}")),
        })
        .named("validate")
        .join("with-customer", &customers, |order, customer| Sale {
            product: order.product.clone(),
            city: customer.city.clone(),
            cents: order.quantity * order.cents_each * (100 - customer.discount_percent) / 100,
        });

    sales.clone().to(&topics.sales);
    sales.clone().group_by_key().aggregate("spent", || 0, |total: &mut i64, sale| *total += sale.cents);
    sales
        .map(|_, sale| (Text::from(sale.city), sale.cents))
        .named("by-city")
        .group_by_key()
        .windowed_by(Tumbling::of(10 * SECOND).grace(5 * SECOND))
        .aggregate(Store::new("revenue").retention(HOUR), || 0, |total: &mut i64, cents| *total += cents)
        .to(&topics.revenue);
    builder.build()
}
