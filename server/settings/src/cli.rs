//! Command-line conventions that `cubes` and `cubes-server` share.

use std::any::TypeId;
use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Arg, Command, Parser};

use crate::duration::{MAX_DURATION, MIN_DURATION};

/// Parses the process's arguments. An empty environment variable counts as unset, unless it is a
/// path: ignoring that could turn off TLS or the token by accident.
pub fn parse_arguments<P: Parser>() -> Result<P, clap::Error> {
    let mut command = P::command();
    if env::vars_os().any(|(name, value)| value.is_empty() && is_cubes_variable(&name)) {
        // The options of a deferred subcommand exist only after this.
        command.build();
        command = handle_empty_variables(command);
    }
    P::from_arg_matches_mut(&mut command.try_get_matches()?)
}

fn is_cubes_variable(variable: &OsStr) -> bool {
    variable.as_encoded_bytes().starts_with(b"CUBES_")
}

fn handle_empty_variables(command: Command) -> Command {
    command.mut_subcommands(handle_empty_variables).mut_args(|argument| {
        let empty_variable = argument
            .get_env()
            .filter(|&name| env::var_os(name).is_some_and(|value| value.is_empty()));
        match empty_variable.map(|name| name.to_string_lossy().into_owned()) {
            Some(name) if is_path_argument(&argument) => {
                argument.value_parser(OsStringValueParser::new().try_map(move |path| {
                    let path = (!path.is_empty()).then(|| PathBuf::from(path));
                    path.ok_or_else(|| format!("{name} is empty; set it to a file, or unset it"))
                }))
            }
            Some(_) => argument.env(None),
            None => argument,
        }
    })
}

fn is_path_argument(argument: &Arg) -> bool {
    argument.get_value_parser().type_id() == TypeId::of::<PathBuf>()
}

/// Parses a duration such as `500ms` or `2m`, from [`MIN_DURATION`] to [`MAX_DURATION`].
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if !(MIN_DURATION..=MAX_DURATION).contains(&duration) {
        let [min, max] = [MIN_DURATION, MAX_DURATION].map(humantime::format_duration);
        return Err(format!("must be from {min} to {max}"));
    }
    Ok(duration)
}

/// Parses a memory limit such as `256MiB` into bytes.
pub fn parse_memory(text: &str) -> Result<usize, String> {
    let size: bytesize::ByteSize = text.parse()?;
    // A smaller size has most likely lost its unit.
    if size < bytesize::ByteSize::mb(1) {
        return Err("must have a unit, as in 256MiB, and be at least 1MB".into());
    }
    Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX))
}
