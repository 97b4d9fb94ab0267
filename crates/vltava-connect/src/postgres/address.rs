//! Where a table is, and how to get in.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

const PARAMETERS: &str = "table, user, password, application_name, sslmode, sslrootcert, sslcert and sslkey";

#[derive(Clone, Debug, Default)]
pub(super) struct Address {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) database: String,
    pub(super) table: Option<String>,
    pub(super) user: String,
    pub(super) password: Option<Password>,
    pub(super) application_name: Option<String>,
    pub(super) ssl_mode: SslMode,
    pub(super) ssl_root_cert: Option<String>,
    pub(super) ssl_cert: Option<String>,
    pub(super) ssl_key: Option<String>,
}

#[derive(Clone)]
pub(super) struct Password(pub(super) String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// libpq's, from the laxest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disable,
    Allow,
    #[default]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Address {
    /// The error quotes none of the text, since any part of a malformed address may be a piece of its password.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|cause| format!("is no URL: {cause}"))?;
        if !matches!(url.scheme(), "postgres" | "postgresql") {
            return Err("must begin with postgres://".into());
        }
        let query = url.query().unwrap_or_default();
        if url.fragment().is_some() || url.path().contains('@') || query.contains('@') {
            return Err("has a `/`, `?`, `#` or `@` out of place: write them as %2F, %3F, %23 and %40".into());
        }
        let mut address = Self {
            host: decode(url.host_str().ok_or("has no host")?.trim_matches(['[', ']']))?,
            port: url.port().unwrap_or(5432),
            database: decode(url.path().trim_start_matches('/'))?,
            user: decode(url.username())?,
            password: url.password().map(decode).transpose()?.map(Password),
            ..Self::default()
        };
        let mut ssl_mode = None;
        for parameter in query.split_terminator('&') {
            match parameter.split_once('=').unwrap_or_default() {
                ("table", name) => address.table = Some(decode(name)?),
                ("user", name) => address.user = decode(name)?,
                ("password", password) => address.password = Some(Password(decode(password)?)),
                ("application_name", name) => address.application_name = Some(decode(name)?),
                ("sslmode", mode) => ssl_mode = Some(SslMode::parse(mode)?),
                ("sslrootcert", path) => address.ssl_root_cert = Some(decode(path)?),
                ("sslcert", path) => address.ssl_cert = Some(decode(path)?),
                ("sslkey", path) => address.ssl_key = Some(decode(path)?),
                _ => return Err(format!("has a parameter that is none of {PARAMETERS}")),
            }
        }
        address.ssl_mode = match (address.ssl_root_cert.as_deref(), ssl_mode) {
            (Some("system"), None | Some(SslMode::VerifyFull)) => SslMode::VerifyFull,
            (Some("system"), _) => return Err("must have sslmode=verify-full with sslrootcert=system".into()),
            (None, Some(SslMode::VerifyCa | SslMode::VerifyFull)) => {
                return Err("needs an sslrootcert to verify by: a PEM file, or `system`".into());
            }
            (_, mode) => mode.unwrap_or_default(),
        };
        if address.ssl_cert.is_some() != address.ssl_key.is_some() {
            return Err("must have both sslcert and sslkey, or neither".into());
        }
        if address.host.starts_with('/') {
            return Err("must name a host, not a Unix socket".into());
        }
        if address.user.is_empty() {
            return Err("has no user".into());
        }
        Ok(address)
    }
}

impl SslMode {
    fn parse(name: &str) -> Result<Self, &'static str> {
        Ok(match name {
            "disable" => Self::Disable,
            "allow" => Self::Allow,
            "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => {
                return Err(
                    "has an sslmode that is none of disable, allow, prefer, require, verify-ca and verify-full",
                );
            }
        })
    }
}

fn decode(part: &str) -> Result<String, &'static str> {
    Ok(percent_decode_str(part).decode_utf8().map_err(|_| "has a percent-encoding that is not UTF-8")?.into())
}
