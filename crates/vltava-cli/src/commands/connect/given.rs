//! Which options were given, so that one that is for another kind of end is refused, and not ignored.

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::failure::{Exit, Result};

/// Their ids. It adds no option of its own.
pub(super) struct Given(Vec<String>);

impl Given {
    /// Options go by the headings that `--help` lists them under. One that has none is for every end.
    pub(super) fn confine_to(&self, headings: &[&str]) -> Result {
        let command = super::Args::augment_args(Command::new("connect"));
        for option in command.get_arguments().filter(|option| self.0.iter().any(|id| option.get_id() == id)) {
            if let Some(heading) = option.get_help_heading().filter(|heading| !headings.contains(heading)) {
                let name = option.get_long().unwrap_or_default();
                return Err(Exit::Usage.because(format_args!("--{name} would have no effect; it is for \"{heading}\"")));
            }
        }
        Ok(())
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ids = matches.ids().filter(|id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine));
        Ok(Self(ids.map(ToString::to_string).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|more| self.0.extend(more.0))
    }
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
