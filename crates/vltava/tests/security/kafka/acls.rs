//! The ACLs that the manual lists are enough, and none of them is needless.

use vltava_client::OffsetQuery;
use vltava_wire::TopicPartition;

use super::admin::Acl;
use super::*;

const TRANSACTIONS: &str = "TransactionalId";

fn documented() -> Vec<Acl> {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/security.md")).unwrap();
    let mut acls = Vec::new();
    for row in manual.lines() {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        if let [_, resource, name, pattern @ ("literal" | "prefixed"), operations, ..] = cells[..] {
            acls.extend(operations.split(", ").map(|operation| Acl {
                resource: resource.into(),
                name: name.into(),
                pattern: pattern.into(),
                operation: operation.into(),
            }));
        }
    }
    acls
}

/// The manual's application, under a user of its own whose name also begins every other name.
struct Shop {
    user: String,
    cluster: Cluster,
    orders: Topic<Text, Text>,
    totals: Topic<Text, Option<i64>>,
    state: tempfile::TempDir,
}

impl Shop {
    fn allowed(acls: impl Iterator<Item = Acl>) -> Self {
        let (user, cluster) = (unique("user"), assert_connects(&on("BOOTSTRAP", "PLAINTEXT")));
        admin::allow(&user, acls.map(|acl| Acl { name: format!("{user}.{}", acl.name), ..acl }).collect());
        let (orders, totals) = (Topic::new(format!("{user}.orders")), Topic::new(format!("{user}.totals")));
        cluster.create_topic(&orders, 1).and(cluster.create_topic(&totals, 1)).unwrap();
        Self { user, cluster, orders, totals, state: tempfile::tempdir().unwrap() }
    }

    /// Counts one more order, through a repartition and a store.
    fn run(&self, is_exact: bool) -> vltava::Result<()> {
        self.cluster.send(&self.orders, [("order".into(), "shoe".into())]).unwrap();
        let builder = Builder::new();
        builder.stream(&self.orders).group_by(|_, item| item.clone()).count("counts").to_stream().to(&self.totals);
        let login = format!(r#"unsecuredLoginStringClaim_sub="{}""#, self.user);
        let config = log_in(on("SASL_SSL", "SASL_SSL"), "OAUTHBEARER", &login)
            .set("application.id", format!("{}.shop", self.user))
            .set("processing.guarantee", if is_exact { "exactly_once_v2" } else { "at_least_once" })
            .set("state.dir", self.state.path().display())
            .set("commit.interval.ms", 50);
        App::new(builder.build()?, config)?.run_until_drained()
    }

    fn total(&self) -> Option<i64> {
        self.cluster.read(&self.totals).unwrap().last()?.unwrap().value
    }

    fn is_purged(&self) -> bool {
        let client = connect(&variable("BOOTSTRAP"), |_| {});
        let mut topics = block_on(client.all_topics()).unwrap().into_keys();
        let topic = topics.find(|name| name.starts_with(&self.user) && name.ends_with("-repartition")).unwrap();
        let starts = block_on(client.offsets(&[TopicPartition::new(topic, 0)], OffsetQuery::Start)).unwrap();
        starts.values().all(|start| start.offset > 0)
    }
}

#[test]
#[ignore = "needs Apache Kafka"]
fn the_documented_acls_are_enough_to_start_restore_and_purge() {
    for is_exact in [false, true] {
        let shop = Shop::allowed(documented().into_iter().filter(|acl| is_exact || acl.resource != TRANSACTIONS));
        shop.run(is_exact).unwrap();
        std::fs::remove_dir_all(shop.state.path()).unwrap();
        shop.run(is_exact).unwrap();
        assert_eq!(shop.total(), Some(2));
        assert!(shop.is_purged());
    }
}

#[test]
#[ignore = "needs Apache Kafka"]
fn without_any_one_of_them_the_application_says_what_is_denied() {
    let all = documented();
    assert!(all.len() >= 9, "{all:?}");
    let try_without = |missing: &Acl, is_exact| {
        let shop = Shop::allowed(all.iter().filter(|&acl| acl != missing).cloned());
        match shop.run(is_exact) {
            Ok(()) => assert!(missing.operation == "Delete" && !shop.is_purged(), "{missing:?} is not needed"),
            Err(error) => {
                assert_says(&error, &["is denied", &format!("{}.{}", shop.user, missing.name)]);
                assert!(!error.to_string().contains("gave up"), "{error}");
            }
        }
    };
    for is_exact in [false, true] {
        let needed = all.iter().filter(|acl| is_exact || acl.resource != TRANSACTIONS);
        std::thread::scope(|scope| needed.for_each(|acl| drop(scope.spawn(move || try_without(acl, is_exact)))));
    }
}
