//! The arguments, and what is said of them.

use std::io::{BufRead, BufReader};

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
        ("a.log topic:t --dead-letters t", "of their own"),
        ("a.log topic:t --mirror", "--mirror would have no effect"),
        ("topic:t out/ --key id", "--key would have no effect"),
        ("topic:t out.csv/ --compression zstd", "--compression would have no effect"),
        ("topic:t out/ --roll-size 5pints", "64MB"),
        ("s3://bucket/a.csv topic:t", "not read"),
        ("http://127.0.0.1:1/ topic:t", "--exit"),
        ("topic:t postgres://app@127.0.0.1:1/shop", "?table=NAME"),
    ] {
        dev.run(&format!("connect {arguments} --exit")).fails(2, &[words]);
    }
    dev.run("connect topic:t out/ --exit").fails(4, &["topic `t` does not exist"]);
    assert_eq!(dev.run("topics").ok(), "");
}

#[test]
fn no_error_repeats_a_password() {
    let dev = Dev::start();
    for arguments in [
        "topic:t postgres://app:12345/hunter2@127.0.0.1:1/shop?table=t",
        "topic:t postgres://app:hunter2#@127.0.0.1:1/shop?table=t",
        "topic:t postgres:/app:hunter2@127.0.0.1:1/shop?table=t",
        "topic:t postgress://app:hunter2@127.0.0.1:1/shop?table=t",
        "topic:t out/ postgres://app:hunter2@127.0.0.1:1/shop?table=t",
        "password=hunter2 topic:t --exit",
        "my_app:hunter2@db/shop topic:t --exit",
        "topic:t http://127.0.0.1:1/ --header Key:hunter2",
        "topic:t http://127.0.0.1:1/ --secret-env hunter2",
        "http://app:hunter2@127.0.0.1:1/ topic:t",
    ] {
        let outcome = dev.run(&format!("connect {arguments}"));
        assert!(!outcome.stderr.contains("hunter2") && !outcome.stderr.contains("12345"), "{}", outcome.stderr);
        outcome.fails(2, &[]);
    }
}

#[test]
fn a_server_that_is_down_is_reported_without_its_password_which_is_no_part_of_the_id() {
    let (dev, address) = (Dev::start(), dead_end());
    dev.send_values("t", &[b"{}"]);
    for password in ["hunter2", "hunter3"] {
        for url in ["postgres://app:@/shop?table=t", "http://app:@/hook?token="] {
            let url = url.replace('@', &format!("{password}@{address}")).replace("n=", &format!("n={password}"));
            let mut running = Running::start(&mut dev.command(&format!("connect topic:t {url} --exit")));
            let warning = BufReader::new(running.child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
            assert!(warning.contains("will try again") && !warning.contains(password), "{warning}");
            running.signal(Signal::INT);
            running.finish().fails(130, &["the same command goes on"]);
        }
    }
    assert_eq!(dev.run("groups").ok().lines().count(), 2);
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
