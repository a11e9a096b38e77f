//! Takes each step twice: for real, and in the model.

use std::fs;
use std::path::{Path, PathBuf};

use kinlog::{
    Control, Error, Event, Origin, OriginKind, Refusal, SessionStarted, Store, SubagentParent,
    SyncOptions, Turn,
};
use tempfile::TempDir;

use super::cast::Member;
use super::checks;
use super::generator::{Action, Side, Step};
use super::home::Home;
use super::model::{Model, Version};
use crate::rewrite::turn;
use crate::support::files_in;

pub struct World {
    home: Home,
    left: Machine,
    right: Machine,
    _folder: TempDir,
}

/// A store, its backup and its snapshot, each with a model.
struct Machine {
    dir: PathBuf,
    model: Model,
    backup: Option<Model>,
    snapshot: Option<Model>,
    /// Whether the store was rolled back since its last backup, which is the one reason to refuse.
    is_rolled_back: bool,
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            home: Home::new(folder.path().join("home")),
            left: Machine::new(folder.path().join("left")),
            right: Machine::new(folder.path().join("right")),
            _folder: folder,
        }
    }

    pub fn take(&mut self, step: Step) {
        let Self { home, left, right, .. } = self;
        match step {
            Step::Agent(member, change) => home.change(member, change),
            Step::Store(Side::Left, action) => left.act(action, home, right),
            Step::Store(Side::Right, action) => right.act(action, home, left),
        }
    }
}

impl Machine {
    fn new(dir: PathBuf) -> Self {
        Self { dir, model: Model::default(), backup: None, snapshot: None, is_rolled_back: false }
    }

    /// Each step opens the store anew, as each command does.
    fn open(&self) -> Store {
        Store::open(self.dir.join("store")).unwrap()
    }

    fn act(&mut self, action: Action, home: &mut Home, other: &Self) {
        let control = Control::default();
        match action {
            Action::Forget(member) | Action::Restore(member) if !self.model.has_session(member) => {
                return;
            }
            Action::Sync => self.sync(home),
            Action::Append(member) => self.append(member, home),
            Action::Forget(member) => self.forget(member),
            Action::Undo => self.undo(),
            Action::Vacuum => drop(self.open().vacuum(&control).unwrap()),
            Action::Reparse => drop(self.open().reparse(&control).unwrap()),
            Action::Rebuild => self.open().rebuild().unwrap(),
            Action::Backup => return self.back_up(),
            Action::Snapshot => return self.take_snapshot(),
            Action::RollBack => self.roll_back(),
            Action::MergeOther => self.merge(other.open().dir(), &other.model),
            Action::MergeBackup => match self.backup.clone() {
                Some(backup) => self.merge(&self.dir.join("backup"), &backup),
                None => return,
            },
            Action::Restore(member) => return self.restore(member, home),
        }
        checks::check(&self.open(), &self.model);
    }

    fn sync(&mut self, home: &Home) {
        let (store, on_disk) = (self.open(), home.versions());
        if on_disk.is_empty() {
            return;
        }
        // A long file that grew is compared whole by the first sync that finds it at rest.
        let syncs = if on_disk.iter().any(Version::is_long) { 2 } else { 1 };
        for _ in 0..syncs {
            let report = store.sync(&SyncOptions::new([&home.dir]), &Control::default()).unwrap();
            assert!(report.failures.is_empty(), "{:?}", report.failures);
        }
        self.model.sync(on_disk.clone());
        checks::check_newest(&store, &self.model, &on_disk);
        checks::check_missing(&store, &self.model, &on_disk, &home.dir);
    }

