//! Counts the records that a word count repartitions, with and without combining first:
//! `combined_word_count [LINES [LINES_PER_COMMIT...]]`.
//!
//! The text is drawn as the benchmark's is: four partitions of lines with "the" and nine words out of 50,000, whose
//! frequencies follow Zipf's law.

use std::collections::BTreeMap;
use std::error::Error;

use vltava::prelude::*;
use vltava::testing::TestDriver;

/// How many records crossed the repartition, and the counts.
fn count_words(lines: usize, per_commit: usize, combines: bool) -> vltava::Result<(usize, BTreeMap<Text, i64>)> {
    let (input, counts) = (Topic::<Text, Text>::new("lines"), Topic::<Text, i64>::new("word-counts"));
    let mut driver = TestDriver::of(|builder| {
        let words = builder.stream(&input).flat_map_values(|line| line.split(' ')).group_by(|_, word| word.clone());
        let table = if combines { words.combine_first().count("counts") } else { words.count("counts") };
        table.to(&counts);
    })?;
    driver.set_partitions([("lines", 4)])?.commit_by_hand();

    let mut random = fastrand::Rng::with_seed(1);
    for number in 1..=lines {
        let words: String = (0..9).map(|_| format!(" w{}", 50_000_f64.powf(random.f64()) as u32)).collect();
        driver.pipe(&input, format!("key-{}", random.u32(..1_000_000)), format!("the{words}"))?;
        if number % per_commit == 0 || number == lines {
            driver.commit()?;
        }
    }
    let repartition = if combines { "test-counts-combined-repartition" } else { "test-counts-repartition" };
    Ok((driver.read(&Topic::<(), ()>::new(repartition))?.len(), driver.read_pairs(&counts)?.into_iter().collect()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let numbers: Vec<std::num::NonZeroUsize> =
        std::env::args().skip(1).map(|it| it.parse()).collect::<Result<_, _>>()?;
    let mut numbers = numbers.into_iter().map(usize::from);
    let lines = numbers.next().unwrap_or(20_000);
    let (plain, counts) = count_words(lines, lines, false)?;
    println!("{plain:>9} records without combining");
    for per_commit in numbers.chain([lines]) {
        let (combined, same) = count_words(lines, per_commit, true)?;
        let (ratio, verdict) = (plain as f64 / combined as f64, if same == counts { "the same" } else { "OTHER" });
        println!("{combined:>9} with {per_commit} lines to a commit: {ratio:.1} times fewer, and {verdict} counts");
    }
    Ok(())
}

#[test]
fn fewer_records_give_the_same_counts() {
    let [plain, combined] = [false, true].map(|combines| count_words(1000, 500, combines).unwrap());
    assert_eq!((plain.0, &plain.1), (10_000, &combined.1));
    assert!(combined.0 < 7000, "{}", combined.0);
}
