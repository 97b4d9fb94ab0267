//! Nexmark, a benchmark of queries on an auction site's events: `vltava-nexmark QUERY PROPERTIES_FILE`.
//!
//! It reads the topic `APP-in` and writes `APP-out`, where `APP` is the `application.id`.

mod events;
mod queries;
#[cfg(test)]
mod tests;

use std::error::Error;

use vltava::prelude::*;

use crate::events::Events;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, query, properties] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: vltava-nexmark QUERY PROPERTIES_FILE".into());
    };
    let config = Config::from_file(properties)?;
    let application = config.get("application.id").ok_or("the properties file has no application.id")?;
    let topology = topology(query, &format!("{application}-in"), &format!("{application}-out"))?;
    Ok(App::new(topology, config)?.run()?)
}

fn topology(query: &str, input: &str, output: &str) -> Result<vltava::Topology, Box<dyn Error>> {
    let builder = Builder::new();
    let Events { persons, auctions, bids } = Events::of(builder.stream(&Topic::new(input)));
    match query {
        "q0" => queries::pass_through(bids).to(&Topic::new(output)),
        "q1" => queries::in_euros(bids).to(&Topic::new(output)),
        "q2" => queries::selection(bids).to(&Topic::new(output)),
        "q3" => queries::local_items(persons, auctions).to(&Topic::new(output)),
        "q4" => queries::average_prices(auctions, bids).to(&Topic::new(output)),
        "q5" => queries::hot_items(bids).to(&Topic::new(output)),
        "q7" => queries::highest_bids(bids).to(&Topic::new(output)),
        "q8" => queries::new_sellers(persons, auctions).to(&Topic::new(output)),
        "q11" => queries::bids_per_session(bids).to(&Topic::new(output)),
        _ => return Err(format!("there is no query `{query}`").into()),
    }
    Ok(builder.build()?)
}
