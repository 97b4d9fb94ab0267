//! Gives a person a new field while an application holds people in its state, in Avro and in Protobuf.
//!
//! No row is migrated. Each is read by the schema that it was written in, which the registry keeps.

mod avro;
mod protobuf;

use std::error::Error;
use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use vltava::prelude::*;
use vltava_registry::{Options, Registry};

#[derive(Serialize, Deserialize)]
enum News {
    Joined { name: String, birthday: i32 },
    Befriended(String),
    Moved(String),
}

impl Codable for News {
    type Codec = Json;
}

trait Person: Codable + Default + Debug {
    fn hear(&mut self, news: News);
}

/// Runs the version of the application whose people are `P`, until it has heard the news.
fn serve<P: Person>(config: &Config, news: impl IntoIterator<Item = News>) -> vltava::Result<()> {
    let (input, people) = (Topic::<Text, News>::new("news"), Topic::<Text, P>::new("people"));
    let cluster = Cluster::connect(config)?;
    cluster.create_topic(&input, 1)?;
    cluster.create_topic(&people, 1)?;
    cluster.send(&input, news.into_iter().map(|news| ("libuse".into(), news)))?;

    let builder = Builder::new();
    builder.stream(&input).group_by_key().aggregate("people", P::default, P::hear).to(&people);
    App::new(builder.build()?, config.clone())?.run_until_drained()
}

fn read<P: Person>(config: &Config) -> vltava::Result<Vec<String>> {
    let people = Cluster::connect(config)?.read(&Topic::<Text, P>::new("people"))?;
    people.map(|person| Ok(format!("{:?}", person?.value))).collect()
}

/// What a reader of each version makes of the first version's last result, and of the second's.
fn demonstrate<First: Person, Second: Person>() -> Result<Vec<String>, Box<dyn Error>> {
    let dir = tempfile::tempdir()?;
    let registry = Registry::start(Options::new(dir.path().join("registry")).listen("127.0.0.1:0"))?;
    let config = Config::new("people")
        .set("bootstrap.servers", format!("embedded:{}", dir.path().join("broker").display()))
        .set("state.dir", dir.path().join("state").display())
        .set("schema.registry.url", registry.url());

    serve::<First>(&config, [News::Joined { name: "libuse".into(), birthday: 7305 }, News::Befriended("kazi".into())])?;
    serve::<Second>(&config, [News::Moved("Prague".into()), News::Befriended("teta".into())])?;
    Ok([read::<First>(&config)?, read::<Second>(&config)?].concat())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("Avro:\n{}", demonstrate::<avro::First, avro::Second>()?.join("\n"));
    println!("Protobuf:\n{}", demonstrate::<protobuf::First, protobuf::Second>()?.join("\n"));
    Ok(())
}

#[test]
fn each_version_reads_what_the_other_wrote() {
    let expected = [
        r#"First { user_name: "libuse", birthday: Some(7305), friends: ["kazi"] }"#,
        r#"First { user_name: "libuse", birthday: Some(7305), friends: ["kazi", "teta"] }"#,
        r#"Second { user_name: "libuse", birthday: Some(7305), friends: ["kazi"], lives_in: None }"#,
        r#"Second { user_name: "libuse", birthday: Some(7305), friends: ["kazi", "teta"], lives_in: Some("Prague") }"#,
    ];
    assert_eq!(demonstrate::<avro::First, avro::Second>().unwrap(), expected);
    assert_eq!(demonstrate::<protobuf::First, protobuf::Second>().unwrap(), expected);
}
