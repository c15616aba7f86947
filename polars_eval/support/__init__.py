"""Errors, option checks, threads, Arrow buffers and the hash table."""
