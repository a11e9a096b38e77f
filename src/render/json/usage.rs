//! Usage, row by row.

use kinlog::Prices;
use kinlog::usage::UsageRow;
use serde::Serialize;

use super::UsageJson;

#[derive(Serialize)]
pub struct UsageReportJson<'a> {
    rows: Vec<RowJson<'a>>,
    total: SumJson,
    unpriced_models: Vec<&'a str>,
    prices_as_of: &'static str,
}

#[derive(Serialize)]
struct RowJson<'a> {
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    #[serde(flatten)]
    sum: SumJson,
}

#[derive(Serialize)]
struct SumJson {
    #[serde(flatten)]
    all: UsageJson,
    responses: u64,
    unfinished_responses: u64,
    subagents: UsageJson,
}

impl<'a> UsageReportJson<'a> {
    pub fn new(rows: &'a [UsageRow], total: &'a UsageRow, prices: &Prices) -> Self {
        let sum = |row: &UsageRow| SumJson {
            all: UsageJson::new(&row.bill, prices),
            responses: row.bill.total().responses,
            unfinished_responses: row.bill.total().unfinished,
            subagents: UsageJson::new(&row.subagents, prices),
        };
        let row = |row: &'a UsageRow| RowJson {
            key: row.key.as_deref(),
            title: row.title.as_deref(),
            sum: sum(row),
        };
        Self {
            rows: rows.iter().map(row).collect(),
            total: sum(total),
            unpriced_models: prices.unpriced_models(&total.bill),
            prices_as_of: Prices::DATE,
        }
    }
}
