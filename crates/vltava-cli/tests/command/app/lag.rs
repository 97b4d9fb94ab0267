//! `vltava app lag`.

use super::rig::*;

#[test]
fn it_shows_each_partition_with_its_owner_and_the_totals() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-out"], 2);
    rig.run("app lag @").fails(4, &["application `@` does not exist"]);
    rig.write("@-in", 0, "a b d");
    rig.drain("@", counting("counts")).unwrap();
    rig.write("@-in", 3, "a a d");

    let stopped = rig.run("app lag @ --json").json();
    assert_eq!((&stopped["instances"], &stopped["lag"]), (&json!(0), &json!(3)));
    assert_eq!(stopped["topics"], json!({ "@-counts-repartition": 0, "@-in": 3 }));
    let first = json!({
        "topic": "@-in", "partition": 0, "committed": 2, "end": 4, "lag": 2, "owner": null, "host": null,
    });
    assert_eq!(stopped["partitions"][2], first);
    let text = rig.run("app lag @").ok();
    let lines = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    for line in ["application `@` has 0 instances and a lag of 3", "@-in 1 1 2 1", "@-in 3"] {
        assert!(lines.iter().any(|it| it == line), "{text}");
    }

    let running = rig.app(rig.config("@").set("group.instance.id", "prague"), counting("counts")).start().unwrap();
    wait_until(|| {
        let now = rig.run("app lag @ --json").json();
        now["lag"] == 0 && now["instances"] == 1 && column(&now["partitions"], "owner") == json!(vec!["prague"; 4])
    });
    running.close().unwrap();
}

#[test]
fn markers_and_aborted_records_are_no_lag_once_all_else_is_read() {
    let rig = Rig::new();
    rig.create(&["@-in"], 1);
    let producer = Producer::connect(&rig.client_config().set("transactional.id", &rig.id)).wait().unwrap();
    let send = || producer.send(&rig.topic::<i64, i64>("@-in"), (1, 1)).wait().unwrap().wait().unwrap();
    let lag_at = |end: i64| {
        let report = || rig.run("app lag @ --json").json();
        wait_until(|| report()["partitions"][0]["end"] == end);
        report()["lag"].clone()
    };
    send();
    rig.commit_ends("@", &["@-in"]);
    producer.commit().wait().unwrap();
    assert_eq!(lag_at(2), 0);
    send();
    assert_eq!(lag_at(3), 1, "an open transaction may yet be committed");
    producer.abort().wait().unwrap();
    assert_eq!(lag_at(4), 0);
    send();
    producer.commit().wait().unwrap();
    assert_eq!(lag_at(6), 2);
}

#[test]
fn a_partition_with_no_offset_or_one_that_is_trimmed_counts_from_its_start() {
    let rig = Rig::new();
    rig.create(&["@-in"], 2);
    rig.write("@-in", 0, "a a a d d");
    let at = |partition| vltava::client::TopicPartition::new(rig.name("@-in"), partition);
    rig.admin.set_group_offsets(&rig.id, &[(at(0), 1)].into()).wait().unwrap();
    rig.admin.delete_records(&[(at(0), 2)].into()).wait().unwrap();
    let partitions = &rig.run("app lag @ --json").json()["partitions"];
    assert_eq!([column(partitions, "committed"), column(partitions, "lag")], [json!([1, null]), json!([1, 2])]);
}
