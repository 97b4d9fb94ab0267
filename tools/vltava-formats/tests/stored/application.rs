//! An application that stores something in every format, in the working directory. Old fixtures were made by it, so what it
//! stores may be added to, but never changed.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use vltava::codec::{Avro, HasSchema, Registered, Schema};
use vltava::prelude::*;
use vltava_connect::files::{Csv, Files};
use vltava_connect::folder::Folder;
use vltava_connect::{Connect, WriteTo};
use vltava_registry::{Options, Registry};

/// It is written in the registry's framing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Payment {
    pub(crate) payer: Text,
    pub(crate) cents: i64,
}

impl HasSchema for Payment {
    fn schema() -> Schema {
        Schema::avro(
            r#"{"type": "record", "name": "Payment", "fields": [
                {"name": "payer", "type": "string"}, {"name": "cents", "type": "long"}]}"#,
        )
    }
}

impl Codable for Payment {
    type Codec = Registered<Avro>;
}

/// The topics are compacted and each key is new, so that nothing in a fixture ever expires.
pub(crate) fn payments() -> Topic<i64, Payment> {
    Topic::new("payments")
}

pub(crate) struct Site {
    pub(crate) cluster: Cluster,
    config: Config,
    _registry: Registry,
}

impl Site {
    pub(crate) fn open() -> Self {
        let registry = Registry::start(Options::new("registry").listen("127.0.0.1:0")).unwrap();
        let config = Config::new("stored")
            .set("bootstrap.servers", "embedded:broker")
            .set("schema.registry.url", registry.url())
            .set("state.dir", "state")
            .set("processing.guarantee", "exactly_once_v2");
        Self { cluster: Cluster::connect(&config).unwrap(), config, _registry: registry }
    }

    /// Adds payments of one payer, each at the second of its number.
    pub(crate) fn pay(&self, payments: &[(i64, i64)]) {
        let record =
            |&(number, cents): &(i64, i64)| Record::new(number, Payment { payer: "ada".into(), cents }, 1000 * number);
        self.cluster.send_records(&self::payments(), payments.iter().map(record)).unwrap();
    }

    /// Runs to the end, and gives every result, each after the name of its operator.
    pub(crate) fn drain(&self) -> Vec<String> {
        let (builder, results) = (Builder::new(), Results::default());
        describe(&builder, &results);
        App::new(builder.build().unwrap(), self.config.clone()).unwrap().run_until_drained().unwrap();
        let mut results = std::mem::take(&mut *results.0.lock().unwrap());
        results.sort();
        results
    }
}

#[derive(Clone, Default)]
struct Results(Arc<Mutex<Vec<String>>>);

impl Results {
    fn add<K: 'static, V: std::fmt::Debug + 'static>(&self, name: String, stream: Stream<K, V>) {
        let results = self.0.clone();
        stream.for_each(move |_, value| results.lock().unwrap().push(format!("{name} {value:?}")));
    }
}

fn describe(builder: &Builder, results: &Results) {
    let cents = builder.stream(&payments()).map(|_, payment| (payment.payer, payment.cents)).repartition("payers");
    let add = |total: &mut i64, cents| *total += cents;
    // A store with no changelog can only have come from the state directory.
    for (place, is_logged) in [("logged", true), ("local", false)] {
        let store = |kind: &str| {
            let store = Store::<Text, i64>::new(format!("{place}-{kind}")).uncached();
            if is_logged { store.changelog_setting("retention.ms", -1) } else { store.unlogged() }
        };
        let grouped = || cents.clone().group_by_key();
        results.add(format!("{place} total"), grouped().reduce(store("totals"), add).to_stream());
        let hours = grouped().windowed_by(Tumbling::of(HOUR));
        results.add(format!("{place} hour"), hours.reduce(store("hours"), add).to_stream());
        let sessions = grouped().windowed_by(Sessions::with_gap(MINUTE));
        results.add(format!("{place} session"), sessions.reduce(store("sessions"), add).to_stream());
    }
    let rows = builder.read_from("inbox", Files::at("inbox.csv").csv::<Payment>(Csv::default()));
    let payers = rows.map_values(|payment| payment.payer);
    results.add("inbox".into(), payers.clone());
    payers.write_to("lake", Folder::at("lake").lines());
}
