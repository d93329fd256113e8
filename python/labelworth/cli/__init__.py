"""The `labelworth` command.

Each subcommand is a module here with `configure(parser)` and `run(arguments) -> int | None`.
Only the one that is called gets imported, which keeps `--help` instant.
"""

from __future__ import annotations

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module

from labelworth.errors import LabelworthError

GROUPS = {
    "set up a project": {
        "demo": "try the annotator on built-in data",
        "init": "create a project from files",
        "add": "add more items to a project",
        "duplicates": "list or undo the merges of duplicate references",
        "known": "include studies that are known to be relevant, under --goal find",
        "labels": "list, add, rename, merge, split or remove labels",
        "encode": "download the encoder and embed every item in advance",
    },
    "label": {
        "annotate": "label items in the terminal, on this machine or through a server",
        "next": "list the items most worth labelling, or hand them out as a batch",
        "import": "import answers that were made elsewhere",
        "ask": "buy answers from a language model, or apply rules",
        "review": "resolve disputed and flagged items",
        "mistakes": "list the labels most likely to be wrong, or hand them out for a second look",
    },
    "work as a team": {
        "serve": "let a team label from other machines, in terminals or browsers",
        "invite": "create, list and revoke the tokens for a server",
        "agreement": "measure inter-annotator agreement",
        "pay": "show what each annotator is owed",
    },
    "measure": {
        "status": "show progress, spending, quality and whether to stop",
        "audit": "show the quality on a random sample, and the cost of a narrower interval",
        "estimate": "show shares or means by group, with intervals, under --goal estimate",
        "forecast": "estimate the cost of reaching a target",
    },
    "use the results": {
        "export": "write the labels to a file",
        "report": "write one HTML file on the project's cost, quality and people",
        "predict": "write the model's probabilities and decisions",
        "save-model": "write the model to one file, which predicts without the project",
        "fine-tune": "train a transformer on the labels, and compare it with the built-in model",
    },
    "experiment": {
        "simulate": "replay labelled data to compare strategies and pay models",
        "compare": "find the best of several models with the fewest labels",
        "reproduce": "recompute the published results that labelworth builds on",
    },
    "maintain a project": {
        "check": "verify a project",
        "backup": "copy a project, even one in use",
        "restore": "return a project to the state of a backup, keeping what is replaced",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}
_OPEN_ENDED = ("annotate", "demo", "review", "serve")
"""These run until the user ends them, so their time is no wait."""


def module_of(command: str) -> str:
    """The module that holds a command. One cannot be called `import`."""
    return (
        f"labelworth.cli.{'import_answers' if command == 'import' else command.replace('-', '_')}"
    )


def _overview(words: Sequence[str]) -> int:
    """Handle a command line that does not start with a command."""
    sections = [
        "\n".join([f"{title}:", *(f"  {name:<12}{summary}" for name, summary in group.items())])
        for title, group in GROUPS.items()
    ]
    parser = argparse.ArgumentParser(
        prog="labelworth",
        usage="labelworth COMMAND [options]",
        description="\n\n".join(
            [
                "Active learning: which label is worth its price? Start with: labelworth demo",
                *sections,
            ]
        ),
        epilog="`labelworth COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    parser.add_argument(
        "command", nargs="?", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS
    )
    if parser.parse_args(words).version:
        print("labelworth", import_module("labelworth").__version__)
    else:
        parser.print_help()
    return 0


@contextmanager
def _logging_to_stderr() -> Iterator[None]:
    """Show labelworth's own log. Other libraries' logs may hold texts or keys, so they stay off."""
    import logging

    logger, handler = logging.getLogger("labelworth"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        logger.info(
            "labelworth %s, Python %s, %s",
            import_module("labelworth").__version__,
            sys.version.split()[0],
            sys.platform,
        )
        yield
    except (LabelworthError, OSError) as error:
        # The message may quote an item, so only the stack is logged.
        stack = "".join(import_module("traceback").format_tb(error.__traceback__))
        logger.debug("%s was raised at:\n%s", type(error).__name__, stack.rstrip())
        raise
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _import_without_gc(command: str) -> None:
    """Import a command, and exempt what it loads from garbage collection.

    Modules are never freed, and searching them as they load and at exit takes a fifth of the time
    of a quick command.
    """
    gc.disable()
    try:
        import_module(module_of(command))
    finally:
        gc.freeze()
        gc.enable()


def _run(command: str, words: Sequence[str]) -> int:
    module = import_module(module_of(command))
    parser = argparse.ArgumentParser(
        prog=f"labelworth {command}", description=COMMANDS[command], allow_abbrev=False
    )
    module.configure(parser)
    parser.add_argument("--verbose", action="store_true", help="log each step to standard error")
    arguments, left_over = parser.parse_known_args(words)
    if left_over:
        # Files may follow options as well as precede them. Anything else is refused here.
        parse = parser.parse_intermixed_args if "files" in arguments else parser.parse_args
        arguments = parse(words)
    with _logging_to_stderr() if arguments.verbose else nullcontext():
        status: int | None = module.run(arguments)
    sys.stdout.flush()
    return status or 0


def _print_error(message: object) -> None:
    # Messages quote users' files, whose escape sequences must not act in the terminal.
    plain = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(message))
    print(f"labelworth: {plain}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 2 for any `LabelworthError`."""
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in COMMANDS:
        return _overview(words)
    from labelworth import progress

    try:
        with nullcontext() if words[0] in _OPEN_ENDED else progress.command("Working"):
            if argv is None:  # The process is the command's own.
                _import_without_gc(words[0])
            return _run(words[0], words[1:])
    except LabelworthError as error:
        _print_error(error)
        return 2
    except BrokenPipeError:
        # The reader has gone (`| head`); keep Python from failing again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _print_error(f"{place}{error.strerror or error}")
        return 2
    except KeyboardInterrupt:
        print("labelworth: interrupted", file=sys.stderr)
        return 130


def script() -> None:
    """Run the command line, and end the process."""
    warnings.showwarning = lambda message, *_, **__: _print_error(message)
    sys.exit(main())
