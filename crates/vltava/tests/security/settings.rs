//! Settings that cannot work, and files that have been mangled.

use crate::support::*;

fn from_file(stub: &Stub, lines: &str) -> Config {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines).unwrap();
    config(&stub.address, "PLAINTEXT").with_file(&file).unwrap()
}

#[test]
fn what_is_not_supported_or_not_complete_is_refused_by_name() {
    let stub = Stub::new();
    let sasl = || config(&stub.address, "SASL_PLAINTEXT");
    let plain = || log_in(sasl(), "PLAIN", r#"username="alice" password="hunter2""#);
    let bearer = |options| log_in(sasl(), "OAUTHBEARER", options);
    let endpoint = |url| bearer("clientId=a clientSecret=hunter2").set("sasl.oauthbearer.token.endpoint.url", url);
    for (config, expected) in [
        (sasl(), "`sasl.mechanism` must be PLAIN,"),
        (sasl().set("sasl.mechanism", "GSSAPI"), "Kerberos"),
        (sasl().set("sasl.jaas.config", "com.sun.security.auth.module.Krb5LoginModule required;"), "Kerberos"),
        (sasl().set("sasl.mechanism", "AWS_MSK_IAM"), "MSK IAM"),
        (bearer("").set("sasl.login.callback.handler.class", "software.amazon.msk.auth.iam.Handler"), "MSK IAM"),
        (plain().set("sasl.client.callback.handler.class", "com.example.Vault"), "a Java class"),
        (plain().set("sasl.mechanism", "SCRAM-SHA-256"), "`ScramLoginModule required username="),
        (log_in(sasl(), "PLAIN", r#"username="alice password="hunter2""#), "cannot read `sasl.jaas.config`"),
        (plain().set("producer.sasl.jaas.config", "hunter2"), "all connections are secured alike"),
        (plain().set("ssl.truststore.locaton", "ca.pem"), "did you mean `ssl.truststore.location`?"),
        (plain().set("bootstrap.servers", "embedded:never-made"), "the embedded broker has neither TLS nor SASL"),
        (bearer(""), "OAUTHBEARER needs"),
        (bearer("unsecuredLoginLifetimeSeconds=1"), "unsecuredLoginStringClaim_sub"),
        (bearer("unsecuredLoginStringClaim_sub=a extension_auth=hunter2"), "an extension needs"),
        (endpoint("http://alice:hunter2@127.0.0.1:1/token"), "no user name"),
        (endpoint("127.0.0.1:1/token"), "must begin with https://"),
        (endpoint("file:no-such-file"), "no-such-file"),
    ] {
        assert_eq!(assert_refused(&config, &[expected]).kind(), ErrorKind::Config);
    }
    assert_eq!(stub.connections(), 0);
}

#[test]
fn a_value_that_goes_on_over_lines_is_read() {
    let stub = Stub::new();
    let messages = stub.authenticate(|_| Default::default());
    let lines = r#"security.protocol=SASL_PLAINTEXT
        sasl.mechanism=PLAIN
        sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
            username='alice' \
            password="hunter2 \\";";
        ssl.endpoint.identification.algorithm="#;
    assert_connects(&from_file(&stub, lines));
    assert_eq!(*messages.lock().unwrap(), ["\0alice\0hunter2 \";"]);
}

#[test]
fn a_missing_or_needless_backslash_gives_no_secret_away() {
    let stub = Stub::new();
    for (lines, expected) in [
        ("ssl.keystore.key=-----BEGIN PRIVATE KEY-----\nMIhunter2\nhunter2==\n-----END PRIVATE KEY-----", "line 2 "),
        ("linger.ms=1\nssl.key.password=\nmy.hunter2\nlinger.ms=2", "line 3 "),
        ("sasl.jaas.config=PlainLoginModule required \\ \n  password=\n  \"hunter2\";", "part of `sasl.jaas.config`"),
        ("linger.ms=1\\\nssl.key.password=hunter2", "the one that sets `ssl.key.password`"),
        ("client.id=shop \\\n  consumer.ssl.keystore.password : hunter2", "remove its last backslash"),
        ("ssl.key.password=hunter2\nlingr.ms=1", "did you mean `linger.ms`?"),
    ] {
        let error = assert_refused(&from_file(&stub, lines), &[expected]);
        assert_eq!(error.to_string().lines().count(), 1, "{error}");
    }
}
