//! Queries across instances, as those come and go.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::shop::*;

const KEYS: i64 = 24;

fn stock(shop: &Shop) {
    shop.sell((0..KEYS).map(|n| (format!("k{n:02}"), n, 1)));
}

/// Whether each key has its value, asked for with these parameters.
fn has_all(browser: &Browser, query: &str) -> bool {
    (0..KEYS).all(|n| browser.get(&format!("/stores/totals/keys/k{n:02}?{query}")).json()["value"] == n)
}

#[test]
fn either_instance_answers_for_every_key_and_a_scan_goes_on_at_the_other() {
    let shop = Shop::new();
    stock(&shop);
    let both = ["one", "two"].map(|name| Instance::start(shop.config(name)));
    await_sharing([&both[0], &both[1]]);
    eventually(|| has_all(&both[0], ""));
    assert!(has_all(&both[1], ""));
    for instance in &both {
        assert!((0..KEYS).all(|n| instance.secret.get(format!("k{n:02}")).wait().unwrap().unwrap().value == 1));
    }

    let (mut values, mut cursor) = (Vec::new(), String::new());
    for instance in both.iter().cycle() {
        let page = instance.json(&format!("/stores/totals/keys?limit=5{cursor}"));
        values.extend(column(&page, "value").as_array().unwrap().clone());
        let Some(next) = page["next"].as_str() else { break };
        cursor = format!("&cursor={next}");
    }
    assert_eq!(values, Vec::from_iter(0..KEYS));

    for (n, instance) in (100..108).zip(both.iter().cycle()) {
        let written = after(&shop.sell([("new", n, 1)]));
        assert_eq!(instance.json(&format!("/stores/accounts/keys/{n}?{written}"))["value"]["owner"], "new");
    }
    let status = both[0].json("/status");
    let accounts = json!({"rows": status["instances"]});
    assert_eq!(column(&accounts, "state"), json!(["Running", "Running"]), "{status}");
    assert!(
        status["topology"]
            .to_string()
            .contains(&format!("{}-accounts-repartition", status["application"].as_str().unwrap()))
    );
}

/// Dropping it kills it with SIGKILL.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn after_kill_9_a_standby_answers_at_once_and_then_the_survivor_owns_all() {
    const IS_CHILD: &str = "TEST_IS_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        let instance = Instance::start(Config::default().with_env().unwrap());
        println!("\nat {}", instance.address);
        // The input ends with the parent, however that ends.
        let _ = std::io::stdin().read_line(&mut String::new());
        std::process::exit(1);
    }
    let shop = Shop::new();
    stock(&shop);
    let survivor = Instance::start(shop.config("survivor").set("num.standby.replicas", 1));
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(IS_CHILD, "yes");
    let extra = [("num.standby.replicas", "1".into()), ("session.timeout.ms", "6000".into())];
    for (key, value) in shop.settings("victim").into_iter().chain(extra) {
        command.env(format!("VLTAVA_{}", key.to_uppercase().replace('.', "_")), value);
    }
    let mut child = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(child.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let victim = Browser::new(lines.find_map(|line| line.strip_prefix("at ")?.parse().ok()).unwrap());

    let is_standby = |task: &&vltava::TaskReport| task.role == vltava::TaskRole::Standby;
    eventually(|| survivor.running.tasks().iter().filter(is_standby).count() == PARTITIONS as usize);
    eventually(|| has_all(&survivor, "") && has_all(&victim, ""));
    let restores = || survivor.running.restore_progress();
    eventually(|| !restores().is_empty() && restores().iter().all(|it| it.offset == it.end_offset));
    drop(child);

    let refused = survivor.get("/stores/totals/keys?wait_ms=0").json();
    assert_eq!((&refused["error"], &refused["retriable"]), (&json!("in_motion"), &json!(true)), "{refused}");
    assert!(refused["message"].as_str().unwrap().contains(&victim.address.to_string()), "{refused}");
    assert_eq!(survivor.json("/stores/totals/keys?max_lag=0&prefix=nobody")["standby_lag"], 0);
    let lags = column(&survivor.json("/stores/totals/keys?max_lag=0"), "standby_lag");
    assert!(lags.as_array().unwrap().contains(&json!(0)), "{lags}");
    assert!(
        column(&json!({"rows": survivor.json("/status")["instances"]}), "error")
            .as_array()
            .unwrap()
            .iter()
            .any(Value::is_string)
    );
    eventually(|| has_all(&survivor, "wait_ms=0"));
    assert_eq!(survivor.get("/ready").status, 200);
}

#[test]
fn no_query_that_accepts_a_standby_fails_during_a_rolling_restart_and_readiness_holds() {
    for (count, is_static, loses_disk) in [(3, false, false), (2, false, true), (3, true, false), (2, true, true)] {
        roll(&["one", "two", "three"][..count], is_static, loses_disk);
    }
}

fn roll(names: &[&str], is_static: bool, loses_disk: bool) {
    let shop = Shop::new();
    stock(&shop);
    let start = |name: &str, server: String| {
        let config = shop.config(name).set("num.standby.replicas", 1).set("application.server", server);
        Instance::start(if is_static { config.set("group.instance.id", name) } else { config })
    };
    // Each has an address of its own, where nobody else takes its port while it is away.
    let mut instances = Vec::from_iter((0..names.len()).map(|n| start(names[n], format!("127.0.0.{}:0", n + 2))));
    eventually(|| instances.iter().map(|it| it.running.tasks().len()).sum::<usize>() == 4 * PARTITIONS as usize);
    eventually(|| instances.iter().all(|it| has_all(it, "")));
    eventually(|| instances.iter().flat_map(|it| it.running.restore_progress()).all(|it| it.offset == it.end_offset));

    let (balancer, is_over) =
        (Mutex::new(Vec::from_iter(instances.iter().map(|it| Browser::clone(it)))), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let asker = scope.spawn(|| {
            for n in (0..).take_while(|_| !is_over.load(SeqCst)) {
                let ready = balancer.lock().unwrap();
                let (browser, key) = (&ready[n % ready.len()], n as i64 / 3 % KEYS);
                assert_eq!(browser.get("/ready").status, 200);
                assert_eq!(browser.json(&format!("/stores/totals/keys/k{key:02}?max_lag=100"))["value"], key);
                drop(ready);
                std::thread::yield_now();
            }
        });
        let _over = Defer(|| is_over.store(true, SeqCst));
        for name in names {
            let old = instances.remove(0);
            let address = old.address;
            balancer.lock().unwrap().retain(|it| it.address != address);
            old.running.close().unwrap();
            if loses_disk {
                std::fs::remove_dir_all(shop.dir.path().join(name)).unwrap();
            }
            shop.sell([("meanwhile", 1, 1)]);
            instances.push(start(name, address.to_string()));
            balancer.lock().unwrap().push(Browser::clone(instances.last().unwrap()));
        }
        assert!(!asker.is_finished());
    });
}

struct Defer<F: FnMut()>(F);

impl<F: FnMut()> Drop for Defer<F> {
    fn drop(&mut self) {
        self.0();
    }
}
