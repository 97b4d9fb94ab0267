//! Prost types, plain and with message indexes.

use bytes::Bytes;
use prost::Message;

use super::{proto3, refused};
use crate::{Codec, CodecError, Destination, Format, HasSchema, Headers, Input, Part, Protobuf, Schema};

/// Declares a type that has a name as field 1.
macro_rules! named {
    ($type:ident, $schema:expr) => {
        #[derive(PartialEq, Message)]
        struct $type {
            #[prost(string, tag = "1")]
            name: String,
        }

        impl HasSchema for $type {
            fn schema() -> Schema {
                $schema
            }
        }
    };
}

const THREE: &str = "package p;
    message First { string name = 1; }
    message Second { string name = 1; map<string, string> tags = 2; message Inner { string name = 1; } }";
named!(First, proto3(THREE).with_message("First"));
named!(Second, proto3(THREE).with_message("p.Second"));
named!(Inner, proto3(THREE).with_message("Second.Inner"));
named!(Old, proto3("package people; message Person { string user_name = 1; }"));

#[derive(PartialEq, Message)]
struct New {
    #[prost(string, tag = "1")]
    login: String,
    #[prost(message, optional, tag = "2")]
    lives_in: Option<First>,
}

impl HasSchema for New {
    fn schema() -> Schema {
        proto3(r#"package folk; import "city.proto"; message Human { string login = 1; geo.City lives_in = 2; }"#)
            .with_reference("city.proto", proto3("package geo; message City { string name = 1; }"))
    }
}

fn write<T: Message + Default + HasSchema>(registered: &Schema, value: &T) -> Result<Vec<u8>, CodecError> {
    let mut out = Vec::new();
    <Protobuf as Format<T>>::write(&<Protobuf as Format<T>>::writer(registered)?, value, &mut out)?;
    Ok(out)
}

fn read<T: Message + Default + HasSchema>(written: &Schema, bytes: &[u8]) -> Result<T, CodecError> {
    let (buffer, headers) = (Bytes::copy_from_slice(bytes), Headers::new());
    let reader = <Protobuf as Format<T>>::reader(written)?;
    <Protobuf as Format<T>>::read(&reader, &Input::new(&buffer, "t", Part::Value, &headers))
}

#[test]
fn a_plain_message_has_no_indexes() {
    let (value, mut out, mut headers) = (First { name: "a".into() }, Vec::new(), Headers::new());
    Protobuf.encode(&value, &mut out, &mut Destination::new("t", Part::Value, &mut headers)).unwrap();
    assert_eq!(out, b"\x0a\x01a");
    let decode =
        |bytes| Codec::<First>::decode(&Protobuf, &Input::new(&Bytes::from(bytes), "t", Part::Value, &headers));
    assert_eq!(decode(out).unwrap(), value);
    refused(decode(b"\x0a\x05a".into()), "First.name");
}

#[test]
fn the_first_message_is_one_zero_and_the_second_is_two_twos() {
    let schema = proto3(THREE);
    assert_eq!(write(&schema, &First { name: "a".into() }).unwrap(), b"\x00\x0a\x01a");
    assert_eq!(write(&schema, &Second { name: "a".into() }).unwrap(), b"\x02\x02\x0a\x01a");
    assert_eq!(read::<First>(&schema, b"\x00\x0a\x01a").unwrap().name, "a");
    assert_eq!(read::<First>(&schema, b"\x02\x00\x0a\x01a").unwrap().name, "a");
    assert_eq!(read::<Second>(&schema, b"\x02\x02\x0a\x01a").unwrap().name, "a");
    assert_eq!(<Protobuf as Format<Inner>>::own().unwrap().1.unwrap(), "p.Second.Inner");
}

#[test]
fn a_map_takes_an_index_in_a_descriptor_but_not_in_source() {
    let (source, descriptor) =
        (Schema::protobuf(include_str!("labels.proto")), Schema::protobuf(include_str!("labels.base64")));
    for (schema, indexes) in [(source, [4, 0, 0]), (descriptor, [4, 0, 2])] {
        let served =
            [schema.normalized().unwrap(), schema.to_descriptor_base64().unwrap()].map(|text| Schema::protobuf(&text));
        for schema in served.iter().chain([&schema]) {
            assert_eq!(write(schema, &Inner::default()).unwrap(), indexes);
            assert_eq!(read::<Inner>(schema, &indexes).unwrap(), Inner::default());
        }
    }
}

#[test]
fn another_message_of_the_file_is_refused() {
    refused(read::<First>(&proto3(THREE), b"\x02\x02"), "it holds a `p.Second`, not a `p.First`");
    refused(read::<Second>(&proto3(THREE), b"\x04\x02\x00"), "it holds a `p.Second.Inner`, not a `p.Second`");
    refused(read::<Inner>(&proto3(THREE), b"\x02\x02"), "it holds a `p.Second`, not a `p.Second.Inner`");
    refused(
        read::<Second>(&proto3("message First { string name = 1; }"), b"\0"),
        "no message that stands for `p.Second`",
    );
    let renamed = proto3("message Pet { string name = 1; } message User { string user_name = 1; }");
    assert_eq!(read::<Old>(&renamed, b"\x02\x02\x0a\x01a").unwrap().name, "a");
    refused(read::<Old>(&renamed, b"\0"), "it holds a `Pet`, not a `User`");
}

#[test]
fn bad_indexes_are_refused() {
    for (indexes, expected) in [
        (&b""[..], "cut short"),
        (b"\x04\x00", "cut short"),
        (b"\x01", "hold -1"),
        (b"\x02\x03", "hold -2"),
        (b"\xfe\xff\xff\xff\x0f", "2147483647 message indexes"),
        (b"\x02\x08", "no message at the indexes [4]"),
        (b"\x04\x02\x02", "no message at the indexes [1, 1]"),
    ] {
        refused(read::<First>(&proto3(THREE), indexes), expected);
    }
}

#[test]
fn versions_read_each_other_whatever_was_added_or_renamed() {
    let old = write(&Old::schema(), &Old { name: "eva".into() }).unwrap();
    assert_eq!(read::<New>(&Old::schema(), &old).unwrap(), New { login: "eva".into(), lives_in: None });
    let new = New { login: "jan".into(), lives_in: Some(First { name: "Praha".into() }) };
    let bytes = write(&New::schema(), &new).unwrap();
    assert_eq!(read::<Old>(&New::schema(), &bytes).unwrap().name, "jan");
    let inlined = proto3(
        "message Other {} message Human { message Town { string title = 1; int32 zip = 2; } string login = 1; Town home = 2; }",
    );
    assert_eq!(read::<New>(&inlined, &write(&inlined, &new).unwrap()).unwrap(), new);
}

#[test]
fn a_field_of_another_type_is_named() {
    let numbered = proto3("message Person { int64 id = 1; }");
    refused(
        read::<Old>(&numbered, b"\0"),
        "field `people.Person.user_name` (1) is written as `int64`, but read as `string`",
    );
    refused(write(&numbered, &Old::default()), "field `Person.id` (1) is written as `string`");
    refused(
        read::<New>(&proto3("message Human { Town home = 2; message Town { double size = 1; } }"), b"\0"),
        "`geo.City.name`",
    );
}

#[test]
fn a_type_must_fit_its_own_schema() {
    named!(Unchosen, proto3(THREE));
    named!(Misspelt, proto3(THREE).with_message("Third"));
    named!(Mistyped, proto3("message M { int32 id = 1; }"));
    named!(Wider, proto3("message M { string name = 2; }"));
    named!(Foreign, Schema::avro("\"string\""));
    refused(<Protobuf as Format<Unchosen>>::own(), "several messages (`p.First`, `p.Second`); say which is meant with");
    refused(<Protobuf as Format<Misspelt>>::own(), "no message `Third`");
    refused(<Protobuf as Format<Mistyped>>::own(), "does not fit the field `M.id`");
    refused(<Protobuf as Format<Wider>>::own(), "has a field numbered 1, which `M` lacks");
    refused(<Protobuf as Format<Foreign>>::own(), "the schema is Avro, not Protobuf");
}
