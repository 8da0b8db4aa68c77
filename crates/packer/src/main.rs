//! The plugin's binary.

fn main() -> std::process::ExitCode {
    packer_plugin_opennebula::main()
}
