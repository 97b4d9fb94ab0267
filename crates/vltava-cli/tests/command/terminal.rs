//! A terminal for the command's standard error.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Action, tcflow};

pub(crate) struct Terminal {
    screen: File,
    line: File,
}

impl Terminal {
    pub(crate) fn open() -> Self {
        let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        let name = grantpt(&screen).and(unlockpt(&screen)).and(ptsname(&screen, Vec::new())).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let line = rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty()).unwrap();
        Self { screen: screen.into(), line: line.into() }
    }

    /// As after Ctrl-S, the command gets no further than the first thing that it draws.
    pub(crate) fn start_frozen(&self, mut command: Command) -> Child {
        tcflow(&self.line, Action::OOff).unwrap();
        command.stdout(Stdio::null()).stderr(self.line.try_clone().unwrap()).spawn().unwrap()
    }

    /// All that a command draws before it succeeds.
    pub(crate) fn watch(mut self, mut command: Command) -> String {
        let status = command.stdout(Stdio::null()).stderr(self.line).status().unwrap();
        drop(command);
        let mut drawn = Vec::new();
        // Linux ends a terminal's output with an error.
        let _ = self.screen.read_to_end(&mut drawn);
        let drawn = String::from_utf8(drawn).unwrap();
        assert!(status.success(), "{drawn}");
        drawn
    }
}
