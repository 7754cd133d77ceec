//! Reduces a page to its text and transform operators, with its forms drawn in place.
//!
//! pdf-extract panics on many colours and pictures, ignores a form's position, confuses fonts
//! of one
//! name in different forms, and ignores the `'` and `"` operators. None of that is left for it.

use std::rc::Rc;

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document as Pdf, Object, ObjectId, Stream};
use rustc_hash::FxHashMap;

use super::{damaged, entry, fonts, unpack};
use crate::Cause;
use crate::limits::{PDF_CONTENT_BYTES, PDF_FORM_DEPTH, PDF_STREAM_BYTES};

/// What drawing an operator again costs of the budget, as if it were so many bytes.
const OPERATION_COST: usize = 32;
/// The most operators kept for one page.
const PAGE_OPERATIONS: usize = PDF_STREAM_BYTES / OPERATION_COST;

/// Reduces the pages of one document, and gathers their fonts under unique names.
pub(super) struct TextContent<'a> {
    pdf: &'a Pdf,
    fonts: Dictionary,
    /// By the address of a font's dictionary: its new name, or none if it cannot be decoded.
    font_names: FxHashMap<*const Dictionary, Option<String>>,
    forms: FxHashMap<*const Stream, Rc<[Operation]>>,
    spent: usize,
}

impl<'a> TextContent<'a> {
    pub fn new(pdf: &'a Pdf) -> Self {
        Self {
            pdf,
            fonts: Dictionary::new(),
            font_names: FxHashMap::default(),
            forms: FxHashMap::default(),
            spent: 0,
        }
    }

    /// The fonts that the reduced pages name.
    pub fn into_fonts(self) -> Dictionary {
        self.fonts
    }

    /// The reduced content of a page. It leaves the graphics state as it found it.
    pub fn reduce(&mut self, page: ObjectId) -> Result<Vec<u8>, Cause> {
        let mut bytes = Vec::new();
        for id in self.pdf.get_page_contents(page) {
            bytes.extend(unpack(
                self.pdf
                    .get_object(id)
                    .and_then(Object::as_stream)
                    .map_err(damaged)?,
            )?);
            bytes.push(b'\n');
            Cause::check(bytes.len(), PDF_STREAM_BYTES, "unpacked bytes in one page")?;
        }
        let operations = self.decode(&bytes)?;
        let mut page_output = Vec::new();
        self.draw(
            &operations,
            self.resources_of(page),
            &mut Vec::new(),
            false,
            &mut page_output,
        )?;
        if !page_output.iter().any(shows_text) {
            return Ok(Vec::new());
        }
        Content {
            operations: page_output,
        }
        .encode()
        .map_err(damaged)
    }

    fn resources_of(&self, page: ObjectId) -> Option<&'a Dictionary> {
        let parent = |node: &&'a Dictionary| entry(self.pdf, node, b"Parent")?.as_dict().ok();
        let mut ancestors =
            std::iter::successors(self.pdf.get_dictionary(page).ok(), parent).take(64);
        ancestors.find_map(|node| entry(self.pdf, node, b"Resources")?.as_dict().ok())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Cause> {
        self.spent += bytes;
        Cause::check(self.spent, PDF_CONTENT_BYTES, "bytes of page content")
    }

    /// Parses content, and keeps the well-formed operators that bear on text.
    fn decode(&mut self, bytes: &[u8]) -> Result<Vec<Operation>, Cause> {
        self.spend(bytes.len())?;
        let mut kept: Vec<Operation> = Vec::new();
        for Operation {
            operator,
            mut operands,
        } in Content::decode(bytes).map_err(damaged)?.operations
        {
            let numbers = operands.iter().all(|operand| operand.as_float().is_ok());
            match (operator.as_str(), &operands[..]) {
                ("'", [Object::String(..)]) | ("\"", [_, _, Object::String(..)]) => {
                    let text = operands.split_off(operands.len() - 1);
                    let spacings = ["Tw", "Tc"]
                        .into_iter()
                        .zip(operands)
                        .filter(|(_, size)| size.as_float().is_ok());
                    kept.extend(
                        spacings.map(|(operator, size)| Operation::new(operator, vec![size])),
                    );
                    kept.extend([Operation::new("T*", Vec::new()), Operation::new("Tj", text)]);
                }
                ("Q", []) => {
                    // A state that is saved and restored with no text between is not needed.
                    let saved = kept
                        .iter()
                        .rev()
                        .take(8)
                        .position(|last| last.operator != "cm")
                        .map(|back| kept.len() - 1 - back);
                    match saved.filter(|&saved| kept[saved].operator == "q") {
                        Some(saved) => kept.truncate(saved),
                        None => kept.push(Operation { operator, operands }),
                    }
                }
                ("q" | "BT" | "ET" | "T*", [])
                | ("Tj", [Object::String(..)])
                | ("TJ", [Object::Array(_)])
                | ("Do", [Object::Name(_)])
                | ("Tf", [Object::Name(_), Object::Integer(_) | Object::Real(_)]) => {
                    kept.push(Operation { operator, operands })
                }
                ("Tc" | "Tw" | "Tz" | "TL" | "Ts", [_])
                | ("Td" | "TD", [_, _])
                | ("cm" | "Tm", [_, _, _, _, _, _])
                    if numbers =>
                {
                    kept.push(Operation { operator, operands });
                }
                _ => {}
            }
        }
        Ok(kept)
    }

