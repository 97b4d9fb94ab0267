//! `vltava app diff`.

use super::rig::*;

const OLD: &str = "vltava-manifest 1\ninput orders\nstore totals kind=key-value key=text values=i32 reflects=orders\n";

/// Compares two files, with no brokers named.
fn diff(old: &str, new: impl AsRef<[u8]>, flags: &str) -> Outcome {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("old"), old).and(std::fs::write(dir.path().join("new"), new)).unwrap();
    run(vltava(&format!("app diff old new {flags}")).current_dir(&dir), "")
}

#[test]
fn it_shows_the_changes_and_its_exit_code_is_the_verdict() {
    let migrated = OLD.replace("i32", "i32|i64") + "input refunds\n";
    let expected = "\
+ input refunds
- store totals kind=key-value key=text values=i32 reflects=orders
+ store totals kind=key-value key=text values=i32|i64 reflects=orders
compatible, with 2 changes
";
    assert_eq!(diff(OLD, &migrated, "").ok(), expected);
    let reasons = diff(&migrated, OLD, "").fails(5, &["new cannot replace old", "1 reason"]);
    assert!(reasons.contains("! store `totals` has values of format i32, then i64"), "{reasons}");

    let verdict = diff(OLD, "vltava-manifest 1\ninput orders", "--json").fails(5, &[]);
    let verdict: Value = serde_json::from_str(&verdict).unwrap();
    assert_eq!(verdict["changes"], json!([{ "old": OLD.lines().last(), "new": null }]));
    assert!(verdict["compatible"] == false && verdict["problems"][0].as_str().unwrap().contains("drop_store"));
}

#[test]
fn a_file_may_come_from_windows_and_a_wrong_one_is_named() {
    assert_eq!(diff(OLD, format!("\u{feff}{}", OLD.replace('\n', "\r\n")), "").ok(), "compatible, with 0 changes\n");
    diff(OLD, "", "").fails(6, &["new: this is no manifest"]);
    diff(OLD, OLD.replace("key=", "kye="), "").fails(6, &["new: cannot read this line", "kye="]);
    diff(OLD, b"\xff\xfev\0", "").fails(2, &["cannot read new", "UTF-8"]);
    run(&mut vltava("app diff missing missing"), "").fails(2, &["cannot read missing"]);
}

#[test]
fn it_compares_with_the_manifest_on_the_cluster() {
    let rig = Rig::new();
    rig.create(&["@-in", "@-out"], 2);
    for store in ["counts", "totals"] {
        let builder = Builder::new();
        counting(store)(&rig, &builder);
        std::fs::write(rig.dir.path().join(store), builder.build().unwrap().manifest().to_string()).unwrap();
    }
    rig.run("app diff app:@ counts").fails(4, &["`@` has recorded no manifest"]);
    rig.drain("@", counting("counts")).unwrap();
    // A record whose key is not its offset has lost a race, and does not count.
    rig.write("@-vltava-manifest", 0, "0");
    let same = json!({ "compatible": true, "changes": [], "problems": [] });
    assert_eq!(rig.run("app diff app:@ counts --json").json(), same);
    assert!(rig.run("app diff app:@ totals").fails(5, &["cannot replace app:@"]).contains("store `counts` is gone"));
}
