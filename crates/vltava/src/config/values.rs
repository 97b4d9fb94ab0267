//! A [`Config`]'s text, sorted by what each key is for and read as types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use vltava_client::security::TokenSource;

use super::keys::{CLIENT_PREFIXES, TOPIC_PREFIX, Vocabulary, names};
use super::{Config, Entry, registry, secrets, security};
use crate::{Error, ErrorKind, Result};

/// A hundred years. Java's idiom for "never" is the largest number, which a clock cannot add.
pub(super) const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub(super) const BOOLEANS: &[(&str, bool)] = &[("true", true), ("false", false)];

pub(super) struct Values<'a> {
    vocabulary: &'a Vocabulary,
    /// Each key that is read, without its prefix: that prefix's rank, the key as written, and its entry.
    given: BTreeMap<&'a str, (usize, &'a str, &'a Entry)>,
    pub(super) topic_settings: BTreeMap<String, String>,
    pub(super) tokens: Option<&'a TokenSource>,
}

impl<'a> Values<'a> {
    /// Refuses the keys that are unknown or cannot be honoured, all at once.
    pub(super) fn new(config: &'a Config, vocabulary: &'a Vocabulary) -> Result<Self> {
        let tokens = config.tokens.as_ref();
        let mut values = Self { vocabulary, given: BTreeMap::new(), topic_settings: BTreeMap::new(), tokens };
        let problems = config.entries.iter().filter_map(|(written, entry)| values.sort(written, entry).err());
        let mut problems: Vec<_> = problems.collect();
        let mut seen = BTreeSet::new();
        problems.retain(|problem| seen.insert(problem.clone()));
        if problems.is_empty() { Ok(values) } else { Err(Error::new(ErrorKind::Config, problems.join("\n"))) }
    }

    fn sort(&mut self, written: &'a str, entry: &'a Entry) -> Result<(), String> {
        let Entry { value, source, stray } = entry;
        let stripped =
            CLIENT_PREFIXES.iter().enumerate().find_map(|(rank, prefix)| Some((rank, written.strip_prefix(prefix)?)));
        let (rank, key) = stripped.unwrap_or((CLIENT_PREFIXES.len(), written));
        let key = registry::unprefixed(key);
        if let Some(secret) = secrets::swallowed_by(key, value) {
            return Err(format!(
                "a line ({source}) runs on into the one that sets `{secret}`; remove its last backslash"
            ));
        }
        if let Some(setting) = written.strip_prefix(TOPIC_PREFIX) {
            self.topic_settings.insert(setting.into(), value.clone());
        } else if self.vocabulary.read().any(|(name, _)| names(name, key)) || registry::is_about_tls(key) {
            let best = self.given.entry(key).or_insert((rank, written, entry));
            if security::is_about_security(key) && best.2.value != *value {
                return Err(format!("`{}` and `{written}` differ, but all connections are secured alike", best.1));
            }
            *best = if rank < best.0 { (rank, written, entry) } else { *best };
        } else if let Some((_, honoured)) = self.vocabulary.fixed.iter().find(|&&(name, _)| name == key) {
            if !honoured.iter().any(|honoured| honoured.eq_ignore_ascii_case(value)) {
                return Err(format!(
                    "`{written}` ({source}) cannot be {value:?}: only `{}` is supported",
                    honoured.join("` or `")
                ));
            }
        } else if self.vocabulary.ignores(key) {
            tracing::warn!("`{written}` ({source}) has no effect in Vltava");
        } else if let Some(stray) = stray {
            return Err(stray.describe(source));
        } else {
            let prefix = written.strip_suffix(key).unwrap_or_default();
            let hint = self
                .vocabulary
                .suggest(key)
                .map(|known| format!("; did you mean `{prefix}{known}`?"))
                .unwrap_or_default();
            return Err(format!("there is no setting `{}` ({source}){hint}", written.escape_debug()));
        }
        Ok(())
    }

    /// The keys that begin with `prefix`, without it, and their values.
    pub(super) fn family(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.given.iter().filter_map(move |(key, (.., entry))| Some((key.strip_prefix(prefix)?, entry.value.as_str())))
    }

    /// The key's value as it was set. Unlike [`Values::optional`], this puts it in no message, so it may be a secret.
    pub(super) fn written(&self, key: &str) -> Option<&'a str> {
        self.given.get(key).map(|(.., entry)| entry.value.as_str())
    }

    /// As [`Values::written`], with an empty value counting as none.
    pub(super) fn filled(&self, key: &str) -> Option<&'a str> {
        self.written(key).filter(|value| !value.is_empty())
    }

    /// The key's value or default, as `parse` reads it. `parse` fails with a description of what it expects.
    pub(super) fn optional<T, E: Display>(&self, key: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>> {
        let (text, written, source) = match self.given.get(key) {
            Some(&(_, written, entry)) => (Some(entry.value.as_str()), written, entry.source.as_str()),
            None => (
                self.vocabulary.read().find(|&(name, _)| name == key).and_then(|(_, default)| default),
                key,
                "by default",
            ),
        };
        let parse = |text| {
            let illegal = |expected| format!("`{written}` ({source}) cannot be {text:?}: it must be {expected}");
            parse(text).map_err(|expected| Error::new(ErrorKind::Config, illegal(expected)))
        };
        text.map(parse).transpose()
    }

    pub(super) fn required<T, E: Display>(&self, key: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<T> {
        self.optional(key, parse)?.ok_or_else(|| Error::new(ErrorKind::Config, format!("`{key}` must be set")))
    }
}

pub(super) fn number<T: FromStr + PartialOrd + Display>(
    range: RangeInclusive<T>,
) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("a whole number from {} to {}", range.start(), range.end()))
    }
}

pub(super) fn bytes(least: usize) -> impl Fn(&str) -> Result<usize, String> {
    number(least..=usize::MAX / 2)
}

pub(super) fn millis(least: u64) -> impl Fn(&str) -> Result<Duration, String> {
    move |text| number(least..=i64::MAX as u64)(text).map(|millis| Duration::from_millis(millis).min(LONGEST))
}

pub(super) fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, choice)| choice);
        chosen.ok_or_else(|| format!("one of {}", choices.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ")))
    }
}

pub(super) fn text(text: &str) -> Result<String, &'static str> {
    match text {
        "" => Err("some text"),
        // What a properties file makes of `C:\temp`.
        _ if text.contains(char::is_control) => {
            Err(r"free of control characters; in a file, write a backslash as `\\`")
        }
        _ => Ok(text.into()),
    }
}
