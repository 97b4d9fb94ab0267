//! Each record is in one file, whenever the sink dies.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use vltava_connect::testing::{check_sink, read_all};

use crate::support::*;

/// It fails on a file that is not whole.
pub(crate) fn read_back(dir: &Path) -> Vec<Payment> {
    let read = |path| read_all(&Files::at(path).parquet::<Payment>(Selection::default())).unwrap().records;
    let mut all = Vec::from_iter(visible(dir).into_iter().flat_map(read).map(|(_, payment)| payment));
    all.sort();
    all
}

/// Five records over two days, in files that are rolled at the least excuse.
pub(crate) fn check(folder: impl Fn(usize) -> Folder, read_back: impl Fn(usize) -> Vec<Payment>) {
    let (all, trial) = (payments(5, 1), std::cell::Cell::new(0));
    let records = Vec::from_iter(all.iter().map(|it| Record::new((), it.clone(), it.id % 2 * 86_400_000)));
    let make = || {
        trial.set(trial.get() + 1);
        folder(trial.get()).by_time("day=%F").roll_after(Duration::ZERO).parquet(Parquet::default(), Columns::of_type())
    };
    check_sink(&records, &all, make, |_| read_back(trial.get())).unwrap();
}

#[test]
fn a_directory_has_each_record_once_wherever_the_sink_is_crashed() {
    let dir = tempfile::tempdir().unwrap();
    let path = |trial: usize| dir.path().join(trial.to_string());
    check(|trial| Folder::at(path(trial)), |trial| read_back(&path(trial)));
}

pub(crate) const COUNT: i64 = 30_000;

const PLACE: &str = "TEST_PLACE";

/// Where to write, if this process is the one to be killed.
pub(crate) fn place_of_child() -> Option<String> {
    std::env::var(PLACE).ok()
}

pub(crate) fn export(config: Config, folder: Folder) {
    let topic = Topic::<(), Payment>::new(format!("{}-payments", config.get("application.id").unwrap()));
    let sink = folder.roll_at(100).parquet(Parquet::default(), Columns::of_type());
    app(config, |builder| builder.export("lake", &topic, sink)).run_until_drained().unwrap();
}

/// Runs the present test again and again as a child, and kills it once `files` has grown by a random few.
pub(crate) fn kill_often(rig: &Rig, place: &str, files: impl Fn() -> usize, mut meanwhile: impl FnMut(usize)) {
    let seed = std::env::var("TEST_SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap());
    let (topic, mut random) = (rig.topic("payments", 2), fastrand::Rng::with_seed(seed));
    println!("TEST_SEED={seed}");
    let all = payments(COUNT, 3);
    for (round, some) in all.chunks(all.len() / 10).enumerate() {
        rig.cluster.send_records(&topic, some.iter().map(|it| Record::new((), it.clone(), now()))).unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored"]);
        for (key, value) in rig.settings("one") {
            command.env(format!("VLTAVA_{}", key.to_uppercase().replace('.', "_")), value);
        }
        let (goal, mut child) =
            (files() + random.usize(1..4), command.env(PLACE, place).stdout(Stdio::null()).spawn().unwrap());
        eventually(|| files() >= goal || child.try_wait().unwrap().is_some());
        meanwhile(round);
        child.kill().and_then(|()| child.wait()).unwrap();
    }
}

#[test]
fn killed_again_and_again_it_writes_each_record_once_and_shows_no_part_of_a_file() {
    if let Some(place) = place_of_child() {
        return export(Config::default().with_env().unwrap(), Folder::at(place));
    }
    let rig = Rig::new();
    let files = || visible(&rig.lake());
    let are_whole = |_| assert!(files().iter().all(|path| std::fs::read(path).unwrap().ends_with(b"PAR1")));
    kill_often(&rig, rig.lake().to_str().unwrap(), || files().len(), are_whole);
    export(rig.config("one"), Folder::at(rig.lake()));
    assert!(read_back(&rig.lake()) == payments(COUNT, 3));
}
