//! Finds and reads the files behind `-f`.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;

use crate::api::text_of_file;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub struct File {
    pub name: String,
    pub text: String,
    /// Whether it was found in a folder, where other YAML and JSON may lie beside manifests.
    pub is_found: bool,
}

pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<File>> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            let mut bytes = Vec::new();
            files.push(file(
                "standard input".to_owned(),
                std::io::stdin().read_to_end(&mut bytes).map(|_| bytes),
                false,
            )?);
        } else if path.is_dir() {
            let found = search(path)?;
            ensure!(!found.is_empty(), "{}: has no .yaml, .yml or .json file", path.display());
            for path in found {
                files.push(file(path.display().to_string(), std::fs::read(&path), true)?);
            }
        } else {
            files.push(file(path.display().to_string(), std::fs::read(path), false)?);
        }
    }
    Ok(files)
}

fn file(name: String, bytes: std::io::Result<Vec<u8>>, is_found: bool) -> anyhow::Result<File> {
    let text = text_of_file(bytes.with_context(|| name.clone())?).map_err(|problem| anyhow!("{name}: {problem}"))?;
    Ok(File { name, text, is_found })
}

/// Hidden entries are passed over, and links to folders are not followed, since they can form a loop.
fn search(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries: Vec<_> =
        folder.read_dir().and_then(Iterator::collect).with_context(|| folder.display().to_string())?;
    let mut found = Vec::new();
    for entry in entries
        .iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .sorted_by_key(|e| e.path())
    {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            found.extend(search(&path)?);
        } else if path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known))) {
            found.push(path);
        }
    }
    Ok(found)
}
