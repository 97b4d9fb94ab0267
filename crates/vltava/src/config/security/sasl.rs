//! The `sasl.*` settings.

use vltava_client::security::{Sasl, TokenEndpoint, TokenSource};

use super::jaas::Login;
use super::{refuse, tls};
use crate::Result;
use crate::config::values::{BOOLEANS, Values, one_of};

const SUPPORTED: &str = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER";
const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
const HANDLERS: [&str; 2] = ["sasl.login.callback.handler.class", "sasl.client.callback.handler.class"];

pub(super) fn read(values: &Values<'_>) -> Result<Sasl> {
    let login = values.filled("sasl.jaas.config").map(Login::parse).transpose();
    let login = login.map_err(|problem| refuse(format_args!("cannot read `sasl.jaas.config`: {problem}")))?;
    let mechanism = values.filled("sasl.mechanism").unwrap_or_default().to_uppercase();
    refuse_unsupported(values, &mechanism, login.as_ref().map_or("", |login| &login.module))?;

    let credentials = |module: &str| {
        let login = login.as_ref().filter(|login| login.module == module);
        let found = login.and_then(|login| Some((login.option("username")?, login.option("password")?)));
        found.ok_or_else(|| {
            refuse(format_args!(
                "{mechanism} needs `sasl.jaas.config` to be `{module} required username=\"…\" password=\"…\";`"
            ))
        })
    };
    let is_token =
        login.as_ref().and_then(|login| login.option("tokenauth")).is_some_and(|is| is.eq_ignore_ascii_case("true"));
    match mechanism.as_str() {
        "PLAIN" => credentials("PlainLoginModule").map(|(user, password)| Sasl::plain(user, password)),
        "SCRAM-SHA-256" => credentials("ScramLoginModule").map(|(user, key)| Sasl::scram_sha_256(user, key, is_token)),
        "SCRAM-SHA-512" => credentials("ScramLoginModule").map(|(user, key)| Sasl::scram_sha_512(user, key, is_token)),
        "OAUTHBEARER" => bearer(values, &login.unwrap_or_default()),
        _ => Err(refuse(format_args!("`sasl.mechanism` must be {SUPPORTED}"))),
    }
}

fn refuse_unsupported(values: &Values<'_>, mechanism: &str, module: &str) -> Result<()> {
    let handlers = || HANDLERS.into_iter().filter_map(|key| Some((key, values.filled(key)?)));
    let has_callback = mechanism == "OAUTHBEARER" && values.tokens.is_some();
    let unsupported = |what| Err(refuse(format_args!("{what} is not supported; `sasl.mechanism` must be {SUPPORTED}")));
    if mechanism == "GSSAPI" || module == "Krb5LoginModule" {
        return unsupported("Kerberos (GSSAPI)");
    }
    let names_msk = handlers().any(|(_, class)| class.starts_with("software.amazon.msk."));
    if mechanism == "AWS_MSK_IAM" || module == "IAMLoginModule" || names_msk && !has_callback {
        return unsupported("MSK IAM");
    }
    match handlers().find(|(_, class)| !class.starts_with("org.apache.kafka.") && !has_callback) {
        Some((key, _)) => Err(refuse(format_args!("`{key}` names a Java class of its own, which cannot run here"))),
        None => Ok(()),
    }
}

fn bearer(values: &Values<'_>, login: &Login) -> Result<Sasl> {
    let in_login = |problem| refuse(format_args!("`sasl.jaas.config`: {problem}"));
    let source = match (values.tokens, values.filled(ENDPOINT)) {
        (Some(_), Some(_)) => return Err(refuse(format_args!("`{ENDPOINT}` and `Config::oauth_tokens` are both set"))),
        (Some(callback), None) => callback.clone(),
        (None, Some(url)) => endpoint(values, login, url)?,
        (None, None) if login.options.keys().any(|option| option.starts_with("unsecuredLogin")) => {
            TokenSource::unsecured(&login.options).map_err(in_login)?
        }
        (None, None) => return Err(refuse(format_args!("OAUTHBEARER needs `{ENDPOINT}` or `Config::oauth_tokens`"))),
    };
    let extensions = login.options.iter().filter_map(|(option, value)| {
        Some((option.strip_prefix("extension_").or(option.strip_prefix("unsecuredLoginExtension_"))?, value.as_str()))
    });
    Sasl::oauth_bearer(source, extensions).map_err(in_login)
}

fn endpoint(values: &Values<'_>, login: &Login, url: &str) -> Result<TokenSource> {
    if let Some(path) = url.strip_prefix("file://").or(url.strip_prefix("file:")) {
        std::fs::read(path).map_err(|cause| refuse(format_args!("cannot read {path:?} for `{ENDPOINT}`: {cause}")))?;
        return Ok(TokenSource::file(path));
    }
    let encodes = values.required("sasl.oauthbearer.header.urlencode", one_of(BOOLEANS))?;
    let credential = |key, option| match values.filled(key).or(login.option(option)) {
        Some(text) => Ok(if encodes { TokenEndpoint::url_encode(text) } else { text.into() }),
        None => Err(refuse(format_args!("`{ENDPOINT}` needs `{key}`, or `{option}` in `sasl.jaas.config`"))),
    };
    let id = credential("sasl.oauthbearer.client.credentials.client.id", "clientId")?;
    let secret = credential("sasl.oauthbearer.client.credentials.client.secret", "clientSecret")?;
    let scope = values.filled("sasl.oauthbearer.scope").or(login.option("scope"));
    let has_tls = login.options.keys().any(|option| option.starts_with("ssl."));
    let tls = has_tls.then(|| tls::read(|key| login.options.get(key).map(String::as_str))).transpose();
    let tls = tls.map_err(|problem| refuse(format_args!("in `sasl.jaas.config`: {problem}")))?;
    let endpoint = TokenEndpoint::new(url, &id, &secret, scope, tls);
    endpoint.map(TokenSource::endpoint).map_err(|problem| refuse(format_args!("cannot use `{ENDPOINT}`: {problem}")))
}
