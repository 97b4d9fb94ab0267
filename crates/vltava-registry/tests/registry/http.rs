//! Media types, paths and malformed requests.

use std::fs;

use serde_json::json;

use crate::support::{Fixture, V1, numbered, with};

#[test]
fn each_of_confluents_media_types_is_read_and_written() {
    let registry = Fixture::new();
    let body = numbered(1).to_string();
    let post = |headers: &str| registry.send("POST", "/subjects/a/versions", headers, body.as_bytes()).unwrap();
    for media_type in [V1, "application/vnd.schemaregistry+json", "application/json"] {
        let reply = post(&format!("Content-Type: {media_type}; charset=utf-8\r\nAccept: {media_type}\r\n"));
        assert_eq!(reply.ok()["id"], 1);
        assert!(reply.has_header(&format!("content-type: {media_type}")), "{reply:?}");
    }
    for headers in ["", "Content-Type: application/octet-stream\r\nAccept: */*\r\n"] {
        let reply = post(headers);
        assert_eq!(reply.ok()["id"], 1);
        assert!(reply.has_header(&format!("content-type: {V1}")), "{reply:?}");
    }
    post("Content-Type: application/x-www-form-urlencoded\r\n").refused_naming(415, &["Content-Type"]);
}

#[test]
fn unknown_and_null_fields_are_tolerated() {
    let registry = Fixture::new();
    let mut request = with(numbered(1), "fromTheFuture", json!({ "a": [1] }));
    for field in ["schemaType", "references", "id", "version", "metadata"] {
        request = with(request, field, json!(null));
    }
    request = with(request, "ruleSet", json!({ "domainRules": [], "migrationRules": null }));
    assert_eq!(registry.post("/subjects/a/versions?fromTheFuture=1", &request).ok()["id"], 1);
}

#[test]
fn every_error_is_json() {
    let registry = Fixture::new();
    let post = |body: &[u8]| registry.send("POST", "/subjects/a/versions", "", body).unwrap();
    registry.get("/nowhere").refused_naming(404, &["Not Found"]);
    let wrong_method = registry.delete("/schemas");
    wrong_method.refused(405);
    assert!(wrong_method.has_header("allow: GET,HEAD"), "{wrong_method:?}");
    registry.get("/subjects?limit=many").refused_naming(400, &["limit"]);
    registry.get("/subjects/%FF/versions").refused_naming(400, &["UTF-8"]);
    post(b"").refused(400);
    post(b"{\"schema\": \"\xff\"}").refused(400);
    post(br#"{"schema": {"type": "int"}}"#).refused_naming(422, &["schema", "expected a string"]);
    post(format!("{{\"ruleSet\": {{\"a\": {}", "[".repeat(100_000)).as_bytes()).refused(400);
    post(&vec![b' '; (4 << 20) + 1]).refused_naming(413, &["4194304"]);
    assert_eq!(registry.get("/").ok(), json!({}));
}

#[test]
fn slashes_around_a_path_are_ignored() {
    let registry = Fixture::new();
    registry.post("//subjects/a/versions/", &numbered(1)).ok();
    assert_eq!(registry.get("/subjects/?subjectPrefix=a").ok(), json!(["a"]));
    assert_eq!(registry.get("/subjects/?subjectPrefix=b").ok(), json!([]));
}

#[test]
fn a_subject_is_any_text_and_never_a_path() {
    let registry = Fixture::new();
    let names = [("..%2F..%2Fup", "../../up"), ("a%20b+%25%3F", "a b+%?"), ("shop%2Fčaj.proto", "shop/čaj.proto")];
    for (encoded, name) in names {
        let encoded = encoded.replace('č', "%C4%8D");
        registry.register(&encoded, &numbered(1));
        assert_eq!(registry.get(&format!("/subjects/{encoded}/versions/1")).ok()["subject"], name);
    }
    for bad in ["a%0Ab", "%1B%5B2J", &"x".repeat(1025)] {
        registry.offer(bad, &numbered(1)).refused(42208);
        registry.put(&format!("/config/{bad}"), &json!({ "compatibility": "NONE" })).refused(42208);
    }
    let registry = registry.restart();
    assert_eq!(registry.get("/subjects").ok(), json!(names.map(|(_, name)| name)));
    let mut files: Vec<_> = fs::read_dir(registry.dir.path()).unwrap().map(|file| file.unwrap().file_name()).collect();
    files.sort();
    assert_eq!(files, ["format", "journal", "lock"]);
}

#[test]
fn there_is_one_mode_and_one_context() {
    let registry = Fixture::new();
    assert_eq!(registry.get("/mode").ok(), json!({ "mode": "READWRITE" }));
    assert_eq!(registry.get("/mode/a?defaultToGlobal=true").ok(), json!({ "mode": "READWRITE" }));
    registry.get("/mode/a").refused(40409);
    registry.put("/mode", &json!({ "mode": "IMPORT" })).refused(42205);
    assert_eq!(registry.get("/contexts").ok(), json!(["."]));
}

#[test]
fn too_large_a_page_is_refused() {
    let registry = Fixture::new();
    let large = json!({ "schema": format!("\"int\"{}", " ".repeat(1_000_000)) });
    registry.register("first", &large);
    for number in 0..70 {
        registry.register(&format!("s{number}"), &json!({ "schema": "\"int\"" }));
    }
    registry.get("/schemas").refused_naming(42205, &["limit"]);
    assert_eq!(registry.get("/schemas?limit=1").ok()[0]["schema"], large["schema"]);
}