    /// Appends `operations` to `output` between `q` and `Q`. `within` lists the forms being drawn.
    fn draw(
        &mut self,
        operations: &[Operation],
        resources: Option<&'a Dictionary>,
        within: &mut Vec<*const Stream>,
        mut has_font: bool,
        output: &mut Vec<Operation>,
    ) -> Result<(), Cause> {
        self.spend((operations.len() + 1) * OPERATION_COST)?;
        Cause::check(output.len(), PAGE_OPERATIONS, "text operators in one page")?;
        let pdf = self.pdf;
        let resource = |kind: &[u8], name: &Object| {
            entry(
                pdf,
                entry(pdf, resources?, kind)?.as_dict().ok()?,
                name.as_name().ok()?,
            )
        };
        let mut saved = vec![has_font];
        output.push(Operation::new("q", Vec::new()));
        for operation in operations {
            match operation.operator.as_str() {
                "q" => saved.push(has_font),
                "Q" if saved.len() == 1 => continue,
                "Q" => has_font = saved.pop().unwrap_or_default(),
                "Tj" | "TJ" if !has_font => continue,
                "Tj" | "TJ" if !within.is_empty() => {
                    self.spend(operation.operands.iter().map(shown_bytes).sum())?
                }
                "Tf" => {
                    let font = resource(b"Font", &operation.operands[0])
                        .and_then(|font| self.font_name(font.as_dict().ok()?));
                    has_font = font.is_some();
                    output.extend(font.map(|name| {
                        Operation::new("Tf", vec![name.into(), operation.operands[1].clone()])
                    }));
                    continue;
                }
                "Do" => {
                    if let Some(Object::Stream(form)) = resource(b"XObject", &operation.operands[0])
                    {
                        self.draw_form(form, resources, within, has_font, output)?;
                    }
                    continue;
                }
                _ => {}
            }
            output.push(operation.clone());
        }
        output.extend(saved.iter().map(|_| Operation::new("Q", Vec::new())));
        Ok(())
    }

    fn draw_form(
        &mut self,
        form: &'a Stream,
        outer_resources: Option<&'a Dictionary>,
        within: &mut Vec<*const Stream>,
        has_font: bool,
        output: &mut Vec<Operation>,
    ) -> Result<(), Cause> {
        let address = std::ptr::from_ref(form);
        let is_form = form
            .dict
            .get(b"Subtype")
            .and_then(Object::as_name)
            .is_ok_and(|name| name == b"Form");
        if !is_form || within.contains(&address) {
            return Ok(());
        }
        Cause::check(within.len() + 1, PDF_FORM_DEPTH, "nested forms")?;
        if !self.forms.contains_key(&address) {
            let bytes = unpack(form)?;
            // Most forms are drawings, which need no parsing.
            let may_show_text = bytes.windows(2).any(|pair| pair == b"BT" || pair == b"Do");
            let mut operations = if may_show_text {
                self.decode(&bytes)?
            } else {
                Vec::new()
            };
            if let Some(Object::Array(matrix)) = entry(self.pdf, &form.dict, b"Matrix")
                && matrix.len() == 6
                && matrix.iter().all(|number| number.as_float().is_ok())
                && may_show_text
            {
                operations.insert(0, Operation::new("cm", matrix.clone()));
            }
            self.forms.insert(address, operations.into());
        }
        let operations = Rc::clone(&self.forms[&address]);
        if !operations.is_empty() {
            let resources =
                entry(self.pdf, &form.dict, b"Resources").and_then(|own| own.as_dict().ok());
            within.push(address);
            self.draw(
                &operations,
                resources.or(outer_resources),
                within,
                has_font,
                output,
            )?;
            within.pop();
        }
        Ok(())
    }

    fn font_name(&mut self, font: &'a Dictionary) -> Option<String> {
        let name = self.font_names.entry(font).or_insert_with(|| {
            let name = format!("F{}", self.fonts.len());
            self.fonts.set(name.clone(), fonts::repair(self.pdf, font)?);
            Some(name)
        });
        name.clone()
    }
}

fn shows_text(operation: &Operation) -> bool {
    matches!(operation.operator.as_str(), "Tj" | "TJ")
}

/// What a copy of an operand costs. Each glyph takes far more work than a byte of content.
fn shown_bytes(operand: &Object) -> usize {
    match operand {
        Object::String(text, _) => text.len() * OPERATION_COST,
        Object::Array(parts) => parts.iter().map(shown_bytes).sum(),
        _ => OPERATION_COST,
    }
}
