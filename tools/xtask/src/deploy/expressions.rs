//! The dashboard's and the alerts' expressions, held against a Prometheus that is scraping the application.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::json::{fields, items, text};
use super::prometheus::{Api, Prometheus};
use super::promql;

pub(super) fn check(Prometheus { server, api }: &mut Prometheus) -> Result<()> {
    let rules = server.wait_until("evaluate the rules", || evaluated_rules(api))?;
    for rule in &rules {
        let name = text(rule, "/name")?;
        ensure!(rule["health"] == "ok", "the alert {name} cannot be evaluated: {}", rule["lastError"]);
        check_expression(api, text(rule, "/query")?, &[]).with_context(|| format!("in the alert {name}"))?;
    }

    let dashboard: Value = serde_json::from_str(&fs::read_to_string(super::file("grafana/dashboard.json"))?)?;
    let variables = variables(api, &dashboard)?;
    let mut queries = 0;
    for panel in items(&dashboard["panels"]) {
        for target in items(&panel["targets"]) {
            let legend = target["legendFormat"].as_str().unwrap_or_default().split("{{").skip(1);
            let legend: Vec<_> = legend.filter_map(|part| part.split("}}").next()).collect();
            check_expression(api, &fill(text(target, "/expr")?, &variables), &legend)
                .with_context(|| format!("in the panel {}", panel["title"]))?;
            queries += 1;
        }
    }
    ensure!(queries > 0, "the dashboard has no queries");
    eprintln!("Prometheus evaluates {} alerts and {queries} queries of the dashboard", rules.len());
    Ok(())
}

fn evaluated_rules(api: &Api) -> Result<Vec<Value>> {
    let data = api.get("rules")?;
    let rules: Vec<_> = items(&data["groups"]).flat_map(|group| items(&group["rules"])).cloned().collect();
    ensure!(!rules.is_empty(), "it has no rules");
    ensure!(rules.iter().all(|rule| rule["health"] != "unknown"), "some have not run");
    Ok(rules)
}

/// What Grafana would first choose for each.
fn variables(api: &Api, dashboard: &Value) -> Result<Vec<(String, String)>> {
    let mut variables = vec![("$__rate_interval".to_owned(), "1m".to_owned())];
    for variable in items(&dashboard["templating"]["list"]).filter(|variable| variable["type"] == "query") {
        let query = fill(text(variable, "/query")?, &variables);
        let arguments = query.strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(')')?.rsplit_once(", "));
        let (selector, label) = arguments.with_context(|| format!("cannot understand {query}"))?;
        let series = api.query(selector)?;
        let first = series.iter().find_map(|labels| labels[label].as_str());
        let first = first.with_context(|| format!("{query} gives nothing"))?;
        variables
            .push((format!("${}", text(variable, "/name")?), variable["allValue"].as_str().unwrap_or(first).into()));
    }
    Ok(variables)
}

fn fill(expression: &str, variables: &[(String, String)]) -> String {
    variables.iter().fold(expression.to_owned(), |expression, (name, value)| expression.replace(name, value))
}

fn check_expression(api: &Api, expression: &str, legend: &[&str]) -> Result<()> {
    for labels in api.query(expression)? {
        for label in legend {
            ensure!(labels[label].is_string(), "the legend names `{label}`, and the result has {labels}");
        }
    }
    let (names, mut labels) = (promql::names(expression), BTreeSet::new());
    ensure!(!names.selectors.is_empty(), "it names no metric");
    for (metric, matchers) in &names.selectors {
        let series = api.query(metric)?;
        ensure!(!series.is_empty(), "the application exports no {metric}");
        let own = BTreeSet::from_iter(series.iter().flat_map(fields).map(|(label, _)| label.clone()));
        for matcher in matchers {
            let (label, values) = matcher.split_once(['=', '!']).context("a matcher has no operator")?;
            ensure!(own.contains(label), "{metric} has no label `{label}`");
            // Any metric will do. A value may be passing in one, as `role="restoring"` is, and permanent in another.
            for value in values.trim_matches(['=', '~', '"']).split('|') {
                let found = api.query(&format!(r#"{{__name__=~".+", {label}=~"{value}"}}"#))?;
                ensure!(!found.is_empty(), "no series has {label}=\"{value}\"");
            }
        }
        labels.extend(own);
    }
    for &label in names.labels.iter().chain(legend) {
        ensure!(labels.contains(label), "none of its metrics has the label `{label}`");
    }
    Ok(())
}
