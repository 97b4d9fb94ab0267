//! What one instance answers.

use crate::shop::*;

#[test]
fn rows_windows_and_versions_have_one_shape() {
    let shop = Shop::new();
    let last = after(&shop.sell([("a/b c", 5, 1000), ("a/b c", 7, 3_600_500)]));
    let served = Instance::start(shop.config("one"));

    let row = served.json(&format!("/stores/totals/keys/a%2Fb%20c?{last}"));
    assert_eq!(
        row,
        json!({"key": "a/b c", "value": 12, "timestamp": 3_600_500, "partition": row["partition"].as_u64()})
    );
    assert_eq!(served.json("/stores/totals/keys?key=a%2Fb+c"), json!({"rows": [row], "next": null}));
    assert_eq!(served.json(&format!("/stores/accounts/keys/7?{last}"))["value"], json!({"owner": "a/b c"}));

    let hours = served.json("/stores/hourly/keys/a%2Fb%20c/windows");
    assert_eq!(
        column(&hours, "window"),
        json!([{"start": 0, "end": 3_600_000}, {"start": 3_600_000, "end": 7_200_000}])
    );
    assert_eq!(served.json("/stores/hourly/keys/a%2Fb%20c"), hours["rows"][1]);
    assert_eq!(served.json("/stores/hourly/keys?until=0")["rows"], json!([hours["rows"][0]]));

    let versions = served.json("/stores/prices/keys/a%2Fb%20c/versions");
    assert_eq!((column(&versions, "value"), column(&versions, "until")), (json!([5, 7]), json!([3_600_500, null])));
    assert_eq!(served.json("/stores/prices/keys/a%2Fb%20c?as_of=2000"), versions["rows"][0]);
}

#[test]
fn a_scan_takes_a_prefix_or_a_range_in_either_direction() {
    let shop = Shop::new();
    shop.sell(["", "10", "ab", "ac", "b", "<b>"].map(|key| (key, 1, 1)));
    let served = Instance::start(shop.config("one"));
    let keys = |query: &str| column(&served.json(&format!("/stores/totals/keys?{query}")), "key");

    eventually(|| keys("") == json!(["", "10", "<b>", "ab", "ac", "b"]));
    assert_eq!((keys("key="), keys("key=10"), keys("prefix=a")), (json!([""]), json!(["10"]), json!(["ab", "ac"])));
    assert_eq!(keys("from=ab&to=b&reverse=true"), json!(["b", "ac", "ab"]));
    let markup = served.get("/stores/totals/keys/%3Cb%3E");
    assert_eq!(
        (markup.header("content-type"), markup.header("x-content-type-options")),
        (Some("application/json"), Some("nosniff"))
    );
}

#[test]
fn each_kind_of_mistake_has_its_own_answer() {
    let shop = Shop::new();
    let written = shop.sell([("a", 1, 1)]);
    let served = Instance::start(shop.config("one"));
    let unwritten = format!("/stores/totals/keys/a?after={}:{}:9&wait_ms=0", written.topic(), written.partition());
    for (path, expected) in [
        ("/stores/nothing/keys/a", "404 unknown_store"),
        ("/stores/secret/keys/a", "404 unknown_store"),
        ("/stores/totals/keys/nobody", "404 no_row"),
        ("/stores/totals/keys/a/b", "404 unknown_route"),
        ("/stores/accounts/keys/seven", "400 bad_key"),
        ("/stores/accounts/keys?from=1.5", "400 bad_key"),
        ("/stores/totals/keys/%FF", "400 bad_key"),
        ("/stores/totals/keys?key=%FF", "400 bad_key"),
        ("/stores/totals/keys?limit=1001", "400 bad_request"),
        ("/stores/totals/keys?limt=1", "400 bad_request"),
        ("/stores/totals/keys?cursor=!", "400 bad_request"),
        ("/stores/totals/keys?prefix=a&from=b", "400 bad_request"),
        ("/stores/totals/keys/a?limit=1", "400 bad_request"),
        ("/stores/totals/keys/a?as_of=1", "400 bad_request"),
        ("/stores/totals/keys/a?after=sales", "400 bad_request"),
        ("/stores/totals/keys/a?wait_ms=30001", "400 bad_request"),
        ("/stores/totals/keys/a/windows", "400 bad_request"),
        ("/stores/totals/changes?prefix=a", "400 bad_request"),
        (&unwritten, "503 behind"),
    ] {
        assert_eq!(served.failure(path), expected, "{path}");
    }
    assert!(matches!(served.get(&format!("/stores/totals/keys/{}", "k".repeat(70_000))).status, 414 | 431));
    assert_eq!(served.send("POST", "/peer/query", &vec![0; 1 << 20 | 1]).unwrap().status, 413);
    assert_eq!(
        column(&json!({"rows": served.json("/stores")["stores"]}), "name"),
        json!(["accounts", "hourly", "prices", "totals"])
    );
}

