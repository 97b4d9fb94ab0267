//! The topologies. Every topic that a test writes to has text for its keys and values.

use std::sync::Arc;

use vltava::prelude::*;

use crate::gate::{Gate, GatedEngine};

pub(crate) fn topic(name: &str) -> Topic<Text, Text> {
    Topic::new(name)
}

/// Three operators, of which the second does as each value says.
pub(crate) fn three(builder: &Builder, gate: Arc<Gate>) {
    let obey = move |value: Text| {
        match &*value {
            "wait" => gate.pass(),
            "dawdle" => std::thread::sleep(20 * MILLISECOND),
            "fail" => return Err("it was told to fail"),
            _ => {}
        }
        Ok(value)
    };
    builder.stream(&topic("commands")).try_map_values(obey).named("obey").to(&topic("done"));
}

/// Sixty operators, with branches, merges, joins and repartitions. The filter `suspicious` passes nothing.
pub(crate) fn sixty(builder: &Builder) {
    let pair = |left: &Text, right: &Text| Text::from(format!("{left} {right}"));
    let accounts = builder.table(&topic("accounts"), "accounts");
    let limits = builder.table(&topic("limits"), "limits");
    let merchants = builder.global_table(&topic("merchants"), "merchants");
    let channel = |name: &str| {
        builder
            .stream(&topic(&format!("{name}-payments")))
            .map_values(|value| value.to_lowercase())
            .named(&format!("parse-{name}"))
            .filter(|_, value| !value.ends_with('0'))
            .named(&format!("valid-{name}"))
    };
    let payments = channel("card").merge(channel("bank")).merge(channel("wallet")).named("payments");
    let payments = payments.join("with-account", &accounts.join(limits, pair), pair);
    payments.clone().filter(|_, value| value.is_empty()).named("suspicious").to(&topic("alerts"));

    let mut by_size = payments.split();
    let large = by_size.branch("large", |key, _| key.ends_with('1'));
    large.peek(|_, _| {}).named("audit").to(&topic("large-payments"));
    let usual = by_size.otherwise("usual");

    let by_merchant = usual.clone().select_key(|key, _| Text::from(format!("m{}", key.len()))).named("by-merchant");
    let by_merchant = by_merchant.repartition(Repartition::named("merchant"));
    by_merchant
        .clone()
        .left_join("with-merchant", merchants.by(|key: &Text, _: &Text| Some(key.clone())), |value, _| value.clone())
        .to(&topic("settlements"));
    by_merchant.group_by_key().count("takings").filter(|_, count| *count > 1).to(&Topic::new("takings"));

    let words = usual.flat_map_values(|value| value.split_whitespace()).named("tags");
    let words = words.group_by(|_, word| word.clone()).windowed_by(Tumbling::of(SECOND).grace(SECOND));
    let counts = words.count("tags-by-second").suppress("settled-tags", Suppress::until_window_closes());
    counts.to(&Topic::new("popular-tags"));

    let logins = builder.stream(&topic("logins")).filter(|key, _| !key.is_empty()).named("signed-in");
    logins.map_values(|value| value).named("locate").group_by_key().count("logins").to(&Topic::new("login-counts"));

    let refunds = builder.stream(&topic("refunds")).filter(|_, value| !value.is_empty());
    let claims = builder.stream(&topic("claims")).map_values(|value| value);
    let disputes = refunds.join("disputes", claims.within(JoinWindow::of(SECOND)), pair);
    disputes.clone().to(&topic("disputes"));
    disputes.group_by_key().count("disputes-by-account").to(&Topic::new("dispute-counts"));
}

/// A line for each way in which an operator can take records and give none, and one that works.
pub(crate) fn dead_ends(builder: &Builder) {
    let stream = |name: &str| builder.stream(&topic(name));
    stream("working").to(&topic("worked"));
    stream("unwanted").filter(|_, _| false).named("picky").to(&topic("filtered"));
    let known = builder.table(&topic("known"), "known");
    stream("strangers").join("lookup", &known, |value, _| value.clone()).to(&topic("joined"));
    let daily = stream("readings").group_by_key().windowed_by(Tumbling::of(DAY).grace(DAY));
    daily.emit_on_close().count("daily").to(&Topic::new("closed-days"));
    builder.table(&topic("updates"), "latest").suppress("calm", Suppress::until_time_limit(DAY)).to(&topic("calmed"));
    let calls = Calls::named("ask").retries(0).on_error(OnError::Skip);
    stream("questions")
        .map_values_async(calls, async |_, _| Err::<Text, _>("the service is down".into()))
        .to(&topic("answers"));
}

/// A store of each kind, and each kind of sample, under names and with errors that look like markup.
pub(crate) fn rows(builder: &Builder) {
    let notes = builder.table(&topic("notes"), "notes");
    builder.table(&topic("prices"), Store::new("prices").versioned(DAY));
    builder
        .stream(&topic("numbers"))
        .try_map(|key, value| key.parse::<i64>().and_then(|key| Ok((key, value.parse::<i64>()?))))
        .to_table("numbers");
    let visits = builder
        .stream(&topic("visits"))
        .try_map_values(|value| if value.is_empty() { Ok(value) } else { Err(value.to_string()) })
        .named("<img src=operator>");
    visits.clone().join("noted", &notes, |_, note| note.clone()).to(&topic("noted-visits"));
    visits.group_by_key().windowed_by(Tumbling::of(MINUTE)).count(Store::new("visits").retention(DAY));
}

/// A table of bulky rows that is restored in full at each start, at the pace of the gate.
pub(crate) fn restoring(builder: &Builder, gate: Arc<Gate>) {
    let store = Store::new("bulk").engine(move |_, _| Ok(GatedEngine::new(gate.clone())));
    builder
        .stream(&topic("seeds"))
        .map_values(|seed| Text::from(seed.repeat(10_000)))
        .to_table(store)
        .to(&topic("grown"));
}
