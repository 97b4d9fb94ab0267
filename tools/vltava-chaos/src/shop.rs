//! The soak's application: each kind of window and join, over one topic of a shop's events.
//!
//! An event reads `TIME KIND NUMBER PADDING`. No two have the same time, so results name events by it. Each result
//! begins with the name of its operator. The lengths of time are repeated in the soak's model.

use vltava::prelude::*;

use crate::word;

type Events = Stream<Text, Text>;

pub(crate) fn build(builder: &Builder, id: &str) {
    let topic = Topic::<Text, Text>::new(format!("{id}-events"));
    let events = builder.stream(Source::new(&topic).event_time(|record| time(record.value)));
    let of_kind = |kind: &'static str| events.clone().filter(move |_, event| word(event, 1) == kind);
    let table = |kind| of_kind(kind).map_values(unless_deletion).to_table_with_deletes(kind);

    let results = Topic::<Text, Text>::new(format!("{id}-results"));
    tumbling(of_kind("click")).to(&results);
    hopping(of_kind("view")).to(&results);
    sessions(of_kind("view")).to(&results);
    pairs(of_kind("view"), of_kind("click")).to(&results);
    lookups(of_kind("click"), &table("profile")).to(&results);
    baskets(table("basket"), table("product")).to(&results);
}

/// The running sum in each click's window. Without a cache, every click gives one.
fn tumbling(clicks: Events) -> Events {
    clicks
        .group_by_key()
        .windowed_by(Tumbling::of(MINUTE))
        .aggregate(Store::new("tumbling").uncached(), || 0, add)
        .to_stream()
        .map(|window, sum| windowed("tumbling", window, sum))
}

fn hopping(views: Events) -> Events {
    views
        .group_by_key()
        .windowed_by(Hopping::of(2 * MINUTE, MINUTE))
        .emit_on_close()
        .aggregate("hopping", || 0, add)
        .to_stream()
        .map(|window, sum| windowed("hopping", window, sum))
}

fn sessions(views: Events) -> Events {
    views
        .group_by_key()
        .windowed_by(Sessions::with_gap(MINUTE))
        .emit_on_close()
        .aggregate("sessions", || 0, add, |sum, other| *sum += other)
        .to_stream()
        .map(|window, sum| windowed("session", window, sum))
}

/// Each view with each click near it, or alone.
fn pairs(views: Events, clicks: Events) -> Events {
    views.left_join("pairs", clicks.within(JoinWindow::of(30 * SECOND)), |view, click| joined("pair", view, click))
}

fn lookups(clicks: Events, profiles: &Table<Text, Text>) -> Events {
    clicks.left_join("lookups", profiles, |click, profile| joined("lookup", click, profile))
}

/// Each basket with the product whose key its number gives.
fn baskets(baskets: Table<Text, Text>, products: Table<Text, Text>) -> Events {
    let product_key = |_: &Text, basket: &Text| Some(Text::format(format_args!("k{}", number(basket))));
    baskets
        .join_by_foreign_key("filled", products, product_key, |basket, product| joined("basket", basket, Some(product)))
        .to_stream()
        .map_values(|row| row.unwrap_or_else(|| Text::from("basket none")))
}

fn windowed(name: &str, Windowed { key, window }: Windowed<Text>, sum: Option<i64>) -> (Text, Text) {
    (key, Text::format(format_args!("{name} {} {} {}", window.start, window.end, sum.unwrap_or(0))))
}

fn joined(name: &str, left: &Text, right: Option<&Text>) -> Text {
    Text::format(format_args!("{name} {} {}", word(left, 0), right.map_or("none", |right| word(right, 0))))
}

fn unless_deletion(event: Text) -> Option<Text> {
    (number(&event) != 0).then_some(event)
}

fn add(sum: &mut i64, event: &Text) {
    *sum += number(event);
}

/// A negative time stops the application, as an event without one should.
fn time(event: &str) -> i64 {
    word(event, 0).parse().unwrap_or(-1)
}

fn number(event: &str) -> i64 {
    word(event, 2).parse().unwrap_or(0)
}
