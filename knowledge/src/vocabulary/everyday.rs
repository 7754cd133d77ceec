//! The vendors, software, sites and files that everyone has, and that are no threat themselves.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::fold_name;

const RESOLVERS: [&str; 4] = ["8.8.8.8", "8.8.4.4", "1.1.1.1", "9.9.9.9"];
/// The MD5, SHA-1 and SHA-256 of an empty file.
const EMPTY_FILE: [&str; 3] = [
    "d41d8cd98f00b204e9800998ecf8427e",
    "da39a3ee5e6b4b0d3255bfef95601890afd80709",
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
];

fn entries(file: &'static str, separator: char) -> impl Iterator<Item = &'static str> {
    let lines = file.lines().filter(|line| !line.starts_with("# "));
    let entries = lines.flat_map(move |line| line.split(separator));
    entries.map(str::trim).filter(|entry| !entry.is_empty())
}

/// Whether `name` is that of a security vendor, an agency or everyday software.
pub fn is_product(name: &str) -> bool {
    static PRODUCTS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        entries(include_str!("products.txt"), ',')
            .map(fold_name)
            .collect()
    });
    PRODUCTS.contains(&fold_name(name))
}

/// Whether a host belongs to a well-known site or service.
pub fn is_benign_host(host: &str) -> bool {
    static SITES: LazyLock<HashSet<&str>> =
        LazyLock::new(|| entries(include_str!("benign-domains.txt"), ' ').collect());
    // Whoever holds a name under a shared suffix, such as `blogspot.com`, is its own site.
    let site = psl::domain_str(host).unwrap_or(host);
    SITES.contains(site) || SITES.contains(host) || site.ends_with(".gov")
}

/// Whether blocking an observable would block what everyone uses: a well-known host or its front
/// page, a suffix that many sites share, or the empty file.
pub fn is_everyday(label: &str, value: &str) -> bool {
    let is_shared = |host| is_benign_host(host) || psl::domain_str(host).is_none();
    match label {
        "Domain" => is_shared(value),
        "IPv4" => RESOLVERS.contains(&value),
        "URL" => value.split_once("://").is_some_and(|(_, rest)| {
            let host = rest.trim_end_matches('/');
            !host.contains(['/', '?', '[']) && is_shared(host)
        }),
        "Hash" => EMPTY_FILE.contains(&value),
        _ => false,
    }
}
