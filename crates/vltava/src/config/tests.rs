use std::time::Duration;

use super::*;

fn minimal() -> Config {
    Config::new("shop").set("bootstrap.servers", "localhost:9092")
}

fn refusal(config: &Config) -> String {
    let error = Settings::new(config).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    error.to_string()
}

fn from_file(bytes: &[u8]) -> Result<Settings> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Settings::new(&Config::from_file(&file)?)
}

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    for (written, meant) in [
        ("comit.interval.ms", "commit.interval.ms"),
        ("bootstrap_server", "bootstrap.servers"),
        ("producer.lingr.ms", "producer.linger.ms"),
        ("Processing.Guarantee", "processing.guarantee"),
    ] {
        let expected = format!("there is no setting `{written}` (in code); did you mean `{meant}`?");
        assert_eq!(refusal(&minimal().set(written, 1)), expected);
    }
    assert_eq!(refusal(&minimal().set("colour", "blue")), "there is no setting `colour` (in code)");
}

#[test]
fn an_illegal_value_names_its_key_and_what_is_expected() {
    for (key, value, expected) in [
        ("num.stream.threads", "0", "a whole number from 1 to 1024"),
        ("commit.interval.ms", "5s", "a whole number"),
        ("producer.compression.type", "brotli", "one of none, gzip, snappy, lz4 and zstd"),
        ("bootstrap.servers", "localhost", "`host:port`"),
        ("bootstrap.servers", "a:1 b:2", "`host:port`"),
        ("application.id", "../shop", "only ASCII letters"),
        ("consumer.group.protocol", "streams", "only `classic` is supported"),
    ] {
        let message = refusal(&minimal().set(key, value));
        assert!(message.contains(key) && message.contains(value) && message.contains(expected), "{message}");
    }
    assert_eq!(refusal(&Config::new("shop")), "`bootstrap.servers` must be set");
}

#[test]
fn javas_own_keys_and_its_idiom_for_never_are_accepted() {
    let config =
        minimal().set("rocksdb.config.setter", "x").set("ssl.key.password", "y").set("task.timeout.ms", i64::MAX);
    let settings = Settings::new(&config).unwrap();
    assert!(std::time::Instant::now().checked_add(2 * settings.connection.client.retry_timeout).is_some());
}

#[test]
fn a_prefixed_key_outranks_a_bare_one() {
    let config = minimal().set("linger.ms", 1).set("producer.linger.ms", 2).set("topic.segment.ms", 3);
    let settings = Settings::new(&config).unwrap();
    assert_eq!(settings.linger, Duration::from_millis(2));
    assert_eq!(settings.topic_settings, [("segment.ms".into(), "3".into())].into());
}

#[test]
fn the_environment_overrides_code() {
    let with = |variables: &[(&str, &str)]| {
        minimal().with_variables(variables.iter().map(|&(name, value)| (name.into(), value.into()))).unwrap()
    };
    let config = with(&[("VLTAVA_APPLICATION_ID", "till"), ("PATH", "/bin"), ("VLTAVA_SHOP_PORT_80_TCP", "tcp://")]);
    assert_eq!(Settings::new(&config).unwrap().application_id, "till");
    assert!(refusal(&with(&[("VLTAVA_LINGER", "1")])).contains("(from VLTAVA_LINGER); did you mean `linger.ms`?"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "# Shop\napplication.id=shop\nbootstrap.servers=a:1,b:2\nstate.dir=/var/žluť\n";
    let loose =
        "application.id : shop \n\n  bootstrap.servers = PLAINTEXT://a:1, \\\n  b:2,\nstate.dir /var/\\u017eluť";
    for text in [clean.into(), clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"), format!("\u{feff}{loose}")] {
        let settings = from_file(text.as_bytes()).unwrap();
        assert_eq!(settings.connection.bootstrap, Bootstrap::Brokers(vec!["a:1".into(), "b:2".into()]));
        assert_eq!(settings.state_dir, Path::new("/var/žluť/shop"));
    }
    assert!(from_file(b"state.dir=/var/caf\xe9").unwrap_err().to_string().contains("UTF-8"));
}

#[test]
fn a_windows_path_whose_backslashes_were_read_as_escapes_is_refused() {
    for line in [r"state.dir=C:\temp", r"bootstrap.servers=embedded:C:\new"] {
        let refusal = from_file(format!("application.id=shop\nbootstrap.servers=a:1\n{line}").as_bytes()).unwrap_err();
        assert!(refusal.to_string().ends_with(r"write a backslash as `\\`"), "{refusal}");
    }
}

#[test]
fn debug_output_has_no_values() {
    assert_eq!(format!("{:?}", Config::default().set("ssl.key.password", "hunter2")), r#"{"ssl.key.password"}"#);
}
