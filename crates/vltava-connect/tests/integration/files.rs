//! Files that grow, rotate and are replaced under a running application.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use vltava_connect::files::Files;

use crate::rig::*;

fn append(path: &Path, text: &str) {
    File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

fn copier(rig: &Rig, files: Files, out: &Topic<(), Text>) -> App {
    app(rig.config("one"), |builder| builder.read_from("files", files.lines()).to(out))
}

#[test]
fn a_log_is_followed_as_it_grows_and_is_rotated_or_cut_short() {
    let rig = Rig::new();
    let (log, rotated, out) = (rig.dir.path().join("shop.log"), rig.dir.path().join("shop.log.1"), rig.topic("out", 1));
    let _running = copier(&rig, Files::at(&log).settles_after(Duration::MAX), &out).start().unwrap();
    let has = |expected: &str| eventually(|| rig.values(&out).join(" ") == expected);

    append(&log, "a\nb\nhalf a");
    has("a b");
    append(&log, " line\n");
    has("a b half a line");
    fs::rename(&log, &rotated).unwrap();
    append(&rotated, "c\n");
    append(&log, "d\n");
    has("a b half a line c d");
    fs::write(&log, "e\nf\n").unwrap();
    has("a b half a line c d e f");
}

#[test]
fn each_run_reads_only_what_is_new_whatever_has_become_of_the_files() {
    let rig = Rig::new();
    let (dir, out) = (rig.dir.path().join("in"), rig.topic("out", 1));
    fs::create_dir(&dir).unwrap();
    let mut seen = 0;
    let mut gives = |path: &Path, expected: &[&str]| {
        copier(&rig, Files::at(path), &out).run_until_drained().unwrap();
        eventually(|| rig.values(&out).len() >= seen + expected.len());
        assert_eq!(rig.values(&out)[seen..], *expected);
        seen += expected.len();
    };
    for (name, text) in [("1.log", "a\n"), ("2.log", "a\nb\n"), (".hidden", "x\n"), ("3.log.tmp", "c\n")] {
        append(&dir.join(name), text);
    }
    gives(&dir, &["a", "a", "b"]);
    gives(&dir, &[]);

    // Renamed, finished, and saved by an editor with one more line.
    fs::rename(dir.join("1.log"), dir.join("9.log")).unwrap();
    fs::rename(dir.join("3.log.tmp"), dir.join("3.log")).unwrap();
    append(&dir.join("2.log~"), "a\nb\nd\n");
    fs::rename(dir.join("2.log~"), dir.join("2.log")).unwrap();
    gives(&dir.join("*.log"), &["c", "d"]);

    // Rotated out of the pattern with a line unread, while nothing ran.
    append(&dir.join("3.log"), "e\n");
    fs::rename(dir.join("3.log"), dir.join("3.old")).unwrap();
    append(&dir.join("3.log"), "c\nf");
    gives(&dir.join("*.log"), &["e", "c", "f"]);

    // Its last line gets its break, and then it is edited with a backup kept.
    append(&dir.join("3.log"), "\ng\n");
    fs::rename(dir.join("3.log"), dir.join("3.log.bak")).unwrap();
    append(&dir.join("3.log"), "c\nf\ng\nh\n");
    gives(&dir.join("*.log"), &["g", "h"]);

    // A file is no continuation of the one before the last, and is found when nothing has taken its place.
    let other = dir.join("other");
    for lines in [&["i"][..], &["j"], &["i", "k"]] {
        append(&dir.join("other.tmp"), &(lines.join("\n") + "\n"));
        fs::rename(dir.join("other.tmp"), &other).unwrap();
        gives(&other, lines);
    }
    append(&other, "l\n");
    fs::rename(&other, dir.join("other.1")).unwrap();
    gives(&other, &["l"]);
}

#[test]
fn a_file_that_is_saved_again_and_again_repeats_nothing() {
    let rig = Rig::new();
    let (dir, out) = (rig.dir.path().join("in"), rig.topic("out", 1));
    fs::create_dir(&dir).unwrap();
    let _running = copier(&rig, Files::at(&dir), &out).start().unwrap();
    let save = |text: &str| {
        append(&dir.join("list.tmp"), text);
        fs::rename(dir.join("list.tmp"), dir.join("list")).unwrap();
    };
    for (text, expected) in [("a\n", "a"), ("a\n", "a"), ("a\n", "a"), ("a\nb\n", "a b")] {
        // The clock's line is older, so it is read in the same look, and before the saved file.
        let ticks = || rig.values(&out).iter().filter(|line| **line == "tick").count();
        let before = ticks();
        append(&dir.join("clock"), "tick\n");
        save(text);
        eventually(|| ticks() > before);
        eventually(|| {
            Vec::from_iter(rig.values(&out).into_iter().filter(|line| *line != "tick")).join(" ") == expected
        });
    }
}

#[test]
fn draining_leaves_a_line_that_is_still_being_written() {
    let rig = Rig::new();
    let (file, out) = (rig.dir.path().join("lines"), rig.topic("out", 1));
    append(&file, "a\nb");
    let drain = || copier(&rig, Files::at(&file), &out).run_until_drained().unwrap();
    std::thread::scope(|scope| {
        let draining = scope.spawn(drain);
        eventually(|| {
            append(&file, "b");
            draining.is_finished()
        });
    });
    append(&file, "\n");
    drain();
    eventually(|| rig.values(&out).len() > 1);
    assert_eq!(rig.values(&out), Vec::from_iter(fs::read_to_string(&file).unwrap().lines()));
}

#[test]
fn a_last_line_with_no_break_comes_once_the_file_has_settled() {
    let rig = Rig::new();
    let (file, out) = (rig.dir.path().join("lines"), rig.topic("out", 1));
    append(&file, "a\nb");
    let _running = copier(&rig, Files::at(&file).settles_after(Duration::from_millis(300)), &out).start().unwrap();
    eventually(|| rig.values(&out) == ["a", "b"]);
}

#[test]
fn a_bad_line_is_named_with_its_file_and_follows_the_policy() {
    let rig = Rig::new();
    let (file, out, letters) =
        (rig.dir.path().join("numbers.jsonl"), rig.topic::<(), i64>("out", 1), rig.topic::<(), Text>("letters", 1));
    append(&file, &format!("{}\r\n\r\ntwo\r\n{}\r\n[]\r\n3\r\n", "1\r\n".repeat(99_999) + "1", "9".repeat(3 << 20)));
    let run = |config| {
        app(config, |builder| builder.read_from("files", Files::at(&file).json_lines()).to(&out)).run_until_drained()
    };
    let error = run(rig.config("one")).unwrap_err().to_string();
    assert!(error.ends_with("numbers.jsonl line 100002: expected ident at column 2"), "{error}");

    let lenient = rig.config("one").set("deserialization.exception.handler", "dead_letter");
    run(lenient.set("errors.dead.letter.queue.topic.name", letters.name())).unwrap();
    eventually(|| rig.values(&out).last() == Some(&3));
    let message = |letter: Record<(), Text>| {
        String::from_utf8(letter.headers.get("__streams.errors.message").unwrap().to_vec()).unwrap()
    };
    let messages = Vec::from_iter(rig.read(&letters).into_iter().map(message));
    assert_eq!((rig.values(&out).len(), messages.len()), (100_001, 3));
    assert!(
        messages[1].ends_with("line 100003: it is longer than 1048576 bytes") && messages[2].contains("line 100004"),
        "{messages:?}"
    );
}

#[test]
fn a_join_waits_for_a_file_that_was_not_whole_at_the_first_look() {
    let rig = Rig::new();
    let (file, orders, out) = (rig.dir.path().join("prices"), rig.topic::<i64, i64>("orders", 1), rig.topic("out", 1));
    append(&file, "100");
    rig.cluster.send(&orders, [(1, 3)]).unwrap();
    let describe = |builder: &Builder| {
        let prices =
            builder.read_from("list", Files::at(&file).settles_after(Duration::from_secs(3)).json_lines::<i64>());
        let prices = prices.select_key(|_, _| 1_i64).to_table("prices");
        builder
            .stream(&orders)
            .left_join("priced", prices.when_loaded(), |count, price| count * price.unwrap_or(&0))
            .to(&out);
    };
    let _running = app(rig.config("one"), describe).start().unwrap();
    eventually(|| !rig.values(&out).is_empty());
    assert_eq!(rig.values(&out), [300]);
}
