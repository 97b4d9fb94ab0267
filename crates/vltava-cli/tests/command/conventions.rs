//! What all subcommands share, and `dev`.

use crate::support::*;

#[test]
fn it_has_help_a_version_and_completions() {
    assert_eq!(run(&mut vltava("--version"), "").ok(), format!("vltava {}\n", env!("CARGO_PKG_VERSION")));
    let of_apps = ["app", "app lag", "app reset", "app diff", "app replay"];
    for command in ["", "dev", "topics", "groups", "schemas", "produce", "consume", "connect", "completions"]
        .iter()
        .chain(&of_apps)
    {
        assert!(run(vltava(command).arg("--help"), "").ok().contains("Examples:"), "{command}");
    }
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(run(vltava("completions").arg(shell), "").ok().contains("from-beginning"), "{shell}");
    }
}

#[test]
fn wrong_arguments_and_settings_exit_with_2() {
    let wrong = |arguments, words| run(&mut vltava(arguments), "").fails(2, words);
    wrong("topcs", &["topcs"]);
    wrong("consume t --from-beginning --from-offset 3", &["cannot be used with"]);
    wrong("consume t --from-time noon", &["10m ago"]);
    wrong("topics", &["-b HOST:PORT"]);
    wrong("topics -b nonsense", &["(from -b)", "host:port"]);
    wrong("schemas", &["--registry URL"]);
    wrong("topics --config missing.properties", &["cannot read missing.properties"]);
}

#[test]
fn servers_that_cannot_be_reached_exit_with_3() {
    let address = dead_end();
    run(&mut vltava(&format!("topics -b {address}")), "").fails(3, &["cannot reach the broker", &address]);
    run(&mut vltava(&format!("schemas --registry http://{address}")), "").fails(3, &["schema registry", &address]);
}

#[test]
fn settings_come_from_a_file_then_variables_then_flags_in_any_place() {
    let dev = Dev::start();
    dev.run("topics create t").ok();
    dev.write_file("good", &format!("\u{feff}bootstrap.servers={}\r\nsecurity.protocol=PLAINTEXT\r\n", dev.brokers));
    dev.write_file("bad", "bootstrap.servers=nonsense");
    dev.write_file("typo", "security.protocl=SSL\nsasl.mechanizm=PLAIN");
    let list = |arguments: &str, variable: Option<&str>| {
        run(vltava(arguments).current_dir(&dev.dir).envs(variable.map(|it| ("VLTAVA_BOOTSTRAP_SERVERS", it))), "")
            .json()
    };
    assert_eq!(list("--config good --json topics list", None), json!(["t"]));
    assert_eq!(list("topics --json list --config bad", Some(&dev.brokers)), json!(["t"]));
    assert_eq!(list(&format!("-b {} topics list --json", dev.brokers), Some("nonsense")), json!(["t"]));
    dev.run("topics --config typo").fails(2, &["did you mean `security.protocol`", "did you mean `sasl.mechanism`"]);
}

#[test]
fn dev_stops_at_a_signal_and_keeps_its_data() {
    let mut dev = Dev::start();
    dev.register("people-value", "person.avsc", PERSON);
    for (signal, count) in [(Signal::INT, 1), (Signal::TERM, 2)] {
        dev.feed("produce people --registry URL", r#"{"name": "Ada", "age": 36}"#).ok();
        dev.process.signal(signal);
        assert_eq!(dev.process.finish().ok(), "");
        dev = Dev::start_in(dev.dir);
        assert_eq!(dev.read("people --registry URL").ok(), "{\"name\":\"Ada\",\"age\":36}\n".repeat(count));
    }
}

#[test]
fn dev_prints_a_properties_file() {
    let dir = tempfile::tempdir().unwrap();
    let mut dev = Running::start(vltava("dev --port 0 --registry-port 0").current_dir(&dir));
    let lines = [dev.line(), dev.line()];
    assert!(lines.iter().all(|line| line.contains("127.0.0.1:")), "{lines:?}");
    std::fs::write(dir.path().join("dev.properties"), lines.join("\n")).unwrap();
    for command in ["topics", "schemas"] {
        assert_eq!(run(vltava("--config dev.properties --json").arg(command).current_dir(&dir), "").json(), json!([]));
    }
}

#[test]
fn dev_refuses_a_port_or_a_directory_that_is_in_use() {
    let dev = Dev::start();
    let port = dev.brokers.rsplit(':').next().unwrap();
    dev.run("dev --dir data --port 0 --registry-port 0").fails(1, &["data", "in use by another process"]);
    dev.run(&format!("dev --dir other --port {port} --registry-port 0")).fails(1, &["broker", port, "in use"]);
    dev.run(&format!("dev --dir other --port 0 --registry-port {port}")).fails(1, &["registry", port, "in use"]);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let dev = Dev::start();
    dev.feed("produce t", "a line that is long enough to fill a pipe\n".repeat(10_000)).ok();
    let mut consume = Running::start(&mut dev.command("consume t --from-beginning"));
    consume.line();
    consume.close_output();
    let Outcome { code, stderr, .. } = consume.finish();
    assert_eq!((code, stderr.as_str()), (Some(0), ""));

    for arguments in ["--help", "completions bash", "topics"] {
        let (_, closed) = std::io::pipe().unwrap();
        let Outcome { code, stderr, .. } = run(dev.command(arguments).stdout(closed), "");
        assert_eq!((code, stderr.as_str()), (Some(0), ""), "{arguments}");
    }
}

#[test]
fn nothing_can_steer_the_terminal() {
    const HOSTILE: &str = "\u{1b}[2J\u{7}\r\u{7f}\u{9b}\u{202e}\u{2066}";
    let dev = Dev::start();
    let in_json = json!({ HOSTILE: HOSTILE }).to_string();
    let headers = Headers::from_iter([(HOSTILE, Some(HOSTILE.as_bytes()))]);
    dev.send("t", [HOSTILE, &in_json].map(|it| Outgoing::new(bytes(it), bytes(it)).headers(headers.clone())));
    let admin = Admin::connect(&dev.config()).wait().unwrap();
    admin.set_group_offsets(HOSTILE, &admin.offsets("t", vltava::client::Place::End).wait().unwrap()).wait().unwrap();
    dev.register(
        "s-value",
        "s.avsc",
        &json!({ "type": "record", "name": "R", "doc": HOSTILE, "fields": [] }).to_string(),
    );

    let mut outcomes = vec![dev.read("t -K :"), dev.read("t --json"), dev.feed("produce s --registry URL", &in_json)];
    let commands =
        ["groups", "groups describe X", "groups delete xX", "schemas show s-value --registry URL", "topics --X"];
    for (command, mode) in commands.iter().flat_map(|command| [(command, ""), (command, "--json")]) {
        outcomes.push(dev.run(&format!("{} {mode}", command.replace('X', HOSTILE))));
    }
    for Outcome { stdout, stderr, .. } in outcomes {
        let printed = stdout + &stderr;
        assert!(printed.contains("\\u202e") && printed.chars().all(|it| matches!(it, '\n' | ' '..='~')), "{printed:?}");
    }
    assert_eq!(dev.column("t", "value"), json!([HOSTILE, { HOSTILE: HOSTILE }]));
}
