//! What the arguments of several commands have in common.

use std::path::Path;

use crate::failure::{Exit, Failure};

/// Reads an argument of the form `NAME=VALUE`.
pub(crate) fn pair(argument: &str) -> Result<(String, String), &'static str> {
    argument.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it has no `=`")
}

/// For a file that an argument names.
pub(crate) fn unreadable(path: &Path, error: &std::io::Error) -> Failure {
    Exit::Usage.because(format_args!("cannot read {}: {error}", path.display()))
}
