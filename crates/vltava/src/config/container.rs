//! The memory limit of the container that the process runs in.

use std::fs;
use std::path::Path;

/// The lowest limit of the process's control groups and those above them, on Linux.
pub(super) fn memory_limit() -> Option<usize> {
    lowest_limit(&fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

/// A container may see its own group at the root, whatever path `groups` gives.
fn lowest_limit(groups: &str, root: &Path) -> Option<usize> {
    let files = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (tree, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|it| it == "memory") => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        Some(Path::new(group.trim_start_matches('/')).ancestors().map(move |group| tree.join(group).join(file)))
    });
    files.flatten().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(groups: &str, files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        lowest_limit(groups, root.path())
    }

    #[test]
    fn the_lowest_limit_on_the_way_up_counts_in_both_versions() {
        assert_eq!(limit("0::/\n", &[("memory.max", "134217728\n")]), Some(128 << 20));
        assert_eq!(limit("0::/\n", &[("memory.max", "max\n")]), None);
        assert_eq!(limit("0::/pod/app\n", &[("pod/memory.max", "64\n"), ("pod/app/memory.max", "99\n")]), Some(64));
        assert_eq!(limit("3:cpu:/x\n2:memory:/docker/1\n", &[("memory/memory.limit_in_bytes", "77\n")]), Some(77));
    }
}
