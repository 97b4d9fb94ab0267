//! Registering schemas, and finding them again.

use std::collections::BTreeSet;
use std::thread;

use serde_json::{Value, json};

use crate::support::{Fixture, json_schema, numbered, proto, with};

#[test]
fn a_schema_has_one_id_under_every_subject_and_one_version_in_each() {
    let registry = Fixture::new();
    assert_eq!(registry.offer("a", &numbered(1)).ok(), json!({ "id": 1 }));
    assert_eq!(registry.register("a", &numbered(2)), 2);
    assert_eq!(registry.register("a", &numbered(1)), 1);
    assert_eq!(registry.register("b", &numbered(2)), 2);

    assert_eq!(registry.get("/subjects").ok(), json!(["a", "b"]));
    assert_eq!(registry.get("/subjects/a/versions").ok(), json!([1, 2]));
    assert_eq!(registry.get("/schemas/ids/2/subjects").ok(), json!(["a", "b"]));
    let holders = json!([{ "subject": "a", "version": 2 }, { "subject": "b", "version": 1 }]);
    assert_eq!(registry.get("/schemas/ids/2/versions").ok(), holders);
}

#[test]
fn a_version_is_found_by_number_as_the_latest_by_id_and_by_its_schema() {
    let registry = Fixture::new();
    for (subject, number) in [("other", 0), ("a", 1), ("a", 2)] {
        registry.register(subject, &numbered(number));
    }
    let text = &numbered(2)["schema"];
    let second = json!({ "subject": "a", "version": 2, "id": 3, "schema": text });
    for which in ["2", "latest", "-1"] {
        assert_eq!(registry.get(&format!("/subjects/a/versions/{which}")).ok(), second);
        assert_eq!(registry.get(&format!("/subjects/a/versions/{which}/schema")).body, *text);
    }
    assert_eq!(registry.post("/subjects/a?normalize=False&deleted=False", &numbered(2)).ok(), second);
    for query in ["", "?subject=a", "?subject=other", "?format=serialized", "?fetchMaxId=false&subject="] {
        assert_eq!(registry.get(&format!("/schemas/ids/3{query}")).ok(), numbered(2));
    }
    assert_eq!(registry.get("/schemas/ids/3/schema").body, *text);
    assert_eq!(registry.get("/schemas/ids/1?fetchMaxId=true").ok()["maxId"], 3);
}

#[test]
fn what_is_missing_has_its_own_code() {
    let registry = Fixture::new();
    registry.register("a", &numbered(1));
    registry.register("b", &numbered(2));
    for (path, code) in [
        ("/subjects/x/versions", 40401),
        ("/subjects/x/versions/1", 40401),
        ("/subjects/x/versions/latest/schema", 40401),
        ("/subjects/a/versions/2", 40402),
        ("/subjects/a/versions/2/referencedby", 40402),
        ("/subjects/a/versions/0", 42202),
        ("/subjects/a/versions/-2", 42202),
        ("/subjects/a/versions/2147483648", 42202),
        ("/subjects/a/versions/first", 42202),
        ("/schemas/ids/3", 40403),
        ("/schemas/ids/three", 40403),
        ("/schemas/ids/3/schema", 40403),
        ("/schemas/ids/3/subjects", 40403),
        ("/schemas/ids/3/versions", 40403),
    ] {
        registry.get(path).refused(code);
    }
    registry.post("/subjects/x", &numbered(1)).refused(40401);
    registry.post("/subjects/a", &numbered(2)).refused(40403);
    registry.post("/subjects/a", &numbered(3)).refused(40403);
}

