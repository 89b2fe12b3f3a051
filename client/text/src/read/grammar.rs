//! The rules of both inputs, stated once: what a line may hold, and what comes after what.

use cubes_solver::{Batch, Color, Cube, MAX_CUBES};

use crate::problem::Problem;

/// The maximum number of cubes in a tower case, and what to tell a user whose case has more.
#[derive(Clone, Copy, Debug)]
pub struct SizeLimit {
    /// The maximum.
    pub max_cubes: u32,
    /// The end of the error message.
    pub hint: &'static str,
}

impl SizeLimit {
    /// Only the solver's own limit.
    pub const NONE: Self = Self { max_cubes: MAX_CUBES, hint: "" };
}

/// How a valid input ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminator {
    /// As the statement says.
    Present,
    /// Between tower cases, but without the closing `0`.
    Missing,
}

/// What an item must be, given its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ItemKind {
    Count,
    Color,
}

/// A rule that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Violation {
    TooLong,
    InvalidItem(ItemKind),
    ColorTooLarge,
    CountTooLarge,
    EmptyCell,
    MixedSeparators,
    ExtraColor,
    MissingColors,
    IncompleteInlineCase,
    TrailingData,
    EmptyInput,
    EndsInsideCase,
    MayBeTruncated,
    AmbiguousTerminator,
}

