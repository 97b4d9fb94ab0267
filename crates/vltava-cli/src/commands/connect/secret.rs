//! A password or a token that is kept off the command line, where other users can see it.

use std::path::PathBuf;
use std::{env, fs};

use crate::arguments::unreadable;
use crate::failure::{Exit, Result};

pub(super) const HEADING: &str = "PostgreSQL and HTTP";

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct Secret {
    /// Read PostgreSQL's password, or HTTP's bearer token, from this file
    #[arg(long, value_name = "FILE", aliases = ["password-file", "token-file"])]
    secret_file: Option<PathBuf>,

    /// Read it from this variable [default for PostgreSQL: PGPASSWORD]
    #[arg(long, value_name = "NAME", aliases = ["password-env", "token-env"], conflicts_with = "secret_file")]
    secret_env: Option<String>,
}

impl Secret {
    pub(super) fn read(&self) -> Result<Option<String>> {
        if let Some(file) = &self.secret_file {
            let text = fs::read_to_string(file).map_err(|error| unreadable(file, &error))?;
            return Ok(Some(text.trim_end_matches(['\r', '\n']).into()));
        }
        // What was given as the name may be the secret itself.
        let unset = |_| Exit::Usage.because("the variable that --secret-env names is not set");
        self.secret_env.as_ref().map(|name| env::var(name).map_err(unset)).transpose()
    }
}
