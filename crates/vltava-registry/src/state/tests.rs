use serde_json::json;

use super::*;

fn proposal(schema: &str) -> Proposal {
    serde_json::from_value(json!({ "schema": schema })).unwrap()
}

/// Journals that exist have these entries, so they must go on meaning the same.
#[test]
fn the_first_format_is_replayed() {
    let journal = r#"
        {"register":{"subject":"a","version":1,"id":1,"schema":{"kind":"JSON","text":"{ }","normalized":"{}","references":[]}}}
        {"register":{"subject":"a","version":2,"id":2,"schema":{"kind":"JSON","text":"true","normalized":"true","references":[{"name":"n","subject":"a","version":1}]}}}
        {"register":{"subject":"b","version":1,"id":2,"schema":null}}
        {"delete":{"subject":"a","versions":[2],"permanent":false}}
        {"configure":{"subject":"b","level":"FULL_TRANSITIVE"}}"#;
    let mut state = State::default();
    for entry in journal.lines().skip(1) {
        state.apply(serde_json::from_str(entry).unwrap()).unwrap();
    }
    let latest = state.version("a", Which::Latest, Scope::Live).unwrap();
    assert_eq!((latest.number, latest.definition.source()), (1, "{ }"));
    assert_eq!(state.referrers(latest, Scope::Live), [2]);
    assert_eq!(state.level(Some("b")), Level::FullTransitive);
}

#[test]
fn a_change_that_does_not_fit_is_an_error() {
    let mut state = State::default();
    assert!(state.apply(Change::Register { subject: "a".into(), version: 1, id: 7, schema: None }).is_err());
    assert!(state.apply(Change::Delete { subject: "a".into(), versions: vec![1], permanent: true }).is_err());
}

#[test]
fn a_full_registry_takes_no_version_until_one_is_gone_for_good() {
    let (mut state, int) = (State::default(), proposal("\"int\""));
    let (id, first) = state.register("a", &int, false).unwrap();
    state.apply(first.unwrap()).unwrap();
    for version in 1..limits::VERSIONS as i32 {
        state.apply(Change::Register { subject: "filler".into(), version, id, schema: None }).unwrap();
    }
    assert_eq!(state.register("a", &int, false).unwrap().0, id);
    for permanent in [false, true] {
        assert_eq!(state.register("b", &int, false).unwrap_err().code, Code::NotPermitted);
        state.apply(state.delete_subject("a", permanent).unwrap().1).unwrap();
    }
    assert!(state.register("b", &int, false).unwrap().1.is_some());
}
