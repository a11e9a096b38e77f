//! Writes the files that commands are asked for, without harm to any other.

mod protected;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tempfile::TempPath;

use super::context::stop_flag;
use super::failure::{Failure, Outcome};
pub use protected::Protected;

#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    /// As for the store: for anything that holds a transcript's content.
    Owner,
    /// Whoever the umask allows.
    Anyone,
}

/// A file that is written aside. Unless it is finished, what was at its path stays.
pub struct OutputFile {
    out: BufWriter<File>,
    /// The path as it was given, for messages.
    name: PathBuf,
    /// The draft and where it goes. A pipe or a device is written directly, and has none.
    rename: Option<(TempPath, PathBuf)>,
    /// With Ctrl-C as an error, the draft is removed.
    stop: Arc<AtomicBool>,
}

impl OutputFile {
    pub fn create(path: &Path, readers: Readers, protected: &Protected) -> Outcome<Self> {
        let real = protected.check_file(path)?;
        let cannot_write = |error| Failure::cannot("write", path, error);
        let (file, rename, stop) = if is_stream(path) {
            (File::options().append(true).open(path).map_err(cannot_write)?, None, Arc::default())
        } else {
            let stop = stop_flag()?;
            let (file, draft) = draft_beside(&real, readers).map_err(cannot_write)?;
            (file, Some((draft, real)), stop)
        };
        Ok(Self { out: BufWriter::new(file), name: path.into(), rename, stop })
    }

    pub fn finish(mut self) -> Outcome {
        let cannot_write = |error| Failure::cannot("write", &self.name, error);
        self.out.flush().map_err(cannot_write)?;
        if let Some((draft, real)) = self.rename {
            self.out.get_ref().sync_data().map_err(cannot_write)?;
            draft.persist(real).map_err(|failed| cannot_write(failed.error))?;
        }
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.stop.load(Relaxed) {
            return Err(io::Error::other("interrupted"));
        }
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Writes a file that holds nothing private, and makes its folder if there is none.
pub fn write_public(path: &Path, bytes: &[u8], protected: &Protected) -> Outcome {
    let cannot_write = |error| Failure::cannot("write", path, error);
    fs::create_dir_all(protected.check_file(path)?.with_file_name("")).map_err(cannot_write)?;
    let mut file = OutputFile::create(path, Readers::Anyone, protected)?;
    file.write_all(bytes).map_err(cannot_write)?;
    file.finish()
}

/// Whether `path` is a pipe, a device, or a file that the shell has opened. None can be replaced.
fn is_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    descriptors.iter().any(|name| path.starts_with(name))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

fn draft_beside(path: &Path, readers: Readers) -> io::Result<(File, TempPath)> {
    // A rename would pay no heed to this.
    if path.metadata().is_ok_and(|found| found.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    let mut options = File::options();
    options.write(true).create_new(true);
    if readers == Readers::Owner {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let folder = path.with_file_name("");
    let draft =
        tempfile::Builder::new().prefix(".kinlog-").make_in(folder, |at| options.open(at))?;
    Ok(draft.into_parts())
}
