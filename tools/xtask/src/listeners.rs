//! A listener for each way to secure a connection, all on one broker that also checks permissions.

use std::fmt::Write;
use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;
use tempfile::TempDir;

use crate::certificates;

/// Each one's name, protocol and advertised host. The broker's certificate is for `localhost`, and not for its address.
const LISTENERS: [(&str, &str, &str); 7] = [
    ("CONTROLLER", "PLAINTEXT", "127.0.0.1"),
    ("PLAINTEXT", "PLAINTEXT", "127.0.0.1"),
    ("SSL", "SSL", "localhost"),
    ("MUTUAL", "SSL", "localhost"),
    ("EXPIRED", "SSL", "localhost"),
    ("SASL_PLAINTEXT", "SASL_PLAINTEXT", "localhost"),
    ("SASL_SSL", "SASL_SSL", "localhost"),
];

const MODULES: &str = "org.apache.kafka.common.security";

pub(crate) struct Listeners {
    certificates: TempDir,
    ports: Vec<u16>,
}

impl Listeners {
    pub(crate) fn new() -> Result<Self> {
        let certificates = TempDir::with_prefix("vltava-certificates-")?;
        certificates::make(certificates.path())?;
        // All are held at once before any is released, so they differ.
        let held = LISTENERS.iter().map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let held = held.collect::<Result<Vec<_>, _>>()?;
        let ports = held.iter().map(|listener| Ok(listener.local_addr()?.port())).collect::<Result<_>>()?;
        Ok(Self { certificates, ports })
    }

    /// The properties of a cluster's only node. They replace the listeners that it would have had.
    pub(crate) fn settings(&self) -> Result<String> {
        let list = |skipped, entry: fn(&str, &str, &str, u16) -> String| {
            let all = LISTENERS.iter().zip(&self.ports).skip(skipped);
            all.map(|(&(name, protocol, host), &port)| entry(name, protocol, host, port)).collect::<Vec<_>>().join(",")
        };
        let listeners = list(0, |name, _, _, port| format!("{name}://127.0.0.1:{port}"));
        let advertised = list(1, |name, _, host, port| format!("{name}://{host}:{port}"));
        let protocols = list(0, |name, protocol, _, _| format!("{name}:{protocol}"));
        let (controller, dir) = (self.ports[0], self.certificates.path().display());
        // Clients without credentials are ANONYMOUS, so the other suites are not subject to ACLs.
        let mut settings = format!(
            "listeners={listeners}
             advertised.listeners={advertised}
             listener.security.protocol.map={protocols}
             controller.quorum.voters=1@127.0.0.1:{controller}
             authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
             super.users=User:ANONYMOUS;User:alice;User:CN=client
             ssl.keystore.type=PEM
             ssl.keystore.location={dir}/broker.pem
             ssl.truststore.type=PEM
             ssl.truststore.location={dir}/ca.crt
             listener.name.mutual.ssl.client.auth=required
             listener.name.expired.ssl.keystore.location={dir}/expired-broker.pem
             connections.max.reauth.ms=5000
             sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
             listener.name.sasl_plaintext.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,OAUTHBEARER
            "
        );
        for listener in ["sasl_plaintext", "sasl_ssl"] {
            for (mechanism, login) in [
                ("plain", r#"plain.PlainLoginModule required user_alice="hunter2""#),
                ("scram-sha-256", "scram.ScramLoginModule required"),
                ("scram-sha-512", "scram.ScramLoginModule required"),
                (
                    "oauthbearer",
                    r#"oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker""#,
                ),
            ] {
                writeln!(settings, "listener.name.{listener}.{mechanism}.sasl.jaas.config={MODULES}.{login};")?;
            }
        }
        Ok(settings)
    }

    /// What tells the tests where the listeners and the certificates are.
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        let addresses = LISTENERS.iter().zip(&self.ports).skip(1).map(|(&(name, _, host), port)| {
            (if name == "PLAINTEXT" { "BOOTSTRAP" } else { name }, format!("{host}:{port}"))
        });
        let all = addresses.chain([("CERTIFICATES", self.certificates.path().display().to_string())]);
        all.map(|(name, value)| (format!("TEST_KAFKA_{name}"), value)).collect()
    }
}
