//! Holds the OpenAPI document to what is served.

use crate::shop::*;

#[test]
fn every_documented_route_takes_its_parameters_and_answers_in_its_schema() {
    let shop = Shop::new();
    let written = after(&shop.sell([("a", 5, 1), ("a", 7, 2)]));
    let served = Instance::start(shop.config("one"));
    let (document, mut schemas, mut compiler) =
        (served.json("/openapi.json"), boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:api", document.clone()).unwrap();
    let mut check = |pointer: String, json: Value| {
        let schema = compiler.compile(&format!("urn:api#{pointer}"), &mut schemas).unwrap();
        schemas.validate(&json, schema).unwrap_or_else(|error| panic!("{pointer}: {error}"));
    };
    served.json(&format!("/stores/prices/keys/a?{written}"));

    for (route, item) in document["paths"].as_object().unwrap() {
        let store = if route.ends_with("windows") { "hourly" } else { "prices" };
        let path = route.replace("{store}", store).replace("{key}", "a");
        let names = item["get"]["parameters"].as_array().into_iter().flatten();
        let names = names.map(|parameter| parameter["$ref"].as_str().unwrap().rsplit('/').next().unwrap());
        let example = |name| match name {
            "store" | "pathKey" => String::new(),
            "after" => written.clone(),
            "reverse" => "reverse=true".into(),
            "cursor" => "cursor=AAAAAA".into(),
            "partition" => format!("partition={}", written.split(':').nth(1).unwrap()),
            _ => format!("{name}=2"),
        };
        for query in names.map(example).chain([String::new()]) {
            let reply = served.get(&format!("{path}?{query}"));
            let kind = reply.header("content-type").unwrap().split(';').next().unwrap().to_owned();
            assert_eq!(reply.status, 200, "{path}?{query}");
            assert!(item["get"]["responses"]["200"]["content"][&kind].is_object(), "{path}: {kind}");
            if kind == "application/json" {
                let route = route.replace('/', "~1").replace('{', "%7B").replace('}', "%7D");
                check(format!("/paths/{route}/get/responses/200/content/application~1json/schema"), reply.json());
            }
        }
    }
    check("/components/schemas/Failure".into(), served.get("/stores/nothing/keys").json());
}
