//! `rand` with the `Rng` of its versions before 0.8, whose `gen_range` takes two bounds. Benchmarks pin those.

use current::distributions::uniform::SampleUniform;
use current::distributions::{Distribution, Standard};
pub use current::*;

pub trait Rng: RngCore {
    fn gen_range<T: SampleUniform + PartialOrd>(&mut self, low: T, high: T) -> T {
        current::Rng::gen_range(self, low..high)
    }

    fn gen<T>(&mut self) -> T
    where
        Standard: Distribution<T>,
    {
        current::Rng::gen(self)
    }

    fn gen_bool(&mut self, probability: f64) -> bool {
        current::Rng::gen_bool(self, probability)
    }
}

impl<R: RngCore + ?Sized> Rng for R {}
