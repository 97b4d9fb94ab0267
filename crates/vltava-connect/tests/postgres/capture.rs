//! What a capture gives.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde::{Deserialize, Serialize};
use vltava::prelude::Json;
use vltava_connect::testing::check_source;

use crate::shop::*;

/// A value that is stored apart from its row, since it is large and does not compress.
const LARGE: &str = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) AS n)";

#[test]
#[ignore = "needs PostgreSQL"]
fn the_kit_finds_each_row_and_change_given_once() {
    thread_local!(static SERVER: RefCell<Option<Rc<Server>>> = const { RefCell::new(None) });

    /// Reading the snapshot's last row adds two more, so that those come from the log.
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Item {
        #[serde(deserialize_with = "provoke")]
        id: i64,
    }
    impl Codable for Item {
        type Codec = Json;
    }
    fn provoke<'a, D: serde::Deserializer<'a>>(json: D) -> Result<i64, D::Error> {
        let id = i64::deserialize(json)?;
        if id == 3 {
            SERVER.with_borrow(Option::clone).unwrap().sql("INSERT INTO items VALUES (4), (5) ON CONFLICT DO NOTHING");
        }
        Ok(id)
    }

    let server = Rc::new(Server::start());
    SERVER.set(Some(server.clone()));
    server.sql("CREATE TABLE items (id int PRIMARY KEY, padding text)");
    server.sql("INSERT INTO items VALUES (1, repeat('x', 600000)), (2, ''), (3, '')");
    let make = || {
        eventually(|| server.holds("count(*) = 0 FROM pg_replication_slots WHERE active"));
        server.sql(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots; DELETE FROM items WHERE id > 3",
        );
        Postgres::at(&server.admin_address()).unwrap().table("items").changes::<i64, Item>("kit")
    };
    let outcome = check_source(make);
    SERVER.set(None);
    assert_eq!(outcome.unwrap().records, Vec::from_iter((1..=5).map(|id| (id, Some(Item { id })))));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_type_is_the_same_from_a_snapshot_and_from_the_log_and_is_written_back_whole() {
    let cases = [
        ("bool", "true", "true"),
        ("int8", "-9223372036854775808", "-9223372036854775808"),
        ("real", "0.1", "0.1"),
        ("float8", "0.1::float8 + 0.2", "0.30000000000000004"),
        ("float8[]", "'{1e300,NaN,-Infinity}'", r#"[1e+300,"NaN","-Infinity"]"#),
        ("numeric", "12345678901234567890.123456789012345678900", r#""12345678901234567890.123456789012345678900""#),
        ("text", r#"E'ž"\\\n\x01😀'"#, r#""ž\"\\\n\u0001😀""#),
        ("char(3)", "'a'", r#""a  ""#),
        ("text", "NULL", "null"),
        ("bytea", r"'\x00ff'", r#""\\x00ff""#),
        ("uuid", "md5('')::uuid", r#""d41d8cd9-8f00-b204-e980-0998ecf8427e""#),
        ("date", "'2030-01-31'", r#""2030-01-31""#),
        ("time", "'23:59:59.5'", r#""23:59:59.5""#),
        ("timestamp", "'2030-01-31 10:00'", r#""2030-01-31T10:00:00""#),
        ("timestamptz", "'2030-01-31 10:00:00.000001+02'", r#""2030-01-31T08:00:00.000001Z""#),
        ("timestamptz[]", "'{infinity,2030-01-31 10:00Z}'", r#"["infinity","2030-01-31T10:00:00Z"]"#),
        ("timestamp", "'0044-03-15 BC'", r#""0044-03-15 00:00:00 BC""#),
        ("interval", "'1 day 1.5 seconds'", r#""P1DT1.5S""#),
        ("json", r#"E'{"b":\n1.10,"a":[]}'"#, r#"{"b":1.10,"a":[]}"#),
        ("jsonb[]", r#"ARRAY['{"a":"\""}', '[1]']::jsonb[]"#, r#"[{"a": "\""},[1]]"#),
        ("int[]", "'{{1,NULL},{3,4}}'", "[[1,null],[3,4]]"),
        ("int[]", "'{}'", "[]"),
        ("text[]", r#"ARRAY['NULL', NULL, '', 'a,"{\ ']"#, r#"["NULL",null,"","a,\"{\\ "]"#),
        ("box[]", "'{(1,1),(0,0);(2,2),(0,0)}'", r#"["(1,1),(0,0)","(2,2),(0,0)"]"#),
        ("mood[]", "'{glad}'", r#"["glad"]"#),
        ("cents[]", "'{5}'", "[5]"),
        ("int4range", "'[1,3)'", r#""[1,3)""#),
    ];
    let (mut columns, mut values, mut fields) = <(String, String, String)>::default();
    for (number, (kind, sql, json)) in cases.iter().enumerate() {
        columns += &format!(", c{number} {kind}");
        values += &format!(", {sql}");
        fields += &format!(r#","c{number}":{json}"#);
    }
    let shop = Shop::with(&format!(
        "CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN cents AS int8;
        CREATE TABLE items (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED {columns});
        CREATE TABLE copies (LIKE items INCLUDING ALL)"
    ));
    for id in 1..=2 {
        let changes = shop.changes_after(&format!("INSERT INTO items VALUES ({id}, DEFAULT {values})"));
        assert_eq!(changes, [format!(r#"{id} {{"id":{id}{fields}}}"#)]);
    }

    let copy = |builder: &Builder| builder.export("copies", &shop.changes, shop.table("copies").mirror());
    app(shop.rig.config("two").set("application.id", format!("{}-copy", shop.rig.id)), copy)
        .run_until_drained()
        .unwrap();
    let print =
        |table| shop.server.sql(&format!(r"SELECT replace(it::text, E'\n', '') FROM {table} AS it ORDER BY id"));
    assert_eq!(print("copies"), print("items"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn updates_deletes_new_keys_and_new_columns_come_in_order() {
    let shop = Shop::with(
        "CREATE TABLE items (a int, b text, n int, PRIMARY KEY (b, a)) PARTITION BY LIST (a);
        CREATE TABLE ones PARTITION OF items FOR VALUES IN (1); CREATE TABLE others PARTITION OF items DEFAULT",
    );
    assert_eq!(
        shop.changes_after("INSERT INTO items VALUES (1, 'x', 0)"),
        [r#"{"b":"x","a":1} {"a":1,"b":"x","n":0}"#]
    );
    let statements = "UPDATE items SET n = 1; UPDATE items SET b = 'y'; ALTER TABLE items ADD c bool, DROP n;
        UPDATE items SET a = 2; DELETE FROM items; COMMIT; BEGIN; INSERT INTO items VALUES (9, 'never'); ROLLBACK";
    let expected = [
        r#"{"b":"x","a":1} {"a":1,"b":"x","n":1}"#,
        r#"{"b":"x","a":1} deleted"#,
        r#"{"b":"y","a":1} {"a":1,"b":"y","n":1}"#,
        r#"{"b":"y","a":1} deleted"#,
        r#"{"b":"y","a":2} {"a":2,"b":"y","c":null}"#,
        r#"{"b":"y","a":2} deleted"#,
    ];
    assert_eq!(shop.changes_after(statements), expected);
    assert_eq!(shop.changes_after("SELECT"), [""; 0]);
    assert!(shop.rig.read(&shop.changes).iter().all(|record| (now() - record.timestamp).abs() < 600_000));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn large_values_that_an_update_leaves_alone_are_not_lost() {
    let shop = Shop::with("CREATE TABLE items (id int PRIMARY KEY, n int, body text)");
    let large = shop.server.sql(&format!("SELECT {LARGE}")).remove(0);
    let after = |sql| Vec::from_iter(shop.changes_after(sql).iter().map(|change| change.replace(&large, "large")));
    let insert = format!("INSERT INTO items VALUES (1, 0, {LARGE})");
    assert_eq!(after(&insert), [r#"1 {"id":1,"n":0,"body":"large"}"#]);
    assert_eq!(after("UPDATE items SET n = 1"), [r#"1 {"id":1,"n":1,"body":"large"}"#]);
    assert_eq!(
        after("UPDATE items SET n = 2; UPDATE items SET id = 2"),
        ["1 deleted", r#"2 {"id":2,"n":2,"body":"large"}"#]
    );

    // With its identity full, each version is in the log, though the table no longer has it.
    assert_eq!(
        after("ALTER TABLE items REPLICA IDENTITY FULL; UPDATE items SET n = 3; DELETE FROM items"),
        [r#"2 {"id":2,"n":3,"body":"large"}"#, "2 deleted"]
    );
    after(&insert);
    let statements = "ALTER TABLE items REPLICA IDENTITY DEFAULT; UPDATE items SET n = 4; ALTER TABLE items DROP body";
    assert_has(&shop.refusal_after(statements), "row 1 of public.items has a large value that is gone");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_large_value_is_fetched_only_once_its_transaction_can_be_seen() {
    let shop = Shop::with(&format!(
        "CREATE TABLE items (id int PRIMARY KEY, body text); INSERT INTO items VALUES (1, {LARGE})"
    ));
    shop.server.sql("ALTER SYSTEM SET synchronous_standby_names = absent");
    shop.server.restart();
    let running = shop.capture().start().unwrap();
    // The capture's own first commit waits for the standby as well.
    let release =
        || shop.server.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
    eventually(|| release().is_empty() && shop.captured().len() == 1);

    let mut update = shop.server.psql("SET client_min_messages = error; UPDATE items SET id = 2").spawn().unwrap();
    eventually(|| {
        shop.server.holds("count(*) = 1 FROM pg_stat_activity WHERE usename = 'app' AND query ~ 'pg_visible'")
    });
    eventually(|| !release().is_empty());
    update.wait().unwrap();
    eventually(|| shop.captured().last().unwrap().starts_with(r#"2 {"id":2,"body":"c4ca"#));
    running.close().unwrap();
}

/// A row that, if it has a trap, holds the source up until the test is ready and then fails to be read, once.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "Fields")]
struct Blocking(Fields);

#[derive(Serialize, Deserialize)]
struct Fields {
    n: i64,
    trap: Option<usize>,
}

/// For each test that sets a trap: whether it is armed, and whether it may spring.
static TRAPS: [[AtomicBool; 2]; 2] = [const { [AtomicBool::new(true), AtomicBool::new(false)] }; 2];

impl TryFrom<Fields> for Blocking {
    type Error = &'static str;

    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        match fields.trap.map(|number| &TRAPS[number]) {
            Some([is_armed, may_spring]) if is_armed.swap(false, SeqCst) => {
                eventually(|| may_spring.load(SeqCst));
                Err("it is a trap")
            }
            _ => Ok(Self(fields)),
        }
    }
}

impl Codable for Blocking {
    type Codec = Json;
}

impl Shop {
    fn blocking_capture(&self) -> App {
        app(self.rig.config("one"), |builder| {
            let changes = builder.read_from("items", self.table("items").changes::<Raw, Blocking>("shop"));
            changes.map_values(|row| row.map(|row| Raw::of(&row.0.n.to_string()))).to(&self.changes);
        })
    }

    /// Has the capture stop at a trap, with just so many records committed.
    fn stop_at(&self, trap: usize, committed: usize) {
        let running = self.blocking_capture().start().unwrap();
        eventually(|| self.captured().len() == committed);
        TRAPS[trap][1].store(true, SeqCst);
        assert_has(&running.wait().unwrap_err().to_string(), "of public.items does not fit its type: it is a trap");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_snapshot_that_is_interrupted_goes_on_and_gives_no_row_or_change_twice() {
    // The keys' order is neither that of their bytes nor that of their insertion.
    let shop = Shop::with(
        "CREATE COLLATION numbers (provider = icu, locale = 'en-u-kn');
        CREATE TABLE items (id text COLLATE numbers PRIMARY KEY, n int, trap int);
        INSERT INTO items SELECT id, 0, CASE id WHEN 2500 THEN 0 END FROM generate_series(3000, 1, -1) AS id",
    );
    shop.stop_at(0, 2000);
    shop.server.sql(
        "UPDATE items SET n = 1 WHERE id = '9'; UPDATE items SET n = 1 WHERE id IN ('2000', '2001');
        DELETE FROM items WHERE id IN ('8', '2002');
        UPDATE items SET id = '10000' WHERE id = '7'; UPDATE items SET id = '0' WHERE id = '2003'",
    );
    shop.blocking_capture().run_until_drained().unwrap();
    let rows = (1..=3000).chain([10000]).filter(|id| ![2002, 2003].contains(id));
    let changes = [r#""9" 1"#, r#""2000" 1"#, r#""8" deleted"#, r#""7" deleted"#, r#""0" 0"#].map(String::from);
    let expected = Vec::from_iter(rows.map(|id| format!(r#""{id}" {}"#, i32::from(id == 2001))).chain(changes));
    assert_eq!(shop.captured(), expected);
    assert_eq!(shop.changes_after("DELETE FROM items WHERE id = '3000'"), [r#""3000" deleted"#]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_huge_transaction_comes_in_parts_and_goes_on_where_it_stopped() {
    let shop = Shop::with("CREATE TABLE items (id int PRIMARY KEY, n int, trap int)");
    shop.changes_after("SELECT");
    shop.server.sql("INSERT INTO items SELECT id, 0, CASE id WHEN 4500 THEN 1 END FROM generate_series(1, 7000) AS id");
    shop.stop_at(1, 4000);
    shop.blocking_capture().run_until_drained().unwrap();
    assert_eq!(shop.captured(), Vec::from_iter((1..=7000).map(|id| format!("{id} 0"))));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_captured_table_is_a_table() {
    let shop = Shop::with(
        "CREATE TABLE items (id int PRIMARY KEY, n int); CREATE TABLE copies (LIKE items INCLUDING ALL);
        INSERT INTO items VALUES (1, 1), (2, 2)",
    );
    let describe = |builder: &Builder| {
        let items = shop.table("items").changes::<i64, Raw>("shop").to_table(builder, "items");
        items.to_stream().write_to("copies", shop.table("copies").mirror());
    };
    let running = app(shop.rig.config("one"), describe).start().unwrap();
    eventually(|| shop.server.sql("TABLE copies ORDER BY id") == ["1|1", "2|2"]);
    shop.server.sql("DELETE FROM items WHERE id = 1; UPDATE items SET n = 3");
    eventually(|| shop.server.sql("TABLE copies") == ["2|3"]);
    running.close().unwrap();
}
