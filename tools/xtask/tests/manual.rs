//! The Markdown files' links lead somewhere, and their Rust is compiled.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A Markdown file, parted into its prose and its blocks of code.
struct Page {
    /// All the lines, with those of the blocks left empty.
    prose: Vec<String>,
    /// What follows each opening fence, such as `rust,no_run`.
    fences: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        Self::parse(&fs::read_to_string(path).unwrap())
    }

    fn parse(text: &str) -> Self {
        let (mut page, mut is_code) = (Self { prose: Vec::new(), fences: Vec::new() }, false);
        for line in text.lines() {
            let fence = line.trim_start().strip_prefix("```");
            page.prose.push(if is_code || fence.is_some() { String::new() } else { line.into() });
            if let Some(tags) = fence {
                page.fences.extend((!is_code).then(|| tags.trim().into()));
                is_code = !is_code;
            }
        }
        page
    }

    /// The targets of `[text](target)` and `[label]: target`, with the numbers of their lines.
    fn links(&self) -> Vec<(usize, String)> {
        let mut links = Vec::new();
        for (number, line) in (1..).zip(&self.prose) {
            let outside_code: String = line.split('`').step_by(2).collect();
            let inline = outside_code.split("](").skip(1).filter_map(|rest| rest.split([')', ' ']).next());
            let defined = outside_code.strip_prefix('[').and_then(|rest| rest.split_once("]: "));
            let defined = defined.and_then(|(_, rest)| rest.split(' ').next());
            links.extend(inline.chain(defined).map(|target| (number, target.into())));
        }
        links
    }

    /// The headings' anchors, as GitHub makes them.
    fn anchors(&self) -> BTreeSet<String> {
        let mut anchors = BTreeSet::new();
        for line in self.prose.iter().filter(|line| line.starts_with('#')) {
            let mut name = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            name.retain(|c| c.is_alphanumeric() || "-_".contains(c));
            let mut names = [name.clone()].into_iter().chain((1..).map(|repeat| format!("{name}-{repeat}")));
            anchors.insert(names.find(|name| !anchors.contains(name)).unwrap());
        }
        anchors
    }

    /// The fences of its Rust. To rustdoc, a block that names no language is Rust too.
    fn rust(&self) -> impl Iterator<Item = &String> {
        self.fences.iter().filter(|tags| matches!(tags.split(',').next(), Some("" | "rust" | "no_run" | "ignore")))
    }
}

/// The workspace's files with this extension. It does not ask git, so that it also works in an exported tree.
fn files(extension: &str) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let (mut dirs, mut found) = (vec![root], Vec::new());
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
            let path = entry.path();
            if !entry.file_type().unwrap().is_dir() {
                found.extend(path.extension().is_some_and(|it| it == extension).then_some(path));
            } else if ![".git", "node_modules", "target"].iter().any(|name| path.ends_with(name)) {
                dirs.push(path);
            }
        }
    }
    assert!(!found.is_empty(), "there is no .{extension} file");
    found.sort();
    found
}

fn leads_somewhere(from: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { from.into() } else { from.with_file_name(file) };
    match path.extension() {
        Some(extension) if extension == "md" && !anchor.is_empty() => {
            path.is_file() && Page::read(&path).anchors().contains(anchor)
        }
        _ => path.exists(),
    }
}

/// The files that some item has as its documentation.
fn included() -> BTreeSet<PathBuf> {
    let mut pages = BTreeSet::new();
    for source in files("rs") {
        let text = fs::read_to_string(&source).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let names = code.filter_map(|line| line.split_once("doc = include_str!(\"")?.1.split('"').next());
        pages.extend(names.filter_map(|name| source.with_file_name(name).canonicalize().ok()));
    }
    pages
}

#[test]
fn every_relative_link_leads_somewhere() {
    let mut broken = Vec::new();
    for path in files("md") {
        for (line, target) in Page::read(&path).links() {
            if !target.contains(':') && !leads_somewhere(&path, &target) {
                broken.push(format!("{}:{line}: {target}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn every_rust_snippet_is_compiled() {
    let (included, mut faults) = (included(), Vec::new());
    for path in files("md") {
        let page = Page::read(&path);
        if page.rust().next().is_some() && !included.contains(&path) {
            faults.push(format!("{}: add it to a crate's `mod manual`, or name its blocks' language", path.display()));
        }
        if page.rust().any(|tags| tags.contains("ignore")) {
            faults.push(format!("{}: use `no_run` in place of `ignore`", path.display()));
        }
    }
    assert!(faults.is_empty(), "these pages have Rust that nothing compiles:\n{}", faults.join("\n"));
}

#[test]
fn code_has_no_links_or_headings() {
    let page = Page::parse("# `app lag ID`\n[`a`](a.md#b), `c[0](d)`\n```sh\n# [e](f)\n```\n## App lag, ID\n[g]: h.md");
    assert_eq!(page.links(), [(2, "a.md#b".into()), (7, "h.md".into())]);
    assert_eq!(Vec::from_iter(page.anchors()), ["app-lag-id", "app-lag-id-1"]);
    assert_eq!(page.fences, ["sh"]);
}
