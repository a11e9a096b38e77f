//! The `kinlog` program. It reaches a store only through the library's public interface.

mod cli;
mod export;
mod mcp;
mod render;
mod tui;

fn main() -> std::process::ExitCode {
    cli::main()
}
