//! The requests that set up users, ACLs and quotas. The client has no use for them, so they are written by hand.

use std::ops::RangeInclusive;
use std::sync::Once;

use ring::pbkdf2;
use vltava_wire::{Field, Reader, Writer};

use super::*;

/// A request in one version.
struct Raw<const KEY: i16, const VERSION: i16>(Box<dyn Fn(&mut Writer) + Send>);

impl<const KEY: i16, const VERSION: i16> Field for Raw<KEY, VERSION> {
    fn read(_: &mut Reader) -> vltava_wire::Result<Self> {
        unreachable!("it is only written")
    }

    fn write(&self, writer: &mut Writer) {
        self.0(writer);
    }
}

impl<const KEY: i16, const VERSION: i16> Request for Raw<KEY, VERSION> {
    const KEY: i16 = KEY;
    const NAME: &str = "set-up";
    const VERSIONS: RangeInclusive<i16> = VERSION..=VERSION;
    const FLEXIBLE: i16 = if KEY == ALTER_USER_SCRAM_CREDENTIALS { 0 } else { i16::MAX };
    /// Only its beginning. A test finds out soon enough if its set-up has failed.
    type Response = i32;
}

const CREATE_ACLS: i16 = 30;
const ALTER_CLIENT_QUOTAS: i16 = 49;
const ALTER_USER_SCRAM_CREDENTIALS: i16 = 51;

/// Sends a request, and waits until the broker has heard of its effect from the controller.
fn apply<const KEY: i16, const VERSION: i16>(write: impl Fn(&mut Writer) + Send + 'static) {
    let address = variable("BOOTSTRAP");
    let client = connect(&address, |_| {});
    block_on(client.send(&address.into(), Raw::<KEY, VERSION>(Box::new(write)))).unwrap();
    // It hears of changes in order, and this call waits until it knows the topic.
    block_on(client.create_topic(&vltava_client::NewTopic::new(unique("marker"), 1))).unwrap();
}

/// One operation on one resource, in the words of `kafka-acls.sh`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Acl {
    pub(super) resource: String,
    pub(super) name: String,
    pub(super) pattern: String,
    pub(super) operation: String,
}

pub(super) fn allow(user: &str, acls: Vec<Acl>) {
    const ALLOW: i8 = 3;
    let code = |first, names: &str, name: &str| first + names.split(' ').position(|known| known == name).unwrap() as i8;
    let principal = format!("User:{user}");
    apply::<CREATE_ACLS, 1>(move |writer| {
        (acls.len() as i32).write(writer);
        for acl in &acls {
            code(2, "Topic Group Cluster TransactionalId", &acl.resource).write(writer);
            acl.name.write(writer);
            code(3, "literal prefixed", &acl.pattern).write(writer);
            principal.write(writer);
            String::from("*").write(writer);
            code(3, "Read Write Create Delete Alter Describe ClusterAction DescribeConfigs", &acl.operation)
                .write(writer);
            ALLOW.write(writer);
        }
    });
}

pub(super) fn limit_writes(client_id: String, bytes_per_second: f64) {
    apply::<ALTER_CLIENT_QUOTAS, 0>(move |writer| {
        [1i32, 1].iter().for_each(|count| count.write(writer));
        String::from("client-id").write(writer);
        client_id.write(writer);
        1i32.write(writer);
        String::from("producer_byte_rate").write(writer);
        (bytes_per_second.to_bits() as i64).write(writer);
        // Neither a removal nor a dry run.
        [false, false].iter().for_each(|flag| flag.write(writer));
    });
}

/// Gives `alice` her password for both kinds of SCRAM.
pub(super) fn enrol_alice() {
    static ONCE: Once = Once::new();
    let hashes = [(1i8, pbkdf2::PBKDF2_HMAC_SHA256, 32), (2, pbkdf2::PBKDF2_HMAC_SHA512, 64)];
    ONCE.call_once(|| {
        for (mechanism, hash, length) in hashes {
            let (iterations, salt, mut salted) = (8192u32, Bytes::from("salt"), vec![0; length]);
            pbkdf2::derive(hash, iterations.try_into().unwrap(), &salt, SECRET.as_bytes(), &mut salted);
            apply::<ALTER_USER_SCRAM_CREDENTIALS, 0>(move |writer| {
                // No deletions and one insertion, each count being written as one more.
                [1i8, 2].iter().for_each(|count| count.write(writer));
                String::from("alice").write(writer);
                mechanism.write(writer);
                (iterations as i32).write(writer);
                salt.write(writer);
                Bytes::from(salted.clone()).write(writer);
                writer.end_structure();
                writer.end_structure();
            });
        }
    });
}
