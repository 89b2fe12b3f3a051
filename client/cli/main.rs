//! The `cubes` command.

mod commands;
mod console;
mod pipeline;
mod progress;

use std::hint::black_box;
use std::process::ExitCode;

use cubes_judge::run::supervisor;

fn main() -> ExitCode {
    // `stress` and `grade` start this executable again, to supervise each program that they run.
    if std::env::args_os().nth(1).is_some_and(|argument| argument == supervisor::ARGUMENT) {
        return supervisor::main();
    }
    // glibc returns freed memory to the system until it has seen a block this large freed, and each
    // batch would then cause page faults. See "M_MMAP_THRESHOLD" in mallopt(3).
    drop(black_box(Vec::<u8>::with_capacity(8 << 20)));
    commands::main()
}
