//! Holds the catalog's answers, read as any query reads them, against what the log implies.

use std::fmt::Debug;

use super::expected::{ExpectedForest, Member};
use super::{Check, Violation};
use crate::error::{Error, Result};
use crate::model::{SessionId, Tally};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::schema::Counts;
use crate::store::Session;
use crate::store::read::session;

pub(super) fn check(tables: &Tables, expected: &ExpectedForest) -> Result<Vec<Violation>> {
    let mut comparison = Comparison { tables, expected, found: Vec::new() };
    let indexed = comparison.check_index()?;
    comparison.check_reach(&indexed)?;
    for (member, id, _) in expected.log_facts.sessions() {
        let (row, place) = match session::row(tables, id) {
            Err(Error::UnknownSession(_)) => {
                comparison.report(
                    Check::Reachable,
                    Some(id),
                    "it cannot be found by its id".into(),
                );
                continue;
            }
            found => found?,
        };
        let declared = expected.log_facts.sessions[member].about.declared();
        comparison.compare(
            Check::OneParent,
            Some(id),
            "its relation",
            row.declared.as_ref(),
            declared,
        );
        let shown = session::from_row(tables, id, &row, place)?;
        comparison.check_lineage(member, &shown)?;
        comparison.check_counts(member, &shown, &indexed[member])?;
    }
    comparison.check_totals()?;
    Ok(comparison.found)
}

struct Comparison<'a> {
    tables: &'a Tables,
    expected: &'a ExpectedForest<'a>,
    found: Vec<Violation>,
}

