//! `vltava groups`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use vltava::client::{Admin, GroupDescription, GroupMember};

use crate::failure::{Exit, Result};
use crate::output::{Output, count, list, table};

pub(super) const EXAMPLES: &str = "\
Examples:
  vltava groups -b localhost:9092
  vltava groups describe shop -b localhost:9092";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the ids of all groups (the default)
    List,
    /// Show a group's members, and its offset and lag in each partition
    Describe {
        /// The group's id
        group: String,
    },
    /// Delete a group that has no members, and its offsets
    Delete {
        /// The group's id
        group: String,
    },
}

impl Args {
    pub(super) async fn run(self, admin: &Admin, out: &mut Output) -> Result {
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                let ids = admin.groups().await?;
                out.report(json!(ids), &ids)
            }
            Action::Describe { group } => describe(admin, &group, out).await,
            Action::Delete { group } => {
                find(admin, &group).await?;
                admin.delete_group(&group).await?;
                out.report(json!({ "group": group, "deleted": true }), [format!("deleted group `{group}`")])
            }
        }
    }
}

async fn describe(admin: &Admin, group: &str, out: &mut Output) -> Result {
    let (GroupDescription { state, assignor, members, .. }, offsets) =
        (find(admin, group).await?, admin.group_offsets(group).await?);
    let owners = BTreeMap::from_iter(members.iter().flat_map(|it| it.partitions.iter().map(|at| (at, &it.id))));
    let (partitions, rows): (Vec<Value>, Vec<_>) = BTreeSet::from_iter(offsets.keys().chain(owners.keys().copied()))
        .into_iter()
        .map(|at| {
            let (topic, number, offset, owner) = (&*at.topic, at.partition, offsets.get(at), owners.get(at));
            let (committed, end, lag) =
                (offset.map(|it| it.committed), offset.map(|it| it.end), offset.map(|it| it.lag()));
            let json = json!({
                "topic": topic, "partition": number, "committed": committed, "end": end, "lag": lag, "member": owner,
            });
            (json, [topic.into(), number.to_string(), list(committed), list(end), list(lag), list(owner)])
        })
        .unzip();
    let lag = offsets.values().map(|offset| offset.lag()).fold(0, i64::saturating_add);

    let headcount = count(members.len() as u64, "member");
    let mut text = vec![format!("group `{group}` is {state}, with {headcount} and a lag of {lag}"), String::new()];
    text.extend(table(["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"], rows));
    if !members.is_empty() {
        let row = |it: &GroupMember| [it.id.clone(), it.client_id.clone(), it.host.clone(), list(&it.instance_id)];
        text.push(String::new());
        text.extend(table(["MEMBER", "CLIENT", "HOST", "INSTANCE"], members.iter().map(row)));
    }
    let member = |it: &GroupMember| json!({ "id": it.id, "client_id": it.client_id, "host": it.host, "instance_id": it.instance_id });
    let members = Vec::from_iter(members.iter().map(member));
    let json = json!({
        "group": group, "state": state, "assignor": assignor, "lag": lag, "members": members, "partitions": partitions,
    });
    out.report(json, text)
}

async fn find(admin: &Admin, group: &str) -> Result<GroupDescription> {
    admin
        .describe_group(group)
        .await?
        .ok_or_else(|| Exit::NotFound.because(format_args!("group `{group}` does not exist")))
}
