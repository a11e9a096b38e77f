//! The sessions that were forgotten.

use crate::error::Result;
use crate::model::SessionId;
use crate::projection::Tables;

pub(crate) fn is_forgotten(_: &Tables, _: &SessionId) -> Result<bool> {
    Ok(false)
}
