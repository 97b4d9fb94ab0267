//! `kill -9`, of the application and of the database, at moments drawn from `TEST_SEED`.

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};

use crate::shop::*;

/// Only a child has it.
const ADDRESS: &str = "TEST_CHILD_ADDRESS";

/// The present test again, as an application that runs until it is dropped.
struct Application(Child);

impl Application {
    fn spawn(shop: &Shop) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--ignored", "--nocapture"]);
        for (key, value) in shop.rig.settings("one") {
            command.env(format!("VLTAVA_{}", key.to_uppercase().replace('.', "_")), value);
        }
        Self(command.env(ADDRESS, shop.server.address()).stdout(Stdio::null()).spawn().unwrap())
    }

    /// If this process is one, runs it.
    fn be(describe: impl FnOnce(&Builder, &str, Postgres)) {
        let Ok(address) = std::env::var(ADDRESS) else { return };
        let config = Config::default().with_env().unwrap();
        let (id, items) =
            (config.get("application.id").unwrap().to_string(), Postgres::at(&address).unwrap().table("items"));
        let outcome = app(config, |builder| describe(builder, &id, items)).start().unwrap().wait();
        panic!("the application has stopped: {outcome:?}");
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Kills the application or the database, again and again. Each time it has `feed` add work, and waits until `progress`
/// has risen by a random part of `stride`. Gives the application as it runs at the end.
fn torment(shop: &Shop, stride: usize, mut feed: impl FnMut(), progress: impl Fn() -> usize) -> Application {
    let seed = std::env::var("TEST_SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap());
    println!("TEST_SEED={seed}");
    let (mut rng, mut application) = (fastrand::Rng::with_seed(seed), Application::spawn(shop));
    let mut kills_database = [[true; 5], [false; 5]].concat();
    rng.shuffle(&mut kills_database);
    for kills_database in kills_database {
        let goal = progress() + rng.usize(1..stride);
        feed();
        eventually(|| {
            assert_eq!(application.0.try_wait().unwrap(), None);
            progress() >= goal
        });
        println!("killing the {} at {goal} or later", if kills_database { "database" } else { "application" });
        if kills_database {
            shop.server.crash();
        } else {
            drop(application);
            application = Application::spawn(shop);
        }
    }
    application
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sink_appends_each_record_once() {
    Application::be(|builder, id, items| {
        builder.export("items", &Topic::<i64, Raw>::new(format!("{id}-in")), items.append())
    });
    let shop = Shop::with(
        "CREATE TABLE items (n int);
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.02); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON items INITIALLY DEFERRED
            FOR EACH ROW WHEN (NEW.n % 200 = 0) EXECUTE FUNCTION dawdle()",
    );
    let (input, mut numbers) = (shop.rig.topic::<i64, Raw>("in", 3), 0..);
    let feed = || {
        let records = numbers.by_ref().take(6000).map(|n| (n, Raw::of(&format!(r#"{{"n":{n}}}"#))));
        shop.rig.cluster.send(&input, records).unwrap();
    };
    let count = |what| shop.server.sql(&format!("SELECT count({what}) FROM items"))[0].parse().unwrap();
    let _application = torment(&shop, 4000, feed, || count("*"));
    eventually(|| shop.server.holds("sum(next_offset) = 60000 FROM vltava_offsets"));
    assert_eq!((count("*"), count("DISTINCT n")), (60000, 60000));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_capture_gives_each_row_and_change_once() {
    #[derive(serde::Deserialize, serde::Serialize)]
    struct Item {
        version: i64,
    }
    impl Codable for Item {
        type Codec = vltava::prelude::Json;
    }
    Application::be(|builder, id, items| {
        let changes = builder.read_from("items", items.changes::<i64, Item>("shop"));
        changes.map_values(|item| item.unwrap().version).to(&Topic::new(format!("{id}-versions")));
    });
    let shop = Shop::with(
        "CREATE TABLE items (id int PRIMARY KEY, version int DEFAULT 0);
        INSERT INTO items SELECT generate_series(1, 12000)",
    );
    let versions = shop.rig.topic::<i64, i64>("versions", 1);
    // It fails while the server is down.
    let raise = |one_in| {
        let update =
            format!("UPDATE items SET version = version + 1 WHERE id % {one_in} = {}", fastrand::u32(..one_in));
        shop.server.psql(&update).output().unwrap();
    };
    let _application = std::thread::scope(|scope| {
        let torment_lasts = Arc::new(());
        let lasts = Arc::downgrade(&torment_lasts);
        scope.spawn(move || {
            while lasts.strong_count() > 0 {
                raise(1000);
            }
        });
        torment(&shop, 2000, || raise(5), || shop.rig.read(&versions).len())
    });

    shop.server.sql("INSERT INTO items VALUES (0)");
    eventually(|| shop.rig.read(&versions).iter().any(|record| record.key == 0));
    let mut latest = BTreeMap::new();
    for Record { key, value, .. } in shop.rig.read(&versions) {
        assert_eq!(latest.insert(key, value).map_or(value, |before| before + 1), value, "the versions of {key}");
    }
    let latest = Vec::from_iter(latest.iter().map(|(id, version)| format!("{id}|{version}")));
    assert!(latest == shop.server.sql("SELECT id, version FROM items ORDER BY id"), "the tables differ");
}
