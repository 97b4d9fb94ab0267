//! The applications that `tools/console-check` looks at in a browser: `console_fixture TOPOLOGY`, with `VLTAVA_` settings.
//!
//! It prints its console's address, and then obeys each line of its input until that ends. A line is a JSON array:
//!
//! - `["send", TOPIC, [[KEY, VALUE, TIMESTAMP], ...]]`
//! - `["pause"]` and `["resume"]`
//! - `["allow", COUNT]` lets so many more callers through the [`Gate`].

mod gate;
mod topologies;

use std::error::Error;
use std::sync::Arc;

use serde_json::Value;
use vltava::Remedy;
use vltava::prelude::*;
use vltava_http::Http;

use gate::Gate;

fn main() -> Result<(), Box<dyn Error>> {
    let name = std::env::args().nth(1).ok_or("usage: console_fixture TOPOLOGY")?;
    let config = Config::from_env(&name)?;
    let (cluster, builder, gate) = (Cluster::connect(&config)?, Builder::new(), Arc::new(Gate::default()));
    match name.as_str() {
        "three" => topologies::three(&builder, gate.clone()),
        "sixty" => topologies::sixty(&builder),
        "dead-ends" => topologies::dead_ends(&builder),
        "rows" => topologies::rows(&builder),
        "restoring" => topologies::restoring(&builder, gate.clone()),
        _ => return Err(format!("there is no topology `{name}`").into()),
    }
    let topology = builder.build()?;
    for name in topics(&serde_json::from_str(&topology.describe().to_json())?).chain(["dead-letters"]) {
        cluster.create_topic(&topologies::topic(name), 2)?;
    }

    let mut app = App::new(topology, config)?.on_thread_failure(|_| Remedy::ReplaceThread);
    let mut http = Http::new();
    if name == "rows" {
        http = http
            .expose(&app.query::<Text, Text>("notes")?)
            .expose(&app.query::<i64, i64>("numbers")?)
            .expose(&app.query::<Text, Text>("prices")?)
            .expose(&app.query::<Text, i64>("visits")?);
    }
    let address = http.serve(&mut app)?.ok_or("set VLTAVA_APPLICATION_SERVER")?;
    let running = app.start()?;
    println!("The console is at http://{address}/console/");

    for line in std::io::stdin().lines() {
        let command: Vec<Value> = serde_json::from_str(&line?)?;
        match (command.first().and_then(Value::as_str), command.get(1..).unwrap_or_default()) {
            (Some("send"), [Value::String(topic), records]) => {
                let records: Vec<(String, String, i64)> = serde_json::from_value(records.clone())?;
                let records = records.into_iter().map(|(key, value, time)| Record::new(key.into(), value.into(), time));
                cluster.send_records(&topologies::topic(topic), records)?;
            }
            (Some("pause"), []) => running.pause(),
            (Some("resume"), []) => running.resume(),
            (Some("allow"), [count]) => gate.allow(count.as_u64().ok_or("`allow` takes a count")?),
            _ => return Err(format!("there is no command {command:?}").into()),
        }
    }
    Ok(running.close()?)
}

/// The topics in a topology's description, but for the internal ones.
fn topics(description: &Value) -> impl Iterator<Item = &str> {
    let subtopologies = description["subtopologies"].as_array().into_iter().flatten();
    let nodes = subtopologies.chain([&description["globals"]]).filter_map(Value::as_array).flatten();
    let names = nodes.flat_map(|node| [&node["reads"], &node["writes"]]).filter_map(Value::as_str);
    names.filter(|name| !name.starts_with("APP-"))
}
