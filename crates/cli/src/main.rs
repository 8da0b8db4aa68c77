//! The entry point. The rest is a library so that the fuzz targets can link it.

/// musl's own hands pages back so eagerly that a large plan spends a quarter of its time in the kernel.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    terraform_provider_opennebula::main()
}
