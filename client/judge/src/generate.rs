//! Makes inputs in named shapes, and writes them as a judge would.
//!
//! Colors count from 1 in both problems. The bytes depend on the seed alone.

mod planted;
mod random;

use core::fmt::NumBuffer;
use std::array;
use std::io::{self, Write};

use clap::ValueEnum;
use cubes_solver::{Corner, Cube};
use cubes_text::problem::{Problem, get_color_word};

use self::planted::{PlantedCase, TowerPosition};
use self::random::Random;

/// A kind of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Shape {
    /// Cases of any size, with any colors
    Random,
    /// Three colors, which gives many ties
    FewColors,
    /// One cube in each case
    OneCube,
    /// No two cubes share a color (tower only)
    NothingStacks,
    /// One color in each case
    AllAlike,
    /// Only the two lowest and the two highest colors (tower only)
    BoundaryColors,
    /// Every case at the maximum size
    Largest,
    /// Large cases, each followed by a small one (tower only)
    LargeThenSmall,
    /// A corner of one color; in half of the cubes, one of its faces is changed (corner only)
    NearMisses,
    /// All 46,656 colorings (corner only)
    AllColorings,
    /// Cases of the maximum size whose tallest tower uses every cube (tower only)
    Tallest,
    /// More than a thousand small cases (tower only)
    ManyCases,
    /// The tallest tower has cubes only at the two ends of the case (tower only)
    LongGap,
    /// The tallest tower is a few neighbors, at the start, the end or between (tower only)
    Clustered,
    /// A long gap, full of cubes that fit the tallest tower but lead nowhere (tower only)
    DeadEnds,
    /// Each half of the case is a tower, and one is just taller (tower only)
    TwoTowers,
    /// The longest input and output: the most cubes, the longest words, and all YES (corner only)
    Longest,
}

impl Shape {
    /// The shapes that `problem` has.
    pub fn all(problem: Problem) -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().filter(move |shape| match shape {
            Self::NothingStacks
            | Self::BoundaryColors
            | Self::LargeThenSmall
            | Self::Tallest
            | Self::ManyCases
            | Self::LongGap
            | Self::Clustered
            | Self::DeadEnds
            | Self::TwoTowers => problem == Problem::Tower,
            Self::NearMisses | Self::AllColorings | Self::Longest => problem == Problem::Corner,
            _ => true,
        })
    }

    /// The name of this shape's test in a suite.
    pub fn test_name(self, problem: Problem) -> String {
        format!("{problem}-{}", self.name())
    }

    /// The name on the command line.
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    fn tower_position(self) -> Option<TowerPosition> {
        match self {
            Self::LongGap => Some(TowerPosition::LongGap),
            Self::Clustered => Some(TowerPosition::Clustered),
            Self::DeadEnds => Some(TowerPosition::DeadEnds),
            Self::TwoTowers => Some(TowerPosition::TwoTowers),
            _ => None,
        }
    }
}

/// How large an input may be. Corner input is one run of `cubes`, so `cases` is 1 there.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The number of cases, which is 1 for corner input.
    pub case_count: u32,
    /// The maximum number of cubes in a case.
    pub max_cube_count: u32,
    /// The highest color.
    pub color_count: u32,
}

impl Sizes {
    /// The sizes that `cubes generate` and the built-in suite use. They are within the judge's limits.
    pub fn default_for(problem: Problem, shape: Shape) -> Self {
        let (cases, cubes) = match (problem, shape) {
            (Problem::Tower, Shape::ManyCases) => (1100, 3),
            (Problem::Tower, _) => (10, problem.judge_max_cube_count()),
            (Problem::Corner, Shape::Largest | Shape::Longest) => {
                (1, problem.judge_max_cube_count())
            }
            (Problem::Corner, _) => (1, 100),
        };
        Self { case_count: cases, max_cube_count: cubes, color_count: problem.judge_color_count() }
    }
}

/// An input: the cubes after each count.
pub type Cases = Vec<Vec<Cube>>;

/// The seed of the built-in suite.
pub const DEFAULT_SEED: u64 = 1;

/// Makes the cases of one input, in order.
pub struct Generator {
    problem: Problem,
    shape: Shape,
    sizes: Sizes,
    random: Random,
    case_count: u32,
}

impl Generator {
    /// Starts on the input that `seed` gives.
    pub fn new(problem: Problem, shape: Shape, sizes: Sizes, seed: u64) -> Self {
        Self { problem, shape, sizes, random: Random::new(seed), case_count: 0 }
    }

    /// All the cases at once.
    pub fn into_cases(mut self) -> Cases {
        std::iter::from_fn(|| Some(self.next_case()?.collect())).collect()
    }

