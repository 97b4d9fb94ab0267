//! Canonical source, imports, and a registry's rules.

use super::super::file::File;
use super::{LEGACY, SHOP, proto3, refused, to_json};
use crate::Schema;

#[test]
fn source_and_protocs_descriptor_have_one_canonical_text() {
    for (source, descriptor) in [(SHOP, include_str!("shop.base64")), (LEGACY, include_str!("legacy.base64"))] {
        let text = Schema::protobuf(source).normalized().unwrap();
        for same in [descriptor, &text, &Schema::protobuf(source).to_descriptor_base64().unwrap()] {
            assert_eq!(Schema::protobuf(same).normalized().unwrap(), text);
        }
        // Nothing is lost. The lines are sorted, since maps in options have no order.
        let [before, after] = [source, &text].map(|text| {
            let mut file = File::with_options(&Schema::protobuf(text)).unwrap().declared().unwrap();
            file.clear_field_by_name("dependency");
            let mut printed = Vec::from_iter(
                format!("{file:#}").lines().map(|line| line.replace(['[', ']', ','], "").trim().to_owned()),
            );
            printed.sort();
            printed
        });
        assert_eq!(before, after);
    }
}

#[test]
fn canonical_text_is_plain_source() {
    let schema = proto3(
        "package p; // A note.\nmessage A{map<int32,A>m=2;optional string s=1[deprecated=true];enum E{X=0;}}message B{}",
    );
    let expected = "syntax = \"proto3\";\npackage p;\n\nmessage A {\n  map<int32, .p.A> m = 2;\n  \
        optional string s = 1 [deprecated = true];\n  enum E {\n    X = 0;\n  }\n}\n\nmessage B {}\n";
    assert_eq!(schema.normalized().unwrap(), expected);
}

#[test]
fn googles_and_confluents_files_need_no_reference() {
    let names = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text money \
        month phone_number postal_address quaternion timeofday";
    let imports: String = names.split(' ').map(|name| format!("import \"google/type/{name}.proto\";")).collect();
    let schema = proto3(&format!(
        r#"{imports} import "confluent/types/decimal.proto"; import "confluent/type/variant.proto";
        message M {{ google.type.Date day = 1; confluent.type.Decimal sum = 2 [(confluent.field_meta) = {{
            params: [{{ value: "8", key: "precision" }}, {{ value: "2", key: "scale" }}] }}]; }}"#
    ));
    let text = schema.normalized().unwrap();
    assert!(
        text.contains(r#"import "confluent/meta.proto";"#) && text.contains(r#"{ key: "scale" value: "2" }"#),
        "{text}"
    );
    assert_eq!(to_json(&schema, b"\x0a\x02\x10\x05").unwrap(), r#"{"day":{"year":0,"month":5,"day":0}}"#);
}

#[test]
fn public_imports_reach_through_any_number_of_files() {
    let c = proto3(r#"import public "d";"#).with_reference("d", proto3("message D {}"));
    let b = proto3(r#"import public "c";"#).with_reference("c", c);
    let schema = proto3(r#"import "b"; message A { D d = 1; }"#).with_reference("b", b.clone());
    let descriptor = Schema::protobuf(&schema.to_descriptor_base64().unwrap()).with_reference("b", b);
    assert_eq!(
        descriptor.normalized().unwrap(),
        "syntax = \"proto3\";\n\nimport \"b\";\n\nmessage A {\n  .D d = 1;\n}\n"
    );
}

#[test]
fn an_unknown_option_is_invalid_but_keeps_no_record_from_being_read() {
    let schema = proto3("message M { int32 n = 1 [(acme.secret) = true]; }");
    refused(schema.normalized(), "`M.n`: name 'acme.secret' is not defined");
    assert_eq!(to_json(&schema, b"\x08\x01").unwrap(), r#"{"n":1}"#);
}

#[test]
fn a_registry_holds_confluents_rules_against_a_new_version() {
    let proto2 = |body: &str| Schema::protobuf(&format!("message M {{ {body} }}"));
    let message = |body: &str| proto3(&format!("message M {{ {body} }}"));
    let imported = |body: &str| proto3(r#"import "i"; message N { M m = 1; }"#).with_reference("i", message(body));
    for (written, reader, expected) in [
        (message("int32 a = 1; string b = 2;"), message("uint64 renamed = 1; double c = 3;"), ""),
        (message("string a = 1; E e = 2; enum E { X = 0; }"), message("repeated bytes a = 1; int32 e = 2;"), ""),
        (
            message("int32 a = 1; map<int32, M> m = 2;"),
            message("oneof o { int32 a = 1; M b = 3; } map<int64, M> n = 2;"),
            "",
        ),
        (proto3("message A {} message B {}"), proto3("message C {} message B {} message A {}"), ""),
        (
            message("int32 a = 1;"),
            message("sint32 a = 1;"),
            "field `M.a` (1) is written as `int32`, but read as `sint32`",
        ),
        (message("float a = 1;"), message("fixed32 a = 1;"), "`M.a`"),
        (message("bytes a = 1;"), message("M a = 1;"), "`M.a`"),
        (message("repeated int32 a = 1;"), message("int32 a = 1;"), "written as `repeated int32`"),
        (message("optional int32 a = 1;"), message("repeated int32 a = 1;"), "written as `optional int32`"),
        (message("map<int32, M> a = 1;"), message("map<string, M> a = 1;"), "`M.AEntry.key`"),
        (message("M a = 1; message N {}"), message("N a = 1; message N {}"), "written as `M`, but read as `M.N`"),
        (message("message N {}"), message(""), "message `M.N` is missing"),
        (proto3("package a;"), proto3("package b;"), "the package is written as `a`"),
        (imported("int32 a = 1;"), imported("string a = 1;"), "`M.a`"),
        (proto2(""), proto2("required int32 a = 1;"), "`M.a` (1) is required, but"),
        (proto2("required int32 a = 1;"), proto2(""), "`M.a` (1) is required by the writer"),
        (message("M a = 1; M b = 2;"), message("oneof o { M a = 1; M b = 2; }"), "`M.b` (2) shares a oneof with `a`"),
        (message("oneof o { M a = 1; } M b = 2;"), message("oneof o { M a = 1; M b = 2; }"), "`M.b` (2) shares"),
        (message("oneof o { M a = 1; M b = 2; }"), message("oneof o { M a = 1; }"), "`M.b` (2) is missing from"),
    ] {
        let reasons = reader.obstacles_to_reading(&written).unwrap();
        assert!(
            reasons.len() == usize::from(!expected.is_empty()) && reasons.concat().contains(expected),
            "{reasons:?} for {reader:?}"
        );
        assert_eq!(reader.obstacles_to_reading(&reader).unwrap(), [""; 0]);
    }
}
