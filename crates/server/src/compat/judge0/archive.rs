//! `additional_files`, which is a zip. It is unpacked in memory, and only ever into a sandbox.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use tollbox_engine::{File, MAX_FILES, quoted};
use zip::ZipArchive;
use zip::result::ZipError;

/// What the zips of one request may unpack to, together.
pub const MAX_UNPACKED_BYTES: usize = 32 << 20;
const KIND: u32 = 0o170_000;
const REGULAR: u32 = 0o100_000;
const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";

/// Each message follows the attribute's name.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("is not a zip that can be read: {0}")]
    Unreadable(#[from] ZipError),
    #[error("holds `{}`, which is a link or a special file", quoted(.0))]
    SpecialFile(String),
    #[error("is limited to {MAX_FILES} files")]
    TooManyFiles,
    #[error("unpacks to more than it declares, or than the {} MiB that a request may in all", MAX_UNPACKED_BYTES >> 20)]
    TooLarge,
}

/// A file as the zip's directory declares it. The engine checks its name.
pub struct Entry {
    index: usize,
    pub name: String,
    pub size: usize,
}

/// Reads only the directory, and takes the declared sizes from `room`.
pub fn list(zip: &[u8], room: &mut usize) -> Result<Vec<Entry>, ArchiveError> {
    let (mut archive, mut entries, mut left) = (open(zip)?, Vec::new(), *room);
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let name = entry.name()?.into_owned();
        // macOS adds a `._main.c` for each file, which a compiler would choke on.
        if entry.is_dir() || name.starts_with("__MACOSX/") {
            continue;
        }
        if entry.unix_mode().is_some_and(|mode| ![0, REGULAR].contains(&(mode & KIND))) {
            return Err(ArchiveError::SpecialFile(name));
        }
        if entries.len() == MAX_FILES {
            return Err(ArchiveError::TooManyFiles);
        }
        let size = entry.size() as usize;
        left = left.checked_sub(size).ok_or(ArchiveError::TooLarge)?;
        entries.push(Entry { index, name, size });
    }
    *room = left;
    Ok(entries)
}

pub fn unpack(zip: &[u8], entries: Vec<Entry>) -> Result<Vec<File>, ArchiveError> {
    let mut archive = open(zip)?;
    let read = |Entry { index, name, size }| {
        let mut content = Vec::with_capacity(size);
        archive.by_index(index)?.take(size as u64 + 1).read_to_end(&mut content).map_err(ZipError::Io)?;
        if content.len() > size { Err(ArchiveError::TooLarge) } else { Ok(File::new(name, content)) }
    };
    entries.into_iter().map(read).collect()
}

fn open(zip: &[u8]) -> Result<ZipArchive<MeteredReader<'_>>, ArchiveError> {
    // The reader takes in the whole directory before it can say how long that is. The margin is for folders, macOS's
    // copies, and the directories of jars within the zip.
    if memchr::memmem::find_iter(zip, DIRECTORY_ENTRY).nth(10 * MAX_FILES).is_some() {
        return Err(ArchiveError::TooManyFiles);
    }
    Ok(ZipArchive::new(MeteredReader { zip: Cursor::new(zip), left: 4 * zip.len() + (1 << 20) })?)
}

/// Fails once the zip has been read a few times over. Entries that overlap, and false end records that each start a
/// new search, would otherwise take quadratic time.
struct MeteredReader<'a> {
    zip: Cursor<&'a [u8]>,
    left: usize,
}

impl Read for MeteredReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.zip.read(buffer)?;
        let left = self.left.checked_sub(length);
        self.left = left.unwrap_or(0);
        left.map(|_| length).ok_or_else(|| io::Error::other("its parts overlap"))
    }
}

impl Seek for MeteredReader<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.zip.seek(position)
    }
}
