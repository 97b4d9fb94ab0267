//! Who is let in, TLS, and where secrets go.

use vltava_connect::http::{Endpoint, Listener};

use crate::destination::{Destination, Reply};
use crate::rig::*;
use crate::sink::export;
use crate::source::Site;
use crate::wire::JSON;

#[test]
fn settings_that_cannot_work_are_refused_at_once_and_show_no_secret() {
    let check = |debug: String, error: Option<vltava::Error>, complaint| {
        let error = error.unwrap_or_else(|| panic!("{debug} should be refused for {complaint}"));
        assert!(error.kind() == ErrorKind::Config && error.to_string().contains(complaint), "{error}");
        assert!(!format!("{debug} {error} {error:?}").contains("s3cret"), "{debug} {error}");
    };
    for (listener, complaint) in [
        (Listener::at("http://0.0.0.0:8080/s3cret"), "anyone who can reach it"),
        (Listener::at("http://[::]:8080"), "anyone who can reach it"),
        (Listener::at("http://localhost").token("s3cret").token(""), "not empty"),
        (Listener::at("http://me:s3cret@localhost"), "neither credentials"),
        (Listener::at("http://localhost?s3cret"), "nor a query"),
        (Listener::at("https://localhost"), "go together"),
        (Listener::at("http://localhost").tls("a.pem", "b.pem"), "go together"),
        (Listener::at("https://localhost").tls("a.pem", "b.pem"), "cannot use a.pem"),
    ] {
        check(format!("{listener:?}"), listener.json::<i64>().err(), complaint);
    }
    let local = || Endpoint::at("http://localhost/s3cret?s3cret");
    for (endpoint, complaint) in [
        (Endpoint::at("me:s3cret@localhost"), "must begin with"),
        (Endpoint::at("http://me:s3cret/x@localhost"), "%2F"),
        (Endpoint::at("http://me:s3cret#x@localhost"), "%23"),
        (Endpoint::at("http://localhost:s3cret"), "must be `SCHEME"),
        (Endpoint::at("http://localhost:65536"), "must be `SCHEME"),
        (Endpoint::at("http:///s3cret"), "must be `SCHEME"),
        (Endpoint::at("http://me:s3cret@localhost").token("s3cret"), "only one"),
        (local().token("s3cret\r\nX: y"), "without spaces"),
        (local().header("X-Key", "s3cret\r\nX: y"), "line breaks"),
        (local().header("X-Key: s3cret", ""), "no colon"),
        (local().header("Idempotency-Key", "s3cret"), "the sink's to set"),
        (local().trusts("a.pem"), "not `https`"),
    ] {
        check(format!("{endpoint:?}"), endpoint.json_arrays::<(), i64>().err(), complaint);
    }
    assert!(Listener::at("http://0.0.0.0:8080").token("a").json::<i64>().is_ok());
    assert!(Listener::at("http://[::1]:8080").json::<i64>().is_ok());
}

#[test]
fn without_a_token_no_web_page_can_post() {
    for (allows_anonymous, by_another_name) in [(false, 403), (true, 200)] {
        let site = Site::<i64>::new();
        let _running =
            site.start("one", if allows_anonymous { site.listener().allows_anonymous() } else { site.listener() });
        assert_eq!(site.port.post(&format!("{JSON}Origin: null\r\n"), "90").status(), 403);
        assert_eq!(site.port.post("Content-Type: text/plain\r\n", "90").status(), 415);
        let preflight = site.port.ask("OPTIONS /in HTTP/1.1\r\nOrigin: http://shop.example\r\n\r\n");
        assert_eq!((preflight.status(), preflight.header("access-control-allow-origin")), (403, ""));
        let renamed = format!("POST /in HTTP/1.1\r\nHost: shop.example\r\n{JSON}Content-Length: 2\r\n\r\n[]");
        assert_eq!(site.port.ask(&renamed).status(), by_another_name);
        assert_eq!(site.port.post(JSON, "1").status(), 200);
        site.expect(&[1]);
    }
}

#[test]
fn with_tokens_only_their_bearers_can_post() {
    let site = Site::<i64>::new();
    let _running = site.start("one", site.listener().token("old").token("new"));
    for wrong in ["", "Authorization: Bearer \r\n", "Authorization: Bearer ol\r\n", "Authorization: Basic old\r\n"] {
        let answer = site.port.post(&format!("{JSON}{wrong}"), "90");
        assert_eq!((answer.status(), answer.header("www-authenticate")), (401, "Bearer"), "{wrong}");
    }
    for (credentials, body) in [("Bearer old", "1"), ("bearer new", "2")] {
        assert_eq!(site.port.post(&format!("{JSON}Authorization: {credentials}\r\n"), body).status(), 200);
    }
    site.expect(&[1, 2]);
}

#[test]
fn the_sink_posts_to_the_source_in_tls_if_it_trusts_it() {
    let site = Site::<i64>::new();
    let file = |name: &str, text: String| {
        let path = site.rig.dir.path().join(name);
        std::fs::write(&path, text).map(|()| path).unwrap()
    };
    let [ours, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let both = file("both.pem", ours.cert.pem() + &ours.signing_key.serialize_pem());
    let url = site.port.url().replace("http:", "https:");
    let _running = site.start("one", Listener::at(&url).tls(&both, &both).token("t").body_bytes(40));

    let endpoint = || Endpoint::at(&url).token("t");
    let error =
        export([90_i64], endpoint().trusts(file("other.pem", other.cert.pem())).json_lines(), "fail").unwrap_err();
    assert!(error.to_string().contains("invalid peer certificate"), "{error}");
    export(0..50_i64, endpoint().trusts(&both).json_lines(), "fail").unwrap();
    site.expect(&Vec::from_iter(0..50));
}

#[test]
fn credentials_reach_the_destination_and_no_error_and_no_redirect_is_followed() {
    let elsewhere = Destination::willing();
    for (status, advice) in [(401, "the credentials"), (403, "the credentials"), (404, "path"), (307, "no redirect")] {
        let location = format!("Location: {}?s3cret", elsewhere.url());
        let destination = Destination::new(move |_| Reply::With(status, location.clone()));
        let url = format!("http://me:s3cret%2F@{}/s3cret?key=s3cret", destination.address);
        let sink =
            Endpoint::at(&url).header("X-Shop", "Žižkov; \"s3cret\"").header("Content-Type", "text/json").json_each();
        let error = export([1_i64], sink, "dead_letter").unwrap_err();
        let said = format!("{error} {error:?}");
        assert!(said.contains(&format!("http://{} answered {status}", destination.address)), "{said}");
        assert!(said.contains(advice) && !said.contains("s3cret"), "{said}");

        let [request] = &destination.requests()[..] else { panic!("it should ask once") };
        assert_eq!(request.first_line, "POST /s3cret?key=s3cret HTTP/1.1");
        assert_eq!(
            ["host", "authorization", "x-shop", "content-type"].map(|name| request.header(name)),
            [&destination.address.to_string(), "Basic bWU6czNjcmV0Lw==", "Žižkov; \"s3cret\"", "text/json"]
        );
    }
    assert!(elsewhere.requests().is_empty());
}
