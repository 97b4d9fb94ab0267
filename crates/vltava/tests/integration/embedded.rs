//! `bootstrap.servers=embedded:DIR`, on whichever broker the other tests run.

use crate::support::*;

fn in_process(rig: &Rig) -> String {
    format!("embedded:{}", rig.path("data").display())
}

#[test]
fn applications_in_one_process_share_a_directorys_broker_and_its_data_outlasts_them() {
    let rig = Rig::embedded();
    let [first, second, third] = ["first", "second", "third"].map(Topic::<Text, Text>::new);
    let config = |id| rig.config().set("application.id", id).set("bootstrap.servers", in_process(&rig));
    {
        let cluster = Cluster::connect(&config("setup")).unwrap();
        [&first, &second, &third].iter().for_each(|topic| cluster.create_topic(topic, 1).unwrap());
        cluster.send(&first, [("a".into(), "b".into())]).unwrap();
    }
    // The same directory, by another name.
    let roundabout = config("down").set("bootstrap.servers", format!("{}/../data", in_process(&rig)));
    let downstream = app(roundabout, |builder| builder.stream(&second).to(&third)).start().unwrap();
    drain(config("up"), |builder| builder.stream(&first).to(&second));
    let copies = || Cluster::connect(&config("check")).unwrap().read(&third).unwrap().count();
    eventually(|| copies() == 1);
    downstream.close().unwrap();
    assert_eq!(copies(), 1);
}

#[test]
fn a_second_process_is_refused_until_the_first_lets_go() {
    in_child(|config| Cluster::connect(&config).map(drop));
    let rig = Rig::embedded();
    let second = || Child::spawn(&rig, &[("bootstrap.servers", &in_process(&rig))]).wait();
    let first = Cluster::connect(&rig.config().set("bootstrap.servers", in_process(&rig))).unwrap();
    assert_says(second().unwrap_err(), &["EmbeddedBroker: ", rig.path("data").to_str().unwrap(), "in use"]);
    drop(first);
    assert_eq!(second(), Ok(()));
}

#[test]
fn a_full_disk_under_the_broker_is_named() {
    in_child(|config| {
        let (cluster, topic) = (Cluster::connect(&config)?, Topic::<(), Vec<u8>>::new("large"));
        cluster.create_topic(&topic, 1)?;
        cluster.send(&topic, [((), vec![0; 100_000])])
    });
    let rig = Rig::embedded();
    let settings = [("bootstrap.servers", &*in_process(&rig)), ("delivery.timeout.ms", "200")];
    let complaint = Child::spawn_on_small_disk(&rig, &settings).wait().unwrap_err();
    assert_says(complaint, &["topic `large` partition 0", "disk is full", "File too large"]);
}

#[test]
fn every_acknowledged_record_survives_sigkill() {
    let topic = Topic::<u64, u64>::new("numbers");
    in_child(|config| {
        let (cluster, run) = (Cluster::connect(&config)?, config.get("client.id").unwrap().parse().unwrap());
        cluster.create_topic(&topic, 2)?;
        (0..).step_by(50).try_for_each(|first| {
            cluster.send(&topic, (first..first + 50).map(|number| (number, run)))?;
            println!("acknowledged {}", first + 50);
            Ok(())
        })
    });
    let (rig, mut rng) = (Rig::embedded(), seeded());
    let acknowledged = Vec::from_iter((0..4).map(|run| {
        let mut child =
            Child::spawn(&rig, &[("bootstrap.servers", &in_process(&rig)), ("client.id", &run.to_string())]);
        let mut counts = child.lines().filter_map(|line| line.strip_prefix("acknowledged ")?.parse::<u64>().ok());
        let seen = counts.nth(rng.usize(..20)).expect("the child has ended");
        std::thread::sleep(Duration::from_micros(rng.u64(..5000)));
        child.kill();
        counts.last().unwrap_or(seen)
    }));

    let cluster = Cluster::connect(&rig.config().set("bootstrap.servers", in_process(&rig))).unwrap();
    let stored = Vec::from_iter(cluster.read(&topic).unwrap().map(Result::unwrap));
    for (run, count) in (0..).zip(acknowledged) {
        let of_run = stored.iter().filter(|record| record.value == run && record.key < count);
        let mut numbers = Vec::from_iter(of_run.map(|record| record.key));
        numbers.sort();
        assert!(numbers.into_iter().eq(0..count), "run {run}");
    }
}
