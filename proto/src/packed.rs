//! Conversions between `PackedCubes` and the solver's lists of cubes.

use bytes::Bytes;
use cubes_solver::{Cube, CubeVec, with_cubes};

use crate::malformed::Malformed;
use crate::v1::PackedCubes;

impl From<CubeVec> for PackedCubes {
    /// The message keeps the list's memory, so nothing is copied.
    fn from(mut cubes: CubeVec) -> Self {
        let bytes_per_color = (cubes.bytes_per_cube() / 6) as u32;
        if cfg!(target_endian = "big") {
            with_cubes!(&mut cubes, cubes => for color in cubes.as_flattened_mut() {
                *color = color.to_le();
            });
        }
        Self { bytes_per_color, colors: Bytes::from_owner(LittleEndianCubes(cubes)) }
    }
}

struct LittleEndianCubes(CubeVec);

impl AsRef<[u8]> for LittleEndianCubes {
    fn as_ref(&self) -> &[u8] {
        with_cubes!(&self.0, cubes => bytemuck::cast_slice(cubes.as_flattened()))
    }
}

impl PackedCubes {
    /// The number of cubes, if the message is well formed.
    pub fn cube_count(&self) -> Result<usize, Malformed> {
        let width = self.bytes_per_color as usize;
        let len = self.colors.len();
        if !matches!(width, 1 | 2 | 4) {
            return Err(Malformed::new("bytes_per_color", format!("is {width}, not 1, 2 or 4")));
        }
        if !len.is_multiple_of(6 * width) {
            let description =
                format!("has {len} bytes, which is not whole cubes of {} bytes", 6 * width);
            return Err(Malformed::new("colors", description));
        }
        Ok(len / (6 * width))
    }

    /// Removes the first `count` cubes, or all if there are fewer, and returns them without a copy.
    pub fn split_to(&mut self, count: usize) -> Self {
        let len = count.saturating_mul(6).saturating_mul(self.bytes_per_color as usize);
        let colors = self.colors.split_to(len.min(self.colors.len()));
        Self { bytes_per_color: self.bytes_per_color, colors }
    }

    /// The cubes, with colors as wide as they were packed.
    pub fn unpack(&self) -> Result<CubeVec, Malformed> {
        self.cube_count()?;
        Ok(match self.bytes_per_color {
            1 => CubeVec::U8(self.colors.as_chunks().0.to_vec()),
            2 => CubeVec::U16(unpack(&self.colors, u16::from_le_bytes)),
            _ => CubeVec::U32(unpack(&self.colors, u32::from_le_bytes)),
        })
    }

    /// The cubes without a copy, if each color is one byte.
    pub fn as_byte_cubes(&self) -> Option<&[Cube<u8>]> {
        (self.bytes_per_color == 1).then(|| self.colors.as_chunks().0)
    }

    /// The cubes, with `u32` colors.
    pub fn into_cubes(self) -> Result<Vec<Cube>, Malformed> {
        self.unpack().map(|cubes| cubes.to_vec(0..cubes.len()))
    }
}

fn unpack<const WIDTH: usize, C>(bytes: &[u8], color: impl Fn([u8; WIDTH]) -> C) -> Vec<Cube<C>> {
    let (cubes, _) = bytes.as_chunks::<WIDTH>().0.as_chunks::<6>();
    cubes.iter().map(|cube| std::array::from_fn(|face| color(cube[face]))).collect()
}
