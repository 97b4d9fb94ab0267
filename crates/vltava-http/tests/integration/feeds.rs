//! Live feeds of changes.

use crate::shop::*;

#[test]
fn a_feed_has_the_changes_of_all_instances_and_ends_with_its_own() {
    let shop = Shop::new();
    let (one, two) = (Instance::start(shop.config("one")), Instance::start(shop.config("two")));
    await_sharing([&one, &two]);
    let (mut all, mut single) = (one.get("/stores/totals/changes"), one.get("/stores/hourly/changes?key=k7"));
    assert_eq!(all.header("content-type"), Some("text/event-stream"));

    shop.sell((0..20).map(|n| (format!("k{n}"), n, 1)));
    let values = BTreeSet::from_iter((0..20).map(|_| all.event().unwrap()["value"].as_i64().unwrap()));
    assert!(values.into_iter().eq(0..20));
    let change = single.event().unwrap();
    assert_eq!(
        [&change["key"], &change["window"]["end"], &change["deleted"]],
        [&json!("k7"), &json!(3_600_000), &json!(false)]
    );

    one.running.close().unwrap();
    assert_eq!((all.event().unwrap()["error"].as_str(), all.event()), (Some("unavailable"), None));
}

#[test]
fn readers_that_never_read_hold_up_nothing_and_there_can_be_only_so_many() {
    let shop = Shop::new();
    let served = Instance::start(shop.config("one"));
    let stalled = served.get("/stores/totals/changes");
    let mut others = Vec::from_iter((1..32).map(|_| served.get("/stores/accounts/changes?key=-1")));
    assert_eq!(served.get("/stores/totals/changes").status, 429);
    others.clear();

    // Far more than the sockets between them can hold.
    shop.sell((0..400).map(|n| (format!("{n:030000}"), 1, 1)));
    let last = after(&shop.sell([("last", 1, 1)]));
    assert_eq!(served.json(&format!("/stores/totals/keys/last?{last}"))["value"], 1);
    eventually(|| served.get("/stores/totals/changes").status == 200);
    assert_eq!({ stalled }.event().unwrap()["value"], 1);
}
