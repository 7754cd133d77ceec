//! The labels and relationship types under which evidence is stored.

pub(crate) const LABELS: [&str; 6] = [
    "Report",
    "Text",
    "Statement",
    "Correction",
    "Import",
    "Name",
];
pub(crate) const TYPES: [&str; 6] = [
    "hasText", "states", "names", "mentions", "subject", "object",
];
