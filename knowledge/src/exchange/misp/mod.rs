//! MISP's galaxy clusters and events.

pub(super) mod event;
pub(super) mod galaxy;

use serde::Deserialize;

use crate::Tlp;

/// A number or a flag, which MISP writes now as such and now as text.
#[derive(Default, Deserialize)]
#[serde(transparent)]
struct Code(serde_json::Value);

impl Code {
    fn number(&self) -> Option<i64> {
        let text = || self.0.as_str()?.trim().parse().ok();
        self.0
            .as_i64()
            .or_else(text)
            .or(self.0.as_bool().map(i64::from))
    }

    fn is_set(&self) -> bool {
        self.number().is_some_and(|number| number != 0) || self.0 == "true"
    }

    /// The marking of something with this distribution and these tags.
    fn marking(&self, tags: &[Tag]) -> Option<Tlp> {
        const OWN_ORGANISATION: i64 = 0;
        const SHARING_GROUP: i64 = 4;
        let tagged = tags.iter().filter_map(|tag| Tlp::of_tag(tag.name())).max();
        match self.number() {
            Some(OWN_ORGANISATION) => tagged.max(Some(Tlp::Amber)),
            Some(SHARING_GROUP) => tagged.or(Some(Tlp::Amber)),
            _ => tagged,
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a tag needs a `name`")]
enum Tag {
    Object { name: String },
    Name(String),
}

impl Tag {
    fn name(&self) -> &str {
        let (Self::Object { name } | Self::Name(name)) = self;
        name
    }
}
