//! Schemas that refer to others.

use serde_json::{Value, json};

use crate::support::{Fixture, json_schema, numbered, proto, record, with};

/// Has a schema refer to the first versions of these subjects, each under its own name.
fn using(schema: Value, subjects: &[String]) -> Value {
    with(
        schema,
        "references",
        subjects.iter().map(|name| json!({ "name": name, "subject": name, "version": 1 })).collect(),
    )
}

/// A type called `name` with a field of each of the types in `parts`.
type Language = fn(name: &str, parts: &[String]) -> Value;

fn avro(name: &str, parts: &[String]) -> Value {
    using(record(name, parts.iter().map(|part| json!({ "name": format!("f{part}"), "type": part })).collect()), parts)
}

fn protobuf(name: &str, parts: &[String]) -> Value {
    let imports: String = parts.iter().map(|part| format!("import \"{part}\";")).collect();
    let fields: String = parts.iter().zip(1..).map(|(part, number)| format!("{part} f{number} = {number};")).collect();
    using(proto(&format!("{imports} message {name} {{ {fields} }}")), parts)
}

fn json(name: &str, parts: &[String]) -> Value {
    let properties: Value = parts.iter().map(|part| (part, json!({ "$ref": part }))).collect();
    using(json_schema(json!({ "title": name, "type": "object", "properties": properties })), parts)
}

fn order() -> Value {
    avro("Order", &["Item".into()])
}

fn with_an_order() -> Fixture {
    let registry = Fixture::new();
    registry.register("Item", &avro("Item", &[]));
    registry.register("orders", &order());
    registry
}

#[test]
fn references_are_served_and_are_part_of_a_schemas_identity() {
    let registry = with_an_order().restart();
    assert_eq!(registry.get("/schemas/ids/2").ok(), order());
    assert_eq!(registry.get("/subjects/Item/versions/1/referencedby").ok(), json!([2]));

    registry.register("Item", &record("Item", json!([{ "name": "price", "type": "int", "default": 0 }])));
    let to = |version| with(order(), "references", json!([{ "name": "Item", "subject": "Item", "version": version }]));
    assert_eq!(registry.get("/subjects/Item/versions/latest/referencedby").ok(), json!([]));
    assert_eq!(registry.register("orders", &to(-1)), 4);
    assert_eq!(registry.get("/schemas/ids/4").ok(), to(2));
    assert_eq!(registry.register("orders", &to(1)), 2);
}

#[test]
fn a_conflict_is_found_behind_a_reference() {
    let registry = with_an_order();
    registry.register("priced", &record("Item", json!([{ "name": "price", "type": "int" }])));
    let new = with(order(), "references", json!([{ "name": "Item", "subject": "priced", "version": 1 }]));
    registry.offer("orders", &new).refused_naming(409, &["price"]);
}

#[test]
fn a_reference_must_be_to_a_live_version_in_the_same_language() {
    let registry = Fixture::new();
    registry.offer("orders", &order()).refused_naming(42201, &["version 1 of subject 'Item'"]);
    registry.register("Item", &protobuf("Item", &[]));
    registry.offer("orders", &order()).refused_naming(42201, &["'Item' is Protobuf, not Avro"]);
    registry.delete("/subjects/Item").ok();
    registry.offer("orders", &protobuf("Order", &["Item".into()])).refused_naming(42201, &["deleted"]);
}

#[test]
fn a_version_cannot_be_deleted_further_than_those_that_refer_to_it() {
    let registry = with_an_order();
    for path in ["/subjects/Item", "/subjects/Item/versions/1"] {
        registry.delete(path).refused_naming(42206, &["version 1 of subject 'orders'"]);
    }
    registry.delete("/subjects/orders").ok();
    assert_eq!(registry.get("/subjects/Item/versions/1/referencedby").ok(), json!([]));
    registry.delete("/subjects/Item").ok();
    assert_eq!(registry.post("/subjects/orders?deleted=true", &order()).ok()["id"], 2);
    for path in ["/subjects/Item?permanent=true", "/subjects/Item/versions/1?permanent=true"] {
        registry.delete(path).refused_naming(42206, &["soft-deleted"]);
    }
    registry.delete("/subjects/orders?permanent=true").ok();
    assert_eq!(registry.delete("/subjects/Item?permanent=true").ok(), json!([1]));
}

#[test]
fn references_within_a_subject_do_not_keep_it() {
    let registry = with_an_order();
    registry.set_level("Item", "NONE");
    registry.register("Item", &order());
    registry.delete("/subjects/Item").refused(42206);
    registry.delete("/subjects/orders").ok();
    registry.delete("/subjects/Item/versions/1").refused(42206);
    assert_eq!(registry.delete("/subjects/Item").ok(), json!([1, 2]));
}

/// Both types of each layer use both of the layer below, so there are 2^32 paths from the top.
fn climb_a_ladder_of_diamonds(language: Language) {
    let (registry, mut below) = (Fixture::new(), Vec::new());
    for depth in 0..32 {
        let layer = vec![format!("L{depth}"), format!("R{depth}")];
        for name in &layer {
            registry.register(name, &language(name, &below));
        }
        below = layer;
    }
    let top = language("Top", &below);
    let id = registry.register("Top", &top);
    registry.offer("Above", &language("Above", &["Top".into()])).refused_naming(42201, &["32 deep"]);

    let registry = registry.restart();
    assert_eq!(registry.post("/compatibility/subjects/Top/versions", &top).ok(), json!({ "is_compatible": true }));
    assert_eq!(registry.get(&format!("/schemas/ids/{id}?format=serialized")).ok()["references"], top["references"]);
}

#[test]
fn diamonds_do_not_multiply_in_avro() {
    climb_a_ladder_of_diamonds(avro);
}

#[test]
fn diamonds_do_not_multiply_in_protobuf() {
    climb_a_ladder_of_diamonds(protobuf);
}

#[test]
fn diamonds_do_not_multiply_in_json_schema() {
    climb_a_ladder_of_diamonds(json);
}

#[test]
fn references_are_limited_in_number_and_in_bytes() {
    let registry = Fixture::new();
    registry.register("small", &json_schema(json!({})));
    registry.register("large", &json_schema(json!({ "description": "x".repeat(1_000_000) })));
    let many = |subject: &str, count: usize| {
        let references =
            (0..count).map(|number| json!({ "name": format!("n{number}"), "subject": subject, "version": 1 }));
        with(json_schema(json!({ "title": subject })), "references", references.collect())
    };
    registry.offer("a", &many("small", 257)).refused_naming(42201, &["256 schemas"]);
    registry.offer("a", &many("large", 9)).refused_naming(42201, &["8388608 bytes"]);
    registry.register("wide", &many("small", 256));
    registry.offer("a", &many("wide", 1)).refused_naming(42201, &["256 schemas"]);
    assert_eq!(registry.register("a", &numbered(1)), 4);
}
