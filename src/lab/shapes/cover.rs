//! Chooses few shapes that between them hold every combination of some number of values. Nothing in it is random.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::dimension::{Shape, masks};
use crate::support::text;

/// A shape of more values is hardly narrower than one of all.
const WIDEST: usize = 7;

/// What one adapter can be given.
pub struct Space<'a> {
    /// Each value other than a usual one, with its dimension.
    pub values: Vec<(String, String)>,
    masking: Vec<bool>,
    /// Adds what a shape's values need, or refuses it.
    complete: &'a dyn Fn(Shape) -> Option<Shape>,
}

/// Places in `values`, in order.
type Combination = Vec<usize>;

impl<'a> Space<'a> {
    pub fn new(
        values: impl IntoIterator<Item = (String, String)>,
        complete: &'a dyn Fn(Shape) -> Option<Shape>,
    ) -> Self {
        let values = Vec::from_iter(values);
        Self { masking: values.iter().map(|(name, value)| masks(name, value)).collect(), values, complete }
    }

    fn with(&self, mut shape: Shape, values: &[usize]) -> Option<Shape> {
        for (name, value) in values.iter().map(|index| &self.values[*index]) {
            shape.insert(name.clone(), value.clone()).is_none().then_some(())?;
        }
        (self.complete)(shape)
    }

    fn places(&self, shape: &Shape) -> Vec<usize> {
        let is_there = |index: &usize| shape.get(&self.values[*index].0) == Some(&self.values[*index].1);
        (0..self.values.len()).filter(is_there).collect()
    }

    /// Beside a masking value, a trial tests only the combinations that it is part of.
    fn shows(&self, there: &[usize], combination: &[usize]) -> bool {
        there.iter().all(|value| !self.masking[*value] || combination.contains(value))
    }

    /// The combinations that a trial of this shape tests.
    fn tested(&self, shape: &Shape, size: usize) -> Vec<Combination> {
        let there = self.places(shape);
        combinations(&there, size).into_iter().filter(|combination| self.shows(&there, combination)).collect()
    }

    /// The usual shape and each value alone, then shapes for all combinations of up to `size` values. A shape grows
    /// to about `width` values: the narrower it is, the less one failure hides.
    pub fn cover(&self, size: usize, width: usize) -> Vec<Shape> {
        let mut shapes = Vec::from_iter(self.with(Shape::new(), &[]));
        for size in 1..=size {
            shapes.extend(self.more(&shapes, size, if size == 1 { 1 } else { width }, usize::MAX));
        }
        shapes
    }

    /// The narrowest shapes that cover what `shapes` leave of the combinations of `size` values, and are no more than
    /// `room`. Where even the widest are more, it gives those.
    pub fn narrowest(&self, shapes: &[Shape], size: usize, room: usize) -> Vec<Shape> {
        let mut covers = (size..=WIDEST).map(|width| self.more(shapes, size, width, room + 1));
        covers.find(|more| more.len() <= room).unwrap_or_else(|| self.more(shapes, size, usize::MAX, usize::MAX))
    }

    /// The first `most` shapes of a cover of what `shapes` leave of the combinations of `size` values.
    pub fn more(&self, shapes: &[Shape], size: usize, width: usize, most: usize) -> Vec<Shape> {
        let all = Vec::from_iter(0..self.values.len());
        let (mut open, mut more) = (BTreeSet::from_iter(combinations(&all, size)), Vec::new());
        shapes.iter().flat_map(|shape| self.tested(shape, size)).for_each(|done| _ = open.remove(&done));
        while more.len() < most
            && let Some(first) = open.pop_first()
        {
            let Some(mut shape) = self.with(Shape::new(), &first) else { continue };
            while shape.len() < width {
                // Counting is cheap, and to complete a shape is not.
                let (there, mut best) = (self.places(&shape), Vec::new());
                let others = combinations(&there, size - 1).into_iter().filter(|it| self.shows(&there, it));
                let others = Vec::from_iter(others);
                for &value in all.iter().filter(|it| !self.masking[**it] && !shape.contains_key(&self.values[**it].0)) {
                    let is_open = |others: &&Combination| {
                        let (before, after) = others.split_at(others.partition_point(|other| *other < value));
                        open.contains(&[before, &[value], after].concat())
                    };
                    best.push((Reverse(others.iter().filter(is_open).count()), value));
                }
                best.sort_unstable();
                let gainful = best.iter().take_while(|(gain, _)| gain.0 > 0);
                let mut wider = gainful.filter_map(|(_, value)| self.with(shape.clone(), &[*value]));
                let Some(wider) = wider.next() else { break };
                shape = wider;
            }
            self.tested(&shape, size).iter().for_each(|done| _ = open.remove(done));
            if !shapes.contains(&shape) && !more.contains(&shape) {
                more.push(shape);
            }
        }
        more
    }