#[test]
fn probes_and_stores_follow_the_instance_from_before_its_start_to_after_its_end() {
    let shop = Shop::new();
    let (mut app, http, _) = app(shop.config("one"));
    let served = Browser::new(http.serve(&mut app).unwrap().unwrap());
    let probes = || ["/live", "/ready"].map(|path| served.get(path).status);
    assert_eq!(probes(), [200, 503]);
    let early = served.get("/stores/totals/keys/a");
    assert_eq!((early.status, early.header("retry-after")), (503, Some("1")));
    assert_eq!(early.json()["error"], "in_motion");

    let running = app.start().unwrap();
    eventually(|| probes() == [200, 200]);
    assert!(served.get("/metrics").text().contains("\nvltava_ready{application=\"shop-"));
    assert_eq!(served.get("/").header("location"), Some("console/"));
    running.request_close();
    eventually(|| probes() == [503, 503]);
    assert_eq!(served.failure("/stores/totals/keys/a"), "503 unavailable");
    running.close().unwrap();
    assert!(served.send("GET", "/live", b"").is_err());
}

#[test]
fn clients_that_never_read_or_never_ask_are_limited_and_keep_no_probe_out() {
    let shop = Shop::new();
    // Each of these bytes takes six in JSON, so their one page is twice what a socket holds.
    shop.sell((0..48).map(|n| (format!("{n}{}", "\u{1}".repeat(30_000)), 1, 1)));
    let served = Instance::start(shop.config("one"));
    let size = || served.get("/stores/totals/keys").header("content-length").unwrap().parse::<usize>().unwrap();
    eventually(|| size() > 48 * 6 * 30_000);

    let mut stalled = Vec::new();
    eventually(|| stalled.push_mut(served.get("/stores/totals/keys")).status == 429);
    assert!(stalled.len() <= 17, "{}", stalled.len());
    assert_eq!(served.failure("/stores/totals/keys/nobody"), "404 no_row");
    let idle = Vec::from_iter((0..512).map(|_| std::net::TcpStream::connect(served.address).unwrap()));
    assert_eq!(served.get("/live").status, 200);
    eventually(|| served.get("/stores/totals/keys?prefix=x").status == 200);
    drop(idle);
}

#[test]
fn the_routes_can_be_nested_in_a_server_of_ones_own() {
    let (shop, runtime) = (Shop::new(), tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());
    let mount = |name: &str| {
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let config = shop.config(name).set("application.server", format!("{address}/inner/"));
        let (mut app, http, _) = app(config.set("http.allow.anonymous", true));
        let router = axum::Router::new().nest("/inner", http.router(&mut app).unwrap());
        runtime.spawn(axum::serve(listener, router).into_future());
        (app.start().unwrap(), Browser::new(address))
    };
    let ((one, first), (two, _)) = (mount("one"), mount("two"));
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));

    eventually(|| [&one, &two].iter().all(|it| it.has_settled() && it.tasks().len() == PARTITIONS as usize));
    shop.sell((0..20).map(|n| (format!("k{n}"), 1, 1)));
    eventually(|| column(&first.get("/inner/stores/totals/keys").json(), "value") == json!(vec![1; 20]));
    assert_eq!(first.get("/inner").header("location"), Some("./inner/console/"));
}