    /// Adds a turn, and starts the session if the store may lack it.
    fn append(&mut self, member: Member, home: &mut Home) {
        let session = member.session().unwrap();
        let (mut events, mut versions) = (Vec::new(), Vec::new());
        if !self.model.has_session(member) {
            events.push(Event::new(&session, SessionStarted::default()));
            if let Some(parent) = member.parent() {
                events.push(Event::new(&session, SubagentParent::new(parent.session().unwrap())));
            } else if member == Member::Branch {
                if !self.model.has_session(Member::Lead) {
                    return;
                }
                let from = Member::Lead.session().unwrap();
                let fork = turn_of(&Version::first_turn(Member::Lead)).id;
                events.push(Event::new(
                    &session,
                    Origin::new(OriginKind::Branch, from).at_turn(fork),
                ));
            }
            versions.push(Version::first_turn(member));
        }
        versions.push(Version::text(member, home.new_marker()));
        events.extend(versions.iter().map(|version| Event::new(&session, turn_of(version))));

        match self.open().append(events) {
            Ok(_) => {
                for version in versions {
                    self.model.append(version);
                }
            }
            Err(Error::Refused(Refusal::Forgotten { .. })) if self.model.is_forgotten(member) => {}
            Err(error) => panic!("an append to {member:?} fails: {error}"),
        }
    }

    fn forget(&mut self, member: Member) {
        let store = self.open();
        let before: Vec<_> = store.tombstones().unwrap().iter().map(|old| old.id).collect();
        let plan = store.plan_forget(&[member.session().unwrap()]).unwrap();
        store.forget(&plan, &Control::default()).unwrap();
        let new = store.tombstones().unwrap().into_iter().find(|new| !before.contains(&new.id));
        self.model.forget(member, new.expect("a forget leaves a tombstone").id);
    }

    fn undo(&mut self) {
        let store = self.open();
        let ids: Vec<_> =
            store.tombstones().unwrap().iter().map(|one| one.id.to_string()).collect();
        store.lift_tombstones(&ids).unwrap();
        self.model.undo();
    }

    fn back_up(&mut self) {
        let dir = self.dir.join("backup");
        match self.open().backup(&dir, &Control::default()) {
            Ok(_) => {
                if let Some(earlier) = &self.backup {
                    checks::check_backup_may_be_replaced(earlier, &self.model);
                }
                self.backup = Some(self.model.clone());
                self.is_rolled_back = false;
            }
            Err(Error::WrongFolder { .. }) if self.is_rolled_back && self.backup.is_some() => {}
            Err(error) => panic!("the backup fails: {error}"),
        }
        checks::check(&Store::open(dir).unwrap(), self.backup.as_ref().unwrap());
    }

    fn take_snapshot(&mut self) {
        drop(self.open());
        replace_folder(&self.dir.join("snapshot"), &self.dir.join("store"));
        self.snapshot = Some(self.model.clone());
    }

    fn roll_back(&mut self) {
        if let Some(snapshot) = &self.snapshot {
            replace_folder(&self.dir.join("store"), &self.dir.join("snapshot"));
            self.model = snapshot.clone();
            self.is_rolled_back = true;
        }
    }

    /// Agrees to all removals, as `kinlog merge --yes` does.
    fn merge(&mut self, from: &Path, theirs: &Model) {
        let (store, control) = (self.open(), Control::default());
        let report = store.merge(store.plan_merge(from).unwrap(), &control).unwrap();
        if let Some(plan) = &report.descendants {
            store.forget(plan, &control).unwrap();
        }
        self.model.merge(theirs);
    }

    fn restore(&self, member: Member, home: &Home) {
        let (store, before) = (self.open(), home.versions());
        let mut files = store.tree_files(&member.session().unwrap()).unwrap();
        files.retain(|file| file.is_newest && file.source != "opencode");
        let report = store.restore(&files, home.dir.join(member.agent_home())).unwrap();
        assert!(report.failures.is_empty(), "{report:?}");

        let after = home.versions();
        assert!(before.iter().all(|old| after.contains(old)), "a restore changed a file");
        assert_eq!((after.len() - before.len()) as u64, report.written, "files went elsewhere");
    }
}

fn turn_of(version: &Version) -> Turn {
    let text = str::from_utf8(&version.bytes).unwrap();
    turn(&format!("t{}", &text[..4]), text)
}

fn replace_folder(target: &Path, source: &Path) {
    if target.exists() {
        fs::remove_dir_all(target).unwrap();
    }
    for (name, bytes) in files_in(source) {
        let path = target.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}
