//! How `cubes grade` measures time and memory.

#![cfg(target_os = "linux")]

use std::process::Stdio;
use std::thread::{self, sleep};
use std::time::Duration;

use rustix::process::Signal;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::fixture::{
    assert_results, create_command_with_setup, create_fixture, grade_to_json, run_grade,
    write_c_source, write_file,
};
use crate::process::{send_signal, wait_for_exit, wait_until};
use crate::run::*;

/// Runs a C program for each list of statements, and compares the start of its message.
#[track_caller]
fn assert_messages(options: &str, programs: &[(&str, &str)]) {
    let (fixture, mut names) = (create_fixture(&[]), String::new());
    for (number, (statements, _)) in programs.iter().enumerate() {
        write_c_source(&fixture, &format!("{number}.c"), statements);
        names += &format!(" {number}.c");
    }
    let runs = grade_to_json(&format!("tower --tests tests/a.in {options}{names}"), &fixture);
    assert_eq!(runs.len(), programs.len());
    for (run, (statements, expected)) in runs.iter().zip(programs) {
        let message = run["message"].as_str().filter(|text| !text.is_empty()).unwrap_or("accepted");
        assert!(message.starts_with(expected), "{statements}: {run}");
    }
}

#[test]
fn time_limit_excludes_waiting_for_a_core() {
    let fixture = create_fixture(&[]);
    write_c_source(&fixture, "busy.c", "while (clock() < CLOCKS_PER_SEC / 10) {}");
    let options = "tower --tests tests/a.in --time-limit 300ms --jobs 12";
    // On one core, each run takes over a second of wall-clock time. Children inherit CPU affinity.
    let on_one_core = thread::spawn(move || {
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        sched_setaffinity(None, &core).expect("this thread's own core");
        run_grade(&format!("{options}{}", " busy.c".repeat(12)), &fixture)
    });
    let result = on_one_core.join().expect("it ran");
    assert_eq!(result.exit_code, 0, "{result:?}");
}

#[test]
fn limits_cpu_time_and_idle_time() {
    let (cpu_time_message, idle_time_message) =
        ("time limit exceeded: CPU time", "time limit exceeded: slept");
    assert_messages(
        "--time-limit 300ms",
        &[
            ("for (;;) {}", cpu_time_message),
            ("if (fork()) wait(0); else for (;;) {}", cpu_time_message),
            (
                "for (;;) if (fork()) wait(0); else { while (clock() < 50000) {} exit(0); }",
                cpu_time_message,
            ),
            ("pause();", idle_time_message),
            ("for (;;) usleep(5000);", idle_time_message),
        ],
    );
}

