//! The `kinlog` program. It reaches a store only through the library's public interface.

mod cli;
mod render;

fn main() -> std::process::ExitCode {
    cli::main()
}
