//! `cubes generate`

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use cubes_judge::answer::write_answer;
use cubes_judge::generate::{DEFAULT_SEED, Generator, Shape, Sizes, write_case, write_end};
use cubes_solver::MAX_CUBES;
use cubes_text::problem::Problem;
use cubes_text::read::Source;

use crate::console::{Stdout, print_stderr};

const EXAMPLES: &str = "Examples:
  cubes generate tower --shape few-colors --cases 3 --cubes 5 --seed 7
  cubes generate corner --shape all-colorings > all.in
  cubes generate tower --suite tests/";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Generate {
    /// The problem to write input for
    problem: Problem,

    /// The shape of the input
    #[arg(long, value_name = "NAME", default_value = "random")]
    shape: Shape,

    /// The same seed gives the same bytes on every platform
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    seed: u64,

    /// Number of cases; in corner, each cube is a case [default: 10 for tower, or 1100 if many-cases]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    cases: Option<u32>,

    /// Maximum number of cubes in a case; in corner, the same as --cases [default: 500 for tower, or 3
    /// if many-cases; 100 for corner, or 50000 if largest or longest]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_CUBES)))]
    cubes: Option<u32>,

    /// Number of colors [default: 100 for tower, 6 for corner]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    colors: Option<u32>,

    /// Write NAME.in and NAME.ans for every shape into this directory; nothing is overwritten
    #[arg(long, value_name = "DIR", conflicts_with = "shape")]
    suite: Option<PathBuf>,
}

impl Generate {
    pub(super) fn run(self) -> Result<u8> {
        let problem = self.problem;
        let shapes: Vec<String> = Shape::all(problem).map(Shape::name).collect();
        ensure!(
            shapes.contains(&self.shape.name()),
            "invalid --shape {}: the shapes for {problem} are {}",
            self.shape.name(),
            shapes.join(", ")
        );
        if problem == Problem::Corner {
            let max_colors = problem.judge_color_count();
            let colors = self.colors.unwrap_or(max_colors);
            ensure!(
                colors <= max_colors,
                "invalid --colors {colors}: corner has {max_colors} colors"
            );
            ensure!(
                self.cases.and(self.cubes).is_none(),
                "in corner, --cases and --cubes mean the same, so give only one"
            );
        }
        match &self.suite {
            Some(directory) => self.write_suite(directory)?,
            None => self.write_input(self.shape, Stdout::plain()?)?,
        }
        Ok(0)
    }

    fn write_input(&self, shape: Shape, output: impl Write) -> io::Result<()> {
        let default = Sizes::default_for(self.problem, shape);
        let (cases, cubes) = match self.problem {
            Problem::Tower => (self.cases, self.cubes),
            Problem::Corner => (None, self.cubes.or(self.cases)),
        };
        let sizes = Sizes {
            case_count: cases.unwrap_or(default.case_count),
            max_cube_count: cubes.unwrap_or(default.max_cube_count),
            color_count: self.colors.unwrap_or(default.color_count),
        };
        let mut generator = Generator::new(self.problem, shape, sizes, self.seed);
        let mut output = BufWriter::with_capacity(64 << 10, output);
        while let Some(cubes) = generator.next_case() {
            write_case(self.problem, cubes, &mut output)?;
        }
        write_end(self.problem, &mut output)
    }

    fn write_suite(&self, directory: &Path) -> Result<()> {
        let tests: Vec<(Shape, [PathBuf; 2])> = Shape::all(self.problem)
            .map(|shape| {
                let stem = directory.join(shape.test_name(self.problem));
                (shape, ["in", "ans"].map(|extension| stem.with_extension(extension)))
            })
            .collect();
        for path in tests.iter().flat_map(|(_, paths)| paths) {
            ensure!(!path.exists(), "{path:?} exists, so nothing was written");
        }
        fs::create_dir_all(directory)
            .with_context(|| format!("cannot create --suite {directory:?}"))?;
        for (shape, [input, answer]) in &tests {
            self.write_test(*shape, input, answer)
                .with_context(|| format!("cannot write {input:?} and its answer"))?;
        }
        print_stderr(format_args!("wrote {} tests to {directory:?}", tests.len()));
        Ok(())
    }

    fn write_test(&self, shape: Shape, input: &Path, answer: &Path) -> Result<()> {
        self.write_input(shape, File::create_new(input)?)?;
        write_answer(self.problem, Source::open(input)?, File::create_new(answer)?)
    }
}
