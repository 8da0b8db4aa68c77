//! The entry point. The rest is a library so that the fuzz targets can link it.

fn main() -> std::process::ExitCode {
    terraform_provider_opennebula::main()
}
