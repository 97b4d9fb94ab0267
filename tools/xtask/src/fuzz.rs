//! Coverage-guided fuzzing of the parsers, with libFuzzer. It needs a C++ compiler, and no nightly Rust.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::{process, workspace};

pub(crate) const TARGETS: [&str; 4] = ["batches", "framing", "requests", "schemas"];

const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares -Cdebug-assertions";

/// Each target goes on from the corpus of its last run. An input that fails is left beside that.
pub(crate) fn run(seconds: u32, targets: &[&str]) -> Result<()> {
    let dir = workspace::target_dir()?.join("fuzz");
    for target in targets {
        let corpus = dir.join("corpus").join(target);
        fs::create_dir_all(&corpus)?;
        let mut fuzzer = fuzzer();
        fuzzer.env("CARGO_TARGET_DIR", &dir).env("FUZZ_TARGET", target).env("FUZZ_CORPUS", &corpus);
        fuzzer.arg(format!("-max_total_time={seconds}")).arg(format!("-artifact_prefix={}-", corpus.display()));
        process::run(&format!("fuzz `{target}` without a finding"), fuzzer.arg(corpus))?;
    }
    Ok(())
}

fn fuzzer() -> Command {
    let mut cargo = workspace::cargo();
    // With a target named, build scripts and macros are built without the flags.
    cargo.args(["run", "--profile=simulate", "--target=host-tuple", "--package=vltava-fuzz", "--features=libfuzzer"]);
    cargo.env("RUSTFLAGS", COVERAGE).args(["--", "-timeout=20", "-verbosity=0", "-print_final_stats=1"]);
    cargo
}
