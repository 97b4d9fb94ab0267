//! Runs the target that `FUZZ_TARGET` names, having put its seeds in the directory `FUZZ_CORPUS`.

#![no_main]
#![allow(clippy::expect_used, missing_docs, reason = "libFuzzer's entry points cannot fail, or be documented")]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use vltava_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names no target")
});

fn sow() {
    let corpus = env::var_os("FUZZ_CORPUS").expect("FUZZ_CORPUS is not set");
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).expect("cannot write a seed");
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    (TARGET.accepts)(input);
});
