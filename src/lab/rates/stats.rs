//! Rates, their Wilson intervals, and Fisher's exact test.

use std::fmt;

use crate::check::Verdict;

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.959_963_984_540_054;
/// The chance of a false alarm that a family of comparisons may have in all.
const ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rate {
    pub hits: usize,
    pub of: usize,
}

impl Rate {
    /// Only trials that concluded count: an inconclusive one is no evidence either way.
    pub fn of_violations(verdicts: impl IntoIterator<Item = Verdict>) -> Self {
        let concluded = verdicts.into_iter().filter(|verdict| verdict.is_concluded());
        concluded.map(|verdict| verdict == Verdict::Violation).collect()
    }

    pub fn share(self) -> f64 {
        self.hits as f64 / self.of.max(1) as f64
    }

    /// The Wilson 95% interval.
    pub fn interval(self) -> (f64, f64) {
        let (hits, of) = (self.hits as f64, self.of as f64);
        let centre = hits + Z * Z / 2.0;
        let reach = Z * (hits * (1.0 - self.share()) + Z * Z / 4.0).sqrt();
        let bound = |sum: f64| (sum / (of + Z * Z)).clamp(0.0, 1.0);
        (bound(centre - reach), bound(centre + reach))
    }

    /// The two-sided p of Fisher's exact test: the chance, with the margins fixed, of a table that
    /// is no more likely than this one.
    pub fn fisher(self, other: Self) -> f64 {
        let hits = self.hits + other.hits;
        let least = hits.saturating_sub(other.of);
        // Each table's weight follows from the one before. Logarithms keep large counts from overflowing.
        let mut logs = vec![0.0];
        for own in least..hits.min(self.of) {
            let up = (self.of - own) as f64 * (hits - own) as f64;
            let down = (own + 1) as f64 * (other.of + own + 1 - hits) as f64;
            logs.push(logs[own - least] + (up / down).ln());
        }
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        let weight = |limit: f64| logs.iter().filter(|log| **log <= limit).map(|log| (log - top).exp()).sum::<f64>();
        // Tables that are equally likely differ by rounding.
        weight(logs[self.hits - least] + 1e-7) / weight(top)
    }

    /// Whether it is higher than chance explains, as one of so many comparisons (Bonferroni's correction).
    pub fn is_above(self, other: Self, comparisons: usize) -> bool {
        self.share() > other.share() && self.fisher(other) < ALPHA / comparisons.max(1) as f64
    }
}

impl FromIterator<bool> for Rate {
    fn from_iter<T: IntoIterator<Item = bool>>(draws: T) -> Self {
        let add = |rate: Self, hit| Self { hits: rate.hits + usize::from(hit), of: rate.of + 1 };
        draws.into_iter().fold(Self::default(), add)
    }
}

/// Such as `15/50 30% [19, 44]`.
impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.hits, self.of)?;
        if self.of == 0 {
            return Ok(());
        }
        let (low, high) = self.interval();
        write!(f, " {:.0}% [{:.0}, {:.0}]", self.share() * 100.0, low * 100.0, high * 100.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(hits: usize, of: usize) -> Rate {
        Rate { hits, of }
    }

    #[test]
    fn the_published_counts_give_the_known_intervals_and_p_values() {
        let interval = |rate: Rate| format!("{:.3?}", rate.interval());
        assert_eq!(interval(rate(15, 50)), "(0.191, 0.438)");
        assert_eq!(interval(rate(0, 50)), "(0.000, 0.071)");
        assert_eq!(rate(15, 50).to_string(), "15/50 30% [19, 44]");
        assert_eq!(format!("{:.4}", rate(15, 50).fisher(rate(2, 50))), "0.0009");
        assert_eq!(format!("{:.4}", rate(11, 50).fisher(rate(0, 50))), "0.0005");
        assert_eq!(format!("{:.2}", rate(3, 50).fisher(rate(0, 50))), "0.24");
    }

    #[test]
    fn uneven_empty_and_huge_samples_are_exact() {
        // Of the 35 ways to choose 3 of 7, one gives this table and none is rarer.
        assert!((rate(3, 3).fisher(rate(0, 4)) - 1.0 / 35.0).abs() < 1e-12);
        assert!((rate(0, 4).fisher(rate(3, 3)) - 1.0 / 35.0).abs() < 1e-12);
        assert_eq!(rate(0, 0).fisher(rate(5, 9)), 1.0);
        assert_eq!(format!("{:.3?}", rate(0, 0).interval()), "(0.000, 1.000)");
        assert!(rate(250_000, 500_000).fisher(rate(250_000, 500_000)) > 0.999);
    }

    #[test]
    fn a_rise_counts_only_beyond_chance() {
        assert!(rate(15, 50).is_above(rate(2, 50), 6));
        assert!(!rate(2, 50).is_above(rate(15, 50), 6));
        assert!(!rate(3, 50).is_above(rate(0, 50), 1));
        assert!(rate(6, 50).is_above(rate(0, 50), 1) && !rate(6, 50).is_above(rate(0, 50), 6));
        let verdicts = [Verdict::Pass, Verdict::Violation, Verdict::Inconclusive, Verdict::Unsupported];
        assert_eq!(Rate::of_violations(verdicts), rate(1, 2));
    }
}
