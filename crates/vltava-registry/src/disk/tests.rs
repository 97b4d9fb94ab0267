use std::path::Path;

use vltava_host::Disk;

use super::memory::Crash;
use super::{Journal, MemoryDisk};
use crate::{Error, limits};

const DIR: &str = "/var/data";
const JOURNAL: &str = "/var/data/journal";
const ENTRIES: [&str; 3] =
    ["the first entry, which is the longest of all", "a second, shorter than that one", "a third"];
const CRASHES: [Crash; 3] = [Crash::Kill, Crash::Power, Crash::PowerAfterReordering];

fn open(disk: &MemoryDisk) -> Result<(Journal, Vec<String>), Error> {
    let mut entries = Vec::new();
    let journal = Journal::open(disk, Path::new(DIR), |entry| {
        entries.push(entry.to_owned());
        Ok(())
    })?;
    Ok((journal, entries))
}

/// Tries each entry, and gives those that were acknowledged.
fn append_all(journal: &mut Journal) -> Vec<&'static str> {
    ENTRIES.into_iter().filter(|entry| journal.append(entry).is_ok()).collect()
}

fn filled() -> MemoryDisk {
    let disk = MemoryDisk::default();
    assert_eq!(append_all(&mut open(&disk).unwrap().0), ENTRIES);
    disk
}

fn with_journal(bytes: &[u8]) -> MemoryDisk {
    let disk = filled();
    disk.create(Path::new(JOURNAL)).unwrap().write_at(0, bytes).unwrap();
    disk
}

#[test]
fn a_crash_at_any_step_keeps_what_was_acknowledged() {
    for step in 0.. {
        let disk = MemoryDisk::default();
        disk.fail(step..usize::MAX);
        let acknowledged = open(&disk).map(|(mut journal, _)| append_all(&mut journal)).unwrap_or_default();
        for crash in CRASHES {
            let disk = disk.after(crash);
            let (mut journal, mut found) = open(&disk).unwrap();
            assert_eq!(found, ENTRIES[..found.len()], "{crash:?} at {step}");
            assert!((acknowledged.len()..=acknowledged.len() + 1).contains(&found.len()), "{crash:?} at {step}");
            // What has once been served is as safe as what was acknowledged.
            assert_eq!(open(&disk.after(Crash::Power)).unwrap().1, found, "{crash:?} at {step}");

            journal.append("more").unwrap();
            found.push("more".into());
            assert_eq!(open(&disk.after(Crash::Power)).unwrap().1, found, "{crash:?} at {step}");
        }
        if !disk.has_failed() {
            assert_eq!(acknowledged, ENTRIES);
            break;
        }
    }
}

#[test]
fn a_failed_write_changes_nothing() {
    // An entry takes four steps. The last entry is spared a fault so long that it could not be taken back.
    let faults = (0..12).map(|step| step..step + 1).chain((0..4).flat_map(|step| [step..step + 2, step..step + 3]));
    for fault in faults {
        let disk = MemoryDisk::default();
        let (mut journal, _) = open(&disk).unwrap();
        disk.fail(fault.clone());
        let acknowledged = append_all(&mut journal);
        assert!(acknowledged.len() < ENTRIES.len());
        for crash in CRASHES {
            assert_eq!(open(&disk.after(crash)).unwrap().1, acknowledged, "{crash:?} after {fault:?}");
        }
    }
}

#[test]
fn an_entry_that_a_failed_header_may_cover_is_not_written_over() {
    let disk = MemoryDisk::default();
    let (mut journal, _) = open(&disk).unwrap();
    disk.fail(3..usize::MAX);
    assert!(append_all(&mut journal).is_empty());
    assert_eq!(open(&disk.after(Crash::Kill)).unwrap().1, ENTRIES[..1]);
}

#[test]
fn a_torn_write_is_cut() {
    let whole = filled().bytes(Path::new(JOURNAL));
    for tail in [&b"0"[..], b"0badf00d half of an ent", &[0; 600], b"stale\nsectors\n"] {
        let disk = with_journal(&[&whole, tail].concat());
        assert_eq!(open(&disk).unwrap().1, ENTRIES);
        assert_eq!(disk.bytes(Path::new(JOURNAL)), whole);
    }
}

#[test]
fn any_changed_or_missing_byte_is_refused_and_left_alone() {
    let whole = filled().bytes(Path::new(JOURNAL));
    for position in 0..whole.len() {
        let changed = |byte| [&whole[..position], &[byte], &whole[position + 1..]].concat();
        for bytes in [changed(whole[position] ^ 1), changed(0), whole[..position].to_vec()] {
            let disk = with_journal(&bytes);
            let error = open(&disk).err().unwrap_or_else(|| panic!("byte {position} went unnoticed"));
            assert!(matches!(&error, Error::DamagedFile { path, .. } if path == Path::new(JOURNAL)), "{error}");
            assert_eq!(disk.bytes(Path::new(JOURNAL)), bytes);
        }
    }
}

#[test]
fn an_entry_that_cannot_be_replayed_is_named() {
    let replay = |entry: &str| if entry == ENTRIES[1] { Err("no such subject".into()) } else { Ok(()) };
    let error = Journal::open(&filled(), Path::new(DIR), replay).err().unwrap();
    assert_eq!(error.to_string(), format!("{JOURNAL} is damaged: line 3 makes no sense: no such subject"));
}

#[test]
fn the_journal_stops_at_its_limit() {
    let disk = filled();
    let (mut journal, _) = open(&disk).unwrap();
    let error = journal.append(&" ".repeat(limits::JOURNAL_BYTES as usize)).unwrap_err();
    assert!(error.to_string().contains("limit"), "{error}");
    assert_eq!(open(&disk).unwrap().1, ENTRIES);
}
