//! Manifests, what they refuse, and the remedies.

use vltava::codec::{Builtin, Codec, CodecError, Destination, Input};
use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{ErrorKind, Manifest, Named, Topology};

fn input() -> Topic<Text, i32> {
    Topic::new("in")
}

fn output<V: Codable>() -> Topic<Text, V> {
    Topic::new("out")
}

fn topology(define: impl FnOnce(&Builder)) -> Topology {
    let builder = Builder::new();
    define(&builder);
    builder.build().unwrap()
}

fn counting(store: impl Into<Store<Text, i64>>) -> impl FnOnce(&Builder) {
    |builder| builder.stream(&input()).group_by_key().count(store).to(&output())
}

fn summing<V: Codable + Clone + Default>(store: Store<Text, V>, add: fn(&mut V, i32)) -> impl FnOnce(&Builder) {
    move |builder| builder.stream(&input()).group_by_key().aggregate(store, V::default, add).to(&output())
}

/// What CI says of the change.
fn verdict(old: impl FnOnce(&Builder), new: impl FnOnce(&Builder)) -> vltava::Result<()> {
    topology(new).check_upgrade(&topology(old).manifest().to_string())
}

#[track_caller]
fn assert_refused<T>(outcome: vltava::Result<T>, phrases: &[&str]) {
    let error = outcome.err().expect("it is not refused");
    assert_eq!(error.kind(), ErrorKind::Incompatible, "{error}");
    phrases.iter().for_each(|phrase| assert!(error.to_string().contains(phrase), "{phrase:?} is not in: {error}"));
}

struct Decimal;

impl Codec<i64> for Decimal {
    fn encode(&self, value: &i64, out: &mut Vec<u8>, _: &mut Destination) -> Result<(), CodecError> {
        out.extend(value.to_string().bytes());
        Ok(())
    }

    fn decode(&self, input: &Input) -> Result<i64, CodecError> {
        Ok(str::from_utf8(input.bytes())?.parse()?)
    }
}

#[test]
fn a_manifest_names_each_store_and_internal_topic_and_reads_back() {
    let manifest = topology(|builder| {
        let pairs = builder.stream(&input()).map_values(|value| (value, Text::from("")));
        let groups = pairs.repartition(Repartition::named("wide").partitions(8)).group_by_key();
        let store = Store::<Text, i32>::new("visits").renamed_from("hits").migrate_with_codec(Decimal, i64::from);
        groups.windowed_by(Tumbling::of(MINUTE)).count(store).suppress("final", Suppress::until_window_closes());
        builder.table(&Topic::<u64, Bytes>::new("users"), Store::new("users").starts_empty());
        builder.table(&Topic::<u64, Bytes>::new("hints"), Store::new("hints").unlogged());
        builder.leftovers::<Text, bool>("narrow").for_each(|_, _| {});
        builder.drop_store("misses");
    })
    .manifest();
    let text = "\
        vltava-manifest 1\n\
        input hints\n\
        input in\n\
        input users\n\
        transit narrow-repartition status=draining key=text values=bool\n\
        transit wide-repartition key=text values=(i32,text) partitions=8\n\
        store final-store kind=buffer key=windowed(text,60000ms) values=i64 partitions=8 reflects=in\n\
        store hits called=visits kind=windows(60000ms) key=text values=i32|Decimal partitions=8 reflects=in\n\
        store misses status=dropped\n\
        store users kind=key-value key=u64 values=bytes\n";
    assert_eq!(manifest.to_string(), text);
    assert_eq!(format!("# Released in May\n\n{}", text.replace('\n', "\r\n")).parse::<Manifest>().unwrap(), manifest);
    manifest.check_upgrade(&manifest).unwrap();
}

#[test]
fn a_newer_or_damaged_manifest_is_refused() {
    for (text, complaint) in [
        ("vltava-manifest 2\nanything", "has format 2, and this release of Vltava knows only 1"),
        ("", "this is no manifest"),
        ("vltava-manifest 0", "this is no manifest"),
        ("vltava-manifest 1\nstore", "cannot read this line of the manifest: store"),
        ("vltava-manifest 1\nstore a key=text", "store a key=text"),
        ("vltava-manifest 1\nstore a key=text values=i64 partitions=0", "partitions=0"),
        ("vltava-manifest 1\nstore a status=dropped colour=red", "colour=red"),
        ("vltava-manifest 1\nstore a status=dropped\nstore a status=dropped", "store a"),
    ] {
        assert_refused(text.parse::<Manifest>(), &[complaint]);
    }
}

