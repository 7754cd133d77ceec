//! Quipu's property graph store and graph algorithms.
