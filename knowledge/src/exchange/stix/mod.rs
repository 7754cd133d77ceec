//! STIX: what its reader and its writer share.

pub(super) mod bundle;
mod markings;
mod pattern;
pub(super) mod read;
mod shape;
pub(super) mod write;

use crate::Tlp;

/// The extension in which an export keeps what STIX has no word for. It must never change.
const EXTENSION: &str = "extension-definition--5b1f6c0e-8d47-4a53-9c2e-71d0a4e93f68";

/// The labels that STIX has a type for.
const TYPES: [(&str, &str); 15] = [
    ("ThreatActor", "intrusion-set"),
    ("ThreatActor", "threat-actor"),
    ("Malware", "malware"),
    ("Tool", "tool"),
    ("Campaign", "campaign"),
    ("Target", "identity"),
    ("Location", "location"),
    ("Technique", "attack-pattern"),
    ("Vulnerability", "vulnerability"),
    ("Domain", "domain-name"),
    ("IPv4", "ipv4-addr"),
    ("IPv6", "ipv6-addr"),
    ("URL", "url"),
    ("Email", "email-addr"),
    ("Hash", "file"),
];

/// The standard markings. The first of a level is the one that most tools know.
const MARKINGS: [(Tlp, &str); 9] = [
    (
        Tlp::Clear,
        "marking-definition--613f2e26-407d-48c7-9eca-b8e91df99dc9",
    ),
    (
        Tlp::Green,
        "marking-definition--34098fce-860f-48ae-8e50-ebd3cc5e41da",
    ),
    (
        Tlp::Amber,
        "marking-definition--f88d31f6-486f-44da-b317-01333bde0b82",
    ),
    (
        Tlp::Red,
        "marking-definition--5e57c739-391a-4eb3-b6be-7d15ca92d5ed",
    ),
    (
        Tlp::Clear,
        "marking-definition--94868c89-83c2-464b-929b-a1a8aa3c8487",
    ),
    (
        Tlp::Green,
        "marking-definition--bab4a63c-aed9-4cf5-a766-dfca5abac2bb",
    ),
    (
        Tlp::Amber,
        "marking-definition--55d920b0-5e8b-4f79-9ee9-91f868d9b421",
    ),
    (
        Tlp::AmberStrict,
        "marking-definition--939a9414-2ddd-4d32-a0cd-375ea402b003",
    ),
    (
        Tlp::Red,
        "marking-definition--e828b379-4e03-4974-9ac4-e53a884c97c1",
    ),
];
