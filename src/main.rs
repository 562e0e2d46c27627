fn main() -> std::process::ExitCode {
    joiner::main()
}
