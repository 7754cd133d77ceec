//! Quipu's Cypher parser, planner and executor.
