//! A library's public API as sorted lines, each of which stands by itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result};

/// What the compiler implements by itself, and we do not promise. We do promise `Send` and `Sync`.
const UNPROMISED: [&str; 6] = ["Freeze", "RefUnwindSafe", "StructuralPartialEq", "Unpin", "UnsafeUnpin", "UnwindSafe"];

pub(super) fn of(library: &str, json: &Path) -> Result<String> {
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build().with_context(|| {
        format!("cannot read {}; `public-api` reads only the JSON of the workspace's `rust-version`", json.display())
    })?;
    let items = Vec::from_iter(api.items().map(|item| (item, shorten(&item.to_string(), library))));
    let blocks: HashMap<_, _> = items.iter().filter_map(|(item, text)| Some((item.id(), Impl::parse(text)?))).collect();

    // Each line, after the path that it is sorted by, with the traits that it lists.
    let mut lines = BTreeMap::<_, BTreeSet<&str>>::new();
    for (item, text) in &items {
        let (line, listed) = match (blocks.get(&item.id()), item.parent_id().and_then(|id| blocks.get(&id))) {
            (Some(Impl { of: None, .. }), _) => continue,
            (Some(Impl { of: Some(name), .. }), _) if name.starts_with('!') || UNPROMISED.contains(name) => continue,
            (Some(Impl { of: Some(name), .. }), _) if name.contains(", ") => (text.clone(), None),
            (Some(Impl { generics, of, target, bounds }), _) => (format!("impl{generics} {target}{bounds}"), *of),
            // The trait has promised its methods.
            (None, Some(Impl { of: Some(_), .. })) if !text.starts_with("pub type ") => continue,
            (None, Some(block @ Impl { of: None, .. })) if block.has_bounds() => {
                (format!("{text} in impl{}{}", block.generics, block.bounds), None)
            }
            (None, _) => (text.clone(), None),
        };
        lines.entry((subject(&line, library), line)).or_default().extend(listed);
    }
    Ok(lines.into_iter().map(|((_, line), traits)| vltava_baseline::line(&line, traits) + "\n").collect())
}

/// The parts of `impl<GENERICS> OF for TARGET where BOUNDS`.
#[derive(Debug, PartialEq)]
struct Impl<'a> {
    generics: &'a str,
    of: Option<&'a str>,
    target: &'a str,
    bounds: &'a str,
}

impl<'a> Impl<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix("unsafe ").unwrap_or(text).strip_prefix("impl")?;
        let (generics, rest) = rest.split_at(outside_brackets(rest).find(|&(_, c)| c == ' ')?.0);
        let (rest, bounds) = rest.split_at(rest.find(" where ").unwrap_or(rest.len()));
        let (of, target) = rest.split_once(" for ").map_or((None, rest), |(of, target)| (Some(of.trim()), target));
        Some(Self { generics, of, target: target.trim(), bounds })
    }

    fn has_bounds(&self) -> bool {
        self.generics.contains(':') || !self.bounds.is_empty()
    }
}

/// The characters that are not in angle brackets, with their places.
fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0;
    text.char_indices().filter(move |&(at, c)| {
        let closes = c == '>' && !text[..at].ends_with('-');
        depth += i32::from(c == '<') - i32::from(closes);
        depth == 0 && !closes
    })
}

fn is_in_path(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == ':'
}

/// The path of the item that a line is about.
fn subject(line: &str, library: &str) -> Vec<String> {
    let bare = String::from_iter(outside_brackets(line).map(|(_, c)| c));
    let mut paths = bare.split(|c| !is_in_path(c)).chain(line.split(|c| !is_in_path(c)));
    let own = paths.find(|path| path.split("::").next() == Some(library)).unwrap_or_default();
    own.trim_end_matches(':').split("::").map(Into::into).collect()
}

/// Drops the modules from other crates' paths. They are often private, so moving an item between them breaks nothing.
fn shorten(text: &str, library: &str) -> String {
    let shorten = |piece: &str| {
        let segments = Vec::from_iter(piece.split("::"));
        let name = segments.iter().position(|segment| segment.starts_with(char::is_uppercase)).unwrap_or(0);
        let kept: &[&str] = match segments[..name] {
            [] | ["", ..] => return piece.into(),
            [first, ..] if first == library => return piece.into(),
            ["alloc" | "core" | "std", "fmt" | "io", ..] => &segments[1..2],
            ["alloc" | "core" | "std", ..] => &[],
            _ => &segments[..1],
        };
        [kept, &segments[name..]].concat().join("::")
    };
    text.split_inclusive(|c| !is_in_path(c)).map(shorten).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_librarys_own_paths_keep_their_modules() {
        let long = "pub fn a::m::T<K>::f(core::option::Option<b::m::U>) -> std::io::error::Result<<K as b::m::V>::W>";
        assert_eq!(shorten(long, "a"), "pub fn a::m::T<K>::f(Option<b::U>) -> io::Result<<K as b::V>::W>");
        assert_eq!(subject(long, "a"), ["a", "m", "T", "f"]);
    }

    #[test]
    fn an_impl_is_taken_apart() {
        let parts = Impl { generics: "<F: Fn() -> u8, K>", of: Some("Send"), target: "T<K>", bounds: " where K: Send" };
        assert_eq!(Impl::parse("impl<F: Fn() -> u8, K> Send for T<K> where K: Send"), Some(parts));
        assert_eq!(Impl::parse("impl T"), Some(Impl { generics: "", of: None, target: "T", bounds: "" }));
    }
}
