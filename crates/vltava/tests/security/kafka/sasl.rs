//! Each mechanism, with right and wrong credentials, and past the end of a session.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use vltava_client::security::{Certificates, Sasl, Tls, TlsOptions, TokenSource};

use super::*;

/// The broker's `connections.max.reauth.ms`.
const SESSION: Duration = Duration::from_secs(5);

/// An unsigned token for `alice`, which expires in so many seconds.
fn token(seconds: i64) -> String {
    let expiry = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + seconds;
    let parts = [r#"{"alg":"none"}"#.into(), format!(r#"{{"sub":"alice","exp":{expiry}}}"#)];
    parts.map(|json: String| BASE64_URL_SAFE_NO_PAD.encode(json) + ".").concat()
}

#[test]
#[ignore = "needs Apache Kafka"]
fn each_mechanism_with_a_password() {
    admin::enrol_alice();
    let as_user = |listener, mechanism, options| log_in(on(listener, listener), mechanism, options);
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        assert_works(&as_user("SASL_SSL", mechanism, "username=alice password=hunter2"));
        for wrong in ["username=alice password=hunter22", "username=nobody password=hunter2"] {
            assert_refused(&as_user("SASL_SSL", mechanism, wrong), &[mechanism, "refused the credentials"]);
        }
    }
    assert_works(&as_user("SASL_PLAINTEXT", "SCRAM-SHA-256", "username=alice password=hunter2"));
    let not_offered = as_user("SASL_PLAINTEXT", "SCRAM-SHA-512", "username=alice password=hunter2");
    assert_refused(&not_offered, &["sasl.mechanism is SCRAM-SHA-512, but the listener offers", "PLAIN"]);
}

#[test]
#[ignore = "needs Apache Kafka"]
fn each_source_of_tokens() {
    let bearer = |options| log_in(on("SASL_SSL", "SASL_SSL"), "OAUTHBEARER", options);
    let from = |url| bearer("clientId=a clientSecret=hunter2").set("sasl.oauthbearer.token.endpoint.url", url);
    assert_works(&bearer(
        r#"unsecuredLoginStringClaim_sub="alice" unsecuredLoginListClaim_scope="|a|b" unsecuredLoginExtension_trace="1""#,
    ));
    assert_works(&bearer("").oauth_tokens(|| Ok((token(600), Duration::from_secs(600)))));
    assert_works(&from(Issuer::new(None, |_| grant(&token(3600))).url));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, token(600) + "\n").unwrap();
    assert_works(&from(format!("file://{}", file.path().display())));
    std::fs::write(&file, token(-600)).unwrap();
    assert_refused(&from(format!("file:{}", file.path().display())), &["refused the credentials", "invalid_token"]);
}

#[test]
#[ignore = "needs Apache Kafka"]
fn busy_connections_outlive_their_sessions() {
    admin::enrol_alice();
    let issued = Arc::new(AtomicUsize::new(0));
    let counted = issued.clone();
    let tokens = TokenSource::callback(move || {
        counted.fetch_add(1, SeqCst);
        Ok((token(600), SESSION))
    });
    let trusted = Certificates::read(&std::fs::read(file("ca.crt")).unwrap(), None).unwrap();
    let (tls, address) = (Tls::new(TlsOptions::new(trusted)).unwrap(), Arc::from(variable("SASL_SSL")));
    let clients = [
        Sasl::plain("alice", SECRET),
        Sasl::scram_sha_256("alice", SECRET, false),
        Sasl::scram_sha_512("alice", SECRET, false),
        Sasl::oauth_bearer(tokens, []).unwrap(),
    ]
    .map(|sasl| connect(&address, |options| (options.tls, options.sasl) = (Some(tls.clone()), Some(sasl))));

    // `send` tries once, so a connection that the broker closed would show.
    let end = Instant::now() + SESSION + SESSION / 5;
    let ask = |client: &Client| client.send(&address, MetadataRequest { topics: Some(vec![]), ..Default::default() });
    eventually(|| {
        let in_flight: Vec<_> = clients.iter().cycle().take(12).map(ask).collect();
        in_flight.into_iter().for_each(|response| assert_eq!(block_on(response).unwrap().brokers.len(), 1));
        Instant::now() > end
    });
    assert!(issued.load(SeqCst) >= 2);
}