#[test]
fn layout_makes_no_new_schema_and_is_kept_unless_normalized() {
    let registry = Fixture::new();
    let avro = json!({ "schema": "{ \"items\": \"int\",\n  \"type\": \"array\" }" });
    let cases = [
        (avro, json!({ "schema": r#"{"type":"array","items":"int"}"# })),
        (proto("message   M {\n\n int32 a=1; }"), proto("message M { int32 a = 1; }")),
        (
            json!({ "schemaType": "JSON", "schema": "{ \"type\" : \"string\" }" }),
            json_schema(json!({ "type": "string" })),
        ),
    ];
    let normalizing = Fixture::new();
    for (subject, (loose, tight)) in ["a", "p", "j"].into_iter().zip(cases) {
        let id = registry.register(subject, &loose);
        assert_eq!(registry.register(subject, &tight), id);
        assert_eq!(registry.get(&format!("/schemas/ids/{id}")).ok(), loose);

        normalizing.post(&format!("/subjects/{subject}/versions?normalize=True"), &loose).ok();
        let normalized = normalizing.get(&format!("/schemas/ids/{id}")).ok();
        assert_ne!(normalized, loose);
        assert_eq!(registry.register(subject, &normalized), id);
    }
}

#[test]
fn a_descriptor_is_served_as_source_unless_it_is_asked_for() {
    let (first, second) = (Fixture::new(), Fixture::new());
    let source = proto("package shop; message Order { string item = 1; }");
    first.register("a", &source);
    let descriptor = first.get("/schemas/ids/1?format=serialized").ok();
    assert!(!descriptor["schema"].as_str().unwrap().contains(' '), "{descriptor}");
    assert_eq!(first.register("a", &descriptor), 1);

    second.register("a", &descriptor);
    let second = second.restart();
    assert!(second.get("/schemas/ids/1/schema").body.contains("string item = 1;"));
    assert_eq!(second.get("/subjects/a/versions/1?format=serialized").ok()["schema"], descriptor["schema"]);
    assert_eq!(second.post("/subjects/a?format=serialized", &source).ok()["schema"], descriptor["schema"]);
}

#[test]
fn lists_are_filtered_and_paged() {
    let registry = Fixture::new();
    for (subject, number) in [("shop.a", 1), ("shop.a", 2), ("shop.b", 3), ("zoo", 1)] {
        registry.register(subject, &numbered(number));
    }
    assert_eq!(registry.get("/subjects?subjectPrefix=shop").ok(), json!(["shop.a", "shop.b"]));
    assert_eq!(registry.get("/subjects?subjectPrefix=:*:&offset=1&limit=1").ok(), json!(["shop.b"]));
    assert_eq!(registry.get("/subjects/shop.a/versions?offset=1&limit=-1").ok(), json!([2]));
    let ids = |query: &str| -> Value {
        let schemas = registry.get(&format!("/schemas{query}")).ok();
        schemas.as_array().unwrap().iter().map(|version| version["id"].clone()).collect()
    };
    assert_eq!(ids(""), json!([1, 2, 3, 1]));
    assert_eq!(ids("?latestOnly=true&subjectPrefix=shop"), json!([2, 3]));
    assert_eq!(ids("?offset=2&limit=1"), json!([3]));
    assert_eq!(registry.get("/schemas/types").ok(), json!(["AVRO", "JSON", "PROTOBUF"]));
}

#[test]
fn a_bad_schema_is_refused_with_the_reason_and_takes_no_id() {
    let registry = Fixture::new();
    let rules = json!({ "domainRules": [{ "name": "hide", "type": "ENCRYPT" }] });
    for (request, code, word) in [
        (json!({}), 42201, "`schema`"),
        (json!({ "schema": " " }), 42201, "empty"),
        (json!({ "schema": "\"integer\"" }), 42201, "integer"),
        (json!({ "schema": "[".repeat(100_000) }), 42201, "Invalid schema"),
        (proto("message M { Missing m = 1; }"), 42201, "Missing"),
        (json!({ "schemaType": "JSON", "schema": "{" }), 42201, "Invalid schema"),
        (with(numbered(1), "schemaType", json!("XML")), 42201, "XML"),
        (json!({ "schema": format!("\"int\"{}", " ".repeat(1 << 20)) }), 42209, "1048576"),
        (with(numbered(1), "ruleSet", rules), 42210, "rules"),
        (with(numbered(1), "id", json!(1)), 42205, "`id`"),
        (with(numbered(1), "version", json!(2)), 42201, "would be 1"),
    ] {
        registry.offer("a", &request).refused_naming(code, &[word]);
    }
    assert_eq!(registry.get("/subjects?deleted=true").ok(), json!([]));
    assert_eq!(registry.register("a", &with(numbered(1), "version", json!(1))), 1);
    assert_eq!(registry.register("a", &registry.get("/subjects/a/versions/1").ok()), 1);
}

#[test]
fn racing_clients_agree_on_ids_and_versions() {
    let registry = Fixture::new();
    let register_all = || (0..10).map(|number| registry.register("a", &numbered(number))).collect::<Vec<_>>();
    let seen: BTreeSet<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..6).map(|_| scope.spawn(register_all)).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(seen, BTreeSet::from([Vec::from_iter(1..=10)]));
    assert_eq!(registry.get("/subjects/a/versions").ok(), Value::from_iter(1..=10));
}
