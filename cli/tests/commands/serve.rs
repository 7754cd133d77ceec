//! The explorer and Bolt.