/// The separator of two items that have no comma or semicolon between them.
pub(super) const WHITE_SPACE: u8 = b' ';

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Line {
    pub(super) item_count: u64,
    /// A line that starts with a count holds that count alone, or whole cases.
    pub(super) starts_with_count: bool,
    /// The last case before this line.
    pub(super) previous_case: Case,
    /// What separates the line's first two items, and so must separate all.
    pub(super) separator: u8,
    /// The delimiters since the last item: how many, and the last.
    delimiter_count: u64,
    pub(super) delimiter: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Case {
    /// From 1, so 0 before the first.
    pub(super) number: u64,
    pub(super) size: u32,
    pub(super) count_line_number: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Grammar {
    pub(super) problem: Problem,
    pub(super) limit: SizeLimit,
    pub(super) line_number: u64,
    pub(super) line: Line,
    pub(super) case: Case,
    pub(super) missing_cube_count: u32,
    /// No further count may come.
    has_terminator: bool,
    /// The last cube shared its count's line and ended in 0, which may have been the closing 0.
    last_color_may_be_terminator: bool,
    /// A cube is not committed until what follows it shows that it has no seventh color.
    cube: Cube,
    pub(super) color_count: usize,
}

impl Grammar {
    pub(super) fn new(problem: Problem, limit: SizeLimit) -> Self {
        Self {
            problem,
            // Each corner cube is a case of its own, so their number needs no limit.
            limit: if problem == Problem::Tower {
                limit
            } else {
                SizeLimit { max_cubes: u32::MAX, hint: "" }
            },
            line_number: 1,
            line: Line::default(),
            case: Case::default(),
            missing_cube_count: 0,
            has_terminator: false,
            last_color_may_be_terminator: false,
            cube: [0; 6],
            color_count: 0,
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.has_terminator && self.missing_cube_count == 0 && self.line.item_count == 0
    }

    /// Starts an item, and returns what it must be. Its value goes to [`Self::push_value`].
    #[inline(always)]
    pub(super) fn start_item(&mut self, batch: &mut Batch) -> Result<ItemKind, Violation> {
        let line = &mut self.line;
        if line.delimiter_count > line.item_count.min(1) {
            return Err(Violation::EmptyCell);
        }
        let separator = line.delimiter.unwrap_or(WHITE_SPACE);
        match line.item_count {
            0 => {
                line.starts_with_count = self.missing_cube_count == 0;
                line.previous_case = self.case;
            }
            1 => line.separator = separator,
            _ if separator != line.separator => return Err(Violation::MixedSeparators),
            _ => {}
        }
        line.item_count += 1;
        line.delimiter_count = 0;
        line.delimiter = None;

        if self.color_count == 6 {
            if !line.starts_with_count {
                return Err(Violation::ExtraColor);
            }
            self.commit_cube(batch);
        }
        match (self.missing_cube_count, self.has_terminator) {
            (1.., _) => Ok(ItemKind::Color),
            (0, false) => Ok(ItemKind::Count),
            (0, true) => Err(Violation::TrailingData),
        }
    }

    #[inline(always)]
    pub(super) fn push_value(
        &mut self,
        kind: ItemKind,
        value: u64,
        batch: &mut Batch,
    ) -> Result<(), Violation> {
        if kind == ItemKind::Color {
            self.cube[self.color_count] =
                u32::try_from(value).map_err(|_| Violation::ColorTooLarge)?;
            self.color_count += 1;
            return Ok(());
        }
        if value > self.limit.max_cubes.into() {
            return Err(Violation::CountTooLarge);
        }
        let size = value as u32;
        self.case =
            Case { number: self.case.number + 1, size, count_line_number: self.line_number };
        self.missing_cube_count = size;
        self.has_terminator = size == 0 || self.problem == Problem::Corner;
        if !self.has_terminator {
            batch.case_sizes.push(size);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn push_delimiter(&mut self, delimiter: u8) {
        self.line.delimiter_count += 1;
        self.line.delimiter = Some(delimiter);
    }

    #[inline(always)]
    pub(super) fn end_line(&mut self, batch: &mut Batch) -> Result<(), Violation> {
        self.check_line(batch)?;
        self.skip_line();
        Ok(())
    }

    /// Moves to the next line without checking this one.
    #[inline]
    pub(super) fn skip_line(&mut self) {
        self.line = Line::default();
        self.line_number += 1;
    }

    /// The same as calling [`Self::start_item`] and [`Self::push_value`] for each color. At the
    /// start of a line, each cube is a line of its own. Otherwise they all follow a count on its
    /// line.
    #[inline(always)]
    pub(super) fn push_cubes<C: Color>(&mut self, cubes: &[Cube<C>], batch: &mut Batch) {
        self.missing_cube_count -= cubes.len() as u32;
        if let Some(&[.., last]) = cubes.last() {
            self.last_color_may_be_terminator = self.line.item_count > 0 && last.into() == 0u32;
        }
        match self.line.item_count {
            0 => self.line_number += cubes.len() as u64,
            _ => self.line.item_count += 6 * cubes.len() as u64,
        }
        batch.cubes.extend(cubes);
    }

    pub(super) fn finish(&mut self, batch: &mut Batch) -> Result<Terminator, Violation> {
        if !self.has_terminator && self.missing_cube_count == 1 && self.color_count == 6 {
            return Err(Violation::MayBeTruncated);
        }
        self.check_line(batch)?;
        match (self.case.number, self.missing_cube_count, self.has_terminator) {
            (0, ..) => Err(Violation::EmptyInput),
            (_, 1.., _) => Err(Violation::EndsInsideCase),
            (_, 0, true) => Ok(Terminator::Present),
            (_, 0, false) if self.last_color_may_be_terminator => {
                Err(Violation::AmbiguousTerminator)
            }
            (_, 0, false) => Ok(Terminator::Missing),
        }
    }

    #[inline(always)]
    fn check_line(&mut self, batch: &mut Batch) -> Result<(), Violation> {
        if self.color_count == 6 {
            self.commit_cube(batch);
        }
        match self.line.starts_with_count {
            true if self.line.item_count > 1 && self.missing_cube_count > 0 => {
                Err(Violation::IncompleteInlineCase)
            }
            false if self.color_count > 0 => Err(Violation::MissingColors),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn commit_cube(&mut self, batch: &mut Batch) {
        batch.cubes.extend(&[self.cube]);
        self.last_color_may_be_terminator = self.line.starts_with_count && self.cube[5] == 0;
        self.color_count = 0;
        self.missing_cube_count -= 1;
    }
}
