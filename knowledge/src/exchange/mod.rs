//! STIX, MISP, RDF and the other formats in which knowledge is exchanged.