#[test]
fn operators_come_and_go_and_named_state_stays() {
    let mut driver = TestDriver::of(counting("counts")).unwrap();
    driver.pipe(&input(), "a", 1).unwrap();
    let edited = |builder: &Builder| {
        builder.stream(&Topic::<Text, Text>::new("other")).group_by_key().count("others");
        let kept = builder.stream(&input()).filter(|_, value| *value > 0).select_key(|key, _| key.to_lowercase());
        kept.group_by_key().count(Store::new("counts").uncached()).to(&output());
    };
    verdict(counting("counts"), edited).unwrap();
    driver
        .upgrade(|builder| {
            let kept = builder.stream(&input()).filter(|_, value| *value > 0).select_key(|key, _| key.to_lowercase());
            kept.group_by_key().count("counts").to(&output());
        })
        .unwrap();
    driver.pipe(&input(), "A", 1).unwrap().pipe(&input(), "a", 0).unwrap();
    assert_eq!(driver.read_values(&output::<i64>()).unwrap(), [1, 2]);
}

#[test]
fn a_renamed_store_is_refused_until_it_says_so_and_then_keeps_its_rows() {
    let mut driver = TestDriver::of(counting("counts")).unwrap();
    driver.pipe(&input(), "a", 1).unwrap();
    let remedies = ["`counts` is gone", r#"renamed_from("counts")"#, r#"drop_store("counts")"#, "`totals` is new"];
    assert_refused(verdict(counting("counts"), counting("totals")), &remedies);
    assert_refused(driver.upgrade(counting("totals")), &remedies);

    driver.upgrade(counting(Store::new("totals").renamed_from("counts"))).unwrap().pipe(&input(), "a", 1).unwrap();
    assert_eq!(driver.read_values(&output::<i64>()).unwrap(), [1, 2]);
    assert_refused(driver.upgrade(counting("totals")), &["`totals` is gone", r#"renamed_from("counts")"#]);
}

#[test]
fn a_renamed_join_keeps_the_records_in_its_window() {
    let joining = |name: Named| {
        move |builder: &Builder| {
            let other = builder.stream(&Topic::<Text, i32>::new("other")).within(JoinWindow::of(MINUTE));
            builder.stream(&input()).join(name, other, |left, right| left + right).to(&output());
        }
    };
    let mut driver = TestDriver::of(joining("pairs".into())).unwrap();
    driver.pipe(&input(), "a", 1).unwrap();
    assert_refused(driver.upgrade(joining("sums".into())), &["`pairs-this-join-store` is gone"]);
    driver.upgrade(joining(Named::new("sums").renamed_from("pairs"))).unwrap();
    driver.pipe(&Topic::<Text, i32>::new("other"), "a", 2).unwrap();
    assert_eq!(driver.read_values(&output::<i32>()).unwrap(), [3]);
}

#[test]
fn a_dropped_store_frees_its_name_for_the_version_after() {
    let mut driver = TestDriver::of(counting("counts")).unwrap();
    driver.pipe(&input(), "a", 1).unwrap();
    let copying = |builder: &Builder| builder.stream(&input()).to(&Topic::new("copies"));
    assert_refused(driver.upgrade(copying), &["orphaned"]);
    driver.upgrade(|builder| (copying(builder), builder.drop_store("counts")).0).unwrap();
    driver.upgrade(counting(Store::new("counts").starts_empty())).unwrap().pipe(&input(), "a", 1).unwrap();
    assert_eq!(driver.read_values(&output::<i64>()).unwrap(), [1, 1]);

    let both = TestDriver::of(|builder| (counting("counts")(builder), builder.drop_store("counts")).0);
    assert!(both.err().unwrap().to_string().contains("both used and dropped"));
}

#[test]
fn values_of_every_earlier_version_are_migrated_and_each_only_once() {
    let euros = || Store::<Text, i32>::new("sums");
    let cents = || euros().migrate(|euros| i64::from(euros) * 100);
    let add_cents: fn(&mut i64, i32) = |sum, cents| *sum += i64::from(cents);
    let mut driver = TestDriver::of(summing(euros(), |sum, euros| *sum += euros)).unwrap();
    driver.pipe(&input(), "first", 2).unwrap().pipe(&input(), "second", 3).unwrap();
    assert_eq!(driver.read_values(&output::<i32>()).unwrap(), [2, 3]);

    let remedy = ["values of format i32, which would be read as i64", "`Store::migrate`"];
    assert_refused(driver.upgrade(summing(Store::new("sums"), add_cents)), &remedy);
    driver.upgrade(summing(cents(), add_cents)).unwrap().pipe(&input(), "second", 5).unwrap();
    driver.restart().unwrap().pipe(&input(), "second", 5).unwrap();
    assert_eq!(driver.read_values(&output::<i64>()).unwrap(), [305, 310]);

    driver.upgrade(summing(cents().migrate_with_codec(Decimal, |cents| -cents), add_cents)).unwrap();
    driver.pipe(&input(), "first", 1).unwrap().pipe(&input(), "second", 1).unwrap();
    assert_eq!(driver.read_values(&output::<i64>()).unwrap(), [-199, -309]);
    assert_refused(driver.upgrade(summing(cents(), add_cents)), &["i32, then i64, then Decimal", "keep each"]);
}

#[test]
fn a_migration_that_panics_names_its_store_and_one_without_a_changelog_is_refused() {
    let mut driver = TestDriver::of(counting("counts")).unwrap();
    driver.pipe(&input(), "a", 1).unwrap();
    let failing = || Store::<Text, i64>::new("counts").migrate(|_| -> i64 { panic!("no") });
    assert_eq!(driver.upgrade(counting(failing())).err().unwrap().to_string(), "in `counts`: a panic: no");
    assert!(TestDriver::of(counting(failing().unlogged())).err().unwrap().to_string().contains("without `migrate`"));
}

#[test]
fn only_changes_that_alter_what_rows_mean_are_refused() {
    fn windowed(windows: impl vltava::Windows) -> impl FnOnce(&Builder) {
        move |builder| drop(builder.stream(&input()).group_by_key().windowed_by(windows).count("counts"))
    }
    let minutes = || windowed(Tumbling::of(MINUTE));
    verdict(minutes(), windowed(Tumbling::of(MINUTE).grace(HOUR))).unwrap();
    verdict(counting("counts"), counting(Store::new("counts").in_memory())).unwrap();
    assert_refused(verdict(minutes(), windowed(Tumbling::of(HOUR))), &["windows(60000ms)", "as windows(3600000ms)"]);
    assert_refused(verdict(minutes(), windowed(Sliding::of(MINUTE))), &["as sliding-windows(60000ms)"]);
    assert_refused(verdict(minutes(), counting("counts")), &["as key-value", "under a new name"]);
    assert_refused(verdict(counting("counts"), counting(Store::new("counts").unlogged())), &["orphaned"]);
    assert_refused(verdict(counting("counts"), counting(Store::with_codecs("counts", Builtin, Decimal))), &["Decimal"]);
    let by_number = |builder: &Builder| drop(builder.stream(&input()).group_by(|_, &value| value).count("counts"));
    assert_refused(verdict(counting("counts"), by_number), &["keys of format text, which would be read as i32"]);
}

#[test]
fn a_repartition_is_read_for_one_more_version_before_it_goes() {
    let through = |options: Repartition<Text, i32>| {
        move |builder: &Builder| drop(builder.stream(&input()).repartition(options).group_by_key().count("counts"))
    };
    let sized = |partitions| through(Repartition::named("spread").partitions(partitions));
    let draining = |builder: &Builder| {
        builder.stream(&input()).merge(builder.leftovers("spread")).group_by_key().count("counts");
    };
    assert_refused(verdict(through("spread".into()), counting("counts")), &[r#"leftovers("spread")"#]);
    verdict(through("spread".into()), draining).unwrap();
    verdict(draining, counting("counts")).unwrap();
    assert_refused(verdict(sized(2), sized(4)), &["has 2 partitions, and is to have 4", "`counts` is spread over 2"]);

    let wider = |builder: &Builder| {
        builder.stream(&input()).map_values(i64::from).repartition("spread").group_by_key().count("counts");
    };
    assert_refused(verdict(through("spread".into()), wider), &["i32 values, which would be read as text keys and i64"]);
}

#[test]
fn a_join_takes_the_names_that_java_generated_and_needs_them_all() {
    let (this, other) = ("KSTREAM-JOINTHIS-0000000004-store", "KSTREAM-JOINOTHER-0000000005-store");
    let joining = |names: &[&str]| {
        let builder = Builder::new();
        let right = builder.stream(&Topic::<Text, i32>::new("other")).within(JoinWindow::of(MINUTE));
        builder.stream(&input()).join(Named::new("pairs").java_names(names), right, |_, _| 0).to(&output());
        builder.build().map(|topology| topology.manifest().to_string())
    };
    assert!(joining(&[]).unwrap().contains("store pairs-this-join-store kind="));
    let manifest = joining(&[other, this]).unwrap();
    assert!(manifest.contains(&format!("store {this} called=pairs-this-join-store ")), "{manifest}");
    assert!(manifest.contains(&format!("store {other} called=pairs-other-join-store ")), "{manifest}");
    assert!(joining(&[this]).unwrap_err().to_string().contains("begins with KSTREAM-JOINOTHER-"));
}
