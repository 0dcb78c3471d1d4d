"""`noxrig cache keygen`: makes a pair of keys for the shared cache."""

import argparse

from noxrig.cache import signing
from noxrig.errors import MachineError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Give the private key only to trusted CI, and the public key to everyone."
    parser.add_argument("action", choices=["keygen"], help="print a new private key and its public key")


def run(args: argparse.Namespace) -> int:
    try:
        keys = signing.generate()
    except ImportError:
        raise MachineError("keys need cryptography", "install noxrig with its extra `cache`") from None
    for name, value in keys.items():
        print(f"{name}={value}")
    return 0
