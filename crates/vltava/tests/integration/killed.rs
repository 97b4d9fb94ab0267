//! However often the word count is killed, no count ends below the truth.

use std::thread;

use crate::support::*;

/// A dead member holds up its successor for one session. Frequent checkpoints make a kill likelier to fall in one.
const SETTINGS: &[(&str, &str)] =
    &[("session.timeout.ms", "1000"), ("state.checkpoint.interval.ms", "70"), ("num.stream.threads", "2")];

fn kill_again_and_again(wipe: bool) {
    // Slow, so that it is still at work when it is killed.
    in_child(|config| WordCount::of(&config).app_calling(config, || thread::sleep(Duration::from_millis(1))).run());
    let (rig, mut rng, mut text) = (Rig::new(), seeded(), String::new());
    let words = WordCount::new(&rig, 3);
    for _ in 0..5 {
        let more = prose(rng.u64(..), 800);
        words.send(&rig, &more);
        text += &more;
        let (before, child) = (rig.ends(&words.counts), Child::spawn(&rig, SETTINGS));
        // Now and then, it is killed while it starts.
        if rng.u8(..5) > 0 {
            eventually(|| rig.ends(&words.counts) != before);
        }
        thread::sleep(Duration::from_millis(rng.u64(..250)));
        child.kill();
        if wipe {
            rig.wipe_state();
        }
    }
    words.app(rig.config()).run_until_drained().unwrap();
    let (counts, truth) = (rig.table(&words.counts), tally(&text));
    assert!(counts.keys().eq(truth.keys()));
    for (word, &true_count) in &truth {
        assert!(counts[word] >= true_count, "{word} occurs {true_count} times, but has {}", counts[word]);
    }
    assert_eq!(rig.table(&rig.named("counts-changelog")), counts);
}

#[test]
fn with_its_state_directory() {
    kill_again_and_again(false);
}

#[test]
fn without_its_state_directory() {
    kill_again_and_again(true);
}
