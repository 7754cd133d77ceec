//! `show`, `why`, `lookup`, `predict` and `report`.
