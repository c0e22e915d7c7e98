fn main() -> std::process::ExitCode {
    mutate4go::cli::main()
}
