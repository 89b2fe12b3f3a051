//! Explains why a file did not start as an executable, and gives the command that would run it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use cubes_text::problem::Problem;

use crate::run::escape::escape_name;

/// The subcommand that was given the file.
#[derive(Clone, Copy)]
pub(super) enum Subcommand {
    Grade,
    Stress,
}

pub(super) fn describe(
    subcommand: Subcommand,
    problem: Problem,
    path: &Path,
    error: &io::Error,
) -> String {
    let name = escape_name(path);
    let reason = if !path.is_file() {
        let hint = if name.contains(' ') { "; give each argument as a separate word" } else { "" };
        format!("{error}{}", if matches!(subcommand, Subcommand::Stress) { hint } else { "" })
    } else if is_empty_file(path) {
        "the file is empty".to_owned()
    } else if let Some(command) = suggest_command(subcommand, problem, path) {
        format!("unsupported file type; use: {command}")
    } else if !has_executable_header(path) {
        "unsupported file type; give a C, C++, Java or Python source, a directory of them, or an \
         executable"
            .to_owned()
    } else {
        let is_looked_up_in_path =
            matches!(subcommand, Subcommand::Stress) && path.components().count() == 1;
        match error.kind() {
            ErrorKind::NotFound if is_looked_up_in_path => {
                format!("{error}; put ./ before its name")
            }
            ErrorKind::NotFound => "its interpreter or dynamic loader is missing".to_owned(),
            ErrorKind::PermissionDenied => format!("{error}; it may need chmod +x"),
            _ => error.to_string(),
        }
    };
    format!("cannot run \"{name}\": {reason}")
}

pub(super) fn is_empty_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0)
}

/// The shell command that tests a file in a language that has no built-in toolchain.
fn suggest_command(subcommand: Subcommand, problem: Problem, path: &Path) -> Option<String> {
    let name = escape_name(path);
    let name = shlex::try_quote(&name).ok()?;
    let interpret = |interpreter: &str| match subcommand {
        Subcommand::Grade if interpreter.contains(' ') => {
            format!("cubes grade {problem} --with '{interpreter}' {name}")
        }
        Subcommand::Grade => format!("cubes grade {problem} --with {interpreter} {name}"),
        Subcommand::Stress => format!("cubes stress {problem} -- {interpreter} {name}"),
    };
    let compile = |compiler: &str| {
        let subcommand = if matches!(subcommand, Subcommand::Grade) { "grade" } else { "stress" };
        format!("{compiler} -o program {name} && cubes {subcommand} {problem} ./program")
    };
    Some(match path.extension()?.to_ascii_lowercase().to_str()? {
        "go" => compile("go build"),
        "rs" => compile("rustc -O"),
        "jar" => interpret("java -jar"),
        "js" | "mjs" | "ts" => interpret("node"),
        "pl" => interpret("perl"),
        "rb" => interpret("ruby"),
        interpreter @ ("lua" | "php" | "sh") => interpret(interpreter),
        _ => return None,
    })
}

/// Whether the file starts as a script, or as an ELF, Mach-O or PE executable.
fn has_executable_header(path: &Path) -> bool {
    let mut header = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && matches!(&header, [b'#', b'!', ..] | b"\x7FELF" | b"\xCF\xFA\xED\xFE" | [b'M', b'Z', ..])
}
