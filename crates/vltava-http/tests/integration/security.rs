//! Who can read what.

use crate::shop::*;

fn refusal(config: Config) -> String {
    let (mut app, http, _) = app(config);
    let error = http.serve(&mut app).unwrap_err();
    assert_eq!(error.kind(), vltava::ErrorKind::Config);
    error.to_string()
}

#[test]
fn nothing_listens_unless_it_is_configured_and_bad_settings_are_named() {
    let config = || Config::new("shop").set("bootstrap.servers", "localhost:1");
    let (mut unserved, http, _) = app(config());
    assert_eq!(http.serve(&mut unserved).unwrap(), None);
    let (mut mounted, http, _) = app(config());
    assert!(http.router(&mut mounted).unwrap_err().to_string().contains("`http.token`"));

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (key, value, complaint) in [
        ("application.server", "localhost", "`host:port`"),
        ("application.server", "0.0.0.0:7070", "wildcard"),
        ("application.server", "localhost:0/inner", "`http.listen`"),
        ("application.server", &taken.local_addr().unwrap().to_string(), "cannot listen"),
        ("http.listen", "0.0.0.0:0", "open to anyone"),
        ("http.token", "", "none empty"),
        ("http.allow.anonymous", "yes", "`true` or `false`"),
        ("http.tls.key.location", "key.pem", "go together"),
        ("http.tls.ca.location", "Cargo.toml", "cannot use Cargo.toml for TLS"),
    ] {
        let said = refusal(config().set("application.server", "localhost:0").set(key, value));
        assert!(said.contains(complaint), "{key}: {said}");
    }
    let behind_a_proxy = config().set("application.server", "shop.example:443").set("http.listen", "127.0.0.1:0");
    assert!(refusal(behind_a_proxy).contains("open to anyone"));
}

#[test]
fn tokens_and_tls_hold_for_clients_and_between_instances() {
    let (shop, issued) = (Shop::new(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let file = |name: &str, text: String| {
        std::fs::write(shop.dir.path().join(name), text).unwrap();
        shop.dir.path().join(name).display().to_string()
    };
    // As an editor on Windows saves it.
    let certificate = file("certificate.pem", format!("\u{feff}{}", issued.cert.pem().replace('\n', "\r\n")));
    let key = file("key.pem", issued.signing_key.serialize_pem());
    let secured = |name, tokens| {
        let config = shop.config(name).set("http.token", tokens).set("http.tls.ca.location", &certificate);
        config.set("http.tls.certificate.location", &certificate).set("http.tls.key.location", &key)
    };
    let (one, two) = (Instance::start(secured("one", "old, new")), Instance::start(secured("two", "new,old")));
    await_sharing([&one, &two]);
    shop.sell((0..20).map(|n| (format!("k{n}"), 1, 1)));

    assert!(one.send("GET", "/live", b"").is_err());
    let stranger = one.trusting(&issued.cert);
    assert_eq!(["/live", "/ready", "/console/", "/openapi.json"].map(|path| stranger.get(path).status), [200; 4]);
    for path in
        ["/stores", "/stores/totals/keys/k1", "/stores/totals/changes", "/metrics", "/status", "/status/instance"]
    {
        assert_eq!(stranger.failure(path), "401 unauthorized", "{path}");
        assert_eq!(stranger.with("authorization: Bearer ol").failure(path), "401 unauthorized", "{path}");
    }
    assert_eq!(stranger.send("POST", "/peer/query", b"").unwrap().status, 401);
    let client = stranger.with("authorization: bearer new");
    eventually(|| column(&client.get("/stores/totals/keys").json(), "value") == json!(vec![1; 20]));

    two.running.close().unwrap();
    let two = Instance::start(secured("two", "other"));
    await_sharing([&one, &two]);
    eventually(|| client.get("/stores/totals/keys?wait_ms=0").text().contains("valid bearer token"));

    let other = file("other.pem", rcgen::KeyPair::generate().unwrap().serialize_pem());
    assert!(refusal(secured("three", "x").set("http.tls.key.location", other)).contains("is not the key's"));
}

#[test]
fn without_a_token_loopback_answers_only_to_its_own_names_and_peers_only_to_members() {
    let shop = Shop::new();
    let served = Instance::start(shop.config("one"));
    assert_eq!(served.with("host: localhost:1").get("/stores").status, 200);
    assert_eq!(served.with("host: shop.example").failure("/stores"), "403 forbidden");

    // A version, and then a request whose fields are all empty, the group's password among them.
    let well_formed = [&[0, 1][..], &[0; 128]].concat();
    let refused = served.send("POST", "/peer/query", &well_formed).unwrap().json();
    assert!(refused["message"].as_str().unwrap().contains("members of one group"), "{refused}");
    assert_eq!(served.send("POST", "/peer/query", b"\xff\xff\xff").unwrap().status, 400);
}

#[test]
fn beyond_loopback_and_without_a_token_the_status_has_nothing_of_any_record() {
    let shop = Shop::new();
    shop.sell([("private", 1, 100 * 86_400_000), ("private", 1, 1)]);
    let drops = |name: &str, config: Config| {
        let (mut app, ..) = app(config.set("application.server", "shop.example:1").set("http.listen", "127.0.0.1:0"));
        let served = Browser::new(Http::new().serve(&mut app).unwrap().unwrap());
        let running = app.start().unwrap();
        shop.sell([("private", 1, 2)]);
        eventually(|| running.dropped(DropReason::Late) > 0);
        let account = served.json("/status/instance");
        assert_eq!(served.get("/metrics").status, 200, "{name}");
        (account["samples_withheld"].clone(), account["drops"][0]["reason"].clone())
    };
    assert_eq!(drops("closed", shop.config("one")), (json!(true), json!(null)));
    assert_eq!(drops("open", shop.config("one").set("http.allow.anonymous", true)), (json!(false), json!("late")));
}
