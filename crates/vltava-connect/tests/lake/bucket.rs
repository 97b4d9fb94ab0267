//! The sink on a real S3 server.

use std::cell::RefCell;

use vltava_connect::testing::write_all;

use crate::crashes::{COUNT, export, kill_often, place_of_child, read_back};
use crate::seaweed::{Seaweed, address};
use crate::support::*;

#[test]
#[ignore = "it needs SeaweedFS"]
fn a_bucket_has_each_record_once_wherever_the_sink_is_crashed() {
    let seaweed = Seaweed::start();
    crate::crashes::check(
        |trial| seaweed.folder(&format!("{trial}")),
        |trial| read_back(&seaweed.download(&format!("{trial}"))),
    );
}

#[test]
#[ignore = "it needs SeaweedFS"]
fn with_the_application_and_the_server_killed_the_bucket_has_each_record_once() {
    if let Some(endpoint) = place_of_child() {
        return export(Config::default().with_env().unwrap(), Folder::s3(address(&endpoint, "s3://lake/paid")));
    }
    let (rig, seaweed) = (Rig::new(), RefCell::new(Seaweed::start()));
    let (endpoint, files) = (seaweed.borrow().endpoint(), || seaweed.borrow().list("paid").len());
    kill_often(&rig, &endpoint, files, |round| {
        if round % 5 == 2 {
            seaweed.borrow_mut().restart();
        }
    });
    export(rig.config("one"), seaweed.borrow().folder("paid"));
    assert!(read_back(&seaweed.borrow().download("paid")) == payments(COUNT, 3));
}

#[test]
#[ignore = "it needs SeaweedFS"]
fn a_large_file_goes_in_parts_to_any_prefix_and_a_refusal_is_final() {
    let (seaweed, all) = (Seaweed::start(), payments(200, 100_000));
    let records = Vec::from_iter(all.iter().map(|it| Record::new((), it.clone(), 0)));
    let sink = |folder: Folder| folder.by_time("at=%T").parquet(Parquet::default(), Columns::of_type());
    write_all(&records, &sink(seaweed.folder("a b+ř&%41#"))).unwrap();
    let copy = seaweed.download("a b+ř&%41#");
    assert!(visible(&copy.join("at=00:00:00"))[0].metadata().unwrap().len() > 16 << 20);
    assert!(read_back(&copy) == all);

    let wrong_key = address(&seaweed.endpoint(), "s3://lake").key("tester", "hunter3");
    let failure = write_all(&records[..1], &sink(Folder::s3(wrong_key))).unwrap_err();
    let said = failure.to_string();
    assert!(!failure.is_retriable() && said.contains("SignatureDoesNotMatch") && !said.contains("hunter"), "{said}");
    let failure = write_all(&records[..1], &sink(Folder::s3(address(&seaweed.endpoint(), "s3://pond")))).unwrap_err();
    assert!(!failure.is_retriable() && failure.to_string().contains("NoSuchBucket"), "{failure}");
}
