//! Running it again, however the last run ended.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use vltava::client::Place;

use super::written;
use crate::support::*;

fn lines(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("{{\"n\":{number}}}\n")).collect()
}

fn append(dev: &Dev, file: &str, numbers: Range<u32>) {
    let file = File::options().create(true).append(true).open(dev.dir.path().join(file));
    file.unwrap().write_all(lines(numbers).as_bytes()).unwrap();
}

/// A run that is killed leaves its state directory behind.
fn doomed(dev: &Dev, arguments: &str) -> Command {
    let mut command = dev.command(arguments);
    command.env("TMPDIR", dev.dir.path());
    command
}

fn seeded() -> fastrand::Rng {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

#[test]
fn it_resumes_however_the_path_is_spelled_and_a_name_starts_afresh() {
    let dev = Dev::start();
    let odd = dev.dir.path().join("a [1]");
    fs::create_dir(&odd).and_then(|()| std::os::unix::fs::symlink(&odd, dev.dir.path().join("link"))).unwrap();
    let absolute = format!("{}/link/./*.jsonl", dev.dir.path().display());
    for (round, pattern) in (0..).zip(["*.jsonl", "../link/*.jsonl", &absolute]) {
        append(&dev, "link/n.jsonl", round..round + 1);
        let summary = run(dev.command(&format!("connect {pattern} topic:t --exit --json")).current_dir(&odd), "");
        assert_eq!(summary.json()["records"], 1, "{pattern}");
    }
    assert!(dev.run("connect link/*.jsonl topic:t --exit").ok().contains("nothing is new"));
    dev.run("connect link/*.jsonl topic:t --exit --name again").ok();
    assert_eq!(dev.read("t").ok(), lines(0..3).repeat(2));
}

#[test]
fn it_can_be_reset_as_soon_as_it_has_ended() {
    let dev = Dev::start();
    append(&dev, "n.jsonl", 0..2);
    dev.run("connect n.jsonl topic:t --exit --name load").ok();
    dev.run("app reset load --execute").ok();
    dev.run("connect n.jsonl topic:t --exit --name load").ok();
    assert_eq!(dev.read("t").ok(), lines(0..2).repeat(2));
}

#[test]
fn it_follows_a_file_until_a_signal_or_another_run() {
    let dev = Dev::start();
    dev.run("topics create t").ok();
    let start_and_grow = |numbers: Range<u32>| {
        let running = Running::start(&mut dev.command("connect n.jsonl topic:t"));
        append(&dev, "n.jsonl", numbers.clone());
        wait_until(|| dev.read("t").ok() == lines(0..numbers.end));
        running
    };
    let (mut first, mut second) = (start_and_grow(0..2), start_and_grow(2..4));
    first.finish().fails(5, &["another run has taken over"]);
    append(&dev, "n.jsonl", 4..6);
    wait_until(|| dev.read("t").ok() == lines(0..6));
    second.signal(Signal::TERM);
    assert_eq!(second.finish().ok(), "");
}

#[test]
fn each_line_arrives_once_however_often_it_is_killed() {
    let (dev, mut random) = (Dev::start(), seeded());
    dev.run("topics create t").ok();
    let admin = Admin::connect(&dev.config()).wait().unwrap();
    let end = || admin.offsets("t", Place::End).wait().unwrap().into_values().sum::<i64>();
    for round in 0..8 {
        append(&dev, "n.jsonl", round * 20_000..(round + 1) * 20_000);
        let (before, _running) = (end(), Running::start(&mut doomed(&dev, "connect n.jsonl topic:t --key n")));
        // Some die as they start, and the others at their work.
        if round % 4 != 1 {
            wait_until(|| end() > before + 1);
        }
        thread::sleep(Duration::from_millis(random.u64(0..100)));
    }
    let began = Instant::now();
    dev.run("connect n.jsonl topic:t --key n --exit").ok();
    assert!(began.elapsed() < Duration::from_secs(40), "it waited for the dead member's session");
    assert!(dev.read("t").ok() == lines(0..160_000));
}

#[test]
fn each_record_is_in_one_file_however_often_it_is_killed() {
    let (dev, mut random) = (Dev::start(), seeded());
    let export = "connect topic:t out/ --roll-size 20kB --roll-age 50ms";
    for round in 0..8 {
        append(&dev, "n.jsonl", round * 10_000..(round + 1) * 10_000);
        dev.run("connect n.jsonl topic:t --exit").ok();
        let (before, _running) = (written(&dev, "out/*.jsonl").len(), Running::start(&mut doomed(&dev, export)));
        if round % 4 != 1 {
            wait_until(|| written(&dev, "out/*.jsonl").len() > before);
        }
        thread::sleep(Duration::from_millis(random.u64(0..60)));
    }
    dev.run(&format!("connect topic:t {}/out --exit", dev.dir.path().display())).ok();
    assert!(written(&dev, "out/*.jsonl").concat() == lines(0..80_000));
}
