//! Pairs what a configuration wants with what exists, one to one.

use pathfinding::kuhn_munkres::kuhn_munkres_min;
use pathfinding::matrix::Matrix;

/// For each of `wanted` things, the place of its partner among `existing` ones, if it has one.
///
/// `cost` is none for a pair that cannot be. The result has the most pairs, then the least cost,
/// then takes the earliest of equals, then keeps their order.
pub fn pair(
    wanted: usize,
    existing: usize,
    cost: impl Fn(usize, usize) -> Option<u32>,
) -> Vec<Option<usize>> {
    if wanted == 0 || existing == 0 {
        return vec![None; wanted];
    }
    // Each rank's unit is more than all lower ranks can add up to.
    let size = (wanted + existing) as i128;
    let (earliness, change) = (size.pow(3), size.pow(6));
    let unpaired = change * size * i128::from(u32::MAX);
    let weights = Matrix::from_fn(wanted, existing + wanted, |(row, column)| {
        let cost = if column < existing {
            cost(row, column)
        } else {
            None
        };
        let (row, column) = (row as i128, column as i128);
        cost.map_or(unpaired, |cost| {
            i128::from(cost) * change + (row + column) * earliness + (row - column).pow(2)
        })
    });
    let (_, columns) = kuhn_munkres_min(&weights);
    let partner = |(row, column)| {
        if weights[(row, column)] < unpaired {
            Some(column)
        } else {
            None
        }
    };
    columns.into_iter().enumerate().map(partner).collect()
}

#[cfg(test)]
mod tests {
    use super::pair;

    fn by_letter(wanted: &str, existing: &str) -> Vec<Option<usize>> {
        let (wanted, existing) = (wanted.as_bytes(), existing.as_bytes());
        pair(wanted.len(), existing.len(), |a, b| {
            if wanted[a] == existing[b] {
                Some(0)
            } else {
                None
            }
        })
    }

    #[test]
    fn of_twins_the_last_goes_and_the_first_stays() {
        assert_eq!(by_letter("aa", "aaa"), [Some(0), Some(1)]);
        assert_eq!(by_letter("aaa", "aa"), [Some(0), Some(1), None]);
    }

    #[test]
    fn removal_and_reordering_keep_the_rest() {
        assert_eq!(by_letter("ca", "abc"), [Some(2), Some(0)]);
    }

    #[test]
    fn more_pairs_beat_fewer_changes() {
        let costs = [[Some(0), Some(9)], [Some(9), None]];
        assert_eq!(pair(2, 2, |a, b| costs[a][b]), [Some(1), Some(0)]);
    }
}
