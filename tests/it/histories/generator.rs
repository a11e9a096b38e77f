//! The steps of a history, and how a seed chooses them.

use fastrand::Rng;

use super::cast::{Form, GROUPS, Member};

const STEPS: usize = 60;

/// One of the two stores.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// What happens to a member's file or rows. A number picks one of its texts.
#[derive(Debug, Clone, Copy)]
pub enum Change {
    /// Adds a text, to a new file if there is none.
    Grow,
    /// Adds so much that a sync cannot check it all by its ends, and has to save its index.
    GrowLong,
    /// Starts again with a new text.
    Rewrite,
    /// Puts a new text in the place of an old one.
    Edit(u8),
    EditAndGrow(u8),
    CutAtLine(u8),
    CutInLine(u8),
    /// Overwrites from one text to the next with NULs.
    Zero(u8),
    ZeroAll,
    Move,
    Delete,
}

/// What is done with a store.
#[derive(Debug, Clone, Copy)]
pub enum Action {
    Sync,
    Append(Member),
    Forget(Member),
    /// Lifts all tombstones.
    Undo,
    Vacuum,
    Reparse,
    Rebuild,
    Backup,
    /// Copies the store's folder.
    Snapshot,
    /// Puts that copy in the store's place.
    RollBack,
    MergeOther,
    MergeBackup,
    /// Restores a session into its agent's home.
    Restore(Member),
}

/// A step that does not apply, such as forgetting an unknown session, does nothing. So any steps can
/// be left out of a history.
#[derive(Debug, Clone, Copy)]
pub enum Step {
    Agent(Member, Change),
    Store(Side, Action),
}

pub fn history(seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    // With only a few members, steps often meet the same one. Each group leads in turn.
    let mut members = GROUPS[seed as usize % GROUPS.len()].to_vec();
    if rng.u8(..3) == 0 {
        members.extend(rng.choice(GROUPS).unwrap());
    }

    let mut steps = Vec::new();
    for &member in &members {
        for _ in 0..rng.choice([0, 1, 2, 2]).unwrap() {
            steps.push(write(&mut rng, member, Change::Grow));
        }
    }
    while steps.len() < STEPS {
        let member = *rng.choice(&members).unwrap();
        if rng.bool() {
            let change = change(&mut rng);
            steps.push(write(&mut rng, member, change));
        } else {
            let side = side(&mut rng);
            for action in actions(&mut rng, member) {
                steps.push(Step::Store(side, action));
            }
        }
    }
    steps
}

fn side(rng: &mut Rng) -> Side {
    if rng.u8(..4) == 0 { Side::Right } else { Side::Left }
}

/// A member that no agent keeps is appended to instead.
fn write(rng: &mut Rng, member: Member, change: Change) -> Step {
    match member.form() {
        Form::Appended => Step::Store(side(rng), Action::Append(member)),
        _ => Step::Agent(member, change),
    }
}

fn change(rng: &mut Rng) -> Change {
    let pick = rng.u8(..8);
    match rng.u8(..22) {
        0..8 => Change::Grow,
        8 => Change::GrowLong,
        9..11 => Change::Rewrite,
        11 => Change::Edit(pick),
        12..14 => Change::EditAndGrow(pick),
        14 => Change::CutAtLine(pick),
        15 => Change::CutInLine(pick),
        16 => Change::Zero(pick),
        17 => Change::ZeroAll,
        18..20 => Change::Move,
        _ => Change::Delete,
    }
}

/// Some come in runs, because the order that puts a backup at risk would be rare by chance.
fn actions(rng: &mut Rng, member: Member) -> Vec<Action> {
    use Action::*;
    match rng.u8(..30) {
        0..10 => vec![Sync],
        10..15 => vec![Forget(member)],
        15..17 => vec![Undo],
        17 => vec![Vacuum],
        18 => vec![Reparse],
        19 => vec![Rebuild],
        20 => vec![Backup],
        21 => vec![Backup, Snapshot],
        22 => vec![Snapshot],
        23 => vec![RollBack],
        24 => vec![Backup, RollBack, Vacuum, Backup],
        25..28 => vec![MergeOther],
        28 => vec![MergeBackup],
        _ => vec![Restore(member)],
    }
}
