//! The smallest processor: it forwards each value in upper case, with the record's key, time and headers.

use vltava::prelude::*;
use vltava::testing::TestDriver;

struct UpperCase;

impl<K: 'static> Processor<K, Text> for UpperCase {
    type Key = K;
    type Value = Text;

    fn process(&mut self, record: Record<K, Text>, context: &mut Context<K, Text>) -> vltava::Result<()> {
        context.forward(record.map_value(|value| value.to_uppercase()))
    }
}

fn lines(name: &str) -> Topic<(), Text> {
    Topic::new(name)
}

fn shout(builder: &Builder) {
    // `()` says that it needs no stores. The closure makes one processor for each task.
    builder.stream(&lines("quiet")).process((), |()| UpperCase).to(&lines("loud"));
}

fn demonstrate() -> vltava::Result<Vec<String>> {
    let (mut driver, mut report) = (TestDriver::of(shout)?, Vec::new());
    for quiet in ["hello, river", "řeka Vltava"] {
        for loud in driver.pipe(&lines("quiet"), (), quiet)?.read_values(&lines("loud"))? {
            report.push(format!("{quiet} -> {loud}"));
        }
    }
    Ok(report)
}

fn main() -> vltava::Result<()> {
    println!("{}", demonstrate()?.join("\n"));
    Ok(())
}

#[test]
fn every_letter_is_raised() {
    assert_eq!(demonstrate().unwrap(), ["hello, river -> HELLO, RIVER", "řeka Vltava -> ŘEKA VLTAVA"]);
}
