//! Keeps a damaged properties file from putting a secret into a message.
//!
//! Messages name unknown keys and repeat illegal values. A missing backslash turns the rest of a secret into keys, and
//! a needless one makes a secret part of the value before it.

/// How the keys of secrets end.
const SECRETS: [&str; 9] = [
    "basic.auth.user.info",
    "bearer.auth.client.secret",
    "bearer.auth.token",
    "sasl.jaas.config",
    "sasl.oauthbearer.client.credentials.client.secret",
    "ssl.key.password",
    "ssl.keystore.key",
    "ssl.keystore.password",
    "ssl.truststore.password",
];

fn secret_named(key: &str) -> Option<&'static str> {
    SECRETS.into_iter().find(|secret| key.ends_with(secret))
}

/// The secret whose line has become part of this setting, if one has.
pub(super) fn swallowed_by(key: &str, value: &str) -> Option<&'static str> {
    let sets = |secret: &&str| value.split(secret).skip(1).any(|after| after.starts_with(['=', ':', ' ']));
    // A login module has options of the same names.
    secret_named(key).is_none().then(|| SECRETS.into_iter().find(sets))?
}

/// A line that follows a secret, and does not look like a setting.
#[derive(Clone, Copy)]
pub(super) struct Stray {
    /// The first such line after that secret.
    line: usize,
    secret: &'static str,
}

impl Stray {
    pub(super) fn describe(&self, source: &str) -> String {
        let Self { line, secret } = self;
        format!(
            "line {line} ({source}) or one after it is no setting, and is not shown because it may be part of \
             `{secret}`; a value that goes on needs a backslash at the very end of each line but its last"
        )
    }
}

/// Follows the lines of one file.
#[derive(Default)]
pub(super) struct Lookout {
    secret: Option<&'static str>,
    first_stray: Option<usize>,
}

impl Lookout {
    pub(super) fn judge(&mut self, line: usize, key: &str, value: &str) -> Option<Stray> {
        if let Some(secret) = secret_named(key) {
            *self = Self { secret: Some(secret), first_stray: None };
            return None;
        }
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte == b'.';
        let is_setting = key.contains('.') && key.bytes().all(is_plain) && !value.is_empty();
        let secret = self.secret.filter(|_| !is_setting)?;
        Some(Stray { line: *self.first_stray.get_or_insert(line), secret })
    }
}