#[test]
fn time_limit_excludes_time_while_grader_is_stopped() {
    let fixture = create_fixture(&[]);
    let started = fixture.path().join("started");
    // It prints more than a pipe holds while `grade` is stopped.
    let statements = format!(r#"fopen({started:?}, "w"); usleep(200000); printf("%500000s", "");"#);
    write_c_source(&fixture, "right.c", &statements);
    let mut command =
        create_command("grade tower --tests tests/a.in --time-limit 1 --no-sandbox right.c");
    let mut child = command.current_dir(&fixture).stdout(Stdio::null()).spawn().expect("it starts");
    wait_until(|| started.exists());
    send_signal(&child, Signal::STOP);
    sleep(Duration::from_millis(2500));
    send_signal(&child, Signal::CONT);
    assert_eq!(wait_for_exit(&mut child).code(), Some(0));
}

#[test]
fn memory_limit_counts_shared_pages_once() {
    let (accepted, exceeded) = ("accepted", "memory limit");
    // `system` does this too, but so briefly that few samples would see it.
    let vforks =
        "for (int i = 0; i < 50; ++i) if (!vfork()) { while (clock() < 2000) {} _exit(0); }";
    assert_messages(
        "--memory-limit 100MiB --time-limit 30s",
        &[
            (&format!("allocate((void*)60); {vforks}"), accepted),
            ("allocate((void*)60); if (!fork() || !fork()) pause(); usleep(200000);", accepted),
            ("fork(); fork(); allocate((void*)30); pause();", exceeded),
            ("pthread_t t; pthread_create(&t, 0, allocate_later, 0); pthread_exit(0);", exceeded),
            ("allocate((void*)101);", exceeded),
            ("volatile char local[50 << 20]; local[0] = 1;", accepted),
        ],
    );
}

#[test]
fn memory_limit_sums_descendants() {
    // Each child holds about 25 MB, and one of them leaves the process group.
    let child = "sh -c 'head -c 25000000 /dev/zero | tail -c 25000000 | sleep 100'";
    let fixture = create_fixture(&[
        ("three", &format!("{child} & {child} & setsid {child} & wait")),
        ("one", &format!("{child} & sleep 1; $S none")),
    ]);
    let runs = grade_to_json(
        "tower --tests tests --time-limit 30s --memory-limit 70MiB --with sh three one",
        &fixture,
    );
    assert_eq!(
        runs.iter().map(|run| &run["verdict"]).collect::<Vec<_>>(),
        ["memory-limit", "memory-limit", "accepted", "accepted"]
    );
    assert!(runs[0]["peak_mib"].as_f64() >= Some(70.0));
}

#[test]
fn attributes_orphan_to_its_own_submission() {
    let child = "head -c 90000000 /dev/zero | tail -c 90000000 | sleep 100";
    let fixture = create_fixture(&[
        ("late", r#"exec 3<&0; (setsid sh -c "sleep 1; $S none <&3" &) | cat"#),
        ("quick", "sleep 0.3; $S none"),
        ("large", &format!("(setsid sh -c '{child}' &) | cat")),
    ]);
    let options = "--tests tests --jobs 6 --time-limit 30s --memory-limit 70MiB --with sh";
    let runs = grade_to_json(&format!("tower {options} late quick large"), &fixture);
    let verdicts: Vec<_> = runs.iter().step_by(2).map(|run| &run["verdict"]).collect();
    assert_eq!(verdicts, ["accepted", "accepted", "memory-limit"]);
}

#[test]
fn memory_limit_applies_when_process_name_is_not_utf8() {
    let rename =
        r#"FILE* name = fopen("/proc/self/comm", "w"); fputs("\xE5", name); fclose(name);"#;
    assert_messages(
        "--memory-limit 100MiB --no-sandbox",
        &[(&format!("{rename} fork(); fork(); allocate((void*)30); pause();"), "memory limit")],
    );
}

#[test]
fn many_tiny_cases_get_ten_times_the_time_limit() {
    let fixture = create_fixture(&[]);
    let busy = "while (clock() < CLOCKS_PER_SEC / 2) {}";
    let answer = r#"for (int i = 1; i <= 1001; ++i) printf("Case #%d 1 1 top ", i); return 0;"#;
    write_c_source(&fixture, "slow.c", &format!("{busy} {answer}"));
    write_c_source(&fixture, "infinite.c", "for (;;) {}");
    write_file(&fixture, "tests/b.in", ONE_CUBE.repeat(1001) + "0");
    let runs = grade_to_json("tower --tests tests --time-limit 0.2 slow.c infinite.c", &fixture);
    let default_limit_message = "time limit exceeded: CPU time exceeded the --time-limit of 200ms";
    let extended_limit_message =
        "time limit exceeded: CPU time exceeded 10 times the --time-limit of 200ms";
    let messages: Vec<_> = runs.iter().map(|run| &run["message"]).collect();
    assert_eq!(
        messages,
        [default_limit_message, "", default_limit_message, extended_limit_message]
    );
}

#[test]
fn limits_total_size_of_written_files_and_disables_core_dumps() {
    let exceeded = "output limit exceeded: the files that it wrote reached 256.0 MiB";
    let create =
        |name: &str, mib: u32| format!(r#"ftruncate(creat("{name}", 0600), {mib} << 20);"#);
    assert_messages(
        "",
        &[
            (&create("a", 200), "accepted"),
            (&(create("a", 200) + &create("b", 200)), exceeded),
            (&create("a", 300), exceeded),
            (
                r#"int file = creat("a", 0600); lseek(file, (256 << 20) - 1, 0); for (;;) write(file, "0", 1);"#,
                exceeded,
            ),
            (
                "struct rlimit core; getrlimit(RLIMIT_CORE, &core); if (core.rlim_max) abort();",
                "accepted",
            ),
        ],
    );
}

#[test]
fn stack_size_does_not_depend_on_soft_ulimit() {
    let fixture = create_fixture(&[]);
    for mib in [150, 250] {
        let statements = format!("volatile char local[{mib} << 20]; local[0] = 1;");
        write_c_source(&fixture, &format!("{mib}.c"), &statements);
    }
    for setup in ["ulimit -Ss 1024", "ulimit -Ss $(ulimit -Hs)"] {
        assert_results(
            &mut create_command_with_setup(setup),
            &fixture,
            &[("150.c", "accepted"), ("250.c", "SIGSEGV")],
        );
    }
}
