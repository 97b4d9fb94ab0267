//! At most once, in blocking code: commit first, and do the work afterwards. A crash in between skips the work.

use vltava::client::{Consumer, Wait};
use vltava::prelude::*;

/// Sends emails until it has sent the one to `last`, and then crashes.
fn mailer(config: &Config, last: &str, sent: &mut Vec<Text>) -> vltava::Result<()> {
    let config = config.clone().set("group.id", "mailer").set("enable.auto.commit", false);
    // A successor with the same name takes over at once, without waiting for the session to end.
    let config = config.set("group.instance.id", "mailer-1").set("auto.offset.reset", "earliest");
    let mut consumer = Consumer::connect(&config.set("max.poll.records", 2)).wait()?;
    consumer.subscribe(&[&signups()]).wait()?;
    loop {
        let records = consumer.poll(SECOND).wait()?;
        consumer.commit().wait()?;
        for received in records {
            sent.push(received.record.value.clone());
            if received.record.value == last {
                return Ok(());
            }
        }
    }
}

fn signups() -> Topic<(), Text> {
    Topic::new("signups")
}

fn demonstrate() -> Result<Vec<Text>, Box<dyn std::error::Error>> {
    let dir = tempfile::tempdir()?;
    let config = Config::new("example").set("bootstrap.servers", format!("embedded:{}", dir.path().display()));
    let cluster = Cluster::connect(&config)?;
    cluster.create_topic(&signups(), 1)?;
    cluster.send(&signups(), ["ada", "bo", "cy", "di", "ed"].map(|name| ((), name.into())))?;

    let mut sent = Vec::new();
    mailer(&config, "cy", &mut sent)?;
    mailer(&config, "ed", &mut sent)?;
    Ok(sent)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("emails went to {:?}", demonstrate()?);
    Ok(())
}

#[test]
fn a_crash_loses_an_email_and_repeats_none() {
    assert_eq!(demonstrate().unwrap(), ["ada", "bo", "cy", "ed"]);
}
