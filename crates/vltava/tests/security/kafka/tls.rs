//! TLS and mutual TLS, with stores as `openssl` and `keytool` write them.

use super::*;

fn showing(keystore: &str) -> Config {
    on("MUTUAL", "SSL").set("ssl.keystore.location", file(keystore))
}

#[test]
#[ignore = "needs Apache Kafka"]
fn each_kind_of_truststore_and_each_version_of_tls() {
    assert_works(&on("SSL", "SSL"));
    assert_works(&on("SSL", "SSL").set("ssl.enabled.protocols", "TLSv1.2"));
    let trusting = |store| on("SSL", "SSL").set("ssl.truststore.location", file(store));
    for store in ["ca-openssl.p12", "ca-keytool.p12"] {
        assert_connects(&trusting(store).set("ssl.truststore.type", "PKCS12").set("ssl.truststore.password", SECRET));
        assert_refused(&trusting(store), &[store, "needs a password"]);
    }
    assert_refused(&trusting("ca.jks").set("ssl.truststore.password", SECRET), &["JKS", "keytool -importkeystore"]);
}

#[test]
#[ignore = "needs Apache Kafka"]
fn each_kind_of_keystore() {
    assert_works(&showing("client.pem"));
    for (store, password) in [
        ("client-aes.pem", "ssl.key.password"),
        ("client-3des.pem", "ssl.key.password"),
        ("client-openssl.p12", "ssl.keystore.password"),
        ("client-old.p12", "ssl.keystore.password"),
        ("client-keytool.p12", "ssl.keystore.password"),
    ] {
        assert_connects(&showing(store).set(password, SECRET));
        assert_refused(&showing(store).set(password, "hunter22"), &[store, "password is wrong"]);
    }
    let text = |name| std::fs::read_to_string(file(name)).unwrap().replace('\n', " ");
    let inline = on("MUTUAL", "SSL").set("ssl.keystore.certificate.chain", text("client.crt"));
    assert_connects(&inline.set("ssl.keystore.key", text("client-aes.key")).set("ssl.key.password", SECRET));
}

#[test]
#[ignore = "needs Apache Kafka"]
fn a_brokers_certificate_that_is_expired_untrusted_or_for_another_host() {
    assert_refused(&on("EXPIRED", "SSL"), &["its certificate expired"]);
    assert_refused(&on("SSL", "SSL").set("ssl.truststore.location", file("other-ca.crt")), &["not signed"]);
    assert_refused(&on("SSL", "SSL").set("ssl.truststore.location", ""), &["not signed"]);
    let by_address = on("SSL", "SSL").set("bootstrap.servers", variable("SSL").replace("localhost", "127.0.0.1"));
    assert_refused(&by_address, &["another host name", "localhost"]);
    assert_connects(&by_address.set("ssl.endpoint.identification.algorithm", ""));
}

#[test]
#[ignore = "needs Apache Kafka"]
fn our_certificate_that_is_missing_expired_or_untrusted() {
    for version in ["TLSv1.2", "TLSv1.3"] {
        let speaking = |config: Config| config.set("ssl.enabled.protocols", version);
        assert_refused(&speaking(on("MUTUAL", "SSL")), &["wants a client certificate"]);
        assert_refused(&speaking(showing("expired-client.pem")), &["our certificate", "which expired"]);
        assert_refused(&speaking(showing("stranger.pem")), &["our certificate", "not signed"]);
    }
}

#[test]
#[ignore = "needs Apache Kafka"]
fn each_wrong_protocol_is_named() {
    for (listener, protocol, expected) in [
        ("SSL", "PLAINTEXT", "the listener speaks TLS"),
        ("SASL_SSL", "SASL_PLAINTEXT", "the listener speaks TLS"),
        ("BOOTSTRAP", "SSL", "does not speak TLS"),
        ("SASL_PLAINTEXT", "SASL_SSL", "does not speak TLS"),
        ("SASL_PLAINTEXT", "PLAINTEXT", "set security.protocol to SASL_PLAINTEXT"),
        ("SASL_SSL", "SSL", "set security.protocol to SASL_SSL"),
        ("BOOTSTRAP", "SASL_PLAINTEXT", "has no SASL"),
        ("SSL", "SASL_SSL", "has no SASL"),
    ] {
        assert_refused(&log_in(on(listener, protocol), "PLAIN", "username=alice password=hunter2"), &[expected]);
    }
}
