//! `topics`, `groups` and `schemas`.

use vltava::time::MINUTE;

use crate::support::*;

#[test]
fn topics_are_created_described_and_deleted() {
    let dev = Dev::start();
    dev.run("topics create plain").ok();
    dev.run("topics create stock --partitions 2 --replication-factor 1 --set cleanup.policy=compact").ok();
    dev.feed("produce stock -K : --partition 1", "a:1\nb:2").ok();
    assert_eq!(dev.run("topics list").ok(), "plain\nstock\n");

    let described = dev.run("topics describe stock --json").json();
    assert_eq!(described["settings"], json!({ "cleanup.policy": "compact" }));
    let second = json!({ "partition": 1, "leader": 1, "replicas": [1], "in_sync": [1], "start": 0, "end": 2 });
    assert_eq!(described["partitions"][1], second);
    assert!(dev.run("topics describe stock").ok().ends_with("\n1          1       1         1        0      2\n"));
    assert!(dev.run("topics describe stock --all").ok().contains("\nretention.ms=604800000\n"));

    dev.run("topics delete stock").ok();
    assert_eq!(dev.run("topics --json").json(), json!(["plain"]));
}

#[test]
fn a_topic_that_is_missing_or_refused_has_its_exit_code() {
    let dev = Dev::start();
    for command in ["topics describe", "topics delete", "consume"] {
        dev.run(&format!("{command} t")).fails(4, &["topic `t` does not exist"]);
    }
    assert_eq!(dev.run("topics delete t --if-exists --json").json()["deleted"], false);
    dev.run("topics create t -r 3").fails(5, &["replication"]);
    dev.run("topics create t --set retention.mss=1").fails(5, &["retention.mss"]);
    assert_eq!(dev.run("topics create t --json").json()["created"], true);
    dev.run("topics create t").fails(5, &["already exists"]);
    assert_eq!(dev.run("topics create t --if-not-exists --json").json()["created"], false);
}

#[test]
fn groups_show_their_members_and_lag() {
    let dev = Dev::start();
    dev.feed("produce t", "a\nb\nc").ok();
    let config = dev.config().set("group.id", "shop").set("auto.offset.reset", "earliest").set("max.poll.records", 1);
    let mut consumer = Consumer::connect(&config.set("client.id", "till")).wait().unwrap();
    consumer.subscribe(&[&RawTopic::new("t")]).wait().unwrap();
    consumer.poll(MINUTE).wait().unwrap();
    consumer.commit().wait().unwrap();

    assert_eq!(dev.run("groups").ok(), "shop\n");
    let group = dev.run("groups describe shop --json").json();
    let member = &group["members"][0];
    let partition = json!({ "topic": "t", "partition": 0, "committed": 1, "end": 3, "lag": 2, "member": member["id"] });
    assert_eq!((&group["partitions"], &member["client_id"]), (&json!([partition]), &json!("till")));
    assert!(dev.run("groups describe shop").ok().starts_with("group `shop` is Stable, with 1 member and a lag of 2\n"));

    dev.run("groups delete shop").fails(5, &["shop"]);
    consumer.close().wait().unwrap();
    dev.run("groups delete shop").ok();
    dev.run("groups describe shop").fails(4, &["group `shop` does not exist"]);
}

#[test]
fn schemas_are_checked_registered_shown_and_deleted() {
    let dev = Dev::start();
    let schemas = |arguments: &str| dev.run(&format!("schemas {arguments} --registry URL"));
    dev.write_file("one.avsc", PERSON);
    dev.write_file("two.txt", &PERSON.replace("}]", r#"},{"name":"town","type":"string"}]"#));
    assert_eq!(schemas("register p one.avsc --json").json(), json!({ "subject": "p", "version": 1, "id": 1 }));
    assert_eq!(schemas("check p one.avsc --json").json()["compatible"], true);

    schemas("check p two.txt").fails(2, &["two.txt", "--type"]);
    schemas("check p two.txt --type protobuf").fails(6, &["two.txt is not valid as Protobuf"]);
    assert!(schemas("check p two.txt --type avro").fails(5, &["not compatible"]).contains("town"));
    schemas("register p two.txt --type avro").fails(5, &["town"]);
    assert_eq!(schemas("compatibility p --set forward").ok(), "FORWARD\n");
    assert_eq!([schemas("compatibility").ok(), schemas("compatibility p").ok()], ["BACKWARD\n", "FORWARD\n"]);
    schemas("register p two.txt --type avro").ok();

    assert_eq!([schemas("").ok(), schemas("versions p").ok()], ["p\n", "1\n2\n"]);
    assert_eq!(schemas("show p --version 1").json(), serde_json::from_str::<Value>(PERSON).unwrap());
    assert_eq!(schemas("show p --json").json()["version"], 2);
    schemas("delete p --version 2").ok();
    assert!(schemas("show --id 2").ok().contains("town"));
    schemas("delete p --permanent").ok();
    schemas("show p").fails(4, &["p"]);
    schemas("show --id 1").fails(4, &["1"]);
}
