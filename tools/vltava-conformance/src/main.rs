//! `vltava-conformance answer [cached | restarting]` reads one case a line, and prints one answer a line.
//!
//! `vltava-conformance serve CASE_FILE KEY=VALUE...` runs a case's topology as an application, until SIGTERM. With
//! `application.server` it exposes all its stores.

use std::error::Error;
use std::io::Write;

use serde_json::json;
use vltava::{App, Config, Text};
use vltava_conformance::{Case, Mode};
use vltava_http::Http;

const USAGE: &str = "usage: vltava-conformance answer [cached | restarting] | serve CASE_FILE KEY=VALUE...";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["answer"] => answer(Mode::Plain),
        ["answer", "cached"] => answer(Mode::Cached),
        ["answer", "restarting"] => answer(Mode::Restarting),
        ["serve", file, ref settings @ ..] => serve(file, settings),
        _ => Err(USAGE.into()),
    }
}

fn answer(mode: Mode) -> Result<(), Box<dyn Error>> {
    let mut out = std::io::stdout().lock();
    for case in serde_json::Deserializer::from_reader(std::io::stdin().lock()).into_iter::<Case>() {
        let case = case?;
        match case.answer(mode) {
            Ok(output) => writeln!(out, "{}", json!({"id": case.id, "output": output}))?,
            Err(error) => writeln!(out, "{}", json!({"id": case.id, "error": error.to_string()}))?,
        }
    }
    Ok(())
}

fn serve(file: &str, settings: &[&str]) -> Result<(), Box<dyn Error>> {
    let text = std::fs::read_to_string(file).map_err(|cause| format!("cannot read {file}: {cause}"))?;
    let topology = serde_json::from_str::<Case>(&text)?.topology(Mode::Served)?;
    let mut config = Config::default();
    for setting in settings {
        let (key, value) = setting.split_once('=').ok_or(USAGE)?;
        config = config.set(key, value);
    }
    print!("{}", topology.describe());
    let mut app = App::new(topology, config)?;
    if let Some(address) = expose_all(&app).serve(&mut app)? {
        println!("Listening at {address}");
    }
    Ok(app.run()?)
}

/// A case's stores have text for keys, and text or counts for values.
fn expose_all(app: &App) -> Http {
    app.queryable_stores().iter().fold(Http::new(), |http, name| {
        match (app.query::<Text, Text>(&**name), app.query::<Text, i64>(&**name)) {
            (Ok(texts), _) => http.expose(&texts),
            (_, Ok(counts)) => http.expose(&counts),
            _ => http,
        }
    })
}
