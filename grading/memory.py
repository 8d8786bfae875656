"""Memory settings for each of the product's processes."""

import gc


def configure_memory() -> None:
    """Make garbage collections rarer, and large allocations cheaper."""
    # At the default, collections dominate start-up and imports. Each also pauses a thread that holds the write lock.
    gc.set_threshold(20_000)
    # Once it has freed a block this large, glibc reuses smaller ones. Otherwise each chunk of a file gets new pages.
    bytes(16 * 2**20)
