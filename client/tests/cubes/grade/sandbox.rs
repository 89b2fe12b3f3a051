//! The sandbox. Each test runs as the current user, and root also runs it as an ordinary user.

#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use landlock::{AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr};
use rustix::process::{Pid, Signal, geteuid, kill_process_group, test_kill_process};
use tempfile::TempDir;

use crate::fixture::{
    PRINT_ANSWER, assert_results, create_command_with_setup, create_fixture, write_c_source,
    write_file,
};
use crate::process::{wait_for_exit, wait_until};
use crate::run::*;

const NOBODY: u32 = 65534;

/// A fixture, and a way to start `cubes` as a user who may read and write all of it.
struct UserFixture {
    fixture: TempDir,
    user_id: Option<u32>,
}

impl UserFixture {
    /// One for each user. `populate` writes the fixture's files.
    fn create_all(populate: impl Fn(&TempDir)) -> Vec<Self> {
        let user_ids = [Some(None), geteuid().is_root().then_some(Some(NOBODY))];
        let create = |user_id| {
            let fixture = create_fixture(&[]);
            populate(&fixture);
            // Another user may have no access to the target directory.
            let mut setup = Command::new("sh");
            setup.args(["-c", r#"cp "$0" . && chmod -R a+rwX ."#, env!("CARGO_BIN_EXE_cubes")]);
            assert!(setup.current_dir(&fixture).status().expect("it runs").success());
            Self { fixture, user_id }
        };
        user_ids.into_iter().flatten().map(create).collect()
    }

    /// `cubes`, started by a shell after it has run `setup`.
    fn create_command_with_setup(&self, setup: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!(r#"{setup} && exec ./cubes "$@""#), "sh"]);
        command
            .current_dir(&self.fixture)
            .env("SECRET", "api-key")
            .env("TMPDIR", self.fixture.path());
        if let Some(id) = self.user_id {
            command.uid(id).gid(id);
        }
        command
    }

    fn create_command(&self) -> Command {
        self.create_command_with_setup("true")
    }

    /// `cubes` with `option` after all other arguments.
    fn create_command_with(&self, option: &str) -> Command {
        self.create_command_with_setup(&format!(r#"set -- "$@" {option}"#))
    }
}

/// Whether the kernel can restrict files and TCP.
fn has_landlock() -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessNet::ConnectTcp).is_ok()
}

const ALLOWED: &str = "exit code 7";
const DENIED: &str = "accepted";

/// Writes a C source whose result is `ALLOWED` if `condition` is true, and `DENIED` if not.
fn write_probe(fixture: &TempDir, name: &str, condition: &str) {
    write_c_source(fixture, name, &format!("if ({condition}) return 7;"));
}

#[test]
fn source_accesses_users_files_and_tcp_only_with_no_sandbox() {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = listener.local_addr().expect("bound").port();
    let users = UserFixture::create_all(|fixture| {
        let (root, notes) = (fixture.path(), fixture.path().join("notes"));
        write_file(fixture, "notes", "secret");
        write_probe(fixture, "read.c", &format!("open({notes:?}, O_RDONLY) >= 0"));
        write_probe(fixture, "list.c", &format!("open({root:?}, O_RDONLY) >= 0"));
        write_probe(fixture, "write.c", &format!("open({notes:?}, O_WRONLY) >= 0"));
        write_probe(fixture, "truncate.c", &format!("truncate({notes:?}, 6) == 0"));
        write_probe(fixture, "create.c", &format!("creat({:?}, 0600) >= 0", root.join("new")));
        write_probe(fixture, "stdin.c", r#"open("/dev/stdin", O_WRONLY | O_TRUNC) >= 0"#);
        write_probe(fixture, "variable.c", r#"getenv("SECRET")"#);
        let search = r#"system("grep -qs api-key /proc/$(cat GRADER)/environ") == 0"#;
        let grader =
            r#"system("cut -d ' ' -f 4 /proc/$(cut -d ' ' -f 4 /proc/$PPID/stat)/stat > GRADER")"#;
        write_probe(fixture, "environ.c", &format!("{grader} == 0 && {search}"));
        let address = format!("{{AF_INET, htons({port}), {{htonl(INADDR_LOOPBACK)}}}}");
        let connect = "connect(socket(AF_INET, SOCK_STREAM, 0), (void*)&address, sizeof address)";
        write_file(
            fixture,
            "tcp.c",
            format!(
                "#include <arpa/inet.h>\n#include <stdio.h>\nint main(void) {{
                 struct sockaddr_in address = {address}; if ({connect} == 0) return 7; {PRINT_ANSWER} }}"
            ),
        );
        write_c_source(
            fixture,
            "include.c",
            &format!("char* notes = \"\"\n#define secret\n#include {notes:?}\n; return 7;"),
        );
    });
    let probes = [
        "read.c",
        "list.c",
        "write.c",
        "truncate.c",
        "create.c",
        "stdin.c",
        "variable.c",
        "environ.c",
        "tcp.c",
    ];
    for user in users.iter().filter(|_| has_landlock()) {
        let fixture = &user.fixture;
        assert_results(&mut user.create_command(), fixture, &probes.map(|name| (name, DENIED)));
        assert_results(&mut user.create_command(), fixture, &[("include.c", "Permission denied")]);
        assert_results(
            &mut user.create_command_with("--no-sandbox"),
            fixture,
            &probes.map(|name| (name, ALLOWED)),
        );
        assert_results(
            &mut user.create_command_with("--no-sandbox"),
            fixture,
            &[("include.c", ALLOWED)],
        );
    }
}

#[test]
fn source_uses_own_directory_and_standard_streams_but_not_sibling_files() {
    let users = UserFixture::create_all(|fixture| {
        write_probe(
            fixture,
            "home.c",
            r#"system("cd && touch a $TMPDIR/b && mkdir c && mv a b c") == 0"#,
        );
        write_probe(
            fixture,
            "streams.c",
            r#"fopen("/dev/stdin", "r") && fopen("/dev/stdout", "w") && fopen("/dev/null", "w")"#,
        );
        write_c_source(fixture, "other.c", "");
        write_file(fixture, "copies.c", "#include \"other.c\"");
    });
    for user in users {
        let expected = [("home.c", ALLOWED), ("streams.c", ALLOWED), ("copies.c", "compile-error")];
        assert_results(&mut user.create_command(), &user.fixture, &expected);
    }
}

#[test]
fn executable_and_with_command_read_anywhere_but_cannot_write() {
    let users = UserFixture::create_all(|fixture| {
        write_file(fixture, "answer", "Case #1 2 1 top 2 top");
        let answer = fixture.path().join("answer");
        let script = format!("#!/bin/sh\ntrue > {answer:?}; echo $SECRET; cat {answer:?}");
        write_file(fixture, "script", script);
    });
    for user in users.iter().filter(|_| has_landlock()) {
        let mut chmod = Command::new("chmod");
        assert!(
            chmod
                .arg("+x")
                .arg(user.fixture.path().join("script"))
                .status()
                .expect("it runs")
                .success()
        );
        for mut command in [user.create_command(), user.create_command_with("--with sh")] {
            assert_results(&mut command, &user.fixture, &[("script", "accepted")]);
        }
    }
}

#[test]
fn emptied_input_does_not_affect_next_submission() {
    let fixture = create_fixture(&[("empties", "true > /dev/stdin"), ("right", "$S none")]);
    let mut command = create_command_with_setup(r#"set -- "$@" --no-sandbox -j 1"#);
    assert_results(&mut command, &fixture, &[("empties", "wrong-answer"), ("right", "accepted")]);
}

#[test]
fn compiler_in_home_directory_works_without_exposing_it() {
    let users = UserFixture::create_all(|fixture| {
        write_file(fixture, "notes", "secret");
        write_file(fixture, "include/own.h", "");
        write_file(fixture, "lib/gcc/README", "");
        let prefix = fixture.path().display();
        let script = format!(
            "#!/bin/sh\ncase $* in *-print-search-dirs) exec echo 'install: {prefix}/lib/gcc/'; esac\n\
             exec cc -isystem {prefix}/include \"$@\""
        );
        write_file(fixture, "bin/own-cc", script);
        let read = format!("if (open(\"{prefix}/notes\", O_RDONLY) >= 0) return 7;");
        write_c_source(fixture, "class/a.c", &format!("#include <own.h>\n{read}"));
    });
    for user in users.iter().filter(|_| has_landlock()) {
        let setup = r#"cp bin/own-cc bin/my-cc && chmod +x bin/my-cc && export HOME=$PWD PATH=$PWD/bin:$PATH CC=my-cc"#;
        assert_results(
            &mut user.create_command_with_setup(setup),
            &user.fixture,
            &[("class/a.c", DENIED)],
        );
    }
}

#[test]
fn low_hard_stack_limit_is_an_error_only_after_sigsegv() {
    let users = UserFixture::create_all(|fixture| {
        write_c_source(fixture, "small.c", "");
        write_c_source(fixture, "large.c", "volatile char local[50 << 20]; local[0] = 1;");
    });
    // Root may be able to raise the limit, so only the ordinary user is tested.
    let user = users.last().expect("a user");
    let mut command = user.create_command_with_setup("ulimit -s 8192");
    assert_results(&mut command, &user.fixture, &[("small.c", "accepted")]);
    let result = run_command(command.arg("large.c"), "");
    assert_error(&result, "the hard stack limit (ulimit -Hs) is 8.0 MiB");
}

#[test]
fn submission_and_its_descendants_die_when_grader_is_killed() {
    let users = UserFixture::create_all(|fixture| {
        let record_pid =
            r#"FILE* pids = fopen("pids", "a"); fprintf(pids, "%d\n", getpid()); fclose(pids);"#;
        write_c_source(fixture, "a.c", &format!("if (!fork()) setsid(); {record_pid} sleep(200);"));
    });
    for user in users {
        for signal in [Signal::QUIT, Signal::KILL] {
            let mut command = user.create_command();
            command.args("grade tower --tests tests/a.in --time-limit 100 a.c".split(' '));
            let mut grader =
                command.process_group(0).stderr(Stdio::null()).spawn().expect("it starts");
            wait_until(|| read_pids(user.fixture.path()).len() == 2);
            let pids = read_pids(user.fixture.path());
            kill_process_group(Pid::from_child(&grader), signal).expect("our own child");
            wait_for_exit(&mut grader);
            wait_until(|| pids.iter().all(|&pid| test_kill_process(pid).is_err()));
        }
    }
}

/// The PIDs that submissions have recorded in their run directories under `root`.
fn read_pids(root: &Path) -> Vec<Pid> {
    let entries = fs::read_dir(root).expect("listed").flatten();
    let text: String =
        entries.flat_map(|entry| fs::read_to_string(entry.path().join("run/pids"))).collect();
    text.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)).collect()
}
