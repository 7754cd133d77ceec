//! URLs, feeds and `watch`.
