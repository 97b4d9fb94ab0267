//! The settings of TLS and SASL.

use vltava_client::ClientOptions;

use super::keys::Key;
use super::values::{Values, one_of};
use crate::Result;

pub(super) const READ: &[Key] = &[("security.protocol", Some("PLAINTEXT"))];

pub(super) const IGNORED: &[&str] = &["sasl.", "security.providers", "ssl."];

pub(super) fn apply(values: &Values<'_>, _: &mut ClientOptions) -> Result<()> {
    values.required("security.protocol", one_of(&[("PLAINTEXT", ())]))
}
