//! Tables whose own topics stand in for their changelogs.

use vltava::codec::{Builtin, Codec, CodecError, Destination, Input};
use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{InvalidTime, Result};

use crate::support::*;

fn rows() -> Store<String, String> {
    Store::new("rows").reuses_source()
}

fn configured(key: &str, value: &str, define: impl FnOnce(&Builder)) -> Result<TestDriver> {
    let builder = Builder::new();
    define(&builder);
    TestDriver::with_config(builder.build()?, &Config::new("test").set(key, value))
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, phrase: &str) {
    let error = outcome.err().expect("it is not refused").to_string();
    assert!(error.contains(phrase), "{phrase:?} is not in: {error}");
}

/// Reads a key in any case, and writes it in lower case.
struct Caseless;

impl Codec<String> for Caseless {
    fn encode(&self, key: &String, out: &mut Vec<u8>, _: &mut Destination) -> Result<(), CodecError> {
        out.extend(key.to_lowercase().bytes());
        Ok(())
    }

    fn decode(&self, input: &Input) -> Result<String, CodecError> {
        Ok(str::from_utf8(input.bytes())?.to_lowercase())
    }
}

#[test]
fn it_gives_the_results_of_a_logged_table_through_restarts_and_writes_no_second_copy() {
    with_seeds(|rng| {
        let seed = rng.u64(..);
        let [logged, reused] = [Store::new("rows"), rows()].map(|store| {
            let mut driver = configured("deserialization.exception.handler", "skip", |builder| {
                let source = Source::new(&Topic::with_codecs("table", Caseless, Builtin))
                    .event_time(|row: Record<&String, &String>| row.value.parse().unwrap())
                    .on_invalid_time(InvalidTime::Skip);
                let table = builder.table(source, store);
                builder.stream(&topic("in")).left_join("join", &table, |it, row| pair(Some(it), row)).to(&topic("out"));
                // Its results have the later of the two rows' times.
                let joined =
                    builder.table(&topic("other"), "other").join(table.clone(), |it, row| format!("{it}&{row}"));
                joined.to(&topic("out"));
                table
                    .group_by(|_, row| (row.len().to_string(), ()))
                    .count("lengths")
                    .map_values(i64::to_string)
                    .to(&topic("out"));
            })?;
            let (rng, raw) =
                (&mut fastrand::Rng::with_seed(seed), Topic::<Option<String>, Option<Vec<u8>>>::new("table"));
            for _ in 0..150 {
                let (key, time) = (["a", "b", "c"][rng.usize(..3)], rng.i64(0..200));
                match rng.u8(..10) {
                    0 => driver.pipe_at(&raw, Some(key.into()), None, time),
                    1 => driver.pipe_at(&raw, Some(key.into()), Some(vec![0xff]), time),
                    2 => driver.pipe_at(&raw, None, Some(b"1".into()), time),
                    3..6 => driver.pipe_at(&topic("table"), key.to_uppercase(), rng.i64(-40..200).to_string(), time),
                    6 => driver.restart(),
                    _ => driver.pipe_at(&topic(["in", "other"][rng.usize(..2)]), key, "", time),
                }?;
            }
            Result::<_>::Ok((
                shown(&mut driver, &topic("out")),
                driver.read(&Topic::<(), ()>::new("test-rows-changelog"))?.len(),
            ))
        });
        let ((expected, copies), reused) = (logged?, reused?);
        assert!(copies > 20);
        assert_eq!(reused, (expected, 0));
        Ok(())
    });
}

#[test]
fn a_table_that_is_added_later_has_the_rows_that_were_read_before() -> Result<()> {
    let mut driver = TestDriver::of(|builder| builder.stream(&topic("table")).for_each(|_, _| {}))?;
    driver
        .pipe(&topic("table"), "k", "row")?
        .upgrade(|builder| builder.table(&topic("table"), rows()).to(&topic("out")))?;
    assert_eq!(driver.store(&rows())?.get(&"k".into())?.as_deref(), Some("row"));
    assert_eq!(driver.read_values(&topic("out"))?, [""; 0]);
    assert_refused(driver.store(&rows())?.put(&"k".into(), "other".into()), "a processor cannot write to it");
    assert_refused(driver.store(&rows())?.update(&"k".into(), |_| ()), "a processor cannot write to it");
    Ok(())
}

#[test]
fn the_manifest_has_its_topic_and_a_changelog_is_neither_orphaned_nor_assumed() -> Result<()> {
    let keeping = |store: Store<String, String>| move |builder: &Builder| drop(builder.table(&topic("table"), store));
    let builder = Builder::new();
    keeping(rows())(&builder);
    let manifest = builder.build()?.manifest();
    assert_eq!(manifest.to_string(), "vltava-manifest 1\ninput table\nsource table called=rows key=text values=text\n");
    assert_eq!(manifest.to_string().parse::<vltava::Manifest>()?, manifest);

    let mut driver = TestDriver::of(keeping(Store::new("rows")))?;
    assert_refused(driver.pipe(&topic("table"), "k", "row")?.upgrade(keeping(rows())), "`reuses_source` would orphan");
    let renamed = Store::new("table").reuses_source();
    driver.upgrade(|builder| (keeping(renamed.clone())(builder), builder.drop_store("rows")).0)?;
    assert_eq!(driver.store(&renamed)?.all().count(), 1);
    assert_refused(driver.upgrade(keeping(Store::new("table"))), "store `table` is new");
    Ok(())
}

#[test]
fn the_other_side_of_a_join_is_repartitioned_to_fit_it_unless_that_reuses_its_topic_too() -> Result<()> {
    let joining = |wide: Store<String, String>| {
        spread([("narrow", 2), ("wide", 3)], |builder| {
            builder.table(&topic("narrow"), rows()).join(builder.table(&topic("wide"), wide), |_, _| ());
        })
    };
    assert_eq!(noticed(&joining(Store::new("wide"))?), ["test-wide-aligned-repartition"]);
    assert_refused(joining(Store::new("wide").reuses_source()), "its rows cannot be repartitioned");
    Ok(())
}

#[test]
fn it_is_refused_wherever_the_topic_would_give_other_rows_than_the_table_had() {
    let table = |source: Source<String, String>, store: Store<String, String>| {
        TestDriver::of(|builder| drop(builder.table(source, store)))
    };
    let source = || Source::new(&topic("table"));
    for store in [rows().ttl(DAY), rows().lru(1), rows().versioned(DAY).into()] {
        assert_refused(table(source(), store), "does not say which rows");
    }
    for source in
        [source().processing_time(), source().drop_future(DAY), source().on_invalid_time(InvalidTime::UsePartitionTime)]
    {
        assert_refused(table(source, rows()), "depend on a clock");
    }
    for source in [source().and(&topic("more")), Source::matching(&topic("t.*"))] {
        assert_refused(table(source, rows()), "no one topic");
    }
    assert_refused(TestDriver::of(|builder| drop(builder.stream(&topic("in")).to_table(rows()))), "only the store of");
    let undoing = configured("processing.exception.handler", "skip", |builder| drop(builder.table(source(), rows())));
    assert_refused(undoing, "had failed and been undone");
    let waiting = TestDriver::of(|builder| {
        let answers = builder.stream(&topic("in")).map_values_async("ask", async |_, value: String| Ok(value));
        drop(answers.join("join", &builder.table(source(), rows()), |_, _| ()));
    });
    assert_refused(waiting, "wait for the async step `ask`");
}
