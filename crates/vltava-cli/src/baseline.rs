//! Holds the subcommands and their arguments to `api/flags.txt`.

use clap::{Arg, Command, CommandFactory};
use vltava_baseline::line;

#[test]
fn the_flags_are_those_of_the_baseline() {
    let (mut command, mut lines) = (crate::Cli::command(), Vec::new());
    command.build();
    list(&command, "vltava", &mut lines);
    lines.sort();
    vltava_baseline::assert_promises("api/flags.txt", lines);
}

fn list(command: &Command, path: &str, lines: &mut Vec<String>) {
    lines.push(line(path, command.get_all_aliases().map(|alias| format!("alias {alias}"))));
    let is_inherited = |arg: &Arg| path != "vltava" && (arg.is_global_set() || arg.get_id() == "help");
    lines.extend(command.get_arguments().filter(|arg| !is_inherited(arg)).map(|arg| describe(arg, path)));
    for subcommand in command.get_subcommands().filter(|subcommand| subcommand.get_name() != "help") {
        list(subcommand, &format!("{path} {}", subcommand.get_name()), lines);
    }
}

/// What cannot change is the line's subject, and what may be added to is its list.
fn describe(arg: &Arg, path: &str) -> String {
    let takes_value = arg.get_action().takes_values();
    let mut subject = match (arg.get_index(), arg.get_long()) {
        (Some(index), _) => format!("{path} <{index}>"),
        (None, Some(long)) => format!("{path} --{long}"),
        (None, None) => format!("{path} -{}", arg.get_short().unwrap()),
    };
    if takes_value && !arg.is_positional() {
        subject += if arg.get_num_args().unwrap().min_values() == 0 { " [VALUE]" } else { " VALUE" };
    }
    if arg.is_required_set() {
        subject += " (required)";
    }
    for default in arg.get_default_values().iter().filter(|_| takes_value) {
        subject += &format!(" (default {default:?})");
    }

    let shorts = arg.get_short().into_iter().chain(arg.get_all_short_aliases().into_iter().flatten());
    let mut members = Vec::from_iter(shorts.map(|short| format!("-{short}")));
    members.extend(arg.get_all_aliases().into_iter().flatten().map(|alias| format!("--{alias}")));
    for choice in arg.get_possible_values() {
        members.extend(choice.get_name_and_aliases().map(|name| format!("={name}")));
    }
    members.extend(arg.is_global_set().then(|| "global".into()));
    members.extend(matches!(arg.get_action(), clap::ArgAction::Append).then(|| "repeats".into()));
    members.extend(arg.get_value_delimiter().map(|delimiter| format!("split at {delimiter:?}")));
    line(&subject, members)
}
