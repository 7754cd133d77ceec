//! Correcting the graph and its ontology.
