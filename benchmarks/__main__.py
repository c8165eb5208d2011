"""Run the races whose names start with any of the arguments, or all of them."""

import argparse
import importlib
import pkgutil
import sys

import benchmarks
from benchmarks.race import WORKLOADS, Race, Result, run


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def row(name: str, race: Race, results: dict[str, Result]) -> tuple[str, bool]:
    """A line of the Markdown table, and whether the answers agree."""

    def cost(result: Result) -> str:
        memory = "" if result.peak_bytes is None else f", {result.peak_bytes / 1e6:,.0f} MB"
        return duration(result.seconds) + memory

    ours = results.pop("glmlr")
    peers = sorted(results.items(), key=lambda item: item[1].seconds)
    ratio = peers[0][1].seconds / ours.seconds
    differences = [peer.difference for _, peer in peers if peer.difference is not None]
    agrees = all(difference <= race.tolerance for difference in differences)
    share = ours.peak_bytes and race.input_bytes and ours.peak_bytes / race.input_bytes
    cells = [
        name,
        cost(ours) + (f" ({share:.2f}× input)" if share else ""),
        "; ".join(f"{peer} {cost(result)}" for peer, result in peers),
        f"{ratio:.3g}×",
        f"{race.target:.3g}×" + ("" if ratio >= race.target else " **missed**"),
        (f"{max(differences):.0e}" if differences else "–") + ("" if agrees else " **differs**"),
    ]
    return f"| {' | '.join(cells)} |", agrees


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="such as fits, or fits.dense")
    parser.add_argument("--slow", action="store_true", help="add peers that take minutes")
    parser.add_argument("--no-memory", action="store_true", help="skip the run that traces memory")
    arguments = parser.parse_args()
    for module in pkgutil.iter_modules(benchmarks.__path__):
        wanted = not arguments.names or module.name in [n.split(".")[0] for n in arguments.names]
        if wanted and not module.name.startswith("_"):
            importlib.import_module(f"benchmarks.{module.name}")
    print("| workload | glmlr | peers, fastest first | speed-up | target | difference |")
    print("| --- | --- | --- | --- | --- | --- |")
    all_agree = True
    for name, build in WORKLOADS.items():
        if name.startswith(tuple(arguments.names or [""])):
            race = build()
            line, agrees = row(name, race, run(race, arguments.slow, not arguments.no_memory))
            print(line, flush=True)
            all_agree &= agrees
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
