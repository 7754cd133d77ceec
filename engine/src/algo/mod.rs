//! Graph algorithms on the stored adjacency. Results never depend on the thread count.

mod components;
mod links;
mod louvain;
mod page_rank;
mod scope;

pub use components::connected_components;
pub use links::{Candidate, Links, Method, Search};
pub use louvain::{Louvain, louvain};
pub use page_rank::{PageRank, page_rank};
pub use scope::{Orientation, Scope};

use crate::Node;

/// A value for each node in scope.
#[derive(Clone, Debug, PartialEq)]
pub struct PerNode<T> {
    /// The nodes, in order.
    pub nodes: Vec<Node>,
    /// The value of each.
    pub values: Vec<T>,
}

/// Numbers groups, whose names are below `bound`, from 0 in the order in which they first appear.
/// Returns how many there are.
fn renumber(groups: &mut [u32], bound: usize) -> usize {
    let (mut numbers, mut count) = (vec![u32::MAX; bound], 0);
    for group in groups {
        let number = &mut numbers[*group as usize];
        if *number == u32::MAX {
            *number = count;
            count += 1;
        }
        *group = *number;
    }
    count as usize
}
