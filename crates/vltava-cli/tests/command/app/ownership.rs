//! Which topics `vltava app reset` takes for an application's own.

use super::rig::*;

fn with_words() -> Rig {
    let rig = Rig::new();
    rig.create(&["@-in", "@-out"], 1);
    rig.write("@-in", 0, "a b a");
    rig
}

/// Topics with a record each, which no manifest has.
fn fill(rig: &Rig, topics: &[&str]) {
    rig.create(topics, 1);
    topics.iter().for_each(|topic| rig.write(topic, 0, "row"));
}

/// Resets an application, and gives the topics that are no longer what they were.
fn lost_by(rig: &Rig, arguments: &str) -> Vec<String> {
    let before = rig.topics();
    rig.run(&format!("app reset {arguments} --execute")).ok();
    let after = rig.topics();
    before.into_iter().filter(|(topic, id)| after.get(topic) != Some(id)).map(|(topic, _)| topic).collect()
}

#[test]
fn it_goes_by_the_manifest_and_not_by_names() {
    let rig = with_words();
    fill(&rig, &["@-audit-changelog", "@-eu-audit-repartition"]);
    rig.drain("@", counting("eu-totals")).unwrap();
    rig.drain("@-eu", counting("counts")).unwrap();
    let others = rig.committed("@-eu");
    assert_eq!(lost_by(&rig, "@"), ["@-eu-totals-changelog", "@-eu-totals-repartition", "@-vltava-manifest"]);
    assert_eq!(rig.committed("@-eu"), others);

    rig.drain("@", counting("eu-totals")).unwrap();
    assert_eq!(lost_by(&rig, "@-eu"), ["@-eu-counts-changelog", "@-eu-counts-repartition", "@-eu-vltava-manifest"]);
}

#[test]
fn a_topic_that_two_applications_have_stops_the_reset_of_either() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-out"], 1);
    rig.drain("@", counting("eu-counts")).unwrap();
    rig.drain("@-eu", counting("counts")).unwrap();
    let before = rig.topics();
    rig.run("app reset @ --execute").fails(5, &["`@-eu-counts-changelog` is used by application `@-eu`"]);
    rig.run("app reset @-eu --execute").fails(5, &["`@-eu-counts-changelog` is used by application `@`"]);
    assert_eq!(rig.topics(), before);
}

#[test]
fn a_later_namesake_of_a_recorded_topic_is_not_taken_for_it() {
    let rig = with_words();
    rig.drain("@", counting("counts")).unwrap();
    rig.run("topics delete @-counts-changelog").ok();
    fill(&rig, &["@-counts-changelog"]);
    rig.run("app reset @ --execute").fails(5, &["no manifest says", ": @-counts-changelog;"]);
    assert_eq!(lost_by(&rig, "@ --keep-others"), ["@-counts-repartition", "@-vltava-manifest"]);
}

#[test]
fn a_stateless_application_has_only_its_offsets_moved() {
    let rig = with_words();
    fill(&rig, &["@-news-topic"]);
    rig.create(&["@-copies", "@-unused-changelog"], 1);
    rig.drain("@-eu", counting("counts")).unwrap();
    let copy = |rig: &Rig, builder: &Builder| {
        builder.stream(Source::matching(&rig.topic::<Text, Text>("@-i."))).to(&rig.topic("@-copies"));
    };
    rig.drain("@", copy).unwrap();
    let kept = json!({
        "@-eu-counts-changelog": "it belongs to `@-eu`", "@-eu-counts-repartition": "it belongs to `@-eu`",
        "@-unused-changelog": "it has never had a record",
    });
    assert_eq!(rig.run("app reset @ --json").json()["kept"], kept);
    rig.run("app reset @ --delete-topic @-eu-counts-changelog --execute").fails(5, &["used by application `@-eu`"]);
    assert_eq!(lost_by(&rig, "@ --to-offset 1"), [""; 0]);
    rig.drain("@", copy).unwrap();
    assert_eq!(Vec::from_iter(rig.read::<Text>("@-copies").into_iter().map(|it| it.value)), ["a", "b", "a", "b", "a"]);
}

#[test]
fn without_a_manifest_the_user_names_the_internal_topics() {
    let rig = with_words();
    let own = ["@-KTABLE-FK-JOIN-SUBSCRIPTION-RESPONSE-0000000014-topic", "@-n-changelog", "@-n-repartition"];
    fill(&rig, &own);
    fill(&rig, &["@-eu-n-changelog", "@-eu-n-repartition"]);
    rig.commit_ends("@", &["@-in", "@-n-repartition"]);
    rig.commit_ends("@-eu", &["@-in", "@-eu-n-repartition"]);

    let named = format!("@ --delete-topic {}", own.join(","));
    rig.run("app reset @ --execute").fails(5, &[own[0], own[1], own[2], "--delete-topic"]);
    rig.run(&format!("app reset {named} --execute"))
        .fails(5, &[": @-eu-n-changelog (perhaps of `@-eu`);", "--keep-others"]);
    rig.run("app reset @ --delete-topic @-in").fails(2, &["`@-in` is not named like an internal topic"]);
    assert_eq!(rig.run("app lag @ --json").json()["lag"], 0);

    assert_eq!(lost_by(&rig, &format!("{named} --keep-others")), own);
    assert_eq!(rig.run("app lag @ --json").json()["topics"], json!({ "@-in": 3 }));
    assert!(!rig.topics().contains_key("@-vltava-manifest"));
}
