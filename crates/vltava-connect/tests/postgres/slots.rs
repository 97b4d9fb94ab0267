//! How a capture keeps its slot, and what it refuses.

use vltava::State;

use crate::shop::*;

const ITEMS: &str =
    "CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1); CREATE TABLE others (n int)";

#[test]
#[ignore = "needs PostgreSQL"]
fn the_slot_passes_only_what_is_committed_and_also_the_changes_of_other_tables() {
    let shop = Shop::with(ITEMS);
    let write = |statement| shop.server.sql(&format!("{statement} RETURNING pg_current_wal_insert_lsn()")).remove(0);
    let has_passed = |lsn: &str| shop.server.holds(&format!("confirmed_flush_lsn > '{lsn}' FROM pg_replication_slots"));
    let running = shop.capture().start().unwrap();
    eventually(|| shop.captured().len() == 1);
    let elsewhere = write("INSERT INTO others VALUES (1)");
    eventually(|| has_passed(&elsewhere));

    running.pause();
    eventually(|| running.state() == State::Paused);
    let here = write("INSERT INTO items VALUES (2)");
    eventually(|| shop.server.holds(&format!("write_lsn > '{here}' FROM pg_stat_replication")));
    assert!(!has_passed(&here));
    running.resume();
    eventually(|| has_passed(&here));

    shop.server.restart();
    write("INSERT INTO items VALUES (3)");
    eventually(|| shop.captured().len() == 3);
    running.close().unwrap();
    assert_eq!(shop.server.sql("SELECT slot_name FROM pg_replication_slots"), ["shop"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slot_that_has_lost_changes_stops_the_capture() {
    let shop = Shop::with(ITEMS);
    shop.changes_after("ALTER SYSTEM SET max_slot_wal_keep_size = '1MB'");
    shop.server.restart();
    let outrun = "INSERT INTO others SELECT generate_series(1, 100000); CHECKPOINT";
    assert_has(&shop.refusal_after(outrun), "the replication slot shop has been invalidated");
    assert_has(&shop.refusal_after("SELECT pg_drop_replication_slot('shop')"), "the replication slot shop is gone");
    assert_has(&shop.refusal_after("SELECT pg_create_logical_replication_slot('shop', 'pgoutput')"), "made anew");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_that_the_log_no_longer_tells_all_of_stops_the_capture() {
    let shop = Shop::with(ITEMS);
    shop.changes_after("SELECT");
    assert_has(&shop.refusal_after("TRUNCATE items"), "public.items was truncated");
    assert_has(&shop.refusal_after("ALTER PUBLICATION shop SET TABLE items WHERE (id > 1)"), "must have every row");
    assert_has(&shop.refusal_after("ALTER TABLE items RENAME id TO key"), "has another primary key");
    assert_has(&shop.refusal_after("DROP TABLE items; CREATE TABLE items (id int PRIMARY KEY)"), "is not the table");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_that_is_replaced_under_a_running_capture_stops_it() {
    let shop = Shop::with(ITEMS);
    let running = shop.capture().start().unwrap();
    eventually(|| shop.server.holds("count(*) = 1 FROM pg_stat_replication WHERE flush_lsn IS NOT NULL"));
    shop.server.sql("DROP TABLE items; CREATE TABLE items (id int PRIMARY KEY)");
    eventually(|| running.state() != State::Running);
    assert_has(&running.wait().unwrap_err().to_string(), "is not the table that was captured");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_that_cannot_be_captured_is_left_as_it_was() {
    let shop = Shop::with("CREATE TABLE items (id int)");
    assert_has(&shop.refusal_after("SELECT"), "public.items needs a primary key");
    let generated = "ALTER TABLE items ADD twice int GENERATED ALWAYS AS (2 * id) STORED PRIMARY KEY";
    assert_has(&shop.refusal_after(generated), "leaves out generated columns");
    shop.server.sql("ALTER TABLE items DROP twice");
    assert_has(
        &shop.refusal_after("ALTER TABLE items ADD PRIMARY KEY (id), REPLICA IDENTITY NOTHING"),
        "DEFAULT or FULL",
    );
    shop.server.sql("ALTER SYSTEM SET wal_level = replica");
    shop.server.restart();
    assert_has(&shop.refusal_after("ALTER TABLE items REPLICA IDENTITY DEFAULT"), "wal_level = logical");
    assert!(shop.server.holds("count(*) = 0 FROM pg_publication"));
}
