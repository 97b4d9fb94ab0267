//! A newcomer's likeliest mistakes: the words of each error that say what to do, and that doing it compiles.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod compiler;

use compiler::mistake;

#[test]
fn a_type_has_no_codec() {
    mistake(
        r#"sales.group_by_key().aggregate("orders", || Order { cents: 0 }, |order, cents| order.cents += cents);"#,
        &["`Order` has no codec", "impl Codable for Order { type Codec = Json; }", "`with_codecs`"],
        r#"fn once_it_has<Order: Codable + Default>(sales: Stream<Text, i64>) {
            sales.group_by_key().aggregate("orders", Order::default, |_, _| ());
        }"#,
    );
}

#[test]
fn a_topic_is_only_named() {
    mistake(
        r#"builder.stream("sales");"#,
        &["records cannot be read from `&", "pass `&Topic::<Key, Value>::new(name)`"],
        r#"builder.stream(&Topic::<Text, i64>::new("sales"));"#,
    );
    mistake(r#"sales.to("out");"#, &["expected a `&Topic<Text, i64>`"], r#"sales.to(&Topic::new("out"));"#);
}

#[test]
fn a_stream_is_used_twice() {
    mistake(
        r#"sales.to(&Topic::new("a")); sales.to(&Topic::new("b"));"#,
        &["moved value: `sales`", "sales.clone()"],
        r#"sales.clone().to(&Topic::new("a")); sales.to(&Topic::new("b"));"#,
    );
}

#[test]
fn values_that_go_two_ways_cannot_be_cloned() {
    mistake(
        "sales.map_values(|cents| Order { cents }).clone();",
        &["`Order: Clone`", "#[derive(Clone)]"],
        "#[derive(Clone)] struct Order { cents: i64 } sales.map_values(|cents| Order { cents }).clone();",
    );
}

#[test]
fn a_stream_is_written_to_a_topic_of_other_types() {
    mistake(
        r#"sales.to(&Topic::<Text, String>::new("out"));"#,
        &["keys `Text` and values `i64` cannot be written to `&Topic<Text, String>`", "use `map_values`"],
        r#"sales.map_values(|cents| cents.to_string()).to(&Topic::<Text, String>::new("out"));"#,
    );
}

#[test]
fn a_tables_stream_has_deletions() {
    mistake(
        r#"totals.to_stream().to(&Topic::<Text, i64>::new("out"));"#,
        &["values `Option<i64>` cannot be written", "`table.to(&topic)`", "`filter_map_values(|value| value)`"],
        r#"let topic = Topic::<Text, i64>::new("out");
        totals.clone().to(&topic);
        totals.to_stream().filter_map_values(|value| value).to(&topic);"#,
    );
}

#[test]
fn a_stream_is_aggregated_without_grouping() {
    for step in [
        r#"count("n")"#,
        r#"reduce("n", |total, cents| *total += cents)"#,
        r#"aggregate("n", || 0, |total, cents| *total += cents)"#,
        r#"windowed_by(Tumbling::of(MINUTE)).count("n")"#,
    ] {
        let phrases = ["a stream must be grouped before", "call `group_by_key()`"];
        mistake(&format!("sales.{step};"), &phrases, &format!("sales.group_by_key().{step};"));
    }
}

#[test]
fn an_aggregation_has_no_name() {
    mistake("sales.group_by_key().count();", &["count(/* store */)"], r#"sales.group_by_key().count("n");"#);
}

#[test]
fn an_aggregator_returns_its_total() {
    mistake(
        r#"sales.group_by_key().aggregate("n", || 0_i64, |total, cents| *total + cents);"#,
        &["expected `()`, found `i64`"],
        r#"sales.group_by_key().aggregate("n", || 0_i64, |total, cents| *total += cents);"#,
    );
}

#[test]
fn a_window_is_only_a_duration() {
    mistake(
        "sales.group_by_key().windowed_by(MINUTE);",
        &["`Duration` is not a kind of window", "`Tumbling::of(size)`"],
        "sales.group_by_key().windowed_by(Tumbling::of(MINUTE));",
    );
}

#[test]
fn streams_are_joined_without_a_window() {
    mistake(
        r#"sales.join("net", refunds, |sale, refund| 0);"#,
        &["cannot be joined with `Stream<Text, i64>`", "pass `other.within(JoinWindow::of(duration))`"],
        r#"sales.join("net", refunds.within(JoinWindow::of(HOUR)), |sale, refund| 0);"#,
    );
}

#[test]
fn the_sides_of_a_join_have_different_keys() {
    mistake(
        r#"sales.map(|name, cents| (cents, name)).join("share", &totals, |name, total| 0);"#,
        &["keys `i64` cannot be joined with `&Table<Text, i64>`", "change a stream's with `select_key`"],
        r#"let by_cents = sales.map(|name, cents| (cents, name));
        by_cents.select_key(|_, name| name.clone()).join("share", &totals, |name, total| 0);"#,
    );
}

#[test]
fn a_store_is_read_as_other_types() {
    mistake(
        r#"app.query::<Text, Text>(&Store::<Text, i64>::new("totals"));"#,
        &["`&Store<Text, i64>` cannot be queried for keys `Text` and values `Text`", "that it was declared with"],
        r#"app.query(&Store::<Text, i64>::new("totals"));"#,
    );
}

#[test]
fn a_store_is_only_named() {
    mistake(
        r#"vltava::testing::TestDriver::of(|_| ()).unwrap().store("totals");"#,
        &["is not a store", "pass `&Store::<Key, Value>::new(name)`"],
        r#"vltava::testing::TestDriver::of(|_| ()).unwrap().store(&Store::<Text, i64>::new("totals"));"#,
    );
}

#[test]
fn a_closure_borrows_or_cannot_pass_between_threads() {
    let right = "let least = std::sync::Arc::new(5); sales.filter(move |_, cents| *cents > *least);";
    mistake(&right.replace("move", ""), &["borrows `least`", "`move` keyword"], right);
    mistake(&right.replace("sync::Arc", "rc::Rc"), &["`Rc<i64>` cannot be sent between threads"], right);
}

#[test]
fn a_method_has_javas_name() {
    mistake("sales.mapValues(i64::abs);", &["`map_values`"], "sales.map_values(i64::abs);");
}
