//! Generates the tables of `docs/configuration.md`, and holds the keys and their defaults to `api/settings.txt`.

use std::collections::BTreeSet;

use vltava_baseline::line;

use super::clients::{ADMIN, CONSUMER, PRODUCER};
use super::keys::APPLICATION;
use super::setting::{Fallback, Setting};
use super::table::SECTIONS;

const PAGE: &str = "docs/configuration.md";

#[test]
fn the_keys_and_their_defaults_are_those_of_the_baseline() {
    let mut lines = BTreeSet::new();
    for (user, vocabulary) in
        [("application", APPLICATION), ("producer", PRODUCER), ("consumer", CONSUMER), ("admin", ADMIN)]
    {
        lines.extend(vocabulary.read().map(|(key, default)| match default {
            Some(default) => format!("{user} {key} = {default}"),
            None => format!("{user} {key}"),
        }));
        lines.extend(vocabulary.fixed.iter().map(|&(key, values)| line(&format!("{user} {key}"), values.to_vec())));
        // They are promises too, since a key that is unknown stops the program.
        lines.extend(vocabulary.ignored().map(|key| format!("{user} {key} (ignored)")));
    }
    vltava_baseline::assert_promises("api/settings.txt", lines);
}

#[test]
fn the_manuals_tables_are_generated_with_the_baselines() {
    let mut page = vltava_baseline::read(PAGE).unwrap();
    for (heading, settings) in SECTIONS {
        replace_table(&mut page, &format!("### {heading}"), &table(settings));
    }
    let fixed = APPLICATION.fixed.iter().map(|(key, values)| format!("| `{key}` | `{}` |\n", values.join("` or `")));
    let fixed = format!("| Key | Value |\n|---|---|\n{}", String::from_iter(fixed));
    replace_table(&mut page, "## Keys with fixed values", &fixed);
    assert_eq!(
        page.matches("\n| Key |").count(),
        SECTIONS.len() + 1,
        "{PAGE} has a table of keys that is not generated"
    );
    vltava_baseline::assert_generated(PAGE, &page);
}

/// It has a column for Java only if there is something to put in it.
fn table(settings: &[Setting]) -> String {
    let columns = if settings.iter().all(|setting| setting.in_java.is_empty()) { 3 } else { 4 };
    let row = |cells: [&str; 4]| format!("| {} |\n", cells[..columns].join(" | ")).replace("|  |", "| |");
    let mut table = row(["Key", "Default", "Meaning", "In Java"]) + &"|---".repeat(columns) + "|\n";
    for setting in settings {
        let default = match setting.fallback {
            Fallback::Is(text) => format!("`{text}`"),
            Fallback::Said(words) => words.into(),
        };
        table += &row([&format!("`{}`", setting.key), &default, setting.meaning, setting.in_java]);
    }
    table
}

/// Replaces the first table of keys under `heading`, and leaves the prose around it.
fn replace_table(page: &mut String, heading: &str, table: &str) {
    let section = page.find(&format!("\n{heading}\n")).unwrap_or_else(|| panic!("{PAGE} needs `{heading}`")) + 1;
    let text = page[section..].split("\n#").next().unwrap();
    let start = section + text.find("\n| Key |").unwrap_or_else(|| panic!("`{heading}` needs a row `| Key |`")) + 1;
    let rows = page[start..].split_inclusive('\n').take_while(|row| row.starts_with('|'));
    page.replace_range(start..start + rows.map(str::len).sum::<usize>(), table);
}
