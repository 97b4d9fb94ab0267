//! Appending and mirroring.

use vltava_connect::testing::check_sink;

use crate::shop::*;

fn entry(key: &str, value: Option<&str>) -> (Raw, Option<Raw>) {
    (Raw::of(key), value.map(Raw::of))
}

/// Exports the records, and gives the reasons for which any were refused.
fn export<V: Codable + Send>(shop: &Shop, records: Vec<(Raw, V)>, sink: impl SinkConnector<Raw, V>) -> Vec<String> {
    let (input, letters) = (shop.rig.topic("in", 1), shop.rig.topic::<Bytes, Option<Bytes>>("letters", 1));
    shop.rig.cluster.send(&input, records).unwrap();
    let config = shop.rig.config("one").set("production.exception.handler", "dead_letter");
    let config = config.set("errors.dead.letter.queue.topic.name", letters.name());
    app(config, |builder| builder.export("items", &input, sink)).run_until_drained().unwrap();
    shop.rig.read(&letters).iter().map(|letter| format!("{:?}", letter.headers)).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_kit_finds_each_row_appended_once() {
    let server = Server::start();
    let records = [1, 2, -3, 4, 5].map(|number| Record::new((), Raw::of(&format!(r#"{{"n":{number}}}"#)), 0));
    let make = || {
        server.sql("DROP TABLE IF EXISTS items, vltava_offsets; CREATE TABLE items (id serial, n int CHECK (n > 0))");
        Postgres::at(&server.admin_address()).unwrap().table("items").append()
    };
    let expected = ["1", "2", "4", "5"].map(String::from);
    check_sink(&records, &expected, make, |_| server.sql("SELECT n FROM items ORDER BY id")).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_kit_finds_a_table_mirrored() {
    let server = Server::start();
    let records = [(1, Some(1)), (2, Some(2)), (1, None), (2, Some(3)), (3, Some(4))]
        .map(|(key, value)| Record::new(key, value.map(|number| Raw::of(&format!(r#"{{"n":{number}}}"#))), 0));
    let make = || {
        server.sql("DROP TABLE IF EXISTS items, vltava_offsets; CREATE TABLE items (id int PRIMARY KEY, n int)");
        Postgres::at(&server.admin_address()).unwrap().table("items").mirror()
    };
    let expected = ["2|3", "3|4"].map(String::from);
    check_sink(&records, &expected, make, |_| server.sql("SELECT * FROM items ORDER BY id")).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_does_not_fit_is_refused_alone_and_with_its_cause() {
    let shop = Shop::with(
        "CREATE DOMAIN code AS varchar(2);
        CREATE TABLE items (id serial, n int2 UNIQUE DEFERRABLE INITIALLY DEFERRED, price numeric(6, 2) CHECK (price > 0),
            round numeric(6, -2), rates numeric(3, 1)[],
            cash money, name varchar(3), codes code[], r real, d float8, day date, at timestamptz(3),
            local timestamp, bytes bytea, twice int GENERATED ALWAYS AS (2 * n) STORED, must int NOT NULL DEFAULT 7,
            words tsvector);
        CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'vetoed' USING ERRCODE = 'U0001'; END $$;
        CREATE TRIGGER veto BEFORE INSERT ON items FOR EACH ROW WHEN (NEW.must = 13) EXECUTE FUNCTION veto()",
    );
    let cases = [
        (r#"{"n":1.00,"price":1.500,"round":12e2,"name":"ččč","r":0.1,"d":0.10000000000000001}"#, ""),
        (r#"{"colour":1}"#, "public.items has no column"),
        (r#"{"n":1,"n":2}"#, "is there twice"),
        ("[1]", "is no object"),
        (r#"{"n":1.5}"#, "is no integer, but 1.5"),
        (r#"{"n":40000}"#, "out of range for type smallint"),
        (r#"{"n":1}"#, "violates unique constraint"),
        (r#"{"n":"2","price":"1e-2","day":"2030-01-31","at":"2030-01-31T10:00:00.123000+02:00","bytes":[1,255]}"#, ""),
        (r#"{"price":1.005}"#, "would be rounded from 1.005"),
        (r#"{"price":"1e-3"}"#, "would be rounded from 1e-3"),
        (r#"{"price":10000}"#, "numeric field overflow"),
        (r#"{"price":-1}"#, "violates check constraint"),
        (r#"{"round":1250}"#, "would be rounded"),
        (r#"{"rates":[[1.5],[1.25]]}"#, "would be rounded from 1.25"),
        (r#"{"cash":1.005}"#, "would be rounded"),
        (r#"{"name":"abc "}"#, "has over 3 characters"),
        (r#"{"name":"a\u0000"}"#, "has a NUL"),
        (r#"{"codes":["ab","abc"]}"#, "has over 2 characters"),
        (r#"{"r":16777217}"#, "would be rounded"),
        (r#"{"d":9007199254740993}"#, "would be rounded"),
        (r#"{"day":"2030-01-31T10:00:00"}"#, "is no date"),
        (r#"{"at":"today"}"#, "is not written like"),
        (r#"{"at":"2030-01-31T10:00:00.1234Z"}"#, "would be rounded"),
        (r#"{"local":"2030-01-31T10:00:00+02:00"}"#, "would lose the time zone"),
        (r#"{"bytes":"abc"}"#, "is neither a list of bytes"),
        (r#"{"twice":1}"#, "428C9"),
        (r#"{"must":null}"#, "violates not-null constraint"),
        (r#"{"must":13}"#, "vetoed"),
        (r#"{"words":"a:"}"#, "syntax error in tsvector"),
        (r#"{"n":3,"must":8}"#, ""),
    ];
    let records = cases.iter().map(|(json, _)| (Raw::of("0"), Raw::of(json))).collect();
    let reasons = export(&shop, records, shop.table("items").append());
    let expected = Vec::from_iter(cases.iter().map(|&(_, reason)| reason).filter(|reason| !reason.is_empty()));
    reasons.iter().zip(&expected).for_each(|(reason, expected)| assert_has(reason, expected));
    assert_eq!(reasons.len(), expected.len());
    assert_eq!(
        shop.server.sql("SELECT n, price, round, name, to_json(at), encode(bytes, 'hex'), must FROM items ORDER BY id"),
        ["1|1.50|1200|ččč|||7", r#"2|0.01|||"2030-01-31T13:45:00.123+05:45"|01ff|7"#, "3||||||8"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_mirror_replaces_and_deletes_whole_rows_and_text_stays_text() {
    let shop = Shop::with(
        r#"CREATE SCHEMA "S 1"; CREATE TABLE "S 1"."It""ems" (
            shop text, id uuid, "a"");--" text DEFAULT 'none', n int CHECK (n > 0), serial int GENERATED ALWAYS AS IDENTITY,
            PRIMARY KEY (id, shop))"#,
    );
    let key = |shop: &str, digit: &str| format!(r#"{{"shop":"{shop}","id":"{}"}}"#, digit.repeat(32));
    let records = vec![
        entry(&key("a", "a"), Some(r#"{"a\");--":"old","n":1}"#)),
        entry(&key("b", "b"), Some(r#"{"n":2}"#)),
        entry(&key("b", "b"), Some(r#"{"n":-2}"#)),
        entry(&key("c", "c"), Some(r#"{"n":3}"#)),
        entry(&key("c", "c"), Some(r#"{"shop":"other"}"#)),
        entry(&key("a", "A"), Some(r#"{"shop":"a","n":4}"#)),
        entry(&key("c", "C"), None),
        entry(&key("unknown", "c"), None),
        entry("7", None),
        entry(&key("d", "d"), None),
        entry(&key("d", "d"), Some(r#"{"a\");--":"'); DROP TABLE x; $1 \\"}"#)),
    ];
    let reasons = export(&shop, records, shop.table(r#""S 1"."It""ems""#).mirror());
    let expected = ["violates check constraint", "the key and the value differ", "the key must be an object of just"];
    reasons.iter().zip(expected).for_each(|(reason, expected)| assert_has(reason, expected));
    assert_eq!(reasons.len(), expected.len());
    assert_eq!(
        shop.server.sql(r#"SELECT shop, "a"");--", n FROM "S 1"."It""ems" ORDER BY shop"#),
        ["a|none|4", "b|none|2", r"d|'); DROP TABLE x; $1 \|"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn many_wide_rows_take_few_statements() {
    let columns = String::from_iter((0..40).map(|number| format!(", c{number} int")));
    let shop = Shop::with(&format!("CREATE TABLE items (id int PRIMARY KEY {columns})"));
    let row = format!("{{{}}}", Vec::from_iter((0..40).map(|number| format!(r#""c{number}":1"#))).join(","));
    let records = (0..3000).map(|number| entry(&(number % 2000).to_string(), Some(&*row).filter(|_| number < 2500)));
    assert_eq!(export(&shop, records.collect(), shop.table("items").mirror()), [""; 0]);
    assert!(shop.server.holds("count(*) = 1500 AND count(DISTINCT (xmin::text, cmin::text)) < 50 FROM items"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_column_that_is_added_meanwhile_is_written() {
    let shop = Shop::with("CREATE TABLE items (a int)");
    let input = shop.rig.topic::<(), Raw>("in", 1);
    let export = app(shop.rig.config("one"), |builder| builder.export("items", &input, shop.table("items").append()));
    let running = export.start().unwrap();
    shop.rig.cluster.send(&input, [((), Raw::of(r#"{"a":1}"#))]).unwrap();
    eventually(|| shop.server.sql("TABLE items") == ["1"]);
    shop.server.sql("ALTER TABLE items ADD b int");
    shop.rig.cluster.send(&input, [((), Raw::of(r#"{"b":2}"#))]).unwrap();
    eventually(|| shop.server.sql("TABLE items") == ["1|", "|2"]);
    running.close().unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_offset_of_a_later_format_is_refused_and_left_alone() {
    // A later release takes the row over as the first transaction ends, and there are too many records for one.
    let shop = Shop::with(
        "CREATE TABLE items (n int);
        CREATE FUNCTION upgrade() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN UPDATE vltava_offsets SET version = 2; RETURN NULL; END';
        CREATE TRIGGER upgrade AFTER INSERT ON items EXECUTE FUNCTION upgrade()",
    );
    let input = shop.rig.topic::<(), Raw>("in", 1);
    shop.rig.cluster.send(&input, (0..2001).map(|_| ((), Raw::of(r#"{"n":1}"#)))).unwrap();
    let refused = || {
        let sink = shop.table("items").append();
        let outcome = app(shop.rig.config("one"), |builder| builder.export("items", &input, sink)).run_until_drained();
        assert_has(&outcome.unwrap_err().to_string(), "has format 2, and this release of Vltava knows only 1");
        shop.server.sql("SELECT *, (SELECT count(*) FROM items) FROM vltava_offsets")
    };
    assert_eq!(refused(), refused(), "while it runs, and when it starts");
    assert!(shop.server.holds("next_offset < 2001 AND next_offset = (SELECT count(*) FROM items) FROM vltava_offsets"));
}
