//! Quipu's BERT tagger: training and inference.
