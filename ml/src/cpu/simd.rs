//! Element-wise and row-wise arithmetic, on the widest vectors that the CPU has.

use std::f32::consts::FRAC_1_SQRT_2;

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::{Erf, Exp, Gelu, Sum, SumSquareSub};

/// Compiles `work`, which must be marked `#[inline(always)]`, once for each instruction set.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    struct Work<F>(F);
    impl<R, F: FnOnce() -> R> SimdOp for Work<F> {
        type Output = R;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> R {
            self.0()
        }
    }
    Work(work).dispatch()
}

/// Calls `update` on each element of `target` with its counterpart in `source`.
#[inline(always)]
pub fn zip_with(target: &mut [f32], source: &[f32], update: impl Fn(&mut f32, f32)) {
    vectorised(
        #[inline(always)]
        move || {
            target
                .iter_mut()
                .zip(source)
                .for_each(|(x, &y)| update(x, y))
        },
    );
}

pub fn add(target: &mut [f32], source: &[f32]) {
    zip_with(target, source, |x, y| *x += y);
}

pub fn column_sums(rows: &[f32], width: usize) -> Vec<f32> {
    let mut sums = vec![0.0; width];
    rows.chunks(width).for_each(|row| add(&mut sums, row));
    sums
}

pub fn gelu(values: &mut [f32]) {
    Gelu {}.map_mut(values);
}

/// Replaces each value with the derivative of GELU there.
pub fn gelu_slope(values: &mut [f32]) {
    struct Slope;
    impl SimdUnaryOp<f32> for Slope {
        #[inline(always)]
        fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
            const FRAC_1_SQRT_2PI: f32 = 0.398_942_3;
            let ops = isa.f32();
            let half = ops.splat(0.5);
            let erf = Erf::apply(isa, ops.mul(x, ops.splat(FRAC_1_SQRT_2)));
            let bell = Exp::apply(isa, ops.mul(ops.mul(x, x), ops.splat(-0.5)));
            let density = ops.mul(bell, ops.splat(FRAC_1_SQRT_2PI));
            ops.mul_add(x, density, ops.mul_add(erf, half, half))
        }
    }
    Slope.map_mut(values);
}

/// Gives a row mean 0 and variance 1, and returns the factor by which it was scaled.
pub fn standardise(row: &mut [f32], epsilon: f32) -> f32 {
    let width = row.len() as f32;
    let mean = Sum::new(row).dispatch() / width;
    let factor = (SumSquareSub::new(row, mean).dispatch() / width + epsilon)
        .sqrt()
        .recip();
    vectorised(
        #[inline(always)]
        move || row.iter_mut().for_each(|x| *x = (*x - mean) * factor),
    );
    factor
}

/// Turns the gradient of a standardised row into that of the row before.
pub fn standardise_backward(slopes: &mut [f32], standard: &[f32], factor: f32) {
    let mean = |row: &[f32]| Sum::new(row).dispatch() / row.len() as f32;
    let mut products = standard.to_vec();
    zip_with(&mut products, slopes, |x, slope| *x *= slope);
    let (shift, stretch) = (mean(slopes), mean(&products));
    zip_with(slopes, standard, move |x, z| {
        *x = (*x - shift - z * stretch) * factor
    });
}

pub fn scale_and_shift(row: &mut [f32], gain: &[f32], bias: &[f32]) {
    vectorised(
        #[inline(always)]
        move || {
            row.iter_mut()
                .zip(gain)
                .zip(bias)
                .for_each(|((x, g), b)| *x = *x * g + b)
        },
    );
}

/// Zeroes a share of the values and scales up the rest. The same seed drops the same places.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub rate: f32,
    pub seed: u32,
}

impl Dropout {
    pub fn apply(self, values: &mut [f32]) {
        let threshold = (f64::from(self.rate) * f64::from(u32::MAX)) as u32;
        let scale = 1.0 / (1.0 - self.rate);
        vectorised(
            #[inline(always)]
            move || {
                for (index, value) in values.iter_mut().enumerate() {
                    // A hash of the place, unlike a generator, has no state to stop vectorising.
                    let mut bits = (index as u32).wrapping_mul(0x9E37_79B9) ^ self.seed;
                    bits = (bits ^ (bits >> 16)).wrapping_mul(0x85EB_CA6B);
                    bits = (bits ^ (bits >> 13)).wrapping_mul(0xC2B2_AE35);
                    *value *= if bits < threshold { 0.0 } else { scale };
                }
            },
        );
    }
}
