//! Typed columns, each with the way to its value in a row, and writing rows through them.

use std::sync::Arc;

use kinlog::Time;
use kinlog::usage::Money;
use parquet::basic::Compression;
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, FixedLenByteArrayType, Int64Type,
};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;

use crate::render::Mask;

/// Its bytes are taken out after each row group, so that no file has to stay open.
pub type Writer = SerializedFileWriter<Vec<u8>>;

/// How to get a cell from a row. Every column may hold nulls, and all text is masked.
pub enum Cell<R> {
    Text(fn(&R) -> Option<&str>),
    /// Text that masking must leave valid as JSON.
    Json(fn(&R) -> Option<&str>),
    Count(fn(&R) -> Option<u64>),
    Flag(fn(&R) -> Option<bool>),
    Instant(fn(&R) -> Option<Time>),
    Dollars(fn(&R) -> Option<Money>),
}

pub type Column<R> = (&'static str, Cell<R>);

impl<R> Cell<R> {
    /// Its physical and logical type.
    fn types(&self) -> (&'static str, &'static str) {
        match self {
            Self::Text(_) | Self::Json(_) => ("binary", "(STRING)"),
            Self::Count(_) => ("int64", ""),
            Self::Flag(_) => ("boolean", ""),
            Self::Instant(_) => ("int64", "(TIMESTAMP(MICROS,true))"),
            Self::Dollars(_) => ("fixed_len_byte_array(16)", "(DECIMAL(38,12))"),
        }
    }

    /// About how much memory a row spends on it.
    pub fn weight(&self, row: &R) -> usize {
        match self {
            Self::Text(get) | Self::Json(get) => get(row).map_or(0, str::len),
            _ => size_of::<u64>(),
        }
    }

    fn write(&self, mask: Mask, rows: &[R], out: &mut SerializedColumnWriter) -> Result<()> {
        let rows = rows.iter();
        match self {
            Self::Text(get) => {
                write::<ByteArrayType>(out, masked(rows.map(get), |text| mask.verbatim(text)))
            }
            Self::Json(get) => {
                write::<ByteArrayType>(out, masked(rows.map(get), |text| mask.json(text)))
            }
            Self::Count(get) => write::<Int64Type>(out, rows.map(|row| get(row)?.try_into().ok())),
            Self::Flag(get) => write::<BoolType>(out, rows.map(get)),
            Self::Instant(get) => {
                write::<Int64Type>(out, rows.map(|row| get(row).map(Time::microseconds)))
            }
            Self::Dollars(get) => {
                let decimal = |money: Money| money.picodollars().to_be_bytes().to_vec().into();
                write::<FixedLenByteArrayType>(out, rows.map(|row| get(row).map(decimal)))
            }
        }
    }
}

/// A session's ids repeat in each of its rows, and are masked once.
fn masked<'a>(
    texts: impl Iterator<Item = Option<&'a str>>,
    mask: impl Fn(&'a str) -> std::borrow::Cow<'a, str>,
) -> impl Iterator<Item = Option<ByteArray>> {
    let mut last = ("", ByteArray::from(""));
    texts.map(move |text| {
        let text = text?;
        if text != last.0 {
            last = (text, mask(text).into_owned().into_bytes().into());
        }
        Some(last.1.clone())
    })
}

fn write<T: DataType>(
    out: &mut SerializedColumnWriter,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut present = Vec::new();
    let values: Vec<_> =
        cells.inspect(|cell| present.push(cell.is_some().into())).flatten().collect();
    out.typed::<T>().write_batch(&values, Some(&present), None).map(drop)
}

pub fn writer<R>(table: &str, columns: &[Column<R>]) -> Result<Writer> {
    let field = |(name, cell): &Column<R>| {
        let (physical, logical) = cell.types();
        format!("optional {physical} {name} {logical};")
    };
    let fields: String = columns.iter().map(field).collect();
    let schema = parse_message_type(&format!("message {table} {{ {fields} }}"))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .build();
    Writer::new(Vec::new(), Arc::new(schema), Arc::new(properties))
}

pub fn write_row_group<R>(
    writer: &mut Writer,
    mask: Mask,
    columns: &[Column<R>],
    rows: &[R],
) -> Result<()> {
    let mut group = writer.next_row_group()?;
    for (_, cell) in columns {
        if let Some(mut column) = group.next_column()? {
            cell.write(mask, rows, &mut column)?;
            column.close()?;
        }
    }
    group.close()?;
    Ok(writer.flush()?)
}
