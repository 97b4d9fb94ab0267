//! Each codec's bytes, and `Text` against `str`.

#![allow(clippy::unwrap_used)]

use std::fmt::Debug;

use bytes::Bytes;
use vltava_codec::*;

fn write<T>(codec: &impl Codec<T>, value: &T) -> Option<Vec<u8>> {
    codec
        .write(value, &mut Vec::new(), &mut Destination::new("t", Part::Value, &mut Headers::new()))
        .unwrap()
        .map(Vec::from)
}

fn read<T>(codec: &impl Codec<T>, bytes: Option<&[u8]>) -> Result<T, String> {
    codec.read(bytes, &Input::new(&Bytes::new(), "t", Part::Value, &Headers::new())).map_err(|error| error.to_string())
}

fn check<T: Codable + PartialEq + Debug>(value: T, bytes: Option<&[u8]>) {
    assert_eq!(write(&T::Codec::default(), &value).as_deref(), bytes);
    assert_eq!(read(&T::Codec::default(), bytes), Ok(value));
}

fn refusal<T: Codable + Debug>(bytes: Option<&[u8]>) -> String {
    read::<T>(&T::Codec::default(), bytes).unwrap_err()
}

#[test]
fn standard_types_have_javas_bytes() {
    check(-2i64, Some(b"\xff\xff\xff\xff\xff\xff\xff\xfe"));
    check(258i32, Some(b"\0\0\x01\x02"));
    check(1.5f64, Some(b"\x3f\xf8\0\0\0\0\0\0"));
    check(true, Some(b"\x01"));
    check(Text::from("řeka"), Some("řeka".as_bytes()));
    check(String::new(), Some(b""));
    check(uuid::Uuid::from_u128(0xab), Some(b"00000000-0000-0000-0000-0000000000ab"));
    check((), None);
    check(None::<Text>, None);
    check((Text::from("a"), None::<i32>, 1u8), Some(b"\0\0\0\x01a\xff\xff\xff\xff\0\0\0\x01\x01"));
}

#[test]
fn bytes_that_do_not_fit_say_why() {
    assert_eq!(refusal::<i64>(Some(b"12")), "`i64` takes 8 bytes, but there are 2");
    assert!(refusal::<Text>(Some(b"\xff")).contains("utf-8"));
    assert!(refusal::<Text>(None).contains("declare the value as `Option<Text>`"));
    assert!(refusal::<(u8, u8)>(Some(b"\x7f\xff\xff\xff")).contains("ends too early"));
}

#[test]
fn text_of_every_short_length_comes_back_and_a_bad_byte_anywhere_in_it_is_refused() {
    for length in 0..50 {
        let bytes = Vec::from_iter((b'0'..).take(length));
        assert_eq!(read::<Text>(&Builtin, Some(&bytes)).unwrap().as_bytes(), bytes);
        for at in 0..length {
            assert!(refusal::<Text>(Some(&[&bytes[..at], &[0xff], &bytes[at + 1..]].concat())).contains("utf-8"));
        }
    }
}

#[test]
fn a_tombstone_never_becomes_json() {
    assert_eq!(write(&Nullable(Json), &None::<Vec<u32>>), None);
    assert_eq!(read::<Option<Vec<u32>>>(&Nullable(Json), None), Ok(None));
    assert_eq!(write(&Nullable(Json), &Some(vec![Text::from("a")])).unwrap(), br#"["a"]"#);
}

#[test]
fn long_text_shares_the_fetched_bytes() {
    let (buffer, headers) = (Bytes::from("a line that is too long to be held inline".to_owned()), Headers::new());
    let text: Text = Builtin.decode(&Input::new(&buffer, "t", Part::Value, &headers)).unwrap();
    assert_eq!(text.to_lowercase().part(|text| &text[2..]).as_ptr(), buffer[2..].as_ptr());
}

#[test]
fn text_behaves_as_str_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let alphabet: Vec<char> = ["aB ", "aBΣßİ é\u{2003}"][rng.usize(..2)].chars().collect();
        let plain: String = (0..rng.usize(..40)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
        let text = Text::from(&plain);
        assert_eq!(text.to_lowercase(), plain.to_lowercase());
        assert_eq!(text.to_uppercase(), plain.to_uppercase());
        assert_eq!(text.split('é').collect::<Vec<_>>(), plain.split('é').collect::<Vec<_>>());
        assert_eq!(text.split_whitespace().collect::<Vec<_>>(), plain.split_whitespace().collect::<Vec<_>>());
        assert_eq!(
            Text::format(format_args!("{text}@{}{text}", text.len())),
            format!("{plain}@{}{plain}", plain.len())
        );
    }
}
