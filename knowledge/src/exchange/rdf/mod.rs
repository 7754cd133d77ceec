//! RDF: the names that its reader and its writer share.

pub(super) mod read;
pub(super) mod triples;
pub(super) mod write;

/// The namespace of labels, relations and properties. It must never change.
const TERMS: &str = "urn:quipu:ontology#";
/// What an entity's IRI starts with. `LABEL/NAME` follows.
const ENTITIES: &str = "urn:quipu:entity:";
const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const RDFS: &str = "http://www.w3.org/2000/01/rdf-schema#";
const OWL: &str = "http://www.w3.org/2002/07/owl#";
const SKOS: &str = "http://www.w3.org/2004/02/skos/core#";
const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// The IRI of a label, a relation or a property. RDF/XML needs it to end in an XML name, so any
/// other character is written as `_x0020_`.
fn term(name: &str) -> String {
    let mut iri = TERMS.to_owned();
    for (at, c) in name.char_indices() {
        let is_plain = c.is_ascii_alphabetic()
            || c.is_ascii_digit() && at > 0
            || c == '_' && !name[at..].starts_with("_x");
        if is_plain {
            iri.push(c);
        } else {
            iri.push_str(&format!("_x{:04X}_", u32::from(c)));
        }
    }
    iri
}

/// The name that [`term`] was given, or the last part of any other IRI.
fn local_name(iri: &str) -> String {
    let Some(encoded) = iri.strip_prefix(TERMS) else {
        let last = iri
            .trim_end_matches(['/', '#'])
            .rsplit(['#', '/', ':'])
            .next();
        return percent_decode(last.unwrap_or_default());
    };
    let (mut name, mut rest) = (String::new(), encoded);
    while let Some((plain, after)) = rest.split_once("_x")
        && let Some((code, after)) = after.split_once('_')
    {
        name.push_str(plain);
        name.extend(u32::from_str_radix(code, 16).ok().and_then(char::from_u32));
        rest = after;
    }
    name + rest
}

fn percent_decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_name_comes_back_from_its_iri(name in "[ax_1 é😀#%]{0,8}") {
            prop_assert_eq!(super::local_name(&super::term(&name)), name);
        }
    }
}
