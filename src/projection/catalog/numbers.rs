//! Numbers the catalog's tables, so that no two can share a number.

use crate::projection::Table;

/// Any change here, or to a table's types, needs a new `Catalog::VERSION`.
pub(super) enum Number {
    Totals,
    Sessions,
    TopLevel,
    EverySession,
    Children,
    Orphans,
    LastParts,
    Conflicts,
    ParentsAndOrigins,
    Projects,
    ProjectActivity,
    TurnKeys,
    TurnSlots,
    Responses,
    Awaited,
    Days,
    SessionUsage,
    Cues,
    PendingChildren,
    Generations,
    Extents,
    Blobs,
    Cursors,
    FilesSeen,
    SessionFiles,
    Problems,
    Unfinished,
    GenerationSessions,
    GenerationMachines,
    FewChildren,
    Skips,
    FamilyFiles,
    AdapterVersions,
    Filings,
    AccountDays,
    OwnedResponses,
    LaterGenerations,
    Rivals,
    RecordedTokens,
    SetAside,
    FilesInOrder,
    ListingKeys,
    Blocks,
    Tombstones,
    Forgotten,
    Rewrites,
    Digests,
}

impl Number {
    pub const fn table<K, V>(self) -> Table<K, V> {
        Table::new(self as u8)
    }
}
