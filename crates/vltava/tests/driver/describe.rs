//! A topology as text, Mermaid and JSON.

use vltava::Description;
use vltava::prelude::*;

use crate::support::topic;

fn described(source: &str) -> Description {
    let builder = Builder::new();
    builder.global_table(&topic("codes"), "all-codes");
    let counts = builder.stream(&topic("in")).named(source).repartition("hop").group_by_key().count("counts");
    counts.to(&Topic::new("out"));
    builder.build().unwrap().describe()
}

#[test]
fn as_text() {
    let expected = "\
Subtopology 0
  entry: source; reads in
  sink-1: sink; after entry; writes APP-hop-repartition
Subtopology 1
  source-2: source; reads APP-hop-repartition
  counts: aggregate; after source-2; uses counts
  to_stream-4: to_stream; after counts
  sink-5: sink; after to_stream-4; writes out
Global store all-codes: reads codes
Repartition APP-hop-repartition: `repartition` asks for it
";
    assert_eq!(described("entry").to_string(), expected);
}

#[test]
fn as_mermaid_in_which_any_name_stays_text() {
    let chart = described("\")\nend <b>").to_mermaid();
    let lines: Vec<_> = chart.lines().map(str::trim).collect();
    assert_eq!(
        lines[..3],
        ["flowchart TD", r#"subgraph part0 ["subtopology 0"]"#, r##"op0("#34;#41;#10;end #60;b#62;")"##]
    );
    for line in
        [r#"data1["APP-hop-repartition"]"#, "op1 --> data1", "data1 --> op2", r#"data2[("counts")]"#, "op3 -.- data2"]
    {
        assert_eq!(lines.iter().filter(|&&other| other == line).count(), 1, "{line} in {chart}");
    }
}

#[cfg(feature = "json")]
#[test]
fn as_json() {
    use serde_json::{Value, json};
    let all: Value = serde_json::from_str(&described("\"entry\"").to_json()).unwrap();
    assert_eq!(all["subtopologies"][0][0]["name"], "\"entry\"");
    assert_eq!(
        all["subtopologies"][1][1],
        json!({"id": 3, "name": "counts", "kind": "aggregate", "parents": [2], "reads": null, "writes": null, "stores": ["counts"]})
    );
    assert_eq!(all["globals"], json!([{"store": "all-codes", "reads": "codes"}]));
}
