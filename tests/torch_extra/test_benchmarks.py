from tests.test_benchmarks import NEEDS_TORCH, check_names


def test_the_benchmark_of_peers_imports_only_what_exists():
    check_names(NEEDS_TORCH)
