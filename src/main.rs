use espalier::util::isolation::LimitedAllocator;
use mimalloc::MiMalloc;

/// Uses huge pages where the system allows, which spares a large table most of its page faults.
#[global_allocator]
static ALLOCATOR: LimitedAllocator<MiMalloc> = LimitedAllocator(MiMalloc);

fn main() -> std::process::ExitCode {
    espalier::cli::main()
}
