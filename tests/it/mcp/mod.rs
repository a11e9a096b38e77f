//! The MCP server, spoken to as a client does, and `orient`. client.py does the same with the
//! official Python client.

mod answers;
mod client;
mod live;
mod paging;
mod protocol;
#[cfg(unix)]
mod surfaces;
