"""`warmgate reload`."""

from argparse import Namespace

from warmgate.cli.client import admin_client


def run(arguments: Namespace) -> int:
    result = admin_client(arguments).json("POST", "/admin/reload", {})
    print("The configuration is reloaded.")
    if result["needs_restart"]:
        print(f"These changes need a restart: {', '.join(result['needs_restart'])}.")
    return 0
