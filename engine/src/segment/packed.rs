//! Arrays of integers, stored in as few bytes each as their spread needs.

use rkyv::{Archive, Deserialize, Serialize};

use super::blocks::{BlockWriter, Blocks, Extent};
use crate::Result;

/// Element `i` is `base + step * i + residuals[i]`, wrapping. A counter thus takes no space.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, Default)]
pub(crate) struct Packed {
    base: i64,
    /// 0 or 1.
    step: u8,
    /// Bytes in a residual: 0, 1, 2, 4 or 8.
    width: u8,
    residuals: Extent,
}

impl Packed {
    pub fn write(
        out: &BlockWriter,
        values: impl ExactSizeIterator<Item = i64> + Clone,
    ) -> Result<Self> {
        let stepped = |step: u8| {
            values
                .clone()
                .enumerate()
                .map(move |(i, value)| value.wrapping_sub(i64::from(step) * i as i64))
        };
        let fit = |step| {
            let (low, high) = stepped(step).fold((i64::MAX, i64::MIN), |(low, high), value| {
                (low.min(value), high.max(value))
            });
            let bytes = (u64::BITS - high.abs_diff(low).leading_zeros()).div_ceil(8) as u8;
            (
                if bytes == 0 {
                    0
                } else {
                    bytes.next_power_of_two()
                },
                step,
                low,
            )
        };
        let (width, step, base) = fit(0).min(fit(1));
        let residuals = stepped(step).map(|value| value.wrapping_sub(base));
        let residuals = match width {
            0 => Extent::default(),
            1 => out.append_each(residuals.map(|value| value as u8))?,
            2 => out.append_each(residuals.map(|value| value as u16))?,
            4 => out.append_each(residuals.map(|value| value as u32))?,
            _ => out.append_each(residuals)?,
        };
        Ok(Self {
            base,
            step,
            width,
            residuals,
        })
    }

    /// The numbers from `first` up.
    pub fn counter(first: u64) -> Self {
        Self {
            base: first as i64,
            step: 1,
            ..Self::default()
        }
    }

    #[inline]
    fn restore(&self, index: usize, residual: i64) -> i64 {
        self.base
            .wrapping_add(i64::from(self.step) * index as i64)
            .wrapping_add(residual)
    }

    #[inline]
    pub fn get(&self, blocks: &Blocks, index: usize) -> Result<i64> {
        let residual = match self.width {
            0 => 0,
            1 => blocks.get::<u8>(self.residuals, index)?.into(),
            2 => blocks.get::<u16>(self.residuals, index)?.into(),
            4 => blocks.get::<u32>(self.residuals, index)?.into(),
            _ => blocks.get(self.residuals, index)?,
        };
        Ok(self.restore(index, residual))
    }

    /// Verifies the whole array, for reads that cannot fail.
    pub fn load<'a>(&self, blocks: &'a Blocks) -> Result<Integers<'a>> {
        let residuals = match self.width {
            0 => Residuals::None,
            1 => Residuals::U8(blocks.all(self.residuals)?),
            2 => Residuals::U16(blocks.all(self.residuals)?),
            4 => Residuals::U32(blocks.all(self.residuals)?),
            _ => Residuals::I64(blocks.all(self.residuals)?),
        };
        Ok(Integers {
            packed: *self,
            residuals,
        })
    }
}

/// A verified [`Packed`].
#[derive(Clone, Copy)]
pub(crate) struct Integers<'a> {
    packed: Packed,
    residuals: Residuals<'a>,
}

#[derive(Clone, Copy)]
enum Residuals<'a> {
    None,
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    I64(&'a [i64]),
}

impl Integers<'_> {
    /// Replaces each index with its element.
    pub fn look_up(&self, indices: &mut [i64]) {
        fn each(packed: Packed, indices: &mut [i64], residual: impl Fn(usize) -> i64) {
            indices.iter_mut().for_each(|index| {
                *index = packed.restore(*index as usize, residual(*index as usize))
            });
        }
        match self.residuals {
            Residuals::None => each(self.packed, indices, |_| 0),
            Residuals::U8(items) => each(self.packed, indices, |index| items[index].into()),
            Residuals::U16(items) => each(self.packed, indices, |index| items[index].into()),
            Residuals::U32(items) => each(self.packed, indices, |index| items[index].into()),
            Residuals::I64(items) => each(self.packed, indices, |index| items[index]),
        }
    }
    #[inline(always)]
    pub fn get(&self, index: usize) -> i64 {
        let residual = match self.residuals {
            Residuals::None => 0,
            Residuals::U8(items) => items[index].into(),
            Residuals::U16(items) => items[index].into(),
            Residuals::U32(items) => items[index].into(),
            Residuals::I64(items) => items[index],
        };
        self.packed.restore(index, residual)
    }
}
