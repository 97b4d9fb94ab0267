//! The applications that `xtask` kills: `vltava-chaos APPLICATION PROPERTIES_FILE`.
//!
//! Their outputs show the state that they were made from, so a reader can tell when a store has gone wrong.

mod shop;

use std::error::Error;

use vltava::FixedKey;
use vltava::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, application, properties] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: vltava-chaos payments|rows|shop PROPERTIES_FILE".into());
    };
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_thread_names(true).init();
    let config = Config::from_file(properties)?;
    let id = config.get("application.id").ok_or("the properties file has no application.id")?;

    let builder = Builder::new();
    match application.as_str() {
        "payments" => payments(&builder, id),
        "rows" => rows(&builder, id),
        "shop" => shop::build(&builder, id),
        _ => return Err(format!("there is no application `{application}`").into()),
    }
    Ok(App::new(builder.build()?, config)?.run()?)
}

/// Numbers each account's payments, then each merchant's, and sums what each merchant has taken.
///
/// A payment is keyed by its account, and reads `ID MERCHANT CENTS`. Each number is added to its end.
fn payments(builder: &Builder, id: &str) {
    let by_account = builder
        .stream(&Topic::new(format!("{id}-payments")))
        .process_values(Store::new("accounts"), |counts| Numberer { counts });
    by_account.clone().to(&Topic::new(format!("{id}-by-account")));

    let by_merchant = by_account
        .select_key(|_, payment| Text::from(word(payment, 1)))
        .repartition(Repartition::named("merchants"))
        .process_values(Store::new("merchants").uncached(), |counts| Numberer { counts });
    by_merchant.clone().to(&Topic::new(format!("{id}-by-merchant")));

    by_merchant
        .group_by_key()
        .aggregate("takings", || 0, |total: &mut i64, payment| *total += word(&payment, 2).parse().unwrap_or(0))
        .to(&Topic::new(format!("{id}-takings")));
}

fn word(text: &str, index: usize) -> &str {
    text.split(' ').nth(index).unwrap_or_default()
}

/// Adds to each value how many records its key has had.
struct Numberer {
    counts: KeyValueStore<Text, i64>,
}

impl Processor<FixedKey<Text>, Text> for Numberer {
    type Key = FixedKey<Text>;
    type Value = Text;

    fn process(
        &mut self,
        record: Record<Self::Key, Text>,
        context: &mut Context<Self::Key, Text>,
    ) -> vltava::Result<()> {
        let count = self.counts.get(&record.key)?.unwrap_or(0) + 1;
        self.counts.put(&record.key, count)?;
        context.forward(record.map_value(|value| Text::format(format_args!("{value} {count}"))))
    }
}

/// The twin of `recovery/Peer.java`.
fn rows(builder: &Builder, id: &str) {
    builder
        .stream(&Topic::new(format!("{id}-in")))
        .process(Store::new("rows"), |rows| Visitor { rows })
        .to(&Topic::new(format!("{id}-out")));
}

/// Counts a visit in the first four bytes of the key's row, which must exist, and passes the row on.
struct Visitor {
    rows: KeyValueStore<Text, Bytes>,
}

impl Processor<Text, Bytes> for Visitor {
    type Key = Text;
    type Value = Bytes;

    fn process(&mut self, record: Record<Text, Bytes>, context: &mut Context<Text, Bytes>) -> vltava::Result<()> {
        let row = self.rows.get(&record.key)?.unwrap_or_default();
        let (visits, rest) = row.split_first_chunk().ok_or_else(|| vltava::Error::custom("the row is missing"))?;
        let row = Bytes::from([&(i32::from_be_bytes(*visits) + 1).to_be_bytes(), rest].concat());
        self.rows.put(&record.key, row.clone())?;
        context.forward(record.map_value(|_| row))
    }
}
