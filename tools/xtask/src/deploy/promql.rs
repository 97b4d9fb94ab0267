//! The names in a PromQL expression. Prometheus judges the syntax, but takes any name for one that has no data yet.

const GROUPINGS: [&str; 6] = ["by", "without", "on", "ignoring", "group_left", "group_right"];
const KEYWORDS: [&str; 5] = ["and", "or", "unless", "offset", "bool"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Names<'a> {
    /// Each metric, with the matchers between the braces after it.
    pub(super) selectors: Vec<(&'a str, Vec<&'a str>)>,
    /// The labels by which it groups or joins.
    pub(super) labels: Vec<&'a str>,
}

/// For a valid expression in which no string has a comma or a closing brace.
pub(super) fn names(expression: &str) -> Names<'_> {
    let in_word = |letter: char| letter.is_ascii_alphanumeric() || "_:".contains(letter);
    let (mut names, mut rest) = (Names::default(), expression);
    while let Some(start) = rest.find(in_word) {
        let (word, after) = rest[start..].split_at(rest[start..].find(|c| !in_word(c)).unwrap_or(rest.len() - start));
        rest = after.trim_start();
        let is_number = word.starts_with(|letter: char| letter.is_ascii_digit());
        let is_function = rest.starts_with('(') || rest.starts_with("by ") || rest.starts_with("without ");
        if GROUPINGS.contains(&word) {
            names.labels.extend(take_list(&mut rest, '(', ')'));
        } else if !(is_number || is_function || KEYWORDS.contains(&word)) {
            names.selectors.push((word, take_list(&mut rest, '{', '}')));
        }
    }
    names
}

fn take_list<'a>(text: &mut &'a str, open: char, close: char) -> Vec<&'a str> {
    let Some((list, rest)) = text.strip_prefix(open).and_then(|text| text.split_once(close)) else { return Vec::new() };
    *text = rest;
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_are_told_from_functions_keywords_and_labels() {
        let found =
            names(r#"sum by (a, b) (rate(x{c=~"y|z", d="e"}[5m])) / on (f) group_left g offset 1h > 0.5 or up"#);
        assert_eq!(found.selectors, [("x", vec![r#"c=~"y|z""#, r#"d="e""#]), ("g", vec![]), ("up", vec![])]);
        assert_eq!(found.labels, ["a", "b", "f"]);
    }
}
