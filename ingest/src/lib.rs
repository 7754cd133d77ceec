//! Quipu's report readers and fact extraction.
