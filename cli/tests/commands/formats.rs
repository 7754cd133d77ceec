//! Document formats, archives and the parsing worker.
