//! What a store must hold and what it may hold, worked out without any of kinlog's code.

use std::collections::{BTreeMap, BTreeSet};

use kinlog::maintenance::TombstoneId;

use super::cast::{Form, Member};
use super::home::{contains_line, mention_of};
use super::marker::Marker;

/// A sync may check a longer file that grew by its ends alone.
const LONG_FILE_BYTES: usize = 8 << 10;

/// The bytes that a file had at some time, or the text of one row or appended turn.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub member: Member,
    /// Where the file lay, below its agent's home. `None` for a row or a turn.
    pub place: Option<String>,
    pub bytes: Vec<u8>,
}

impl Version {
    pub fn text(member: Member, marker: Marker) -> Self {
        Self { member, place: None, bytes: marker.text().into() }
    }

    /// An appended session starts alike in every store.
    pub fn first_turn(member: Member) -> Self {
        Self::text(member, Marker(member as u16))
    }

    /// What `Branch` has of `Lead`'s history.
    fn branch_history() -> Self {
        Self { member: Member::Branch, ..Self::first_turn(Member::Lead) }
    }

    pub fn is_long(&self) -> bool {
        self.bytes.len() > LONG_FILE_BYTES
    }

    fn has_a_turn(&self) -> bool {
        match self.member.form() {
            Form::Rows | Form::Appended => true,
            Form::GeminiDocument => {
                serde_json::from_slice::<serde_json::Value>(&self.bytes).is_ok()
            }
            _ => self.bytes.starts_with(b"{"),
        }
    }
}

impl std::fmt::Debug for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { member, place, bytes } = self;
        let markers = Marker::all_in(bytes);
        write!(formatter, "{member:?} ({} bytes at {place:?} with {markers:?})", bytes.len())
    }
}

#[derive(Clone)]
struct Tombstone {
    /// The member that was forgotten.
    top: Member,
    /// It and the members that were known to lie below it then.
    removed: BTreeSet<Member>,
    is_lifted: bool,
}

#[derive(Clone, Default)]
pub struct Model {
    /// What the store has to give back.
    pub required: BTreeSet<Version>,
    /// What it may hold besides, such as a forgotten session's descendant that nothing shows as one.
    pub tolerated: BTreeSet<Version>,
    tombstones: BTreeMap<TombstoneId, Tombstone>,
    /// The members that the store can know to be forgotten.
    kept_out: BTreeSet<Member>,
}

impl Model {
    pub fn allowed(&self) -> impl Iterator<Item = &Version> {
        self.required.iter().chain(&self.tolerated)
    }

    pub fn has_session(&self, member: Member) -> bool {
        member.session().is_some()
            && self.required.iter().any(|version| version.member == member && version.has_a_turn())
    }

    /// `top`, and the members that what the store holds shows to lie below it.
    pub fn known_tree(&self, top: Member) -> BTreeSet<Member> {
        with_descendants([top].into(), &self.required)
    }

    pub fn is_forgotten(&self, member: Member) -> bool {
        self.standing().any(|tombstone| member.is_within(tombstone.top))
    }

    pub fn was_ever_forgotten(&self, member: Member) -> bool {
        self.tombstones.values().any(|tombstone| member.is_within(tombstone.top))
    }

    pub fn sync(&mut self, found: Vec<Version>) {
        // Until a long file is compared whole, its new end may be stored after its old middle.
        let mut spliced = Vec::new();
        for new in found.iter().filter(|new| new.is_long()) {
            for old in self.allowed().filter(|old| old.member == new.member && old.is_long()) {
                if let Some(end) = new.bytes.get(old.bytes.len()..) {
                    spliced.push(Version { bytes: [&old.bytes, end].concat(), ..new.clone() });
                }
            }
        }
        self.tolerated.extend(spliced);
        self.required.extend(found);
        self.apply_tombstones();
    }

    pub fn append(&mut self, version: Version) {
        if version.member == Member::Branch {
            self.tolerated.insert(Version::branch_history());
        }
        self.required.insert(version);
        self.apply_tombstones();
    }

    pub fn forget(&mut self, top: Member, id: TombstoneId) {
        let removed = self.known_tree(top);
        self.tombstones.insert(id, Tombstone { top, removed, is_lifted: false });
        self.remove_forgotten();
    }

    pub fn undo(&mut self) {
        for tombstone in self.tombstones.values_mut() {
            tombstone.is_lifted = true;
        }
        self.kept_out.clear();
    }

    pub fn merge(&mut self, other: &Self) {
        let mut disagree = false;
        for (&id, theirs) in &other.tombstones {
            let ours = self.tombstones.entry(id).or_insert_with(|| theirs.clone());
            disagree |= ours.is_lifted != theirs.is_lifted;
            ours.is_lifted |= theirs.is_lifted;
        }
        if disagree {
            // What was learnt since a forget may have been noted in the lifted tombstone alone.
            self.kept_out.clear();
        } else {
            self.kept_out.extend(&other.kept_out);
        }
        self.remove_forgotten();
        self.required.extend(other.required.iter().cloned());
        self.tolerated.extend(other.tolerated.iter().cloned());
        self.apply_tombstones();
    }

    fn standing(&self) -> impl Iterator<Item = &Tombstone> {
        self.tombstones.values().filter(|tombstone| !tombstone.is_lifted)
    }

    /// Applies new tombstones. A branch that outlives its origin keeps the turns up to the fork.
    fn remove_forgotten(&mut self) {
        let had_both = self.has_session(Member::Lead) && self.has_session(Member::Branch);
        self.apply_tombstones();
        if had_both && self.has_session(Member::Branch) && !self.has_session(Member::Lead) {
            self.required.insert(Version::branch_history());
        }
    }

    fn apply_tombstones(&mut self) {
        let mut kept_out = self.kept_out.clone();
        for tombstone in self.standing() {
            kept_out.extend(&tombstone.removed);
        }
        self.kept_out = with_descendants(kept_out, &self.required);

        for version in std::mem::take(&mut self.required) {
            if self.is_forgotten(version.member) {
                self.tolerated.insert(version);
            } else {
                self.required.insert(version);
            }
        }
        self.tolerated.retain(|version| !self.kept_out.contains(&version.member));
    }
}

/// `members`, and all that `evidence` shows to lie below them.
fn with_descendants(
    mut members: BTreeSet<Member>,
    evidence: &BTreeSet<Version>,
) -> BTreeSet<Member> {
    // The cast lists parents before their children.
    for member in Member::all() {
        if shown_ancestors(member, evidence).iter().any(|above| members.contains(above)) {
            members.insert(member);
        }
    }
    members
}

fn shown_ancestors(member: Member, evidence: &BTreeSet<Version>) -> Vec<Member> {
    let versions_of = |member| evidence.iter().filter(move |version| version.member == member);
    let is_seen = |member| versions_of(member).next().is_some();
    let Some(parent) = member.parent().filter(|_| is_seen(member)) else { return Vec::new() };
    let is_mentioned =
        || versions_of(parent).any(|version| contains_line(&version.bytes, &mention_of(member)));
    let shows_parent = match member {
        Member::ScoutOutput => is_mentioned(),
        Member::Nested => is_mentioned() && is_seen(Member::NestedSidecar),
        _ => true,
    };

    let mut ancestors = Vec::new();
    if shows_parent {
        ancestors.push(parent);
    }
    // Claude Code's files lie in the folder of their root.
    if member.root() == Member::Shop {
        ancestors.push(Member::Shop);
    }
    ancestors
}
