//! The option that `solve` and `check` share.

use clap::value_parser;
use cubes_proto::DEFAULT_MAX_CUBES;
use cubes_solver::MAX_CUBES;
use cubes_text::read::SizeLimit;

#[derive(Clone, Copy, clap::Args)]
pub(super) struct MaxCubes {
    /// Maximum number of cubes in a tower case
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_CUBES,
          value_parser = value_parser!(u32).range(1..=i64::from(MAX_CUBES)))]
    max_cubes: u32,
}

impl From<MaxCubes> for SizeLimit {
    fn from(MaxCubes { max_cubes }: MaxCubes) -> Self {
        Self { max_cubes, hint: "; --max-cubes raises this limit" }
    }
}
