//! Holds the routes to `api/routes.txt`. The router names its paths, and a running instance shows what each takes.

use crate::shop::*;

#[test]
fn the_routes_are_those_of_the_baseline() {
    let shop = Shop::new();
    let written = after(&shop.sell([("a", 5, 1), ("a", 7, 2)]));
    let served = Instance::start(shop.config("one"));
    served.json(&format!("/stores/prices/keys/a?{written}"));
    let example = |name: &str| match name {
        "after" => written.clone(),
        "reverse" => "reverse=true".into(),
        "cursor" => "cursor=AAAAAA".into(),
        "partition" => format!("partition={}", written.split(':').nth(1).unwrap()),
        _ => format!("{name}=2"),
    };

    let mut lines = Vec::new();
    for route in routes(&shop) {
        let store = if route.ends_with("windows") { "hourly" } else { "prices" };
        let path = route.replace("{store}", store).replace("{key}", "a");
        let refusal = served.send("OPTIONS", &path, b"").unwrap();
        for method in refusal.header("allow").unwrap().split(',').filter(|&method| method != "HEAD") {
            let names = if method == "GET" { parameters(&served, &path) } else { Vec::new() };
            let taken = names.iter().filter(|name| served.get(&format!("{path}?{}", example(name))).status == 200);
            lines.push(vltava_baseline::line(&format!("{method} {route}"), taken));
        }
    }
    vltava_baseline::assert_promises("api/routes.txt", lines);
}

/// Only its `Debug` lists a router's paths. The console's files are left out, since nothing but its page asks for them.
fn routes(shop: &Shop) -> BTreeSet<String> {
    let (mut app, http, _) = app(shop.config("unserved").set("http.allow.anonymous", true));
    let shown = format!("{:?}", http.router(&mut app).unwrap());
    let paths = shown.split('"').filter(|text| text.starts_with('/') && !text.contains("__private__"));
    paths.filter(|path| !(path.starts_with("/console/") && path.contains('.'))).map(Into::into).collect()
}

/// The names that the refusal of an unknown parameter offers in its place.
fn parameters(served: &Instance, path: &str) -> Vec<String> {
    let reply = served.get(&format!("{path}?unknown=1"));
    let said = if reply.status == 400 { reply.json().to_string() } else { String::new() };
    let offered = said.split_once("expected one of").unwrap_or_default().1;
    offered.split('`').skip(1).step_by(2).map(Into::into).collect()
}
