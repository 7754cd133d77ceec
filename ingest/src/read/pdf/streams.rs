//! Unpacks a PDF's streams, within the limit that lopdf does not set.

use std::io::{ErrorKind, Read};

use flate2::bufread::{DeflateDecoder, ZlibDecoder};
use pdf_extract::{Dictionary, Object, Stream, dictionary};

use super::file::File;
use super::syntax::Token;
use crate::Cause;
use crate::limits::PDF_STREAM_BYTES;

/// A stream's plain bytes.
pub(super) fn unpack(file: &File<'_>, stream: &Stream) -> Result<Vec<u8>, Cause> {
    let mut parameters = file.list(&stream.dict, b"DecodeParms");
    let mut unpacked = None;
    for filter in file.list(&stream.dict, b"Filter") {
        let parameters = parameters.next().and_then(|found| found.as_dict().ok());
        let packed = unpacked.as_deref().unwrap_or(&stream.content[..]);
        let plain = match filter.as_name().unwrap_or_default() {
            b"FlateDecode" | b"Fl" => inflate(file, packed)?,
            b"LZWDecode" | b"LZW" => unpack_lzw(packed),
            b"ASCIIHexDecode" | b"AHx" => Token::Hex(packed).string().unwrap_or_default(),
            b"ASCII85Decode" | b"A85" => {
                let step = dictionary! { "Filter" => "ASCII85Decode" };
                let step = Stream::new(step, packed.into());
                step.decompressed_content().map_err(Cause::damaged)?
            }
            b"Crypt" => packed.into(),
            _ => return Err(Cause::damaged("a stream has an unknown filter")),
        };
        let unit = "unpacked bytes in one stream";
        Cause::check(plain.len(), PDF_STREAM_BYTES, unit)?;
        file.spend(packed.len() + plain.len())?;
        unpacked = Some(undo_prediction(file, plain, parameters)?);
    }
    file.spend(stream.content.len())?;
    Ok(unpacked.unwrap_or_else(|| stream.content.clone()))
}

/// What comes before any damage is still worth reading, so that is noted and no error.
fn inflate(file: &File<'_>, packed: &[u8]) -> Result<Vec<u8>, Cause> {
    let mut plain = Vec::with_capacity(packed.len().saturating_mul(5).min(PDF_STREAM_BYTES));
    let most = PDF_STREAM_BYTES as u64 + 1;
    let Err(error) = ZlibDecoder::new(packed).take(most).read_to_end(&mut plain) else {
        return Ok(plain);
    };
    // Without zlib's header and checksum, of which some writers leave out the second.
    plain.clear();
    let body = packed.get(2..).unwrap_or_default();
    let raw = DeflateDecoder::new(body).take(most).read_to_end(&mut plain);
    if raw.is_err() && plain.is_empty() && !body.is_empty() {
        return Err(Cause::damaged(error));
    } else if !body.is_empty() && (raw.is_err() || error.kind() != ErrorKind::UnexpectedEof) {
        file.note_loss();
    }
    Ok(plain)
}

fn unpack_lzw(mut packed: &[u8]) -> Vec<u8> {
    let mut decoder = weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
    let (mut plain, mut buffer) = (Vec::new(), [0; 1 << 14]);
    while plain.len() <= PDF_STREAM_BYTES {
        let step = decoder.decode_bytes(packed, &mut buffer);
        packed = &packed[step.consumed_in..];
        plain.extend_from_slice(&buffer[..step.consumed_out]);
        if !matches!(step.status, Ok(weezl::LzwStatus::Ok)) {
            break;
        }
    }
    plain
}

fn undo_prediction(
    file: &File<'_>,
    bytes: Vec<u8>,
    parameters: Option<&Dictionary>,
) -> Result<Vec<u8>, Cause> {
    let parameter = |key| file.entry(parameters?, key).map(Object::as_i64)?.ok();
    if parameter(b"Predictor").is_none_or(|predictor| predictor < 10) {
        return Ok(bytes);
    }
    let columns = parameter(b"Columns").unwrap_or(1).max(1) as usize;
    pdf_extract::filters::png::decode_frame(&bytes, 1, columns.min(bytes.len()))
        .map_err(Cause::damaged)
}
