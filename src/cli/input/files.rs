//! Finds and reads the files behind `-f`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;

use crate::api::{text_of_file, text_of_stream};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub struct File {
    path: PathBuf,
    /// Whether it was found in a folder, where other YAML and JSON may lie beside manifests.
    pub is_found: bool,
}

impl File {
    fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    pub fn name(&self) -> String {
        if self.is_standard_input() { "standard input".to_owned() } else { self.path.display().to_string() }
    }

    pub fn text(&self) -> anyhow::Result<String> {
        let text = match self.is_standard_input() {
            true => text_of_stream(std::io::stdin()),
            false => text_of_file(&self.path),
        };
        text.map_err(|problem| anyhow!("{}: {problem}", self.name()))
    }
}

pub fn find(paths: &[PathBuf], warnings: &mut Vec<String>) -> anyhow::Result<Vec<File>> {
    let mut files = Vec::new();
    for path in paths {
        let is_found = path.is_dir();
        let found = if is_found { search(path, warnings)? } else { vec![path.clone()] };
        ensure!(!found.is_empty(), "{}: has no .yaml, .yml or .json file outside a Helm chart", path.display());
        files.extend(found.into_iter().map(|path| File { path, is_found }));
    }
    Ok(files)
}

/// Hidden entries are passed over, and links to folders are not followed, since they can form a loop.
fn search(folder: &Path, warnings: &mut Vec<String>) -> anyhow::Result<Vec<PathBuf>> {
    if folder.join("Chart.yaml").is_file() {
        warnings.push(format!("{}: a Helm chart is passed over; use helm template", folder.display()));
        return Ok(Vec::new());
    }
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
            found.extend(search(&path, warnings)?);
        } else if path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known))) {
            found.push(path);
        }
    }
    Ok(found)
}
