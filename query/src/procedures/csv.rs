//! The rows of `LOAD CSV`.

use std::path::PathBuf;
use std::sync::Arc;

use smol_str::SmolStr;

use super::{Invocation, Procedure, Procedures};
use crate::error::{Error, ErrorKind, Result};
use crate::exec::Column;
use crate::ir::Type;
use crate::value::Datum;

/// Gives the file that a URL stands for, or the reason why it may not be read.
pub type Locate = Arc<dyn Fn(&str) -> Result<PathBuf, String> + Send + Sync>;

impl Procedures {
    pub fn load_csv(&self, has_headers: bool) -> Procedure {
        let inputs = [("url", Type::TEXT), ("separator", Type::TEXT)];
        let row = if has_headers {
            Type::MAP
        } else {
            Type::TEXT.list()
        };
        let locate = self.locate.clone();
        Procedure::native("loadCsv", &inputs, &[("row", row)], move |call| {
            let url = call.arguments[0].text()?;
            let path = locate.as_ref().map_or_else(
                || Err("no folder is open to LOAD CSV".to_owned()),
                |locate| locate(url),
            );
            let refusal =
                |why: &str| Error::new(ErrorKind::File, format!("cannot load {url}: {why}"));
            let rows = read(call, path.map_err(|why| refusal(&why))?, has_headers);
            // The store's reader read it, and the store is not at fault.
            let rows = rows.map_err(|error| match error.kind() {
                ErrorKind::Storage => refusal(error.message()),
                _ => error,
            })?;
            Ok(vec![Column::Any(rows)])
        })
    }
}

fn read(call: &Invocation<'_, '_>, path: PathBuf, has_headers: bool) -> Result<Vec<Datum>> {
    let &[separator] = call.arguments[1].text()?.as_bytes() else {
        return Err(Error::argument("FIELDTERMINATOR is one ASCII character"));
    };
    let run = call.context.run;
    let mut bytes = path.metadata().map_or(0, |file| file.len() as usize);
    run.memory.allow(bytes)?;
    let (mut headers, mut rows) = (None::<Vec<SmolStr>>, Vec::new());
    quipu_engine::read_csv(&path, separator, |fields| {
        let values = fields.iter().map(|&field| Datum::from(field));
        let row = match &headers {
            Some(headers) => Datum::map(
                headers
                    .iter()
                    .cloned()
                    .zip(values.chain(std::iter::repeat(Datum::Null))),
            ),
            None if has_headers => {
                headers = Some(
                    fields
                        .iter()
                        .map(|name| name.unwrap_or_default().into())
                        .collect(),
                );
                return Ok(());
            }
            None => Datum::list(values),
        };
        bytes += size_of::<Datum>() + row.bytes();
        rows.push(row);
        run.check().and_then(|()| run.memory.allow(bytes))
    })?;
    Ok(rows)
}
