//! Confluent's Python serializers and our codecs read each other. `cargo xtask interop` provides them, and runs these.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::process::Command;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use vltava::codec::{Avro, Codec, HasSchema, Json, Protobuf, Registered, Schema};
use vltava::{Cluster, Codable};

use crate::support::*;

const SCHEMAS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/schemas");

#[derive(Clone, PartialEq, Serialize, Deserialize, prost::Message)]
struct Money {
    #[prost(sint32, tag = "1")]
    cents: i32,
    #[prost(string, tag = "2")]
    currency: String,
}

/// One type for each schema, with the same fields.
macro_rules! order {
    ($name:ident, $format:ty, $schema:expr) => {
        order!($name, $format, $schema, {
            #[prost(message, tag = "2")]
            total: Option<Money>,
            #[prost(btree_map = "string, double", tag = "3")]
            tags: BTreeMap<String, f64>,
            #[prost(string, repeated, tag = "4")]
            items: Vec<String>,
        });
    };
    ($name:ident, $format:ty, $schema:expr, { $($fields:tt)* }) => {
        #[derive(Clone, PartialEq, Serialize, Deserialize, prost::Message)]
        struct $name {
            #[prost(string, tag = "1")]
            id: String,
            $($fields)*
        }

        impl Codable for $name {
            type Codec = Registered<$format>;
        }

        impl HasSchema for $name {
            fn schema() -> Schema {
                $schema
            }
        }
    };
}

fn schema(language: fn(&str) -> Schema, extension: &str, reference: &str) -> Schema {
    let read = |name| language(&std::fs::read_to_string(format!("{SCHEMAS}/{name}.{extension}")).unwrap());
    read("order").with_reference(reference, read("money"))
}

fn message(name: &str) -> Schema {
    schema(Schema::protobuf, "proto", "money.proto").with_message(name)
}

order!(AvroOrder, Avro, schema(Schema::avro, "avsc", "shop.Money"));
order!(JsonOrder, Json, schema(Schema::json, "json", "money.json"));
order!(ProtobufOrder, Protobuf, message("Order"));
order!(Refund, Protobuf, message("Refund"), {});
order!(Reason, Protobuf, message("Refund.Reason"), {});

/// Each side writes `value` to a topic of its own, and both read both. Gives what follows the schema's id in each.
fn exchange<T>(dev: &Dev, registry: &str, language: &str, value: &Value) -> [Vec<u8>; 2]
where
    T: Codable<Codec: Codec<T>> + Clone + Debug + PartialEq + DeserializeOwned,
{
    let typed: T = serde_json::from_value(value.clone()).unwrap();
    let cluster =
        Cluster::connect(&dev.config().set("application.id", "ours").set("schema.registry.url", registry)).unwrap();
    let topics =
        ["theirs", "ours"].map(|writer| Topic::<(), T>::new(format!("{writer}-{}", language.replace(':', "-"))));
    topics.iter().for_each(|topic| cluster.create_topic(topic, 1).unwrap());
    let python = |action, topic: &Topic<(), T>, input: String| {
        let mut python = Command::new(provided("TEST_PYTHON"));
        python.current_dir(SCHEMAS).arg(provided("TEST_SERIALIZERS"));
        run(python.args([action, language, topic.name(), &dev.brokers, registry]), input)
    };
    python("write", &topics[0], value.to_string()).ok();
    cluster.send(&topics[1], [((), typed.clone())]).unwrap();

    topics.map(|topic| {
        let name = topic.name();
        assert_eq!(python("read", &topic, String::new()).json(), *value, "{name}");
        assert_eq!(cluster.read(&topic).unwrap().next().unwrap().unwrap().value, typed, "{name}");
        assert_eq!(dev.column(&format!("{name} --registry {registry}"), "value"), json!([value]), "{name}");
        let raw = cluster.read(&RawTopic::new(name)).unwrap().next().unwrap().unwrap();
        raw.value.unwrap().split_off(5)
    })
}

fn exchange_every_format(dev: &Dev, registry: &str) {
    let total = json!({ "cents": -1250, "currency": "Kč" });
    let order = json!({ "id": "a", "total": total, "tags": { "weight": 0.1 }, "items": ["boots", "🧦"] });
    let [theirs, ours] = exchange::<AvroOrder>(dev, registry, "avro", &order);
    assert_eq!(theirs, ours);
    exchange::<JsonOrder>(dev, registry, "json", &order);

    let [theirs, ours] = exchange::<ProtobufOrder>(dev, registry, "protobuf:Order", &order);
    assert_eq!((&theirs, &theirs[..4]), (&ours, &b"\0\x0a\x01a"[..]));
    let id = json!({ "id": "a" });
    assert_eq!(exchange::<Refund>(dev, registry, "protobuf:Refund", &id), [b"\x02\x02\x0a\x01a"; 2]);
    assert_eq!(exchange::<Reason>(dev, registry, "protobuf:Refund.Reason", &id), [b"\x04\x02\0\x0a\x01a"; 2]);
}

#[test]
#[ignore = "needs Confluent's Python client"]
fn through_our_registry() {
    let dev = Dev::start();
    exchange_every_format(&dev, &dev.registry);
}

#[test]
#[ignore = "needs Confluent's Python client, and Apicurio's registry"]
fn through_apicurio() {
    exchange_every_format(&Dev::start(), provided("TEST_APICURIO").to_str().unwrap());
}
