//! A small shop with live data and a few faults, to look at in the console: `cargo run -p vltava-http --example demo`.
//!
//! It runs a broker of its own in a temporary directory. `VLTAVA_` variables override that and every other setting.

mod shop;
mod shoppers;

use std::error::Error;
use std::sync::mpsc;
use std::thread;

use vltava::prelude::*;
use vltava_http::Http;

use shop::{Customer, Topics};

fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(tracing::Level::ERROR).init();
    let (topics, given) = (Topics::new(), Config::from_env("shop")?);
    // A container that is given both may have nowhere else to write.
    let needs_dir = given.get("bootstrap.servers").is_none() || given.get("state.dir").is_none();
    let dir = needs_dir.then(|| tempfile::Builder::new().prefix("vltava-demo-").tempdir()).transpose()?;
    let mut defaults = Config::new("shop");
    if let Some(dir) = &dir {
        defaults = defaults
            .set("bootstrap.servers", format!("embedded:{}", dir.path().join("broker").display()))
            .set("state.dir", dir.path().join("state").display());
    }
    let config = defaults
        .set("application.server", "127.0.0.1:7070")
        .set("processing.exception.handler", "dead_letter")
        .set("errors.dead.letter.queue.topic.name", topics.rejected.name())
        .with_env()?;

    let mut app = App::new(shop::topology(&topics)?, config.clone())?;
    let cluster = Cluster::connect(&config)?;
    topics.create(&cluster)?;
    shoppers::register(&cluster, &topics)?;

    let customers = app.query::<Text, Customer>("customers")?;
    let spent = app.query::<Text, i64>("spent")?;
    let revenue = app.query::<Text, i64>("revenue")?;
    if let Some(address) = Http::new().expose(&customers).expose(&spent).expose(&revenue).serve(&mut app)? {
        let scheme = if config.get("http.tls.certificate.location").is_some() { "https" } else { "http" };
        println!("The console is at {scheme}://{address}/console/");
    }

    let ((open, closed), (present, gone)) = (mpsc::channel(), mpsc::channel::<()>());
    thread::spawn(move || {
        shoppers::shop(&cluster, &topics, &closed);
        drop((cluster, present));
    });
    let outcome = app.run();
    // The broker should stop before its directory goes. But one that is down can keep the shoppers for a minute.
    drop(open);
    let _ = gone.recv_timeout(SECOND);
    Ok(outcome?)
}
