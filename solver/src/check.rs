//! Checks a proposed tower against the rules of the problem.

use crate::cube::{Color, Cube, Face, Layer};
use crate::tower::{TooManyCubes, TowerBuilder};

/// Checks that `layers`, from the top down, are a tallest tower of `cubes`. Any tallest tower passes.
///
/// ```
/// use cubes_solver::{Face, Layer, check_tower};
///
/// let cubes = [[1, 2, 3, 4, 5, 6], [1, 7, 8, 9, 10, 11]];
/// let tower = [Layer::new(1, Face::Back), Layer::new(2, Face::Front)];
/// assert_eq!(check_tower(&cubes, &tower), Ok(()));
///
/// let wrong = check_tower(&cubes, &tower[..1]).unwrap_err();
/// assert_eq!(wrong.to_string(), "legal, but height 1 where 2 is possible");
/// ```
pub fn check_tower(cubes: &[Cube], layers: &[Layer]) -> Result<(), WrongTower> {
    let mut builder = TowerBuilder::new();
    builder.extend(cubes)?;
    TowerCheck::new(cubes).check_all(layers, builder.height())
}

/// Checks a tower one layer at a time, from the top down, in constant time and space a layer.
///
/// ```
/// use cubes_solver::{Face, Layer, TowerCheck};
///
/// let cubes = [[1, 2, 3, 4, 5, 6], [1, 7, 8, 9, 10, 11]];
/// let mut check = TowerCheck::new(&cubes);
/// check.push(Layer::new(1, Face::Front))?;
///
/// let error = check.push(Layer::new(2, Face::Front)).unwrap_err();
/// assert!(matches!(error, cubes_solver::IllegalLayer::ColorsDiffer { top: 1, bottom: 2, .. }));
/// assert!(check.finish(2).is_err());
/// # Ok::<(), cubes_solver::IllegalLayer>(())
/// ```
#[derive(Clone, Debug)]
pub struct TowerCheck<'a, C = u32> {
    cubes: &'a [Cube<C>],
    height: usize,
    /// The number and the bottom color of the last cube pushed.
    last_cube_and_bottom_color: Option<(u32, u32)>,
}

impl<'a> TowerCheck<'a> {
    /// Starts on an empty tower of `cubes`, which come lightest first.
    pub fn new(cubes: &'a [Cube]) -> Self {
        Self::with_color_type(cubes)
    }
}

impl<'a, C: Color> TowerCheck<'a, C> {
    /// Like [`new`](TowerCheck::new), for colors of any width.
    pub fn with_color_type(cubes: &'a [Cube<C>]) -> Self {
        Self { cubes, height: 0, last_cube_and_bottom_color: None }
    }

    /// Puts `layer` under the layers so far, unless that breaks a rule.
    pub fn push(&mut self, layer: Layer) -> Result<(), IllegalLayer> {
        let cube = layer.cube_number;
        let colors = (cube as usize)
            .checked_sub(1)
            .and_then(|index| self.cubes.get(index))
            .ok_or(IllegalLayer::NoSuchCube { cube, count: self.cubes.len() })?;
        let top = colors[layer.top_face as usize].into();
        match self.last_cube_and_bottom_color {
            Some((above, _)) if cube == above => Err(IllegalLayer::UsedTwice { cube }),
            Some((above, _)) if cube < above => Err(IllegalLayer::TooLight { cube, above }),
            Some((above, bottom)) if top != bottom => {
                Err(IllegalLayer::ColorsDiffer { cube, top, above, bottom })
            }
            _ => {
                self.last_cube_and_bottom_color =
                    Some((cube, colors[layer.top_face.opposite() as usize].into()));
                self.height += 1;
                Ok(())
            }
        }
    }

    /// Accepts the tower if it reaches `tallest`, the best height that its cubes allow.
    pub fn finish(self, tallest: usize) -> Result<(), TooShort> {
        if self.height < tallest { Err(TooShort { height: self.height, tallest }) } else { Ok(()) }
    }

    /// Pushes all of `layers`, and then finishes.
    pub fn check_all(mut self, layers: &[Layer], tallest: usize) -> Result<(), WrongTower> {
        for &layer in layers {
            self.push(layer).map_err(|error| WrongTower::Illegal(layer.top_face, error))?;
        }
        Ok(self.finish(tallest)?)
    }
}

/// Why a proposed tower is not a right answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WrongTower {
    /// The first layer that breaks a rule: the face that it has up, and the rule.
    #[error("{}{}", describe_top_face(*.0, .1), .1)]
    Illegal(Face, IllegalLayer),
    /// A taller tower exists.
    #[error(transparent)]
    TooShort(#[from] TooShort),
    /// The case is too large to check.
    #[error(transparent)]
    TooManyCubes(#[from] TooManyCubes),
}

/// Names the face that is up, for the one rule that depends on it.
fn describe_top_face(top_face: Face, error: &IllegalLayer) -> String {
    match error {
        IllegalLayer::ColorsDiffer { .. } => format!("with its {} face up, ", top_face.name()),
        _ => String::new(),
    }
}

/// Why `cube` cannot go under the cube `above`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum IllegalLayer {
    #[error("there is no cube {cube}: the cubes are numbered 1 to {count}")]
    NoSuchCube { cube: u32, count: usize },
    #[error("cube {cube} is used twice")]
    UsedTwice { cube: u32 },
    #[error("cube {cube} is under cube {above}, which is heavier")]
    TooLight { cube: u32, above: u32 },
    #[error(
        "cube {cube} shows color {top}, but cube {above} above it has color {bottom} underneath"
    )]
    ColorsDiffer { cube: u32, top: u32, above: u32, bottom: u32 },
}

/// A tower that breaks no rule, where a taller one exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("legal, but height {height} where {tallest} is possible")]
pub struct TooShort {
    /// The height of the proposed tower.
    pub height: usize,
    /// The best height.
    pub tallest: usize,
}
