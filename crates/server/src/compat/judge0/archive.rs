//! `additional_files`, which is a zip. It is unpacked in memory, and only ever into a sandbox.

use std::io::{Cursor, Read};

use tollbox_engine::{File, MAX_FILES};
use zip::ZipArchive;

use crate::compat::quoted;

/// What the zips of one request may unpack to, together.
pub const ROOM: usize = 32 << 20;
const KIND: u32 = 0o170_000;
const REGULAR: u32 = 0o100_000;
const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";

/// What it says that it unpacks to, up to [`ROOM`].
pub fn declared_size(zip: &[u8]) -> usize {
    let Ok(mut archive) = open(zip) else { return 0 };
    let sizes = (0..archive.len()).filter_map(|index| Some(archive.by_index_raw(index).ok()?.size()));
    sizes.fold(0, u64::saturating_add).min(ROOM as u64) as usize
}

/// Takes what it unpacks from `room`, even if it then fails. The engine checks the names.
pub fn unpack(zip: &[u8], room: &mut usize) -> Result<Vec<File>, String> {
    let mut archive = open(zip)?;
    let mut files = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        let name = entry.name().map_err(unreadable)?.into_owned();
        // macOS adds a `._main.c` for each file, which a compiler would choke on.
        if entry.is_dir() || name.starts_with("__MACOSX/") {
            continue;
        }
        if entry.unix_mode().is_some_and(|mode| ![0, REGULAR].contains(&(mode & KIND))) {
            return Err(format!("holds `{}`, which is a link or a special file", quoted(&name)));
        }
        if files.len() == MAX_FILES {
            return Err(format!("is limited to {MAX_FILES} files"));
        }
        // The sizes that a zip declares are not to be believed.
        let mut content = Vec::new();
        let (read, had) = (entry.take(*room as u64 + 1).read_to_end(&mut content), *room);
        *room = had.saturating_sub(content.len());
        if read.map_err(unreadable)? > had {
            return Err(format!(
                "unpacks to more than it declares, or than the {} MiB that a request may in all",
                ROOM >> 20
            ));
        }
        files.push(File::new(name, content));
    }
    Ok(files)
}

fn open(zip: &[u8]) -> Result<ZipArchive<Cursor<&[u8]>>, String> {
    // The reader takes in the whole directory before it can say how long that is.
    if memchr::memmem::find_iter(zip, DIRECTORY_ENTRY).nth(20 * MAX_FILES).is_some() {
        return Err(format!("is limited to {MAX_FILES} files"));
    }
    ZipArchive::new(Cursor::new(zip)).map_err(unreadable)
}

fn unreadable(error: impl std::fmt::Display) -> String {
    format!("is not a zip that can be read: {error}")
}
