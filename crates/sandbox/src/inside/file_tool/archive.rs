//! All of a session's files, as a tar.gz. Snapshots are stored in this form.

use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::{error::Error, fs};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, Header};
use walkdir::WalkDir;

use super::content;
use crate::layout::SESSION_DIRS;

/// Sparse files and hard links can hold more than the disk does, so there is a limit of `max_bytes`.
pub fn pack(output: impl Write, max_bytes: u64) -> io::Result<()> {
    let mut archive = Builder::new(GzEncoder::new(BufWriter::with_capacity(64 << 10, output), Compression::fast()));
    let mut room = max_bytes;
    for entry in SESSION_DIRS.iter().flat_map(|top| WalkDir::new(top).min_depth(1)) {
        match entry.map_err(io::Error::from).and_then(|entry| append(&mut archive, entry.path(), &mut room)) {
            // The session runs on meanwhile.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            appended => appended?,
        }
    }
    archive.into_inner()?.finish()?.flush()
}

fn append(archive: &mut Builder<impl Write>, path: &Path, room: &mut u64) -> io::Result<()> {
    let (metadata, name, mut header) =
        (path.symlink_metadata()?, path.strip_prefix("/").unwrap_or(path), Header::new_gnu());
    header.set_metadata(&metadata);
    if metadata.is_symlink() {
        archive.append_link(&mut header, name, fs::read_link(path)?)
    } else if metadata.is_dir() {
        archive.append_data(&mut header, name, io::empty())
    } else if metadata.is_file() {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        *room = room.checked_sub(metadata.len()).ok_or_else(|| named(io::ErrorKind::FileTooLarge.into()))?;
        // The header has the size, so a file that changes meanwhile is cut or padded to it.
        let file = content::open(path).map_err(named)?;
        archive.append_data(&mut header, name, file.chain(io::repeat(0)).take(metadata.len()))
    } else {
        Ok(())
    }
}

pub fn unpack(input: impl Read) -> io::Result<()> {
    let mut archive = Archive::new(GzDecoder::new(input));
    archive.unpack("/").map_err(|error| {
        // The library wraps the system's error, which is the one that says what to do.
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        io::Error::new(error.kind(), causes.last().map(ToString::to_string).unwrap_or_default())
    })?;
    // Reading to the end checks the archive's checksum.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}
