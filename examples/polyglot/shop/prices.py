import os


def with_tax(cents: int) -> int:
    return cents * 6 // 5
