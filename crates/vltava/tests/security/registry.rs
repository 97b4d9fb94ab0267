//! How a schema registry is reached and let in to.

use vltava::codec::registry;

use crate::support::*;

fn registry_at(url: &str) -> Config {
    config("unused:0", "PLAINTEXT").set("schema.registry.url", url)
}

fn subjects(config: &Config) -> Result<Vec<String>, registry::Error> {
    let client = config.schema_registry().unwrap();
    let outcome = block_on(client.subjects());
    assert_discreet(format!("{config:?} {client:?} {outcome:?}"));
    outcome
}

fn answering() -> Issuer {
    Issuer::new(None, |_| http(200, r#"["orders-value"]"#))
}

#[test]
fn a_password_or_a_token_is_sent_however_it_is_given() {
    let server = answering();
    let (plain, basic) = (registry_at(&server.url), "Authorization: Basic c2hvcDpodW50ZXIyQA==\r");
    for (config, header) in [
        (
            plain
                .clone()
                .set("basic.auth.credentials.source", "USER_INFO")
                .set("basic.auth.user.info", "shop:hunter2@"),
            basic,
        ),
        (plain.clone().set("schema.registry.basic.auth.user.info", "shop:hunter2@"), basic),
        (registry_at(&server.url.replace("://", "://shop:hunter2%40@")), basic),
        (plain.clone().set("bearer.auth.token", SECRET), "Authorization: Bearer hunter2\r"),
        (plain.set("bearer.auth.logical.cluster", "lsrc-1"), "Target-Sr-Cluster: lsrc-1\r"),
    ] {
        assert_eq!(subjects(&config).unwrap(), ["orders-value"]);
        assert_says(server.requests.lock().unwrap().last().unwrap(), &["GET /oauth/token/subjects ", header]);
    }
}

#[test]
fn an_issued_token_is_kept_until_it_is_refused() {
    let issuer = Issuer::new(None, |request| grant(&format!("t{request}")));
    let server = Issuer::new(None, |request| if request == 2 { http(401, "") } else { http(200, "[]") });
    let config = registry_at(&server.url)
        .set("bearer.auth.issuer.endpoint.url", &issuer.url)
        .set("bearer.auth.client.id", "shop")
        .set("bearer.auth.client.secret", SECRET);
    let client = config.schema_registry().unwrap();
    (0..3).for_each(|_| assert!(block_on(client.subjects()).unwrap().is_empty()));
    let requests = server.requests.lock().unwrap();
    let tokens = requests.iter().map(|request| &request.split_once("Bearer ").unwrap().1[..2]);
    assert_eq!(Vec::from_iter(tokens), ["t0", "t0", "t0", "t1"]);
}

#[test]
fn only_what_may_pass_is_worth_another_try_and_only_the_registry_can_say_that_a_schema_is_missing() {
    let missing = r#"{"error_code":40403,"message":"Schema \u001b[31m not found"}"#;
    for (response, phrase, is_retriable, is_not_found) in [
        (http(401, r#"{"message":"not hunter2"}"#), "other credentials", false, false),
        (http(403, ""), "do not allow", false, false),
        (http(404, missing), "Schema  [31m not found", false, true),
        (http(404, "<h1>nginx</h1>"), "HTTP status 404", false, false),
        (http(503, ""), "HTTP status 503", true, false),
        (http(200, "<h1>Back soon</h1>"), "not JSON", true, false),
        (String::new(), "127.0.0.1", true, false),
    ] {
        let error = subjects(&registry_at(&Issuer::new(None, move |_| response.clone()).url)).unwrap_err();
        assert_says(&error, &["the schema registry at 127.0.0.1:", phrase]);
        assert_eq!((error.is_retriable(), error.is_not_found()), (is_retriable, is_not_found), "{error}");
    }
}

#[test]
fn the_next_url_takes_over_from_one_that_fails() {
    let (broken, server) = (Issuer::new(None, |_| http(500, "")), answering());
    let client = registry_at(&format!("{}, {}", broken.url, server.url)).schema_registry().unwrap();
    (0..2).for_each(|_| assert_eq!(block_on(client.subjects()).unwrap(), ["orders-value"]));
    assert_eq!([broken, server].map(|it| it.requests.lock().unwrap().len()), [1, 2]);
}

#[test]
fn a_registry_must_be_trusted_and_may_want_a_certificate() {
    let (authority, clients) = (Authority::new(), Authority::new());
    let server = Issuer::new(Some(authority.issue("127.0.0.1").server(Some(&clients))), |_| http(200, "[]"));
    let trusting =
        |it: &Authority| registry_at(&server.url).set("schema.registry.ssl.truststore.certificates", it.pem());
    for (config, phrase) in [(trusting(&clients), "not signed"), (trusting(&authority), "wants a client certificate")] {
        let error = subjects(&config).unwrap_err();
        assert!(error.to_string().contains(phrase) && !error.is_retriable(), "{error}");
    }
    let own = clients.issue("shop");
    let config = trusting(&authority)
        .set("schema.registry.ssl.keystore.key", own.key)
        .set("schema.registry.ssl.keystore.certificate.chain", own.certificate);
    assert!(subjects(&config).unwrap().is_empty());
}

#[test]
fn settings_that_cannot_work_are_refused_without_showing_a_secret() {
    let plain = || registry_at("http://127.0.0.1:1");
    for (config, phrase) in [
        (registry_at(""), "`schema.registry.url` must be set"),
        (registry_at("shop:hunter2@127.0.0.1:8081"), "must begin with https://"),
        (registry_at("http://shop:hunter2@127.0.0.1:port"), "SCHEME://HOST"),
        (plain().set("basic.auth.user.info", SECRET), "USER:PASSWORD"),
        (plain().set("basic.auth.user.info", "shop:hunter2").set("bearer.auth.token", SECRET), "only one of"),
        (plain().set("bearer.auth.token", "hunter2\r\nHost: other"), "control characters"),
        (plain().set("schema.registry.ssl.truststore.locaton", "ca.pem"), "there is no setting"),
        (plain().set("value.subject.name.strategy", "com.example.Mine"), "TopicRecordNameStrategy"),
        (plain().set("auto.register.schemas", true).set("use.latest.version", true), "only one of"),
    ] {
        let error = config.schema_registry().unwrap_err();
        assert_says(&error, &[phrase]);
        assert_discreet(error.to_string());
    }
}

#[test]
fn references_that_never_end_are_refused() {
    let circular = r#"{"id":1,"version":1,"schema":"\"A\"","references":[{"name":"A","subject":"a","version":1}]}"#;
    let client = registry_at(&Issuer::new(None, |_| http(200, circular)).url).schema_registry().unwrap();
    assert_says(&block_on(client.schema(1)).unwrap_err(), &["32 deep"]);
}
