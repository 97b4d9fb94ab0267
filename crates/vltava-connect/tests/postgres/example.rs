//! The example `revenue`.

#[path = "../../examples/revenue/topology.rs"]
mod topology;

use vltava_connect::files::{Files, Selection};
use vltava_connect::folder::Folder;
use vltava_connect::testing::read_all;

use self::topology::{Order, describe};
use crate::shop::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn the_example_writes_each_minute_of_each_country_to_both_ends() {
    let Shop { rig, server, .. } = Shop::with(include_str!("../../examples/revenue/schema.sql"));
    let (orders, lake) = (rig.topic("orders", 1), rig.dir.path().join("lake"));
    // They are ahead of the clock, so that no pause in the test closes a window.
    let start = (now() / 60_000 + 10) * 60_000;
    let run = |placed: &[(i64, i64, i64)]| {
        let record = |&(minute, customer, cents): &(i64, _, _)| {
            Record::new("a".into(), Order { customer, cents }, start + minute * 60_000)
        };
        rig.cluster.send_records(&orders, placed.iter().map(record)).unwrap();
        let shop = Postgres::at(&server.address()).unwrap();
        app(rig.config("one"), |builder| describe(builder, &orders, &shop, Folder::at(&lake)))
            .run_until_drained()
            .unwrap();
    };
    server.sql("INSERT INTO customers VALUES (1, 'Bakery', 'CZ'), (2, 'Mill', 'CZ'), (3, 'Dairy', 'SK')");
    run(&[(0, 1, 100), (0, 2, 20), (0, 3, 5), (0, 9, 7)]);
    server.sql("UPDATE customers SET country = 'SK' WHERE id = 1");
    run(&[]);
    run(&[(1, 1, 300), (5, 1, 1)]);

    let minute = format!("(extract(epoch FROM minute) * 1000 - {start})::int / 60000");
    let rows = server.sql(&format!("SELECT {minute}, country, orders, cents FROM revenue ORDER BY 1, 2"));
    assert_eq!(rows, ["0|CZ|2|120", "0|SK|1|5", "0|unknown|1|7", "1|SK|1|300"]);
    let files = read_all(&Files::at(lake).parquet::<Raw>(Selection::default())).unwrap().records;
    let files = Vec::from_iter(files.iter().map(|(_, row)| row.text())).join(",");
    let in_files =
        format!("SELECT * FROM json_populate_recordset(null::revenue, '[{files}]') ORDER BY minute, country");
    assert_eq!(server.sql(&in_files), server.sql("SELECT * FROM revenue ORDER BY minute, country"));
}
