//! Passes on the payments of people who are flagged for review: a stream filtered by a table.
//!
//! Each payment meets the flag as it stands at that moment. A change of flag does not revisit earlier payments.

use vltava::prelude::*;
use vltava::testing::TestDriver;

fn flags() -> Topic<Text, bool> {
    Topic::new("flags")
}

/// Amounts, by person.
fn amounts(name: &str) -> Topic<Text, i64> {
    Topic::new(name)
}

fn review(builder: &Builder) {
    let flagged = builder.table(&flags(), "flags").filter(|_, &is_flagged| is_flagged);
    // An inner join drops whatever has no row in the table.
    builder.stream(&amounts("payments")).join("flagged", &flagged, |&amount, _| amount).to(&amounts("to-review"));
}

enum Event {
    Flag(bool),
    Pay(i64),
}

fn demonstrate() -> vltava::Result<Vec<String>> {
    let (mut driver, mut lines) = (TestDriver::of(review)?, Vec::new());
    for (person, event) in [
        ("person-1", Event::Pay(10)),
        ("person-1", Event::Flag(true)),
        ("person-1", Event::Pay(20)),
        ("person-2", Event::Pay(30)),
        ("person-1", Event::Flag(false)),
        ("person-1", Event::Pay(40)),
    ] {
        match event {
            Event::Flag(flag) => {
                driver.pipe(&flags(), person, flag)?;
                lines.push(format!("{person} is {}", if flag { "flagged" } else { "cleared" }));
            }
            Event::Pay(amount) => {
                driver.pipe(&amounts("payments"), person, amount)?;
                lines.push(format!("{person} pays {amount}"));
            }
        }
        for (person, amount) in driver.read_pairs(&amounts("to-review"))? {
            lines.push(format!("  review {amount} from {person}"));
        }
    }
    Ok(lines)
}

fn main() -> vltava::Result<()> {
    println!("{}", demonstrate()?.join("\n"));
    Ok(())
}

#[test]
fn only_a_payment_made_while_flagged_is_reviewed() {
    let expected = [
        "person-1 pays 10",
        "person-1 is flagged",
        "person-1 pays 20",
        "  review 20 from person-1",
        "person-2 pays 30",
        "person-1 is cleared",
        "person-1 pays 40",
    ];
    assert_eq!(demonstrate().unwrap(), expected);
}
