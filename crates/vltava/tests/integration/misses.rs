//! A join that waits for its table, and reports what it has missed.

use vltava::MissReason;

use crate::support::*;

#[test]
fn a_stream_waits_for_a_table_beyond_a_repartition_and_the_handle_has_its_misses() {
    let rig = Rig::new();
    let [input, rows, strays] = ["in", "rows", "strays"].map(|name| rig.topic::<Text, Text>(name, 2));
    let keys = || (0..500).map(|key| key.to_string());
    rig.send(&input, keys().chain(["stray".into()]).map(|key| (key, "", 1)));
    rig.send(&rows, keys().map(|key| (format!("row {key}"), key, 2)));
    let joining = app(rig.config().set("processing.guarantee", "exactly_once_v2"), |builder| {
        let table = builder.stream(&rows).select_key(|_, key| key.clone()).to_table("rows");
        let (_, unmatched) = builder.stream(&input).join_with_unmatched("join", table.when_loaded(), |_, _| ());
        unmatched.map_values(|(value, _)| value).to(&strays);
    });
    let running = joining.start().unwrap();
    rig.await_committed(&input);
    rig.await_settled(&strays);
    let report = running.join("join").unwrap();
    assert_eq!((report.matched(), report.missed(MissReason::NoRow)), (500, 1));
    assert_eq!((running.joins(), rig.read(&strays)), (vec![report], vec!["stray=@1".into()]));
}
