//! What the fuzzer aims at. A target panics if a parser does, or if what a parser accepted does not hold together.
//!
//! Whatever is found becomes a test beside the parser.

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a panic is how a finding is reported")]

mod batches;
mod framing;
mod requests;
mod schemas;

/// One parser, or several that read the same bytes.
#[derive(Debug)]
pub struct Target {
    /// Its name on the command line.
    pub name: &'static str,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Tries an input, and says whether it was accepted.
    pub accepts: fn(&[u8]) -> bool,
}

/// Every target.
pub const TARGETS: [Target; 4] = [
    Target { name: "batches", seeds: batches::seeds, accepts: batches::accepts },
    Target { name: "framing", seeds: framing::seeds, accepts: framing::accepts },
    Target { name: "requests", seeds: requests::seeds, accepts: requests::accepts },
    Target { name: "schemas", seeds: schemas::seeds, accepts: schemas::accepts },
];

#[test]
fn each_seed_is_accepted_until_it_is_cut_short() {
    for Target { name, seeds, accepts } in TARGETS {
        for (number, seed) in seeds().iter().enumerate() {
            assert_eq!([accepts(seed), accepts(&seed[..seed.len() - 1])], [true, false], "{name} {number}");
        }
    }
}
