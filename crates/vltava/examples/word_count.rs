//! Counts the words of a file, and prints the commonest: `word_count FILE [BOOTSTRAP_SERVERS]`.
//!
//! Without an address it runs a broker of its own. All data stays in `word-count-data`, so each run adds to the counts.

use std::collections::BTreeMap;
use std::error::Error;

use vltava::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let file = arguments.next().ok_or("usage: word_count FILE [BOOTSTRAP_SERVERS]")?;
    let text = std::fs::read_to_string(&file).map_err(|cause| format!("cannot read {file}: {cause}"))?;
    let config = Config::new("word-count")
        .set("bootstrap.servers", arguments.next().as_deref().unwrap_or("embedded:word-count-data/broker"))
        .set("state.dir", "word-count-data/state")
        .set("session.timeout.ms", 6000);

    let lines = Topic::<(), Text>::new("lines");
    let counts = Topic::<Text, i64>::new("word-counts");

    let builder = Builder::new();
    builder
        .stream(&lines)
        .flat_map_values(|line| line.to_lowercase().split(|c: char| !c.is_alphanumeric()))
        .filter(|_, word| !word.is_empty())
        .group_by(|_, word| word.clone())
        .count("counts")
        .to(&counts);

    let cluster = Cluster::connect(&config)?;
    cluster.create_topic(&lines, 4)?;
    cluster.create_table_topic(&counts, 4)?;
    cluster.send(&lines, text.split(['\n', '\r']).map(|line| ((), line.into())))?;

    App::new(builder.build()?, config)?.run_until_drained()?;

    let mut latest = BTreeMap::new();
    for update in cluster.read(&counts)? {
        let Record { key, value, .. } = update?;
        latest.insert(key, value);
    }
    let mut commonest = Vec::from_iter(latest);
    commonest.sort_by_key(|&(_, count)| -count);
    for (word, count) in commonest.iter().take(20) {
        println!("{count:>8} {word}");
    }
    Ok(())
}
