//! Compares a store with its model.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use kinlog::sync::{ArchivedFile, Environment};
use kinlog::{Page, Store};

use super::cast::{Form, Member};
use super::marker::Marker;
use super::model::{Model, Version};
use crate::rewrite::assert_sound;
use crate::rewrite::unpack::unpack_all;

/// An archived file, and what a restore wrote for it.
struct Restored {
    file: ArchivedFile,
    bytes: Vec<u8>,
}

impl std::fmt::Debug for Restored {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (path, markers) = (&self.file.home_path, Marker::all_in(&self.bytes));
        write!(formatter, "{path} ({} bytes with {markers:?})", self.bytes.len())
    }
}

impl Restored {
    fn is_rows(&self) -> bool {
        self.file.source == "opencode"
    }

    fn is_of(&self, member: Member) -> bool {
        let holds_rows = self.file.home_path.ends_with(&format!("/{}.jsonl", member.row_id()));
        holds_rows || member.places().contains(&self.file.home_path)
    }

    /// A file that was cut back comes back in its longer form.
    fn gives_back(&self, version: &Version) -> bool {
        self.is_of(version.member)
            && match version.place {
                Some(_) => self.bytes.starts_with(&version.bytes),
                None => memchr::memmem::find(&self.bytes, &version.bytes).is_some(),
            }
    }
}

pub fn check(store: &Store, model: &Model) {
    check_markers(store, model);
    let restored = restore(store, store.all_files().unwrap());
    check_files(&restored, model);
    for member in Member::all() {
        if model.has_session(member) {
            check_session(store, member, &restored, model);
        }
    }
    assert_sound(store);
}

/// After a sync, a plain restore gives each file as it is on disk.
pub fn check_newest(store: &Store, model: &Model, on_disk: &[Version]) {
    let mut newest = store.all_files().unwrap();
    newest.retain(|file| file.is_newest);
    let newest = restore(store, newest);
    for version in on_disk {
        if let Some(place) = version.place.as_ref().filter(|_| model.required.contains(version)) {
            let at_place = newest.iter().find(|restored| restored.file.home_path == *place);
            let is_newest = at_place.is_some_and(|restored| restored.gives_back(version));
            assert!(is_newest, "{version:?} is not the newest at its place");
        }
    }
}

/// After a sync, a resume would put back the files that are gone, and none that has only moved.
pub fn check_missing(store: &Store, model: &Model, on_disk: &[Version], home: &Path) {
    let environment = Environment { home: home.into(), ..Environment::default() };
    for top in Member::all() {
        if top.parent().is_some() || top.places().is_empty() || !model.has_session(top) {
            continue;
        }
        let resumption = store.resumption(&top.session().unwrap(), &environment).unwrap();
        let missing = resumption.unwrap().missing;
        for member in model.known_tree(top).into_iter().filter(|one| !one.places().is_empty()) {
            let is_gone = on_disk.iter().all(|version| version.member != member);
            let is_missed = missing.iter().any(|file| member.places().contains(&file.home_path));
            assert_eq!(is_missed, is_gone, "whether a resume puts back {member:?}");
        }
    }
}

/// A backup may lose only what was forgotten.
pub fn check_backup_may_be_replaced(backup: &Model, store: &Model) {
    for old in &backup.required {
        let is_kept = store
            .allowed()
            .any(|new| new.member == old.member && new.bytes.starts_with(&old.bytes));
        assert!(is_kept || store.was_ever_forgotten(old.member), "the backup lost {old:?}");
    }
}

/// No file of the store holds a text that it should not.
fn check_markers(store: &Store, model: &Model) {
    let allowed: BTreeSet<_> = model.allowed().flat_map(|one| Marker::all_in(&one.bytes)).collect();
    let mut found = BTreeSet::new();
    for (path, file) in unpack_all(store.dir()) {
        for bytes in file.contents.iter().chain([&file.terms]) {
            for marker in Marker::all_in(bytes) {
                assert!(allowed.contains(&marker), "{marker} is in {}", path.display());
                found.insert(marker);
            }
        }
    }
    // This also shows that the search above can see what is there.
    for version in &model.required {
        assert!(Marker::all_in(&version.bytes).is_subset(&found), "{version:?} is not stored");
    }
}

/// Each file that comes back is one that an agent wrote there, and none is missing.
fn check_files(restored: &[Restored], model: &Model) {
    for one in restored.iter().filter(|one| !one.is_rows()) {
        let is_real = model.allowed().any(|real| one.is_of(real.member) && one.bytes == real.bytes);
        assert!(is_real, "{one:?} comes back with bytes that it must not have");
    }
    for version in model.required.iter().filter(|one| one.member.form() != Form::Appended) {
        assert!(restored.iter().any(|one| one.gives_back(version)), "{version:?} is lost");
    }
}

/// A session gives back all that is known to be its own or its descendants', and nobody else's.
fn check_session(store: &Store, top: Member, restored: &[Restored], model: &Model) {
    let session = top.session().unwrap();
    let tree_files = store.tree_files(&session).unwrap();
    let mut own = Vec::new();
    for file in &tree_files {
        let listed = restored.iter().find(|one| {
            (one.file.generation, &one.file.home_path) == (file.generation, &file.home_path)
        });
        let listed = listed.unwrap_or_else(|| panic!("only {top:?} lists {file:?}"));
        let is_own = Member::all().into_iter().any(|one| one.is_within(top) && listed.is_of(one));
        assert!(is_own, "{top:?} restores another's {listed:?}");
        own.push(listed);
    }

    let tree = model.known_tree(top);
    for version in model.required.iter().filter(|version| tree.contains(&version.member)) {
        if version.member.form() != Form::Appended {
            let is_restored = own.iter().any(|one| one.gives_back(version));
            assert!(is_restored, "{top:?} does not restore {version:?}");
        } else if version.member == top {
            let turns = store.turns(&session, Page::ALL).unwrap().items;
            let is_shown =
                turns.iter().any(|turn| turn.blocks[0].text().as_bytes() == version.bytes);
            assert!(is_shown, "{top:?} does not show {version:?}");
        }
    }
}

fn restore(store: &Store, files: Vec<ArchivedFile>) -> Vec<Restored> {
    let folder = tempfile::tempdir().unwrap();
    let mut restored = Vec::new();
    for file in files {
        let report = store.restore([&file], &folder).unwrap();
        assert_eq!(report.written, 1, "{file:?}: {report:?}");
        let path = folder.path().join(&file.home_path);
        restored.push(Restored { file, bytes: fs::read(&path).unwrap() });
        fs::remove_file(path).unwrap();
    }
    restored
}
