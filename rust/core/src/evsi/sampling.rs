//! Systematic sampling in proportion to size, of the candidates and the targets of one query.

use super::checks::{Error, check_amounts};
use super::end_use::largest;

/// How often the probabilities are scaled up again to make up for those that stop at one.
const RESCALINGS: usize = 4;

/// About `count` positions, none twice, and the probability that each had of being drawn.
///
/// Probabilities follow `importance` but stop at one. `start` is uniform from zero up to one.
pub fn sample_in_proportion(
    importance: &[f64],
    count: usize,
    start: f64,
) -> Result<(Vec<i64>, Vec<f64>), Error> {
    check_amounts("importance", importance)?;
    let possible = || (0..).zip(importance).filter(|(_, size)| **size > 0.0);
    if possible().nth(count).is_none() {
        return Ok(possible().map(|(at, _)| (at, 1.0)).unzip());
    }
    let mut scale = 0.0;
    for _ in 0..=RESCALINGS {
        let (mut certain, mut rest) = (0, 0.0);
        for size in importance {
            certain += usize::from(size * scale >= 1.0);
            rest += if size * scale >= 1.0 { 0.0 } else { *size };
        }
        let larger = count.saturating_sub(certain) as f64 / f64::max(rest, 1e-300);
        let settled = larger <= scale || larger * largest(importance) < 1.0;
        scale = scale.max(larger);
        if settled {
            break;
        }
    }
    let (mut total, mut next) = (start, 1.0);
    let probabilities = possible().map(|(at, size)| (at, f64::min(size * scale, 1.0)));
    let passes = |&(_, probability): &(i64, f64)| {
        total += probability;
        let drawn = total >= next;
        next += f64::from(drawn);
        drawn
    };
    Ok(probabilities.filter(passes).unzip())
}
