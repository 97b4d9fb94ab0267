//! Has `rustc` check a few lines against the library that Cargo has already built.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// What the lines of every case can use.
const BEFORE: &str = "
    use vltava::prelude::*;
    pub struct Order { pub cents: i64 }
    pub fn case(builder: &Builder, app: &App, sales: Stream<Text, i64>, refunds: Stream<Text, i64>, totals: Table<Text, i64>) {
";

/// Checks that `wrong` is refused with each of `phrases`, and that `right`, which takes the advice, compiles.
#[track_caller]
pub(crate) fn mistake(wrong: &str, phrases: &[&str], right: &str) {
    let said = check(wrong).expect_err("the mistake compiles");
    // How much of a type's path is shown depends on what else has its name.
    let plain = said.replace("vltava::", "");
    for phrase in phrases {
        assert!(!wrong.contains(phrase), "the compiler quotes the source, so {phrase:?} proves nothing");
        assert!(plain.contains(phrase), "the compiler does not say {phrase:?}:\n{said}");
    }
    check(right).unwrap_or_else(|said| panic!("the remedy does not compile:\n{said}"));
}

fn check(lines: &str) -> Result<(), String> {
    let (dir, library) = (tempfile::tempdir().unwrap(), library());
    let source = dir.path().join("case.rs");
    fs::write(&source, format!("{BEFORE}{lines}\n}}\n")).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--cap-lints=allow", "--color=never"]);
    rustc.arg("--diagnostic-width=1000").arg("--out-dir").arg(dir.path()).arg(source);
    rustc.arg(format!("--extern=vltava={}", library.display()));
    let output = rustc.arg(format!("-Ldependency={}", library.parent().unwrap().display())).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// Builds with other features lie beside this program too. The last before it was linked is of the same sources.
fn library() -> PathBuf {
    let (program, time) = (env::current_exe().unwrap(), |path: &Path| path.metadata().unwrap().modified().unwrap());
    let files = fs::read_dir(program.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let builds = files.filter(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libvltava-") && name.ends_with(".rlib")
    });
    let last = builds.max_by_key(|path| (time(path) <= time(&program), time(path)));
    last.expect("the library is not beside this test")
}