    /// Up to `count` different shapes of two to six values. A hash draws them, so a seed means the same in any build.
    pub fn sample(&self, count: usize, seed: u64) -> Vec<Shape> {
        let draw = |number: usize| {
            let mut order = Vec::from_iter(0..self.values.len());
            order.sort_by_cached_key(|index| text::fingerprint(format!("{seed} {number} {:?}", self.values[*index])));
            order.into_iter().fold(Shape::new(), |shape, value| match shape.len() < 2 + number % 5 {
                true => self.with(shape.clone(), &[value]).unwrap_or(shape),
                false => shape,
            })
        };
        let mut seen = BTreeSet::new();
        // A small space runs out of new shapes.
        let drawn = (0..count * 4).map(draw).filter_map(self.complete);
        drawn.filter(|shape| seen.insert(shape.clone())).take(count).collect()
    }
}

fn combinations(values: &[usize], size: usize) -> Vec<Combination> {
    if size == 0 {
        return vec![Vec::new()];
    }
    let led_by = |at: usize| {
        combinations(&values[at + 1..], size - 1).into_iter().map(move |rest| [vec![values[at]], rest].concat())
    };
    (0..values.len()).flat_map(led_by).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five dimensions with two unusual values each. `a=1` and `b=1` do not go together.
    fn space() -> Space<'static> {
        let values =
            ["a", "b", "c", "d", "e"].iter().flat_map(|name| [1, 2].map(|it| (name.to_string(), it.to_string())));
        fn complete(shape: Shape) -> Option<Shape> {
            ["a", "b"].iter().any(|name| shape.get(*name).is_none_or(|value| value != "1")).then_some(shape)
        }
        Space::new(values, &complete)
    }

    fn holds(shape: &Shape, part: &Shape) -> bool {
        part.iter().all(|(name, value)| shape.get(name) == Some(value))
    }

    #[test]
    fn each_combination_that_goes_together_is_in_some_shape() {
        let space = space();
        for (size, possible) in [(1, 10), (2, 39), (3, 74)] {
            let shapes = space.cover(size, 4);
            let all = combinations(&Vec::from_iter(0..10), size);
            let wanted = Vec::from_iter(all.iter().filter_map(|values| space.with(Shape::new(), values)));
            assert_eq!(wanted.len(), possible);
            assert!(wanted.iter().all(|part| shapes.iter().any(|shape| holds(shape, part))), "{size}");
            assert!(shapes.iter().all(|shape| shape.len() <= 4 && (space.complete)(shape.clone()).is_some()));
            assert!(size == 1 || shapes.len() < possible, "{size}: {} shapes", shapes.len());
        }
    }

    #[test]
    fn a_pair_is_not_left_to_a_shape_that_another_value_may_end() {
        let Space { mut values, complete, .. } = space();
        values.insert(0, ("neighbour".to_owned(), "unknown".to_owned()));
        let space = Space::new(values, complete);
        let mut shapes = space.cover(2, 6);
        shapes.retain(|shape| !shape.contains_key("neighbour"));
        for values in combinations(&Vec::from_iter(1..11), 2) {
            let pair = space.with(Shape::new(), &values);
            assert!(pair.is_none_or(|pair| shapes.iter().any(|shape| holds(shape, &pair))), "{values:?}");
        }
    }

    #[test]
    fn shapes_are_only_as_wide_as_their_room_demands() {
        let space = space();
        let singles = space.cover(1, 1);
        let widest = |room| space.narrowest(&singles, 2, room).iter().map(Shape::len).max();
        assert_eq!([39, 25, 1].map(widest), [Some(2), Some(3), Some(5)]);
    }

    #[test]
    fn a_seed_decides_a_sample_and_a_longer_one_starts_the_same() {
        let space = space();
        let sample = space.sample(20, 7);
        assert_eq!(BTreeSet::from_iter(&sample).len(), 20);
        assert!(sample.iter().all(|shape| shape.len() >= 2 && (space.complete)(shape.clone()).is_some()));
        assert_eq!(space.sample(5, 7), sample[..5]);
        assert_ne!(space.sample(20, 8), sample);
        assert!(space.sample(1000, 7).len() < 3_usize.pow(5));
    }
}
