//! Real second processes. A child is this binary, running the same test as far as its call to [`in_child`].

use std::io::{self, BufRead, BufReader};
use std::process::{self, Command, Stdio};

use super::*;

const IS_CHILD: &str = "TEST_IS_CHILD";

/// In a child, runs `main` with the settings that the parent chose, and exits. In the parent, does nothing.
pub(crate) fn in_child(main: impl FnOnce(Config) -> vltava::Result<()>) {
    if std::env::var_os(IS_CHILD).is_none() {
        return;
    }
    // The input ends with the parent, however that ends.
    std::thread::spawn(|| {
        let _ = io::stdin().read_line(&mut String::new());
        process::exit(2);
    });
    let outcome = Config::default().with_env().and_then(main);
    process::exit(outcome.inspect_err(|error| eprint!("{:?}: {error}", error.kind())).is_err().into());
}

/// Dropping it kills it with SIGKILL.
pub(crate) struct Child(process::Child);

impl Child {
    /// Starts a child with the rig's settings and some others.
    pub(crate) fn spawn(rig: &Rig, settings: &[(&str, &str)]) -> Self {
        Self::spawn_after("", rig, settings)
    }

    /// Starts a child to which the disk seems full once a file has 32 KiB.
    pub(crate) fn spawn_on_small_disk(rig: &Rig, settings: &[(&str, &str)]) -> Self {
        Self::spawn_after("trap '' XFSZ; ulimit -f 64;", rig, settings)
    }

    fn spawn_after(script: &str, rig: &Rig, settings: &[(&str, &str)]) -> Self {
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!(r#"{script} exec "$0" "$@""#)).arg(std::env::current_exe().unwrap());
        command.args([&test_name(), "--exact", "--nocapture", "--quiet"]).env(IS_CHILD, "yes");
        for (key, value) in rig.settings().iter().map(|(key, value)| (*key, &**value)).chain(settings.iter().copied()) {
            command.env(format!("VLTAVA_{}", key.to_uppercase().replace('.', "_")), value);
        }
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// The lines that it prints, the harness's among them.
    pub(crate) fn lines(&mut self) -> impl Iterator<Item = String> + use<> {
        BufReader::new(self.0.stdout.take().unwrap()).lines().map(Result::unwrap)
    }

    /// Sends it the signal of this name.
    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Kills it with SIGKILL. It must not have ended by itself.
    #[track_caller]
    pub(crate) fn kill(mut self) {
        assert!(self.0.try_wait().unwrap().is_none(), "the child has ended: {:?}", self.wait());
    }

    /// Waits for its end. A failure is the error's kind and message.
    #[track_caller]
    pub(crate) fn wait(mut self) -> Result<(), String> {
        eventually(|| self.0.try_wait().unwrap().is_some());
        let complaint = io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        if self.0.wait().unwrap().success() { Ok(()) } else { Err(complaint) }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
