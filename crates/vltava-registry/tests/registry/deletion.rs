//! Deleting softly, and for good.

use serde_json::json;

use crate::support::{Fixture, numbered};

fn with_three_versions() -> Fixture {
    let registry = Fixture::new();
    for number in 1..=3 {
        registry.register("a", &numbered(number));
    }
    registry
}

#[test]
fn a_soft_deleted_version_is_hidden_but_its_id_still_reads() {
    let registry = with_three_versions();
    assert_eq!(registry.delete("/subjects/a/versions/latest").ok(), 3);
    registry.delete("/subjects/a/versions/3").refused(40406);

    assert_eq!(registry.get("/subjects/a/versions").ok(), json!([1, 2]));
    assert_eq!(registry.get("/subjects/a/versions/latest").ok()["version"], 2);
    registry.get("/subjects/a/versions/3").refused(40402);
    registry.post("/subjects/a", &numbered(3)).refused(40403);
    assert_eq!(registry.get("/schemas/ids/3/versions").ok(), json!([]));

    assert_eq!(registry.get("/schemas/ids/3").ok(), numbered(3));
    assert_eq!(registry.get("/subjects/a/versions?deleted=true").ok(), json!([1, 2, 3]));
    assert_eq!(registry.get("/subjects/a/versions?deletedOnly=true").ok(), json!([3]));
    assert_eq!(registry.get("/subjects/a/versions/3?deleted=true").ok()["deleted"], true);
    assert_eq!(registry.post("/subjects/a?deleted=true", &numbered(3)).ok()["version"], 3);

    assert_eq!(registry.register("a", &numbered(3)), 3);
    assert_eq!(registry.get("/subjects/a/versions").ok(), json!([1, 2, 4]));
}

#[test]
fn a_version_goes_for_good_only_after_a_soft_deletion_and_its_id_is_never_reused() {
    let registry = with_three_versions();
    registry.delete("/subjects/a/versions/3?permanent=true").refused(40407);
    registry.delete("/subjects/a/versions/3").ok();
    assert_eq!(registry.delete("/subjects/a/versions/3?permanent=true").ok(), 3);
    registry.delete("/subjects/a/versions/3?permanent=true").refused(40402);
    registry.delete("/subjects/x/versions/1").refused(40401);

    let registry = registry.restart();
    registry.get("/schemas/ids/3").refused(40403);
    assert_eq!(registry.register("b", &numbered(3)), 4);
}

#[test]
fn a_subject_is_deleted_in_two_steps_and_then_starts_afresh() {
    let registry = with_three_versions();
    registry.register("b", &numbered(2));
    registry.set_level("a", "FULL");
    registry.delete("/subjects/a/versions/1").ok();
    registry.delete("/subjects/a?permanent=true").refused(40405);
    assert_eq!(registry.delete("/subjects/a").ok(), json!([2, 3]));
    registry.delete("/subjects/a").refused(40404);
    registry.get("/subjects/a/versions").refused(40401);
    assert_eq!(registry.get("/subjects").ok(), json!(["b"]));
    assert_eq!(registry.get("/subjects?deleted=true").ok(), json!(["a", "b"]));
    assert_eq!(registry.get("/subjects?deletedOnly=true").ok(), json!(["a"]));

    assert_eq!(registry.delete("/subjects/a?permanent=true").ok(), json!([1, 2, 3]));
    registry.delete("/subjects/a?permanent=true").refused(40401);
    registry.get("/config/a").refused(40408);
    registry.get("/schemas/ids/1").refused(40403);
    assert_eq!(registry.get("/schemas/ids/2/subjects?deleted=true").ok(), json!(["b"]));
    assert_eq!(registry.register("a", &numbered(2)), 2);
    assert_eq!(registry.get("/subjects/a/versions").ok(), json!([1]));
}
