//! An embedded graph database that reads threat reports and answers Cypher.