    /// The cubes after the next count.
    pub fn next_case(&mut self) -> Option<impl ExactSizeIterator<Item = Cube>> {
        if self.case_count == self.sizes.case_count {
            return None;
        }
        self.case_count += 1;
        let Sizes { max_cube_count: cubes, color_count, .. } = self.sizes;
        let tower_position = self.shape.tower_position();
        let size = match self.shape {
            Shape::OneCube => 1,
            Shape::AllColorings => Problem::Corner.judge_color_count().pow(6),
            Shape::NothingStacks => self.random.next_in_range(cubes.min(color_count)),
            Shape::LargeThenSmall if self.case_count.is_multiple_of(2) => {
                self.random.next_in_range(cubes.min(3))
            }
            Shape::LargeThenSmall | Shape::Largest | Shape::Tallest => cubes,
            _ if self.problem == Problem::Corner || tower_position.is_some() => cubes,
            _ => self.random.next_in_range(cubes),
        };
        let mut case_color = self.random.next_in_range(color_count);
        let mut planted = tower_position.map(|tower_position| {
            PlantedCase::new(tower_position, self.case_count, size, color_count, &mut self.random)
        });
        Some((0..size).map(move |index| match &mut planted {
            Some(planted) => planted.generate_cube(index, &mut self.random),
            None => self.generate_cube(index, size, &mut case_color),
        }))
    }

    fn generate_cube(&mut self, index: u32, size: u32, case_color: &mut u32) -> Cube {
        let color_count = self.sizes.color_count;
        match self.shape {
            Shape::FewColors => self.random.generate_cube(color_count.min(3)),
            Shape::AllAlike if self.problem == Problem::Corner => {
                [self.random.next_in_range(color_count); 6]
            }
            Shape::AllAlike => [*case_color; 6],
            Shape::NothingStacks => {
                let colors_per_cube = color_count / size;
                self.random
                    .generate_cube(colors_per_cube)
                    .map(|color| index * colors_per_cube + color)
            }
            Shape::BoundaryColors => {
                let boundaries =
                    [1, 2, color_count - 1, color_count].map(|color| color.clamp(1, color_count));
                // A cube of one color forces a tower to use that color.
                let picks = if self.random.next_in_range(2) == 1 {
                    self.random.generate_cube(4)
                } else {
                    [self.random.next_in_range(4); 6]
                };
                picks.map(|pick| boundaries[pick as usize - 1])
            }
            Shape::NearMisses => {
                let (mut cube, color) = (
                    self.random.generate_cube(color_count),
                    self.random.next_in_range(color_count),
                );
                let faces = Corner::ALL[self.random.next_in_range(8) as usize - 1].faces();
                faces.iter().for_each(|&face| cube[face as usize] = color);
                if let Some(&face) = faces.get(self.random.next_in_range(6) as usize - 1) {
                    // A third face keeps the color, but may now be opposite one of the others.
                    cube[face as usize] = color % color_count + 1;
                    cube[(face as usize + 2) % 6] = color;
                }
                cube
            }
            Shape::AllColorings => array::from_fn(|face| index / 6u32.pow(5 - face as u32) % 6 + 1),
            Shape::Tallest => self.random.next_layer(color_count, case_color),
            Shape::Longest => {
                // The last two color words are the longest.
                let mut cube = self
                    .random
                    .generate_cube(color_count.min(2))
                    .map(|pick| color_count + 1 - pick);
                let faces = Corner::ALL[self.random.next_in_range(8) as usize - 1].faces();
                faces.iter().for_each(|&face| cube[face as usize] = cube[faces[0] as usize]);
                cube
            }
            _ => self.random.generate_cube(color_count),
        }
    }
}

/// The whole text of an input.
pub fn format_input(problem: Problem, cases: &Cases) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for cubes in cases {
        write_case(problem, cubes.iter().copied(), &mut text)?;
    }
    write_end(problem, &mut text)?;
    Ok(text)
}

/// Writes a count and its cubes.
pub fn write_case(
    problem: Problem,
    cubes: impl ExactSizeIterator<Item = Cube>,
    output: &mut impl Write,
) -> io::Result<()> {
    writeln!(output, "{}", cubes.len())?;
    let mut digits = NumBuffer::new();
    for cube in cubes {
        for (color, &separator) in cube.into_iter().zip(b"     \n") {
            let item = match problem {
                Problem::Tower => color.format_into(&mut digits),
                Problem::Corner => get_color_word(color),
            };
            output.write_all(item.as_bytes())?;
            output.write_all(&[separator])?;
        }
    }
    Ok(())
}

/// Writes what follows the last case.
pub fn write_end(problem: Problem, output: &mut impl Write) -> io::Result<()> {
    if problem == Problem::Tower {
        output.write_all(b"0\n")?;
    }
    output.flush()
}
