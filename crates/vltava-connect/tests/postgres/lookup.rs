//! Enrichment.

use std::time::Duration;

use crate::shop::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_look_up_finds_rows_by_key_over_few_connections_and_waits_out_a_crash() {
    let shop = Shop::with(
        "CREATE TABLE items (id int PRIMARY KEY, price numeric(5, 2));
        INSERT INTO items SELECT id, id FROM generate_series(0, 200, 2) AS id",
    );
    let (orders, priced) = (shop.rig.topic::<(), i64>("orders", 1), shop.rig.topic::<(), Text>("priced", 1));
    let describe = |builder: &Builder| {
        let items = shop.table("items").lookup::<i64, Raw>(Duration::ZERO);
        let print = |_, item: &Option<Raw>| Text::from(item.as_ref().map_or("none", Raw::text));
        let calls = vltava::Calls::named("prices").retries(0);
        builder.stream(&orders).look_up_async(calls, |_, id| *id, items, print).to(&priced);
    };
    let running = app(shop.rig.config("one"), describe).start().unwrap();
    for (ids, count) in [(0..100, 100), (100..200, 200)] {
        shop.rig.cluster.send(&orders, ids.map(|id| ((), id))).unwrap();
        eventually(|| shop.rig.values(&priced).len() == count);
        assert!(shop.server.holds("count(*) BETWEEN 1 AND 8 FROM pg_stat_activity WHERE application_name = 'vltava'"));
        shop.server.crash();
    }
    running.close().unwrap();
    let expected = |id| if id % 2 == 0 { format!(r#"{{"id":{id},"price":"{id}.00"}}"#) } else { "none".into() };
    assert_eq!(shop.rig.values(&priced), Vec::from_iter((0..200).map(|id| Text::from(expected(id)))));
}