impl Comparison<'_> {
    fn report(&mut self, check: Check, session: Option<&SessionId>, detail: String) {
        let facts = session.and_then(|id| self.expected.log_facts.sessions.get(id));
        let position = facts.map(|facts| facts.first);
        self.found.push(Violation { check, position, session: session.cloned(), detail });
    }

    fn compare<T: PartialEq + Debug>(
        &mut self,
        check: Check,
        session: Option<&SessionId>,
        what: &str,
        shown: T,
        right: T,
    ) {
        if shown != right {
            self.report(
                check,
                session,
                format!("{what} is {shown:?}, and the log gives {right:?}"),
            );
        }
    }

    /// Returns the children that the index lists under each member.
    fn check_index(&mut self) -> Result<Vec<Vec<usize>>> {
        let ExpectedForest { log_facts, members, .. } = self.expected;
        let (mut indexed, mut is_indexed) =
            (vec![Vec::new(); members.len()], vec![false; members.len()]);
        for entry in catalog::child_links(self.tables) {
            let (parent_id, child_id) = entry?;
            let link = log_facts.index_of(&parent_id).zip(log_facts.index_of(&child_id));
            if let Some((parent, child)) = link {
                indexed[parent].push(child);
            }
            match link.filter(|&(parent, child)| members[child].parent == Some(parent)) {
                Some((_, child)) => is_indexed[child] = true,
                None => {
                    let detail =
                        format!("it is listed under {parent_id}, which its events do not say");
                    self.report(Check::DerivedIndex, Some(&child_id), detail);
                }
            }
        }
        for (child, id, _) in log_facts.sessions().filter(|&(child, ..)| !is_indexed[child]) {
            if let Some(parent) = members[child].parent {
                let detail = format!("it is not listed under {}", self.expected.id(parent));
                self.report(Check::DerivedIndex, Some(id), detail);
            }
        }
        Ok(indexed)
    }

    fn check_reach(&mut self, indexed: &[Vec<usize>]) -> Result<()> {
        let log_facts = self.expected.log_facts;
        let listings = [
            (catalog::Listed::TopLevel, "top-level listing", true),
            (catalog::Listed::All, "full listing", false),
        ];
        for (listed, listing, is_nested) in listings {
            let (mut visits, mut pending) = (vec![0_u64; indexed.len()], Vec::new());
            for entry in catalog::latest_sessions(self.tables, listed, None) {
                let (id, _) = entry?;
                match log_facts.index_of(&id) {
                    Some(member) => pending.push(member),
                    None => self.report(
                        Check::Reachable,
                        Some(&id),
                        format!("it is in the {listing}, and not in the log"),
                    ),
                }
            }
            while let Some(member) = pending.pop() {
                visits[member] += 1;
                if visits[member] == 1 && is_nested {
                    pending.extend(&indexed[member]);
                }
            }
            for (member, id, _) in log_facts.sessions().filter(|&(member, ..)| visits[member] != 1)
            {
                let detail = format!("the {listing} leads to it {} times", visits[member]);
                self.report(Check::Reachable, Some(id), detail);
            }
        }
        Ok(())
    }

    fn check_lineage(&mut self, index: usize, shown: &Session) -> Result<()> {
        let expected = self.expected;
        let (member, about) = (&expected.members[index], &expected.log_facts.sessions[index].about);
        let id = Some(&shown.id);
        let (parent, call) =
            if member.is_cut { (None, None) } else { (member.dispatcher, member.call) };
        let link_check = match member {
            Member { is_cut: true, .. } => Check::NoCycle,
            _ if about.cue.is_some() => Check::OrderFree,
            _ => Check::OneParent,
        };
        self.compare(link_check, id, "its parent", shown.parent.as_ref(), parent);
        let shown_call = shown.spawned_by.as_ref().and_then(|step| step.tool_call_id.as_ref());
        self.compare(link_check, id, "its dispatching call", shown_call, call);
        let origin = about.origin().filter(|_| !about.is_mixed());
        self.compare(Check::UnmixedLineage, id, "its origin", shown.origin.as_ref(), origin);
        self.compare(Check::Reachable, id, "its root", &shown.root, expected.id(member.root));
        self.compare(
            Check::Reachable,
            id,
            "`parent_missing`",
            shown.parent_missing,
            member.is_orphan(),
        );

        if expected.is_in_conflict(index) && !catalog::has_conflict(self.tables, &shown.id)? {
            let check = if about.is_mixed() { Check::UnmixedLineage } else { link_check };
            self.report(
                check,
                id,
                "its lineage contradicts itself, and that is not reported".into(),
            );
        }
        Ok(())
    }

    fn check_counts(&mut self, index: usize, shown: &Session, indexed: &[usize]) -> Result<()> {
        let expected = self.expected;
        let (member, about) = (&expected.members[index], &expected.log_facts.sessions[index].about);
        let id = Some(&shown.id);
        if shown.subagent_count != indexed.len() as u64 {
            let detail =
                format!("it counts {} subagents and lists {}", shown.subagent_count, indexed.len());
            self.report(Check::SubagentCount, id, detail);
        }
        let children = catalog::children(self.tables, &shown.id)?;
        if !children.iter().eq(indexed.iter().map(|&child| expected.id(child))) {
            self.report(
                Check::SubagentCount,
                id,
                "its children are not those that it lists".into(),
            );
        }
        let (below, right) = (shown.descendant_count, member.descendants);
        self.compare(Check::SubagentCount, id, "its count of descendants", below, right);

        self.compare(Check::UsageOnce, id, "its own usage", shown.own.total(), member.own);
        self.compare(Check::UsageOnce, id, "its tree's usage", shown.tree.total(), member.tree);

        self.compare(
            Check::OrderFree,
            id,
            "its count of turns",
            shown.turn_count,
            about.turns.len() as u64,
        );
        self.compare(Check::OrderFree, id, "`has_error`", shown.has_error, about.has_error);
        if let Some(active) = about.active {
            self.compare(
                Check::OrderFree,
                id,
                "its time",
                (shown.started_at, shown.ended_at),
                active,
            );
        }
        Ok(())
    }

    fn check_totals(&mut self) -> Result<()> {
        let expected = self.expected;
        let totals = catalog::totals(self.tables)?;
        let (mut sessions, mut top_level, mut usage) = (0, 0, Tally::default());
        for (index, ..) in expected.log_facts.sessions() {
            sessions += 1;
            top_level += u64::from(expected.members[index].parent.is_none());
            usage += expected.members[index].own;
        }
        let counted = totals.by_source.values().sum::<Counts>().sessions;
        self.compare(Check::Reachable, None, "the count of sessions", counted, sessions);
        self.compare(
            Check::Reachable,
            None,
            "the count of top-level sessions",
            totals.top_level,
            top_level,
        );
        self.compare(
            Check::Reachable,
            None,
            "the count of orphans",
            totals.orphans,
            expected.orphans(),
        );
        self.compare(Check::UsageOnce, None, "the total usage", totals.bill.total(), usage);
        Ok(())
    }
}
