//! Writes a row as one line of JSON, with every byte of its text, and tells which row a line is.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rusqlite::Row;
use rusqlite::types::ValueRef;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::model::codec;
use crate::sources::repair_json;
use crate::sources::rows::Table;

/// A hash of a row's table and key. It is the same for every state of the row.
pub(super) type RowKey = [u8; 16];

/// `None` if the line is damaged, or not of one of `tables`.
pub(super) fn row_key(tables: &[Table], line: &[u8]) -> Option<RowKey> {
    #[derive(Deserialize)]
    struct Line<'a> {
        table: &'a str,
        #[serde(borrow)]
        row: BTreeMap<String, &'a RawValue>,
    }
    let text = repair_json(line);
    let Line { table, row } = serde_json::from_str(&text).ok()?;
    let mut parts = vec![table.as_bytes()];
    for &column in tables.iter().find(|known| known.name == table)?.key {
        parts.push(row.get(column).map_or(&[], |value| value.get().as_bytes()));
    }
    Some(codec::digest(&parts))
}

/// Null columns are left out, so a row's line stays the same when its table gains a column.
pub(super) fn push_row(
    table: &Table,
    session: &str,
    row: &Row,
    line: &mut Vec<u8>,
) -> io::Result<()> {
    write!(line, r#"{{"table":"{}","session":"#, table.name)?;
    serde_json::to_writer(&mut *line, session)?;
    line.extend(br#","row":{"#);
    for (column, name) in row.as_ref().column_names().enumerate() {
        let value = row.get_ref(column).map_err(unreadable)?;
        if value == ValueRef::Null {
            continue;
        }
        if line.last() != Some(&b'{') {
            line.push(b',');
        }
        serde_json::to_writer(&mut *line, name)?;
        line.push(b':');
        match value.as_bytes() {
            Ok(json) if table.json.contains(&name) && is_structured(json) => {
                let start = line.len();
                line.extend(json);
                // In JSON a line end can only be white space.
                for at in memchr::memchr_iter(b'\n', json) {
                    line[start + at] = b' ';
                }
            }
            _ => push_value(value, line)?,
        }
    }
    line.extend(b"}}\n");
    Ok(())
}

fn is_structured(json: &[u8]) -> bool {
    matches!(json, [b'{' | b'[', ..]) && serde_json::from_slice::<IgnoredAny>(json).is_ok()
}

fn push_value(value: ValueRef, line: &mut Vec<u8>) -> io::Result<()> {
    match value {
        ValueRef::Null => line.extend(b"null"),
        ValueRef::Integer(number) => serde_json::to_writer(line, &number)?,
        ValueRef::Real(number) => serde_json::to_writer(line, &number)?,
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            line.push(b'"');
            // Bytes that are not UTF-8 stay as they are, as they would in an agent's own file.
            for chunk in bytes.utf8_chunks() {
                let quoted = serde_json::to_vec(chunk.valid())?;
                line.extend(&quoted[1..quoted.len() - 1]);
                line.extend(chunk.invalid());
            }
            line.push(b'"');
        }
    }
    Ok(())
}

pub(super) fn unreadable(error: rusqlite::Error) -> io::Error {
    io::Error::other(error)
}
