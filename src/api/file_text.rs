//! The text of a file, in the encodings that editors and shells write.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// More than `kubectl get -o yaml` prints for the largest cluster that Kubernetes supports.
const MOST_GIB: u64 = 2;

pub fn text_of_file(path: impl AsRef<Path>) -> Result<String, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let is_too_long = file.metadata().is_ok_and(|metadata| metadata.len() > MOST_GIB << 30);
    if is_too_long { Err(too_long()) } else { text_of_stream(file) }
}

pub fn text_of_stream(stream: impl Read) -> Result<String, String> {
    let mut bytes = Vec::new();
    let length = stream.take((MOST_GIB << 30) + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if length as u64 > MOST_GIB << 30 { Err(too_long()) } else { decode(bytes) }
}

fn too_long() -> String {
    format!("is over the limit of {MOST_GIB} GiB")
}

/// UTF-8, or UTF-16 with a byte-order mark, which is what redirection gives in Windows PowerShell.
fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks::<2>();
        String::from_utf16(&pairs.iter().map(|pair| unit(*pair)).collect::<Vec<u16>>()).ok().filter(|_| odd.is_empty())
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8(rest.to_vec()).ok(),
        _ => String::from_utf8(bytes).ok(),
    };
    text.filter(|text| !text.contains('\0')).ok_or_else(|| "is not text in UTF-8 or UTF-16".to_owned())
}
