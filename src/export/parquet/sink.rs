//! Deals one table's rows into a file for each machine and month, in bounded memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::tz::Offset;
use kinlog::Time;

use super::Error;
use super::columns::{self, Column, Writer};
use super::folder::{Folder, at};
use super::tables::{self, Item, Placed, Row};
use crate::render::Mask;

/// Once this much waits in all partitions together, the fullest becomes a row group.
const WAITING_BYTES: usize = 16 << 20;

/// Stands for a machine or a time that is not recorded.
const UNKNOWN: &str = "unknown";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Partition {
    machine: String,
    /// The year and month in UTC.
    month: Option<(i16, i8)>,
}

impl Partition {
    fn of(machine: Option<&String>, at: Option<Time>) -> Self {
        // Not all file systems tell the cases apart, and not all engines undo Hive's escapes.
        let machine = machine.map_or(UNKNOWN, String::as_str).to_lowercase();
        let machine = machine.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '.', "_");
        let day = at.map(|at| Offset::UTC.to_datetime(at.timestamp()));
        Self { machine, month: day.map(|day| (day.year(), day.month())) }
    }

    /// As Hive names it.
    fn path(&self, table: &str) -> PathBuf {
        let month =
            self.month.map_or(UNKNOWN.into(), |(year, month)| format!("{year:04}-{month:02}"));
        [table, &format!("machine={}", self.machine), &format!("month={month}")].iter().collect()
    }
}

/// One partition's file, and the rows that wait for it.
struct Part<T> {
    path: PathBuf,
    writer: Writer,
    rows: Vec<Row<T>>,
    bytes: usize,
}

impl<T> Part<T> {
    fn write_waiting(
        &mut self,
        columns: &[Column<Row<T>>],
        folder: &Folder,
        mask: Mask,
    ) -> Result<(), Error> {
        if !self.rows.is_empty() {
            columns::write_row_group(&mut self.writer, mask, columns, &take(&mut self.rows))?;
            folder.append(&self.path, &take(self.writer.inner_mut()))?;
        }
        Ok(())
    }
}

pub struct Sink<'a, T> {
    folder: &'a Folder,
    mask: Mask,
    columns: Vec<Column<Row<T>>>,
    parts: BTreeMap<Partition, Part<T>>,
    waiting_bytes: usize,
    rows: u64,
}

impl<'a, T: Item> Sink<'a, T> {
    pub fn new(folder: &'a Folder, mask: Mask) -> Self {
        Self {
            folder,
            mask,
            columns: tables::columns(),
            parts: BTreeMap::new(),
            waiting_bytes: 0,
            rows: 0,
        }
    }

    /// Adds a row to the month of `at`.
    pub fn push(&mut self, placed: &Arc<Placed>, at: Option<Time>, item: T) -> Result<(), Error> {
        let row = Row { placed: placed.clone(), item };
        let cells: usize = self.columns.iter().map(|(_, cell)| cell.weight(&row)).sum();
        let bytes = cells + size_of_val(&row);
        let part = self.part(Partition::of(placed.session.machines.first(), at))?;
        part.rows.push(row);
        part.bytes += bytes;
        self.waiting_bytes += bytes;
        self.rows += 1;
        if self.waiting_bytes >= WAITING_BYTES
            && let Some(fullest) = self.parts.values_mut().max_by_key(|part| part.bytes)
        {
            self.waiting_bytes -= take(&mut fullest.bytes);
            fullest.write_waiting(&self.columns, self.folder, self.mask)?;
        }
        Ok(())
    }

    /// Completes its files, and adds their partitions to `written`. Returns its name and its rows.
    pub fn finish(mut self, written: &mut Vec<PathBuf>) -> Result<(&'static str, u64), Error> {
        // Engines refuse a pattern that matches no file.
        if self.parts.is_empty() {
            self.part(Partition::of(None, None))?;
        }
        for mut part in self.parts.into_values() {
            part.write_waiting(&self.columns, self.folder, self.mask)?;
            let file = self.folder.append(&part.path, &part.writer.into_inner()?)?;
            file.sync_data().map_err(at(&part.path))?;
            written.push(part.path);
        }
        Ok((T::TABLE, self.rows))
    }

    fn part(&mut self, partition: Partition) -> Result<&mut Part<T>, Error> {
        Ok(match self.parts.entry(partition) {
            Entry::Occupied(part) => part.into_mut(),
            Entry::Vacant(slot) => {
                let (path, writer) =
                    (slot.key().path(T::TABLE), columns::writer(T::TABLE, &self.columns)?);
                slot.insert(Part { path, writer, rows: Vec::new(), bytes: 0 })
            }
        })
    }
}
