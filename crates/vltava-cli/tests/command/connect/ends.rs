//! The arguments, and what is said of them.

use crate::support::*;
use crate::terminal::Terminal;

#[test]
fn wrong_ends_and_options_are_refused_before_anything_is_created() {
    let dev = Dev::start();
    dev.write_file("a.log", "");
    for (arguments, words) in [
        ("a.log b.log", "topic:NAME"),
        ("topic:a topic:b", "topic:NAME"),
        ("a.log topic:", "no name"),
        ("a.log b.log topic:t", "in quotes"),
        ("missing.csv topic:t", "cannot read missing.csv"),
        ("a.log topic:t --key id", "no fields"),
        ("ftp://localhost/a topic:t", "`ftp:`"),
    ] {
        dev.run(&format!("connect {arguments} --exit")).fails(2, &[words]);
    }
    assert_eq!(dev.run("topics").ok(), "");
}

#[test]
fn the_settings_of_a_real_application_are_not_taken_for_its_own() {
    let dev = Dev::start();
    dev.write_file("shop.properties", "application.id=shop\ngroup.instance.id=prague");
    dev.write_file("a.log", "line\n");
    let outcome = dev.run("connect a.log topic:t --config shop.properties --exit --json");
    assert_eq!(outcome.stderr, "");
    assert!(outcome.json()["application"].as_str().unwrap().starts_with("connect-to-t-"));
}

#[test]
fn a_terminal_is_shown_the_progress() {
    let dev = Dev::start();
    dev.write_file("a.log", "line\n");
    assert!(Terminal::open().watch(dev.command("connect a.log topic:t --exit")).starts_with("copying "));
}
