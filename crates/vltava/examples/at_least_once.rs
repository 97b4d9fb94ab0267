//! At least once, in blocking code: do the work, and commit afterwards. A crash in between repeats the work.

use vltava::client::{Consumer, Wait};
use vltava::prelude::*;

/// Sends `count` emails, or crashes after sending the one to `crash_at`.
fn mailer(config: &Config, count: usize, crash_at: &str, sent: &mut Vec<Text>) -> vltava::Result<()> {
    let config = config.clone().set("group.id", "mailer").set("enable.auto.commit", false);
    // A successor with the same name takes over at once, without waiting for the session to end.
    let config = config.set("group.instance.id", "mailer-1").set("auto.offset.reset", "earliest");
    let mut consumer = Consumer::connect(&config.set("max.poll.records", 2)).wait()?;
    consumer.subscribe(&[&signups()]).wait()?;
    while sent.len() < count {
        for received in consumer.poll(SECOND).wait()? {
            sent.push(received.record.value.clone());
            if received.record.value == crash_at {
                return Ok(());
            }
        }
        consumer.commit().wait()?;
    }
    consumer.close().wait()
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
    mailer(&config, 5, "cy", &mut sent)?;
    mailer(&config, 6, "nobody", &mut sent)?;
    Ok(sent)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("emails went to {:?}", demonstrate()?);
    Ok(())
}

#[test]
fn a_crash_repeats_an_email_and_loses_none() {
    assert_eq!(demonstrate().unwrap(), ["ada", "bo", "cy", "cy", "di", "ed"]);
}
