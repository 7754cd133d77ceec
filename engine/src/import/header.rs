//! Finds and reads a `neo4j-admin` header.

use super::cell::CellType;
use super::records::Records;
use crate::segment::Owner;

/// How many lines of titles and notes may stand above the header.
const MAX_TITLE_LINES: usize = 50;
/// The header must lie within this many bytes.
const MAX_HEAD_BYTES: usize = 1 << 20;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Property {
        cell: CellType,
        list: bool,
    },
    Id,
    /// The start (0) or end (1) of an edge.
    End(usize),
    Label,
    Type,
    Ignore,
    /// A column with no heading, which must be empty.
    Blank,
}

#[derive(Debug)]
pub(super) struct Heading {
    /// As written.
    pub text: String,
    /// The property, if any.
    pub name: String,
    pub role: Role,
    /// The group within which an id is unique.
    pub space: String,
    /// From `{id-type: ...}`.
    pub integer_ids: Option<bool>,
    /// From `{label: ...}`.
    pub label: Option<String>,
}

pub(super) struct Header {
    pub owner: Owner,
    pub headings: Vec<Heading>,
}

impl Header {
    /// Returns the header and the place after it, or a line and what is wrong there.
    pub fn find(text: &str) -> Result<(Self, Records<'_>), (u64, String)> {
        let head = &text[..text.floor_char_boundary(MAX_HEAD_BYTES)];
        let mut offset = 0;
        let (mut fields, mut first_fault) = (Vec::new(), None);
        for line in 1..=MAX_TITLE_LINES as u64 {
            // The right delimiter is the one that makes the most headings.
            let readings = [b'|', b'\t', b';', b','].map(|delimiter| {
                let mut records = Records {
                    text: head,
                    delimiter,
                    padded: false,
                    offset,
                    line,
                };
                records.read(&mut fields).ok()?;
                records.padded = fields.iter().any(|field| field.text.starts_with(' '));
                let texts: Vec<_> = fields
                    .iter()
                    .map(|field| field.text.trim().to_owned())
                    .collect();
                let special = |text: &String| {
                    Heading::parse(text).is_ok_and(|heading| {
                        matches!(
                            heading.role,
                            Role::Id | Role::End(_) | Role::Label | Role::Type
                        )
                    })
                };
                texts
                    .iter()
                    .any(special)
                    .then_some((texts, records.within(text)))
            });
            if let Some((texts, records)) = readings
                .into_iter()
                .flatten()
                .max_by_key(|(texts, _)| texts.len())
            {
                match Self::parse(&texts) {
                    Ok(header) => return Ok((header, records)),
                    // It may be only a title with a colon in it.
                    Err(reason) => first_fault = first_fault.or(Some((line, reason))),
                }
            }
            offset += head[offset..]
                .find(['\n', '\r'])
                .unwrap_or(head.len() - offset);
            offset += ["\r\n", "\n", "\r"]
                .iter()
                .find(|end| head[offset..].starts_with(**end))
                .map_or(0, |end| end.len());
        }
        let none =
            "there is no neo4j-admin header, such as id:ID,name,:LABEL or :START_ID,:END_ID,:TYPE";
        Err(first_fault.unwrap_or((1, none.into())))
    }

    fn parse(texts: &[String]) -> Result<Self, String> {
        let headings: Vec<_> = texts
            .iter()
            .map(|text| Heading::parse(text))
            .collect::<Result<_, _>>()?;
        let count = |role| {
            headings
                .iter()
                .filter(|heading| heading.role == role)
                .count()
        };
        let owner = match [
            Role::Id,
            Role::Label,
            Role::End(0),
            Role::End(1),
            Role::Type,
        ]
        .map(count)
        {
            [0 | 1, _, 0, 0, 0] => Owner::Node,
            [0, 0, 1, 1, 1] => Owner::Edge,
            _ => {
                return Err("a header has either at most one :ID, for nodes, or one each of :START_ID, :END_ID and :TYPE, for relationships".into());
            }
        };
        let mut seen = std::collections::HashSet::new();
        match headings
            .iter()
            .filter_map(Heading::property)
            .find(|name| !seen.insert(*name))
        {
            Some(name) => Err(format!("the header has the property {name:?} twice")),
            None => Ok(Self { owner, headings }),
        }
    }

    pub fn with_role(&self, role: Role) -> Option<&Heading> {
        self.headings.iter().find(|heading| heading.role == role)
    }
}

impl Heading {
    /// The property that this column is stored as.
    pub fn property(&self) -> Option<&str> {
        (matches!(self.role, Role::Property { .. } | Role::Id) && !self.name.is_empty())
            .then_some(&self.name)
    }

    /// Reads `name:type(space){option: value}`, of which every part is optional.
    fn parse(text: &str) -> Result<Self, String> {
        let enclosed = |text: &'_ str, open, close| -> Option<(usize, String)> {
            let (before, inside) = text.strip_suffix(close)?.rsplit_once(open)?;
            before
                .contains(':')
                .then(|| (before.trim_end().len(), inside.trim().to_owned()))
        };
        let (end, options) = enclosed(text, '{', '}').unwrap_or((text.len(), String::new()));
        let (end, space) = enclosed(&text[..end], '(', ')').unwrap_or((end, String::new()));
        let (name, kind) = text[..end].rsplit_once(':').unwrap_or((text, "string"));
        let (name, kind) = (name.trim(), kind.trim().to_ascii_lowercase());
        let role = match &*kind {
            _ if text.is_empty() => Role::Blank,
            "id" => Role::Id,
            "start_id" => Role::End(0),
            "end_id" => Role::End(1),
            "label" => Role::Label,
            "type" => Role::Type,
            "ignore" => Role::Ignore,
            _ if name.is_empty() => return Err(format!("the column {text:?} has no name")),
            _ => match CellType::named(kind.trim_end_matches("[]")) {
                Some(cell) => Role::Property {
                    cell,
                    list: kind.ends_with("[]"),
                },
                None => {
                    return Err(format!(
                        "the column {text:?} has a type that Quipu does not know"
                    ));
                }
            },
        };
        let mut heading = Self {
            text: text.to_owned(),
            name: name.to_owned(),
            role,
            space,
            integer_ids: None,
            label: None,
        };
        for option in options.split(',').filter(|option| !option.is_empty()) {
            let parts = option
                .split_once(':')
                .map(|(key, value)| (key.trim(), value.trim().trim_matches(['\'', '"'])));
            match parts {
                Some(("label", label)) if role == Role::Id => {
                    heading.label = Some(label.to_owned())
                }
                Some(("id-type", kind)) => {
                    heading.integer_ids =
                        Some(CellType::named(&kind.to_ascii_lowercase()) == Some(CellType::Int))
                }
                _ => {
                    return Err(format!(
                        "the column {text:?} has an option that Quipu does not know"
                    ));
                }
            }
        }
        Ok(heading)
    }
}
