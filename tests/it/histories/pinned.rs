//! Short histories that have gone wrong, and that a few seeds might not come upon.

use super::cast::Member::{self, *};
use super::generator::Action::{self, *};
use super::generator::Change::*;
use super::generator::Side;
use super::generator::Step::{self, Agent};
use super::play;

fn grow(member: Member) -> Step {
    Agent(member, Grow)
}

fn left(action: Action) -> Step {
    Step::Store(Side::Left, action)
}

#[test]
fn a_store_that_was_rolled_back_does_not_replace_its_newer_backup() {
    let before = [grow(Shop), left(Sync), left(Backup), left(Snapshot)];
    let after = [grow(Blog), left(Sync), left(Backup), left(RollBack), left(Vacuum), left(Backup)];
    play(&[&before[..], &after].concat());
}

#[test]
fn files_of_one_name_in_two_folders_stay_apart() {
    play(&[grow(PiRunA), grow(PiRunB), left(Sync)]);
}

#[test]
fn agent_files_of_one_name_in_two_projects_stay_apart() {
    play(&[grow(ShopFlat), grow(BlogFlat), left(Sync), left(Forget(ShopFlat))]);
}

#[test]
fn an_edit_in_the_middle_of_a_growing_file_is_archived() {
    play(&[Agent(Shop, GrowLong), left(Sync), Agent(Shop, EditAndGrow(1)), left(Sync)]);
}

#[test]
fn a_saved_output_goes_with_its_subagent() {
    play(&[
        grow(Scout),
        grow(Scout),
        grow(ScoutOutput),
        left(Sync),
        left(Forget(Scout)),
        left(Sync),
    ]);
}

#[test]
fn a_later_child_goes_once_it_is_known_as_one() {
    let forgotten = [grow(Scout), left(Sync), left(Forget(Scout))];
    let child = [grow(Nested), grow(NestedSidecar), left(Sync), grow(Scout), left(Sync)];
    play(&[&forgotten[..], &child].concat());
}

#[test]
fn a_branch_outlives_its_origin_with_its_history() {
    play(&[left(Append(Lead)), left(Append(Branch)), left(Forget(Lead))]);
}

#[test]
fn a_row_that_changes_without_a_new_time_is_archived() {
    play(&[grow(OpenCode), left(Sync), Agent(OpenCode, Edit(0)), left(Sync)]);
}

#[test]
fn a_document_that_was_caught_half_written_goes_with_its_session() {
    let whole = [grow(Gemini), left(Sync), grow(Gemini)];
    play(&[&whole[..], &[Agent(Gemini, CutInLine(0)), left(Sync), left(Forget(Gemini))]].concat());
}

#[test]
fn a_file_that_has_moved_is_not_missing() {
    play(&[grow(Shop), left(Sync), Agent(Shop, Move), Agent(Shop, Rewrite), left(Sync)]);
}

#[test]
fn a_file_that_has_moved_to_another_projects_folder_is_not_missing() {
    for member in [PiRunA, Gemini] {
        play(&[grow(member), left(Sync), Agent(member, Move), left(Sync)]);
    }
}

#[test]
fn a_half_written_document_stays_out_in_another_projects_folder() {
    let forgotten = [grow(Gemini), left(Sync), left(Forget(Gemini))];
    let moved = [grow(Gemini), Agent(Gemini, CutInLine(0)), Agent(Gemini, Move), left(Sync)];
    play(&[&forgotten[..], &moved].concat());
}

#[test]
fn a_merge_shows_what_goes_with_a_forgotten_subagent() {
    let forgotten = [grow(Scout), left(Sync), left(Forget(Scout))];
    let unknown = [grow(Nested), grow(NestedSidecar), grow(ScoutOutput), left(Sync)];
    let shown = [grow(Scout), Step::Store(Side::Right, Sync), left(MergeOther)];
    play(&[&forgotten[..], &unknown, &shown].concat());
}
