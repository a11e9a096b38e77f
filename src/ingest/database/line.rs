//! Writes a row as one line of JSON, with every byte of its text.

use std::io::{self, Write};

use rusqlite::Row;
use rusqlite::types::ValueRef;
use serde::de::IgnoredAny;

use super::sqlite::unreadable;
use crate::sources::rows::Table;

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
        line.extend((line.last() != Some(&b'{')).then_some(b','));
        serde_json::to_writer(&mut *line, name)?;
        line.push(b':');
        match value.as_bytes() {
            Ok(json) if table.json.contains(&name) && is_structured(json) => {
                let start = line.len();
                line.extend(json);
                // In JSON a line end can only be white space.
                memchr::memchr_iter(b'\n', json).for_each(|at| line[start + at] = b' ');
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

pub(super) fn push_value(value: ValueRef, line: &mut Vec<u8>) -> io::Result<()> {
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
