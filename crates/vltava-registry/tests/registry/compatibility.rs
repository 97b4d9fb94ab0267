//! Levels, and what each lets through.

use serde_json::{Value, json};

use crate::support::{Fixture, json_schema, numbered, proto, record};

const LEVELS: [&str; 7] =
    ["NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"];

/// A record whose one field has this type. A long reads an int, and not the reverse.
fn amount(kind: &str) -> Value {
    record("R", json!([{ "name": "amount", "type": kind }]))
}

#[test]
fn each_level_looks_in_its_directions_and_as_far_back_as_it_says() {
    // The two versions that exist, the new one, and the levels that accept it.
    let cases: [(_, _, _, &[&str]); 5] = [
        ("int", "long", "double", &["NONE", "BACKWARD", "BACKWARD_TRANSITIVE"]),
        ("double", "long", "int", &["NONE", "FORWARD", "FORWARD_TRANSITIVE"]),
        ("int", "string", "bytes", &["NONE", "BACKWARD", "FORWARD", "FULL"]),
        ("int", "double", "long", &["NONE", "FORWARD"]),
        ("int", "long", "boolean", &["NONE"]),
    ];
    let registry = Fixture::new();
    registry.set_level("", "NONE");
    for (first, second, new, accepting) in cases {
        for level in LEVELS {
            let (subject, expected) = (format!("{first}-{second}-{new}-{level}"), accepting.contains(&level));
            registry.register(&subject, &amount(first));
            registry.register(&subject, &amount(second));
            registry.set_level(&subject, level);
            let tested = registry.post(&format!("/compatibility/subjects/{subject}/versions"), &amount(new));
            assert_eq!(tested.ok(), json!({ "is_compatible": expected }), "{subject}");
            assert_eq!(registry.offer(&subject, &amount(new)).status, if expected { 200 } else { 409 }, "{subject}");
        }
    }
    registry.set_level("strict", "FULL_TRANSITIVE");
    assert!((0..3).all(|number| registry.offer("strict", &numbered(number)).status == 200));
}

#[test]
fn a_conflict_names_the_field_and_the_version_in_every_language() {
    let registry = Fixture::new();
    let object = |kind| json_schema(json!({ "type": "object", "properties": { "amount": { "type": kind } } }));
    for (subject, old, new) in [
        ("avro", amount("int"), amount("string")),
        ("proto", proto("message M { int32 amount = 1; }"), proto("message M { string amount = 1; }")),
        ("json", object("integer"), object("string")),
    ] {
        registry.register(subject, &old);
        registry.offer(subject, &new).refused_naming(409, &[subject, "BACKWARD", "cannot read version 1", "amount"]);
        assert_eq!(registry.get(&format!("/subjects/{subject}/versions")).ok(), json!([1]));
    }
    registry.offer("avro", &object("integer")).refused_naming(409, &["Avro", "JSON Schema"]);
}

#[test]
fn a_transitive_conflict_names_the_old_version_until_that_is_deleted() {
    let registry = Fixture::new();
    registry.set_level("a", "FORWARD_TRANSITIVE");
    let optional = |kind: &str, default| record("R", json!([{ "name": "amount", "type": kind, "default": default }]));
    for schema in [numbered(1), optional("int", json!(0)), numbered(3)] {
        registry.register("a", &schema);
    }
    let new = optional("string", json!(""));
    registry.offer("a", &new).refused_naming(409, &["version 2 cannot read the new schema", "amount"]);
    registry.delete("/subjects/a/versions/2").ok();
    assert_eq!(registry.register("a", &new), 4);
}

#[test]
fn a_schema_is_tested_against_one_version_without_being_registered() {
    let registry = Fixture::new();
    registry.register("a", &amount("int"));
    registry.register("a", &amount("double"));
    let test = |path: &str, schema: &Value| registry.post(&format!("/compatibility/subjects/{path}"), schema);
    let long = amount("long");
    assert_eq!(test("a/versions/1?verbose=true", &long).ok(), json!({ "is_compatible": true, "messages": [] }));
    assert_eq!(test("a/versions/latest", &long).ok(), json!({ "is_compatible": false }));
    let messages = test("a/versions/2?verbose=True", &long).ok()["messages"].to_string();
    assert!(messages.contains("version 2") && messages.contains("amount"), "{messages}");
    assert_eq!(test("new/versions/latest", &long).ok(), json!({ "is_compatible": true }));
    test("a/versions/3", &long).refused(40402);
    test("a/versions/zero", &long).refused(42202);

    let broken = json!({ "schema": "{" });
    test("a/versions/1", &broken).refused(42201);
    assert_eq!(test("a/versions/1?verbose=true", &broken).ok()["is_compatible"], false);
    assert_eq!(registry.get("/schemas").ok().as_array().unwrap().len(), 2);
}

#[test]
fn a_subjects_level_overrides_the_global_one_until_it_is_cleared() {
    let registry = Fixture::new();
    let level = |name: &str| json!({ "compatibilityLevel": name });
    assert_eq!(registry.get("/config").ok(), level("BACKWARD"));
    for name in LEVELS {
        let set = registry.put("/config", &json!({ "compatibility": name.to_lowercase() }));
        assert_eq!(set.ok(), json!({ "compatibility": name }));
        assert_eq!(registry.get("/config").ok(), level(name));
    }
    registry.put("/config", &json!({ "compatibility": "SIDEWAYS" })).refused_naming(42203, &["SIDEWAYS", "FORWARD"]);
    assert_eq!(registry.put("/config", &json!({ "normalize": true })).ok(), json!({}));

    registry.get("/config/a").refused(40408);
    registry.delete("/config/a").refused(40401);
    assert_eq!(registry.get("/config/a?defaultToGlobal=true").ok(), level("FULL_TRANSITIVE"));
    registry.set_level("a", "FORWARD");
    assert_eq!(registry.get("/config/a").ok(), level("FORWARD"));
    assert_eq!(registry.get("/config/a?defaultToGlobal=true").ok(), level("FORWARD"));
    assert_eq!(registry.delete("/config/a").ok(), level("FORWARD"));
    registry.get("/config/a").refused(40408);
    assert_eq!(registry.delete("/config").ok(), level("FULL_TRANSITIVE"));
    assert_eq!(registry.delete("/config").ok(), level("BACKWARD"));
}
