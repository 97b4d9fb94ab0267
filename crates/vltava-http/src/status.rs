//! What the console shows: each instance's account of itself.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::State;
use axum::http::Method;
use bytes::Bytes;
use futures_util::future::{join, join_all};
use serde_json::{Value, json};
use vltava::{DroppedRecord, JoinReport, Monitor, Origin, RestoreProgress, TaskReport};

use crate::site::Site;

pub(crate) const INSTANCE_PATH: &str = "/status/instance";

const PEER_TIMEOUT: Duration = Duration::from_secs(3);

/// Of a key that is shown, in bytes.
const LONGEST_KEY: usize = 256;

pub(crate) async fn group(State(site): State<Arc<Site>>) -> Json<Value> {
    let others = site.monitor.servers().into_iter().filter(|server| Some(server) != site.server.as_ref());
    let (own, mut instances) = join(account(&site), join_all(others.map(|server| ask(&site, server)))).await;
    instances.push(own);
    instances.sort_by(|a, b| a["server"].as_str().cmp(&b["server"].as_str()));
    let topology = serde_json::from_str::<Value>(&site.monitor.describe().to_json()).unwrap_or_default();
    Json(json!({"application": site.monitor.application_id(), "topology": topology, "instances": instances}))
}

pub(crate) async fn instance(State(site): State<Arc<Site>>) -> Json<Value> {
    Json(account(&site).await)
}

async fn ask(site: &Site, server: String) -> Value {
    let asked =
        tokio::time::timeout(PEER_TIMEOUT, site.peers.call(Method::GET, &server, INSTANCE_PATH, Bytes::new())).await;
    let problem = match asked.map(|answer| answer.map(|body| serde_json::from_slice::<Value>(&body))) {
        Ok(Ok(Ok(mut account))) if account["application"] == site.monitor.application_id() => {
            if site.guard.may_show_data() || account["samples_withheld"] == true {
                account["is_self"] = false.into();
                return account;
            }
            "it shows more than this instance may".into()
        }
        Ok(Ok(_)) => "something else answers there".into(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("no answer within {PEER_TIMEOUT:?}"),
    };
    json!({"server": server, "is_self": false, "error": problem})
}

async fn account(site: &Site) -> Value {
    let (monitor, may_show) = (&site.monitor, site.guard.may_show_data());
    let metrics = monitor.metrics().await;
    let samples = metrics.iter().filter(|sample| !sample.name.ends_with("_bucket"));
    // An error may quote a record.
    let discreet = |text: String| if may_show { text } else { "see the log".into() };
    json!({
        "application": monitor.application_id(),
        "server": site.server.as_deref().unwrap_or("this instance"),
        "is_self": true,
        "time_ms": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
        "state": format!("{:?}", monitor.state()),
        "ready": monitor.has_settled(),
        "trouble": monitor.trouble().map(discreet),
        "last_error": monitor.last_error().map(discreet),
        "tasks": Vec::from_iter(monitor.tasks().iter().map(task)),
        "restores": Vec::from_iter(monitor.restore_progress().iter().map(restore)),
        "misses": if may_show { misses(monitor) } else { Vec::new() },
        "drops": Vec::from_iter(monitor.recent_drops().iter().filter(|_| may_show).map(dropped)),
        "samples_withheld": !may_show,
        "notices": Vec::from_iter(monitor.notices().iter().map(ToString::to_string)),
        "metrics": Vec::from_iter(samples.map(|it| json!({"name": it.name, "labels": it.labels, "value": it.value}))),
    })
}

fn task(task: &TaskReport) -> Value {
    json!({
        "id": format!("{}_{}", task.subtopology, task.partition),
        "role": task.role.label(),
        "thread": task.thread,
        "inputs": Vec::from_iter(task.inputs.iter().map(|at| format!("{}-{}", at.topic, at.partition))),
        "stream_time": task.stream_time,
    })
}

fn restore(restore: &RestoreProgress) -> Value {
    json!({
        "store": restore.store,
        "partition": restore.partition,
        "is_standby": restore.is_standby,
        "start_offset": restore.start_offset,
        "offset": restore.offset,
        "end_offset": restore.end_offset,
        "time_left_ms": restore.time_left.map(|left| left.as_millis() as u64),
    })
}

fn misses(monitor: &Monitor) -> Vec<Value> {
    let of_join = |join: &JoinReport| {
        Vec::from_iter(join.recent_misses().iter().map(|miss| {
            json!({
                "join": join.name(),
                "reason": miss.reason.label(),
                "key": miss.key.as_deref().map(text),
                "timestamp": miss.timestamp,
                "origin": miss.origin.as_ref().map(origin),
            })
        }))
    };
    monitor.joins().iter().flat_map(of_join).collect()
}

fn dropped(record: &DroppedRecord) -> Value {
    json!({
        "reason": record.reason.label(),
        "at": record.wall_time,
        "timestamp": record.timestamp,
        "stream_time": record.stream_time,
        "origin": record.origin.as_ref().map(origin),
        "key": record.key.as_deref().map(text),
        "error": record.error,
    })
}

fn origin(origin: &Origin) -> Value {
    json!({"topic": origin.topic(), "partition": origin.partition(), "offset": origin.offset()})
}

/// A key as it is if it is plain text, and otherwise with escapes.
fn text(key: &[u8]) -> String {
    let plain = str::from_utf8(key).ok().filter(|text| !text.contains(char::is_control));
    let whole = plain.map_or_else(|| key.escape_ascii().to_string(), String::from);
    if whole.len() > LONGEST_KEY { format!("{}…", &whole[..whole.floor_char_boundary(LONGEST_KEY)]) } else { whole }
}
