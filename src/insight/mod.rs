//! Answers to an analyst's questions: profiles, evidence, look-ups and predictions.
