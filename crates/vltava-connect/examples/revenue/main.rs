//! Joins a stream of orders with the customers in PostgreSQL, and writes each minute's revenue by country to Parquet files
//! and back to PostgreSQL, exactly once. The server needs `wal_level = logical`.
//!
//! ```sh
//! export DATABASE_URL=postgres://app:secret@localhost/shop VLTAVA_BOOTSTRAP_SERVERS=localhost:9092
//! psql "$DATABASE_URL" -f schema.sql -c "INSERT INTO customers VALUES (1, 'Bakery', 'CZ')"
//! vltava topics create orders -b localhost:9092
//! cargo run -p vltava-connect --features parquet,postgres --example revenue &
//! echo '{"id": "a-1", "customer": 1, "cents": 950}' > orders.jsonl
//! vltava connect orders.jsonl topic:orders --key id --exit -b localhost:9092
//! ```

mod topology;

use vltava::prelude::*;
use vltava_connect::folder::Folder;
use vltava_connect::postgres::Postgres;

fn main() -> Result<(), vltava::BoxError> {
    tracing_subscriber::fmt::init();
    let shop = Postgres::at(&std::env::var("DATABASE_URL").map_err(|_| "DATABASE_URL is not set")?)?;
    let builder = Builder::new();
    topology::describe(&builder, &Topic::new("orders"), &shop, Folder::at("lake"));

    let config = Config::from_env("revenue")?.set("processing.guarantee", "exactly_once_v2");
    Ok(App::new(builder.build()?, config)?.run()?)
}
