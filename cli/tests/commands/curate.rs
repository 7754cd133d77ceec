//! Corrections, forgetting and re-extraction.
