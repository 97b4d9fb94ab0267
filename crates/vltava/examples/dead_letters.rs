//! Keeps account balances. A payment that will not parse, or would overdraw its account, becomes a dead letter.

use vltava::prelude::*;
use vltava::testing::TestDriver;

fn balances(builder: &Builder) {
    let pay = |balance: &mut i64, cents: i64| {
        *balance += cents;
        // The addition is undone with the rest of the record's work.
        if *balance < 0 { Err("the account would be overdrawn") } else { Ok(()) }
    };
    builder
        .stream(&Topic::<Text, Text>::new("payments"))
        .try_map_values(|cents| cents.parse::<i64>())
        .named("parse")
        .group_by_key()
        .try_aggregate("balances", || 0, pay)
        .to(&Topic::new("balances"));
}

fn demonstrate() -> vltava::Result<Vec<String>> {
    let config = Config::new("bank")
        .set("processing.exception.handler", "dead_letter")
        .set("errors.dead.letter.queue.topic.name", "bad-payments");
    let builder = Builder::new();
    balances(&builder);
    let mut driver = TestDriver::with_config(builder.build()?, &config)?;
    for cents in ["500", "five", "-900", "-200"] {
        driver.pipe(&Topic::<Text, Text>::new("payments"), "savings", cents)?;
    }

    let balances = driver.read_values(&Topic::<Text, i64>::new("balances"))?;
    let mut report = vec![format!("balances: {balances:?}")];
    for letter in driver.read(&Topic::<Text, Text>::new("bad-payments"))? {
        let message = vltava::DeadLetter::of(&letter.headers).map(|failure| failure.message).unwrap_or_default();
        report.push(format!("{}: {message}", letter.value));
    }
    Ok(report)
}

fn main() -> vltava::Result<()> {
    println!("{}", demonstrate()?.join("\n"));
    Ok(())
}

#[test]
fn bad_payments_are_set_aside_and_change_no_balance() {
    let expected = [
        "balances: [500, 300]",
        "five: in `parse`: invalid digit found in string",
        "-900: in `balances`: the account would be overdrawn",
    ];
    assert_eq!(demonstrate().unwrap(), expected);
}
