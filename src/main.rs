/// The system's allocator takes a sixth of the operator's CPU time during a large launch.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    joiner::main()
}
